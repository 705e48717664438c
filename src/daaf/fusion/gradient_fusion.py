"""Gradient-domain fusion: each edge gets the gradient of the image that shows it more strongly.

Adding two images blurs both images' edges, and cancels them where a dark object is warm. So the sum
is moved toward the selected gradients by an approximate screened Poisson solution. That decays
within a few pixels, and so draws no halo.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from daaf.core.arrays import add_product, add_weighted

# The inverse of (0.15 - Laplacian), fitted by least squares as a narrow and a wide Gaussian:
# each one's kernel size, sigma and weight.
POISSON_KERNELS = (3, 0.55, 0.55), (11, 1.8, 2.5)
EPSILON = 1e-4  # Selects the visible gradient where both images are flat.


@dataclass(frozen=True)
class GradientConfig:
    """Parameters of `fuse_gradients`.

    Attributes:
        faint_gradient: The visible gradient, in levels per pixel, that gets half the sharpening.
        thermal_gain: The factor on a selected thermal gradient.
        visible_preference: The visible image's odds in a tie, as it has the finer resolution.
        clear_wide_weight: The wide kernel's weight where the visible image is clear. At 1, added
            contrast would fade toward an object's outline, and leave its interior lighter.
    """

    faint_gradient: float = 24
    thermal_gain: float = 1.4
    visible_preference: float = 2
    clear_wide_weight: float = 0.3


DEFAULT_CONFIG = GradientConfig()


class CorrectedLuma(NamedTuple):
    """The result of `fuse_gradients`.

    Attributes:
        luma: The corrected luma.
        visible_gain: The factor that the visible gradients got; None for 1.
    """

    luma: np.ndarray
    visible_gain: np.ndarray | None


def fuse_gradients(
    fused: np.ndarray,
    visible: np.ndarray,
    sharpening: float,
    thermal: np.ndarray | None = None,
    thermal_weight: np.ndarray | None = None,
    config: GradientConfig = DEFAULT_CONFIG,
) -> CorrectedLuma:
    """Correct `fused` toward the stronger image's gradients.

    Planes are (H, W) float32. Gradients are forward differences, and borders are reflected.

    Args:
        fused: The luma to correct, on 0..255.
        visible: The visible luma before tone mapping.
        sharpening: The extra gain on the faintest visible gradients; 0 in daylight.
        thermal: The thermal intensity, or None for the visible image alone.
        thermal_weight: 0..1, the most that the thermal gradient may contribute at each pixel.
        config: The parameters.
    """
    target = compute_gradients(visible)
    visible_gain = None
    if sharpening or thermal is not None:
        visible_energy = _compute_energy(target)
    if sharpening:
        divisor = cv2.sqrt(visible_energy) + config.faint_gradient
        visible_gain = np.divide(sharpening * config.faint_gradient, divisor, out=divisor)
        visible_gain += 1
        for gradient in target:
            gradient *= visible_gain
    if thermal is not None:
        thermal_gradients = compute_gradients(thermal)
        selection = _compute_energy(thermal_gradients)
        selection *= selection
        visible_energy *= visible_energy
        selection /= add_weighted(1, selection, config.visible_preference, visible_energy, EPSILON)
        selection *= thermal_weight
        for gradient, selected in zip(target, thermal_gradients, strict=True):
            step = add_weighted(config.thermal_gain, selected, -1, gradient)
            add_product(gradient, selection, step)

    divergence = cv2.Laplacian(fused, -1, borderType=cv2.BORDER_REPLICATE)
    _subtract_divergence(divergence, *target)
    narrow, wide = (
        cv2.GaussianBlur(divergence, (size, size), sigma, borderType=cv2.BORDER_REFLECT)
        for size, sigma, _ in POISSON_KERNELS
    )
    corrected = cv2.scaleAdd(narrow, POISSON_KERNELS[0][2], fused, narrow)
    max_weight = POISSON_KERNELS[1][2]
    min_weight = max_weight * max(config.clear_wide_weight, min(sharpening, 1))
    if thermal_weight is None or min_weight == max_weight:
        return CorrectedLuma(cv2.scaleAdd(wide, min_weight, corrected, corrected), visible_gain)
    weight = add_weighted(max_weight - min_weight, thermal_weight, 0, thermal_weight, min_weight)
    return CorrectedLuma(add_product(corrected, weight, wide), visible_gain)


def compute_gradients(plane: np.ndarray) -> list[np.ndarray]:
    """Return the forward differences dx and dy of an (H, W) plane; 0 in the last column or row."""
    dx, dy = np.empty((2, *plane.shape), plane.dtype)
    flat = plane.ravel()  # One long row is three times as fast as many short ones.
    np.subtract(flat[1:], flat[:-1], out=dx.ravel()[:-1])
    np.subtract(plane[1:], plane[:-1], out=dy[:-1])
    dx[:, -1] = dy[-1] = 0
    return [dx, dy]


def _subtract_divergence(total: np.ndarray, dx: np.ndarray, dy: np.ndarray) -> None:
    """Use backward differences, the negative adjoint of `compute_gradients`."""
    total -= dx
    total.ravel()[1:] += dx.ravel()[:-1]  # Rows may wrap, since dx is 0 in the last column.
    total -= dy
    total[1:] += dy[:-1]


def _compute_energy(gradients: list[np.ndarray]) -> np.ndarray:
    dx, dy = gradients
    return cv2.GaussianBlur(cv2.accumulateSquare(dy, np.square(dx)), (3, 3), 0)
