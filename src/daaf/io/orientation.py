"""Application of a file's EXIF orientation to its pixels, regions and registration tags."""

import cv2
import numpy as np

from daaf.core.regions import Region
from daaf.io.images import DecodedImage, FlirTags
from daaf.io.metadata import Metadata
from daaf.radiometry.channels import to_rgb

# EXIF orientation -> (whether to transpose, then the direction of x, the direction of y).
_TRANSFORMS = {
    1: (False, 1, 1), 2: (False, -1, 1), 3: (False, -1, -1), 4: (False, 1, -1),
    5: (True, 1, 1), 6: (True, -1, 1), 7: (True, -1, -1), 8: (True, 1, -1),
}  # fmt: skip


def orient_pixels(pixels: np.ndarray, image: DecodedImage) -> np.ndarray:
    """Return (H, W) or (H, W, C) `pixels` upright and contiguous, by `image`'s orientation."""
    return _transform_pixels(pixels, *_get_transform(image))


def match_preview_orientation(
    plane: np.ndarray,
    preview: np.ndarray,
    metadata: Metadata,
    side: int = 48,
    min_correlation_gain: float = 0.2,
) -> int:
    """Return the EXIF orientation that makes `plane` look like its false-color `preview`.

    Gradient magnitudes are compared, which hardly depend on the palette.

    Args:
        plane: The (H, W) thermal plane, as stored.
        preview: The preview, as stored.
        metadata: The preview's own orientation.
        side: The side, in pixels, of the square that both images are resized to.
        min_correlation_gain: The margin by which another orientation must beat the default, which
            is none for equal aspects and a quarter turn clockwise otherwise.
    """
    preview = _transform_pixels(to_rgb(preview), *_TRANSFORMS[metadata.orientation])
    is_transposed = (preview.shape[0] > preview.shape[1]) != (plane.shape[0] > plane.shape[1])

    def compute_edges(pixels: np.ndarray) -> np.ndarray:
        small = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
        magnitude = np.hypot(*np.gradient(np.atleast_3d(small), axis=(0, 1))).sum(axis=2)
        edges = np.sqrt(magnitude)  # Keeps one hot spot or an overlay from dominating.
        edges -= edges.mean()
        return edges / max(float(np.linalg.norm(edges)), 1e-6)

    plane_edges, preview_edges = compute_edges(plane), compute_edges(preview)
    scores = {
        orientation: float((_transform_pixels(plane_edges, *transform) * preview_edges).sum())
        for orientation, transform in _TRANSFORMS.items()
        if transform[0] == is_transposed
    }
    scores[6 if is_transposed else 1] += min_correlation_gain
    return max(scores, key=scores.__getitem__)


def orient_tags(image: DecodedImage) -> FlirTags | None:
    """Return `image.tags` as they apply to the upright thermal and visible images."""
    tags = image.tags
    if tags is None or image.embedded_visible is None:
        return tags
    is_transposed, x_direction, y_direction = _get_transform(image)
    if is_transposed:  # `real2ir` is a ratio of widths, which were the heights.
        height, width = image.pixels.shape
        visible_height, visible_width = image.embedded_visible.shape[:2]
        aspect_correction = visible_height / visible_width * width / height
        tags = FlirTags(tags.real2ir * aspect_correction, tags.offset_y, tags.offset_x)
    return FlirTags(tags.real2ir, x_direction * tags.offset_x, y_direction * tags.offset_y)


def _transform_pixels(
    pixels: np.ndarray, is_transposed: bool, x_direction: int, y_direction: int
) -> np.ndarray:
    if is_transposed:
        pixels = pixels.swapaxes(0, 1)
    if x_direction < 0 or y_direction < 0:
        pixels = pixels[::y_direction, ::x_direction]
    return np.ascontiguousarray(pixels)


def orient_regions(image: DecodedImage) -> tuple[Region, ...]:
    """Return `image.regions` in the coordinates of the upright image."""
    is_transposed, x_direction, y_direction = _get_transform(image)
    image_height, image_width = image.pixels.shape[:2]
    if is_transposed:
        image_width, image_height = image_height, image_width
    regions = []
    for kind, x, y, width, height, label in image.regions:
        if is_transposed:
            x, y, width, height = y, x, height, width
        x = x if x_direction > 0 else image_width - width - x
        y = y if y_direction > 0 else image_height - height - y
        regions.append(Region(kind, x, y, width, height, label))
    return tuple(regions)


def _get_transform(image: DecodedImage) -> tuple[bool, int, int]:
    if image.georeference:  # It refers to the pixels as stored.
        return _TRANSFORMS[1]
    return _TRANSFORMS[image.orientation or image.metadata.orientation]
