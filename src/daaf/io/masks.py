"""Validity masks, shared by still images and mosaics. A mask of None means all valid."""

import numpy as np

NoData = float | tuple[float, ...]  # One value for all bands, or one per band.

# GIS tools use these sentinels, or the largest float, for nodata without always declaring it.
_INTEGER_SENTINELS = (-9999, -32767, -32768, -(2**31) + 1, -(2**31))
_LOWER_SENTINEL_BOUND, _UPPER_SENTINEL_BOUND = -9999.0, 1e30


def compute_valid_mask(
    pixels: np.ndarray, nodata: NoData | None = None, alpha: np.ndarray | None = None
) -> np.ndarray | None:
    """Find the pixels that hold data.

    Args:
        pixels: (H, W) or (H, W, C). NaN or a conventional sentinel in any band is nodata.
        nodata: The declared nodata value. As in GDAL, all bands must match it, so pure red is
            valid when it is 0.
        alpha: (H, W), where 0 is nodata. An alpha that is 0 everywhere is ignored as padding.

    Returns:
        (H, W) bool, or None if every pixel is valid.
    """
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    masks = [_mask_sentinels(band) for band in bands] if _may_have_sentinels(pixels) else []
    if nodata is not None:
        band_values = np.resize(nodata, len(bands)).tolist()
        with np.errstate(over="ignore"):
            differs = [band != value for band, value in zip(bands, band_values, strict=True)]
        masks.append(np.logical_or.reduce(differs))
    if alpha is not None and alpha.any():
        masks.append(alpha > 0)
    return intersect_masks(*masks)


def find_nonzero_pixels(pixels: np.ndarray) -> np.ndarray:
    """Return (H, W) bool, True where any band of (H, W) or (H, W, C) `pixels` is nonzero."""
    return np.asarray(np.atleast_3d(pixels).any(axis=2))


def intersect_masks(*masks: np.ndarray | None) -> np.ndarray | None:
    """Return the logical AND of `masks`, or None if it is True everywhere."""
    arrays = [mask for mask in masks if mask is not None]
    if not arrays:
        return None
    valid = np.logical_and.reduce(arrays)
    return None if valid.all() else valid


def _may_have_sentinels(pixels: np.ndarray) -> bool:
    return pixels.dtype.kind in "fi" and not (
        _LOWER_SENTINEL_BOUND < pixels.min().item() <= pixels.max().item() < _UPPER_SENTINEL_BOUND
    )


def _mask_sentinels(band: np.ndarray) -> np.ndarray:
    """Return a mask that is False at NaN and sentinel values."""
    if band.dtype.kind == "i":
        return ~np.isin(band, _INTEGER_SENTINELS)
    return (band > _LOWER_SENTINEL_BOUND) & (band < _UPPER_SENTINEL_BOUND)
