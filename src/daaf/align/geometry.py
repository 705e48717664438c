"""Points and 3x3 homogeneous transforms.

Pixel centers are at integer coordinates, as in OpenCV. The y axis points down, so positive angles
are clockwise.
"""

import numpy as np
from numpy.typing import ArrayLike

from daaf.core.geometry import Size


def format_size(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def get_corners(size: Size) -> np.ndarray:
    """Return an image's outer corners as 4x2 (x, y), clockwise from the top left."""
    width, height = size
    return np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5


def get_center(size: Size) -> np.ndarray:
    """Return the (x, y) of an image's center."""
    return (np.array(size) - 1) / 2


def project_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a 3x3 homography to Nx2 points."""
    homogeneous = points @ matrix[:, :2].T + matrix[:, 2]
    return homogeneous[:, :2] / homogeneous[:, 2:]


def build_translation(x: float, y: float) -> np.ndarray:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def build_resize_transform(source_size: Size, target_size: Size) -> np.ndarray:
    """Return the transform that `cv2.resize` applies to pixel coordinates."""
    scaling = np.diag([target_size[0] / source_size[0], target_size[1] / source_size[1], 1])
    return build_translation(-0.5, -0.5) @ scaling @ build_translation(0.5, 0.5)


def build_complex_similarity(gain: complex, offset: complex) -> np.ndarray:
    """Return the matrix of `gain * point + offset`, for points written as x + iy."""
    rows = [gain.real, -gain.imag, offset.real], [gain.imag, gain.real, offset.imag], [0, 0, 1]
    return np.array(rows)


def build_similarity(size: Size, center: ArrayLike, scale: float, degrees: float = 0) -> np.ndarray:
    """Return the transform that scales and rotates an image of `size`, centered on `center`."""
    gain = scale * np.exp(1j * np.radians(degrees))
    similarity = build_complex_similarity(gain, complex(*np.asarray(center)))
    return similarity @ build_translation(*-get_center(size))


def build_stretch(size: Size, stretch: float) -> np.ndarray:
    """Return the transform that multiplies the aspect ratio, and preserves area and center."""
    x, y = get_center(size)
    scaling = np.diag([stretch**0.5, stretch**-0.5, 1])
    return build_translation(x, y) @ scaling @ build_translation(-x, -y)


def fit_affine(source_points: np.ndarray, target_points: np.ndarray) -> np.ndarray:
    """Return the least-squares 3x3 affine transform between two Nx2 point sets."""
    design_matrix = np.c_[source_points, np.ones(len(source_points))]
    return np.vstack([np.linalg.lstsq(design_matrix, target_points)[0].T, (0, 0, 1)])


def clip_polygon(polygon: np.ndarray, signed_distances: np.ndarray) -> np.ndarray:
    """Clip a convex Nx2 polygon to a half-plane (one step of Sutherland-Hodgman).

    Args:
        polygon: The vertices in order.
        signed_distances: Each vertex's distance from the boundary, positive inside.
    """
    vertices = []
    for end in range(len(polygon)):
        start = end - 1
        if (signed_distances[start] > 0) != (signed_distances[end] > 0):
            fraction = signed_distances[start] / (signed_distances[start] - signed_distances[end])
            vertices.append(polygon[start] + fraction * (polygon[end] - polygon[start]))
        if signed_distances[end] > 0:
            vertices.append(polygon[end])
    return np.array(vertices).reshape(-1, 2)


def compute_corner_distance(matrices: np.ndarray, reference: np.ndarray, size: Size) -> np.ndarray:
    """Return the mean distance between an image's corners under two affine transforms.

    Args:
        matrices: One 3x3 transform, or N of them.
        reference: The 3x3 transform to compare with.
        size: The size of the image that they transform.

    Returns:
        One distance per matrix, as a fraction of the square root of the image's area.
    """
    difference = (np.linalg.solve(reference, matrices) - np.eye(3))[..., :2, :]
    corner_shifts = difference[..., :2] @ get_corners(size).T + difference[..., 2:]
    return np.linalg.norm(corner_shifts, axis=-2).mean(axis=-1) / np.sqrt(size[0] * size[1])
