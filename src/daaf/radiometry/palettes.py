"""False-color palettes: their lookup tables, detection and inversion."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from daaf.core.sampling import subsample_pixels
from daaf.errors import InputError
from daaf.radiometry.channels import scale_to_uint8

# Intensity -> RGB control points, cold to hot, modeled on the palettes of thermal cameras.
_CONTROL_POINTS = {
    "iron": {
        0: (0, 0, 0), 8: (0, 0, 70), 20: (12, 0, 122), 40: (68, 0, 150), 64: (130, 0, 157),
        88: (180, 4, 149), 108: (203, 23, 125), 126: (222, 55, 66), 142: (232, 80, 12),
        168: (243, 122, 0), 196: (253, 174, 0), 222: (255, 221, 24), 240: (255, 242, 130),
        255: (255, 255, 250),
    },
    "rainbow": {
        0: (0, 0, 40), 32: (0, 40, 140), 72: (0, 120, 220), 104: (40, 175, 110),
        136: (190, 215, 10), 160: (250, 205, 10), 188: (255, 110, 30), 212: (250, 25, 65),
        255: (255, 235, 215),
    },
    "rainbow-hc": {
        0: (0, 0, 0), 32: (225, 0, 225), 62: (0, 0, 155), 94: (0, 220, 220), 124: (0, 90, 0),
        158: (225, 225, 0), 192: (130, 0, 0), 224: (220, 60, 60), 255: (255, 255, 255),
    },
}  # fmt: skip
# Older cameras and video recorders output iron in the limited video range, 16..235.
_CONTROL_POINTS["pale-iron"] = {
    intensity: (16 + red * 219 // 255, 16 + green * 219 // 255, 16 + blue * 219 // 255)
    for intensity, (red, green, blue) in _CONTROL_POINTS["iron"].items()
}
_OPENCV_COLORMAPS = {
    "inferno": cv2.COLORMAP_INFERNO,
    "magma": cv2.COLORMAP_MAGMA,
    "plasma": cv2.COLORMAP_PLASMA,
    "viridis": cv2.COLORMAP_VIRIDIS,
    "parula": cv2.COLORMAP_PARULA,
    "jet": cv2.COLORMAP_JET,
    "turbo": cv2.COLORMAP_TURBO,
    "hot": cv2.COLORMAP_HOT,
}
PALETTES = (*_CONTROL_POINTS, *_OPENCV_COLORMAPS)
OUTPUT_PALETTES = (*PALETTES, "gray")
_BGR_SUFFIX = "-bgr"  # Marks a palette with red and blue swapped, as in OpenCV's arrays.


@cache
def get_palette(name: str) -> np.ndarray:
    """Return the read-only (256, 3) uint8 RGB lookup table of a palette, cold to hot.

    Args:
        name: One of `OUTPUT_PALETTES`, optionally followed by "-bgr".

    Raises:
        InputError: There is no such palette.
    """
    intensities = np.arange(256, dtype=np.uint8)
    table: np.ndarray
    if name.endswith(_BGR_SUFFIX):
        table = get_palette(name.removesuffix(_BGR_SUFFIX))[:, ::-1]
    elif name == "gray":
        table = np.stack([intensities] * 3, axis=1)
    elif name in _CONTROL_POINTS:
        positions = list(_CONTROL_POINTS[name])
        colors = np.array(list(_CONTROL_POINTS[name].values()))
        channels = [np.interp(intensities, positions, channel) for channel in colors.T]
        table = np.stack(channels, axis=1).round()
    elif name in _OPENCV_COLORMAPS:
        table = cv2.applyColorMap(intensities[:, None], _OPENCV_COLORMAPS[name])[:, 0, ::-1]
    else:
        choices = ", ".join(OUTPUT_PALETTES)
        raise InputError(t"unknown palette {name!r}; choose from {choices}", code="invalid_palette")
    table = np.ascontiguousarray(table, np.uint8)
    table.flags.writeable = False
    return table


@dataclass(frozen=True)
class PaletteDetectionConfig:
    """Thresholds that tell gray, false-color and other color images apart.

    A pixel's chroma is its largest channel minus its smallest, in 8-bit levels. Its fit error is
    its RGB distance to the nearest palette color, divided by its chroma (at least `min_chroma`).

    Attributes:
        sample_count: The number of pixels examined.
        gray_chroma_tolerance: The chroma, in levels, that a gray pixel may have after smoothing.
        gray_relative_tolerance: The further chroma that it may have, as a fraction of its value.
        max_overlay_fraction: The fraction of the pixels that a logo or a colorbar may cover.
        min_chroma: The chroma, in levels, from which a pixel counts as colored.
        max_median_error: The largest median fit error of the colored pixels.
        max_outlier_error: The largest 85th percentile of their fit error, and the largest median
            over all pixels. Errors are clipped to this value before they are averaged.
        max_exact_error: The mean fit error up to which BGR order is not tried.
        max_bgr_error: The largest mean fit error of a palette in BGR order.
    """

    sample_count: int = 4096
    gray_chroma_tolerance: float = 3
    gray_relative_tolerance: float = 0.04
    max_overlay_fraction: float = 0.1
    min_chroma: int = 24
    max_median_error: float = 0.22
    max_outlier_error: float = 0.4
    max_exact_error: float = 0.005
    max_bgr_error: float = 0.05


DEFAULT_DETECTION_CONFIG = PaletteDetectionConfig()

# Jet in BGR order is jet reversed. Only rounding at these entries of OpenCV's table differs.
_JET_ASYMMETRIC_INDICES = [96, 159]
_INVERSION_BATCH_SIZE = 8192  # Colors; bounds the size of the distance matrix.


def is_gray(rgb: np.ndarray, config: PaletteDetectionConfig = DEFAULT_DETECTION_CONFIG) -> bool:
    """Return whether (H, W, 3) `rgb` is gray, apart from chroma noise and a small overlay."""
    sample = subsample_pixels(rgb, config.sample_count)
    if (sample[..., 1:] == sample[..., :1]).all():
        return True
    # Smoothing removes chroma noise, but not the colors of a scene.
    smoothed = cv2.blur(scale_to_uint8(sample).astype(np.float32), (3, 3))
    tolerance = config.gray_chroma_tolerance + config.gray_relative_tolerance * smoothed.max(axis=2)
    return bool(np.mean(np.ptp(smoothed, axis=2) > tolerance) < config.max_overlay_fraction)


def detect_palette(
    rgb: np.ndarray, config: PaletteDetectionConfig = DEFAULT_DETECTION_CONFIG
) -> str | None:
    """Return the palette of an (H, W, 3) uint8 false-color image, or None if none fits.

    The name ends in "-bgr" if the channels are in BGR order.
    """
    colors = subsample_pixels(rgb, config.sample_count).reshape(-1, 3)
    name, error = _fit_palettes(colors, PALETTES, config)
    if error > config.max_exact_error:
        bgr_names = [palette + _BGR_SUFFIX for palette in PALETTES if palette != "jet"]
        bgr_name, bgr_error = _fit_palettes(colors, bgr_names, config)
        if bgr_error < error / 2:
            # Accepting a loose fit would double the visible images mistaken for false color.
            return bgr_name if bgr_error <= config.max_bgr_error else None
    if name == "jet":
        return _detect_jet_channel_order(rgb, config) or name
    return name


def require_palette(rgb: np.ndarray, name: object, maybe_bgr: bool = False) -> str:
    """Detect the palette of a false-color infrared image.

    Args:
        rgb: (H, W, 3) uint8.
        name: The path or description that error messages name.
        maybe_bgr: Whether `rgb` is a caller's array, whose channel order is not certain.

    Raises:
        InputError: No palette fits, or the palette is jet and its channel order is ambiguous.
    """
    source, palette = name, detect_palette(rgb)
    if palette is None:
        order_hint = "put its channels in RGB order, not BGR, " if maybe_bgr else ""
        raise InputError(
            t"{source} is a color image in no known thermal palette. If it is thermal, {order_hint}"
            t"use the radiometric file, or export it in gray (white-hot) or iron; if it is the "
            t"visible image, the arguments are swapped: the infrared image comes first",
            code="unknown_palette",
        )
    is_uncertain_jet = palette == "jet" and maybe_bgr
    if is_uncertain_jet and not _detect_jet_channel_order(rgb, DEFAULT_DETECTION_CONFIG):
        raise InputError(
            t"{source} is in the jet palette, where BGR order cannot be told from RGB and would "
            t"swap hot and cold; pass the file's path, a gray image, or PIL.Image.fromarray(rgb)",
            code="ambiguous_channel_order",
        )
    return palette


def invert_palette(rgb: np.ndarray, name: str) -> np.ndarray:
    """Map (H, W, 3) uint8 `rgb` to the (H, W) uint8 index of its nearest color in a palette."""
    packed = _pack_rgb(rgb)
    sorted_colors = np.sort(packed, axis=None)
    is_new_color = sorted_colors[1:] != sorted_colors[:-1]
    is_first_occurrence: np.ndarray = np.append(True, is_new_color)
    unique_colors = sorted_colors[is_first_occurrence]
    intensity_by_color = np.zeros(1 << 24, np.uint8)
    for start in range(0, len(unique_colors), _INVERSION_BATCH_SIZE):
        batch = unique_colors[start : start + _INVERSION_BATCH_SIZE]
        batch_rgb = batch.view(np.uint8).reshape(-1, 4)[:, :3]
        intensity_by_color[batch] = _find_nearest_indices(batch_rgb, name)
    return intensity_by_color[packed]


def _fit_palettes(
    colors: np.ndarray, names: Iterable[str], config: PaletteDetectionConfig
) -> tuple[str | None, float]:
    """Return the best acceptable palette for (N, 3) `colors` and its mean error, or (None, inf)."""
    # Most palettes contain black and white, so a night image would fit by its shadows alone.
    chroma = np.ptp(colors, axis=1)
    is_colored = chroma >= config.min_chroma
    if not is_colored.any():
        return None, np.inf
    mean_errors: dict[str | None, float] = {None: np.inf}
    for name in names:
        nearest_colors = get_palette(name)[_find_nearest_indices(colors, name)]
        distances = np.linalg.norm(nearest_colors - colors.astype(float), axis=1)
        errors = distances / np.maximum(chroma, config.min_chroma)
        median_error, outlier_error = np.percentile(errors[is_colored], [50, 85])
        if (
            median_error <= config.max_median_error
            and outlier_error <= config.max_outlier_error
            and np.median(errors) <= config.max_outlier_error
        ):
            mean_errors[name] = np.minimum(errors, config.max_outlier_error).mean()
    return min(mean_errors.items(), key=lambda item: item[1])


def _detect_jet_channel_order(rgb: np.ndarray, config: PaletteDetectionConfig) -> str | None:
    """Return "jet" or "jet-bgr" if `rgb` has OpenCV's exact jet colors in only one order."""
    packed = _pack_rgb(rgb)
    sample = subsample_pixels(packed, config.sample_count)
    matches = []
    for name in ("jet", "jet" + _BGR_SUFFIX):
        table = _pack_rgb(get_palette(name)[None])[0]
        is_exact = np.isin(sample, table).mean() > 1 - config.max_overlay_fraction
        if is_exact and any((packed == color).any() for color in table[_JET_ASYMMETRIC_INDICES]):
            matches.append(name)
    return matches[0] if len(matches) == 1 else None


def _pack_rgb(rgb: np.ndarray) -> np.ndarray:
    """Pack (H, W, 3) uint8 into (H, W) 24-bit integers."""
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0] & 0xFFFFFF


def _find_nearest_indices(colors: np.ndarray, name: str) -> np.ndarray:
    """Return the index in a palette that is nearest to each of (N, 3) `colors`."""
    # Minimizing |c - p|^2 over p is maximizing c.p - |p|^2 / 2.
    table = get_palette(name).astype(np.float32)
    scores = colors.astype(np.float32) @ table.T
    scores -= (table**2).sum(axis=1) / 2
    return scores.argmax(axis=1)
