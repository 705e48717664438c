"""The `natural` style of `fast` and `fine`: thermal contrast is added to luma, and hue is kept.

A limited contrast is always added, so that hidden targets show. More is added only where the
visible image is degraded. The work is done on a half-size grid, and both images' high frequencies
are added back at the end.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from daaf.core.arrays import (
    add_product,
    add_weighted,
    compute_tanh,
    keep_positive,
    limit_above,
    multiply_scaled,
    to_uint8,
)
from daaf.core.color import compute_channel_offsets, compute_luma
from daaf.core.geometry import Window
from daaf.core.pyramid import Slices, render_in_strips, upsample_2x
from daaf.core.tiling import crop_window
from daaf.fusion.gradient_fusion import fuse_gradients
from daaf.fusion.thermal_contrast import ThermalContrast
from daaf.fusion.tone_mapping import compute_low_light_weight, compute_luma_gain
from daaf.fusion.visibility import Visibility
from daaf.restoration.denoising import DenoisedVisible

HALO_SIZE = 24  # The radius, in pixels, of the input that one output pixel depends on.
ALIGNMENT = 4  # Windows start on multiples of this, the coarsest grid's step.


@dataclass(frozen=True)
class LumaFusionConfig:
    """Parameters of `fuse_luma`. Contrast and luma are in levels on 0..255.

    Attributes:
        contrast_gain: The factor on thermal contrast.
        base_contrast: The thermal contrast at which it saturates where the visible image is clear.
        silhouette_contrast: The opposing visible contrast that halves that base contrast, so that
            dark clothes stay dark and lit windows bright.
        inversion_gain: The extra factor on opposing contrast where the two images are inverse.
        silhouette_fill: Where it is degraded instead, a dark, warm object is first raised by this
            fraction of its difference from its surround, so that the two contrasts do not cancel.
        max_luma: The luma that warm objects approach.
        max_darkening: The fraction of its luma that a cold object can lose.
        background_gain: The factor on the thermal background, where a degraded region is black.
        chroma_lift: The fraction of the tone curve's gain that chroma gets. All of it looks lurid.
        sharpening: The extra gain on the faintest gradients of a dark image.
        full_resolution_sharpening: The same for models that also fuse full-size gradients.
    """

    contrast_gain: float = 1.2
    base_contrast: float = 37
    silhouette_contrast: float = 90
    inversion_gain: float = 4
    silhouette_fill: float = 0.9
    max_luma: float = 250
    max_darkening: float = 0.7
    background_gain: float = 0.55
    chroma_lift: float = 0.7
    sharpening: float = 1.48
    full_resolution_sharpening: float = 0.7


DEFAULT_CONFIG = LumaFusionConfig()


def fuse_luma(
    visible: DenoisedVisible,
    tone_gain: float,
    thermal: tuple[ThermalContrast, Visibility] | None,
    full_resolution_gradients: bool,
    window: Window,
    output: np.ndarray,
    config: LumaFusionConfig = DEFAULT_CONFIG,
) -> None:
    """Tone-map a visible image and add thermal contrast to its luma.

    Args:
        visible: An (H, W) image, whose sides are multiples of `ALIGNMENT`.
        tone_gain: From `compute_tone_gain`.
        thermal: Maps on the half-size grid, or None for the visible image alone.
        full_resolution_gradients: Whether gradients are fused again on the full-size grid.
        window: The part of the image to render.
        output: Receives it, as uint8 RGB.
        config: The parameters.
    """
    if thermal is None and tone_gain == 1 and visible.detail_gain is None:
        cv2.merge([crop_window(channel, window) for channel in visible.channels], output)
        return
    denoised_luma = visible.denoised_planes[0]
    luma, offsets = _apply_tone_curve(visible.denoised_planes, tone_gain, config)
    sharpening = compute_low_light_weight(tone_gain) * (
        config.full_resolution_sharpening if full_resolution_gradients else config.sharpening
    )

    intensity = edge_weight = thermal_detail = None
    if thermal is None:
        fused, detail_gain = fuse_gradients(luma, denoised_luma, sharpening)
    else:
        contrast, visibility = thermal
        chroma_peak = reduce(cv2.max, offsets)
        fused, clear_weight = _add_thermal_contrast(luma, chroma_peak, contrast, visibility, config)
        _desaturate_clipped(offsets, chroma_peak, luma, fused)
        intensity, coverage = contrast.intensity, contrast.content_coverage
        edge_weight = visibility.local_degradation * limit_above(coverage, 1)
        fused, detail_gain = fuse_gradients(
            fused, denoised_luma, sharpening, intensity, edge_weight
        )
        if contrast.high_frequency is not None:
            # It bypasses gradient fusion, which would remove point targets on visible texture.
            # Its weight is 0 on outlines that the visible image shows.
            weight = clear_weight * contrast.flat_weight
            weight += visibility.local_degradation
            weight *= coverage
            thermal_detail = upsample_2x(weight)
            thermal_detail *= contrast.high_frequency
    if visible.detail_gain is not None:
        detail_gain = visible.detail_gain * (1 if detail_gain is None else detail_gain)
    reconstruct = _create_reconstruction(visible, fused, offsets, detail_gain, thermal_detail)
    if not full_resolution_gradients:
        render_in_strips(reconstruct, window, output)
        return

    channels = [to_uint8(channel) for channel in reconstruct(np.s_[:, :], np.s_[:, :])]
    fused = compute_luma(channels)
    if intensity is not None and edge_weight is not None:
        intensity, edge_weight = upsample_2x(intensity), upsample_2x(edge_weight)
        if thermal_detail is not None:
            intensity += thermal_detail
            fused -= thermal_detail * (1 - edge_weight)
    change, _ = fuse_gradients(
        fused, _reconstruct_luma(visible), sharpening, intensity, edge_weight
    )
    change -= fused
    render_in_strips(lambda _, full: (change[full] + x[full] for x in channels), window, output)


def _apply_tone_curve(
    planes: Sequence[np.ndarray], tone_gain: float, config: LumaFusionConfig
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Convert Y, Cr and Cb to the tone-mapped luma, and each RGB channel's offset from it."""
    luma, cr, cb = planes
    if tone_gain == 1:
        return luma, compute_channel_offsets(cr, cb)
    gain, lift = compute_luma_gain(luma, tone_gain), config.chroma_lift
    chroma_gain = add_weighted(lift, gain, 0, gain, 1 - lift)
    gain *= luma
    return gain, compute_channel_offsets(cr, cb, chroma_gain)


def _desaturate_clipped(
    offsets: list[np.ndarray], chroma_peak: np.ndarray, luma: np.ndarray, fused: np.ndarray
) -> None:
    """Scale `offsets` in place where a channel would clip at `fused`, and so shift the hue.

    A channel that already clips at `luma` may exceed the range by as much as it did there.
    """
    chroma_trough = reduce(cv2.min, offsets)
    room_above = add_weighted(1, (luma + chroma_peak).clip(255, np.inf), -1, fused, 1)
    room_below = add_weighted(-1, limit_above(luma + chroma_trough, 0), 1, fused, 1)
    room_above /= chroma_peak + 1
    room_below /= 1 - chroma_trough
    saturation = cv2.min(room_above, room_below, room_above).clip(0, 1, out=room_above)
    for offset in offsets:
        offset *= saturation


def _add_thermal_contrast(
    luma: np.ndarray,
    chroma_peak: np.ndarray,
    thermal: ThermalContrast,
    visibility: Visibility,
    config: LumaFusionConfig,
) -> tuple[np.ndarray, np.ndarray]:
    """Add thermal contrast to `luma`. `chroma_peak` is the largest channel minus luma.

    Returns:
        The new luma, and the weight of the limited contrast that a clear visible image gets.
    """
    contrast, degradation = thermal.local_contrast, visibility.local_degradation
    polarity = compute_tanh(contrast * (2 / config.base_contrast))  # -1 for cold, 1 for warm.
    attenuation = _compute_attenuation(luma, polarity, visibility, config)
    clear_weight = 1 - degradation
    clear_weight *= attenuation
    # `added` is in units of `contrast_gain` levels.
    added = multiply_scaled(config.base_contrast, polarity, clear_weight)
    # Cold contrast never darkens a light, even where the rest of the image is degraded.
    attenuation *= contrast
    add_product(added, degradation, cv2.max(contrast, attenuation, attenuation))

    warmth = keep_positive(polarity)
    warmth *= warmth
    warmth *= degradation
    luma_deficit = keep_positive(visibility.surround - cv2.blur(luma, (3, 3)))
    fused = multiply_scaled(config.silhouette_fill, warmth, luma_deficit)
    fused += luma
    if visibility.dimming is not None:
        dimming = multiply_scaled(-1, visibility.dimming, limit_above(thermal.coverage, 1))
        add_product(fused, luma, dimming)

    _add_background(added, fused, thermal, visibility, config)
    # A soft limit. A saturated color, such as a traffic light's, has less room than gray.
    headroom = add_weighted(-1, fused, -1 / 255, np.square(chroma_peak), config.max_luma)
    limit = cv2.copyTo(headroom, (added > 0).view(np.uint8), config.max_darkening * fused)
    limit.clip(1, np.inf, out=limit)
    fraction = compute_tanh(cv2.divide(added, limit, added, 2 * config.contrast_gain))
    return add_product(fused, limit, fraction), clear_weight


def _compute_attenuation(
    luma: np.ndarray, polarity: np.ndarray, visibility: Visibility, config: LumaFusionConfig
) -> np.ndarray:
    """Return 1 where thermal contrast agrees with the visible, falling to 0 where it opposes it."""
    opposition = visibility.surround - luma
    opposition *= polarity
    opposition = keep_positive(cv2.dilate(opposition, np.ones((3, 3), np.uint8)))
    scale, inversion = 1 / config.silhouette_contrast, visibility.inversion
    opposition *= add_weighted(scale * config.inversion_gain, inversion, 0, inversion, scale)
    opposition *= opposition
    opposition *= opposition
    opposition += 1
    return np.divide(1, opposition, out=opposition)


def _add_background(
    added: np.ndarray,
    fused: np.ndarray,
    thermal: ThermalContrast,
    visibility: Visibility,
    config: LumaFusionConfig,
) -> None:
    """Add the thermal background to `added` in place, where whole regions are degraded.

    Large warm objects are background. At night it also fills black areas, down to the coldest part
    of the scene.
    """
    if visibility.regional_degradation is None:
        return
    night_weight, statistics = visibility.night_weight, thermal.statistics
    zero_level = (
        night_weight * statistics.low_level + (1 - night_weight) * statistics.reference_level
    )
    gain = config.background_gain / config.contrast_gain
    weight = multiply_scaled(gain, visibility.regional_degradation, thermal.coverage)
    if night_weight:
        darkness = add_weighted(-night_weight / 255, fused, 0, fused, 1)
        weight *= darkness
        weight *= darkness
    add_product(added, weight, keep_positive(thermal.background - zero_level))


def _create_reconstruction(
    visible: DenoisedVisible,
    luma: np.ndarray,
    offsets: list[np.ndarray],
    detail_gain: np.ndarray | None,
    thermal_detail: np.ndarray | None,
) -> Callable[[Slices, Slices], Iterator[np.ndarray]]:
    """Return a function for `render_in_strips`, which adds both images' high frequencies.

    `luma`, its channel `offsets` and `detail_gain` are on the half-size grid. Only the change is
    upsampled, so where there is none the input comes back exactly.
    """
    low_pass = () if detail_gain is None else visible.compute_low_pass()

    def reconstruct_strip(half: Slices, full: Slices) -> Iterator[np.ndarray]:
        extra_gain = None if detail_gain is None else upsample_2x(detail_gain[half] - 1)
        for index, offset in enumerate(offsets):
            change = luma[half] + offset[half]
            change -= visible.half_channels[index][half].astype(np.float32)
            original = visible.channels[index][full]
            channel = cv2.accumulate(original, upsample_2x(change))
            if extra_gain is not None:
                detail = cv2.subtract(original, low_pass[index][full], dtype=cv2.CV_32F)
                add_product(channel, extra_gain, detail)
            if thermal_detail is not None:
                channel += thermal_detail[full]
            yield channel

    return reconstruct_strip


def _reconstruct_luma(visible: DenoisedVisible) -> np.ndarray:
    """Return the denoised luma on the full-size grid."""
    detail = compute_luma(visible.channels) - upsample_2x(compute_luma(visible.half_channels))
    if visible.detail_gain is not None:
        detail *= upsample_2x(visible.detail_gain)
    return upsample_2x(visible.denoised_planes[0]) + detail
