"""Mirrors `daaf.fusion.luma_fusion`."""

import torch
from torch import Tensor

from daaf.fusion.luma_fusion import DEFAULT_CONFIG as CONFIG
from daaf.nn.color import merge_ycrcb, to_gray
from daaf.nn.denoising import DenoisedVisible
from daaf.nn.filters import filter_box, filter_maximum, quantize_levels, upsample_2x
from daaf.nn.gradient_fusion import fuse_gradients
from daaf.nn.thermal_contrast import ThermalContrast
from daaf.nn.tone_mapping import Exposure, compute_low_light_weight, compute_luma_gain
from daaf.nn.visibility import Visibility


def fuse_luma(
    visible: DenoisedVisible,
    exposure: Exposure,
    thermal: ThermalContrast,
    visibility: Visibility,
    full_resolution_gradients: bool,
) -> Tensor:
    """Return (N, 3, H, W) RGB, not yet clipped to 0..255."""
    luma_gain = compute_luma_gain(visible.luma, exposure.gain)
    chroma_gain = 1 - CONFIG.chroma_lift + CONFIG.chroma_lift * luma_gain
    luma, cr, cb = visible.luma * luma_gain, visible.cr * chroma_gain, visible.cb * chroma_gain
    sharpening = compute_low_light_weight(exposure.gain) * (
        CONFIG.full_resolution_sharpening if full_resolution_gradients else CONFIG.sharpening
    )

    offsets = merge_ycrcb(torch.zeros_like(cr), cr, cb)
    chroma_peak, chroma_trough = offsets.amax(1, keepdim=True), offsets.amin(1, keepdim=True)
    fused, detail_weight = _add_thermal_contrast(
        luma, chroma_peak, thermal, visibility, exposure.night_weight
    )
    overflow = (fused - luma.maximum(255 - chroma_peak)) / (1 + chroma_peak)
    underflow = (luma.minimum(-chroma_trough) - fused) / (1 - chroma_trough)
    saturation = (1 - overflow.maximum(underflow)).clamp(0.0, 1.0)
    coverage = thermal.coverage * thermal.border_weight
    edge_weight = visibility.local_degradation * coverage.clamp(max=1.0)
    change, detail_gain = fuse_gradients(
        fused, visible.luma, sharpening, thermal.intensity, edge_weight
    )
    fused = fused + change
    thermal_detail = thermal.high_frequency * upsample_2x(coverage * detail_weight)
    visible_detail = visible.rgb - upsample_2x(visible.half_rgb)
    rgb = upsample_2x(merge_ycrcb(fused, cr * saturation, cb * saturation)) + thermal_detail
    rgb = rgb + visible_detail * upsample_2x(detail_gain * visible.detail_gain)
    if not full_resolution_gradients:
        return rgb

    rgb = quantize_levels(rgb.clamp(0.0, 255.0))
    luma = upsample_2x(visible.luma) + to_gray(visible_detail) * upsample_2x(visible.detail_gain)
    intensity, edge_weight = upsample_2x(thermal.intensity), upsample_2x(edge_weight)
    fused = to_gray(rgb) - thermal_detail * (1 - edge_weight)
    return rgb + fuse_gradients(fused, luma, sharpening, intensity + thermal_detail, edge_weight)[0]


def _add_thermal_contrast(
    luma: Tensor,
    chroma_peak: Tensor,
    thermal: ThermalContrast,
    visibility: Visibility,
    night_weight: Tensor,
) -> tuple[Tensor, Tensor]:
    contrast, degradation = thermal.local_contrast, visibility.local_degradation
    polarity = (contrast / CONFIG.base_contrast).tanh()
    opposition = filter_maximum(((visibility.surround - luma) * polarity).relu(), 3)
    opposition = opposition * (1 + CONFIG.inversion_gain * visibility.inversion)
    attenuation = 1 / (1 + (opposition / CONFIG.silhouette_contrast).square().square())
    clear_weight = (1 - degradation) * attenuation
    full_contrast = contrast.maximum(contrast * attenuation)
    added = CONFIG.base_contrast * polarity * clear_weight + degradation * full_contrast

    fused = luma - luma * visibility.dimming * min(thermal.coverage, 1)
    fill_weight = CONFIG.silhouette_fill * degradation * polarity.relu().square()
    fused = fused + fill_weight * (visibility.surround - filter_box(luma)).relu()

    low_level, reference_level = thermal.statistics.low_level, thermal.statistics.reference_level
    zero_level = night_weight * low_level + (1 - night_weight) * reference_level
    background_weight = CONFIG.background_gain * visibility.regional_degradation * thermal.coverage
    background_weight = background_weight * (1 - fused * night_weight / 255).square()
    background = (thermal.background - zero_level).relu()
    added = CONFIG.contrast_gain * added + background_weight * background

    headroom = CONFIG.max_luma - fused - chroma_peak.square() / 255
    limit = torch.where(added > 0, headroom, CONFIG.max_darkening * fused).clamp(min=1.0)
    return fused + limit * (added / limit).tanh(), degradation + clear_weight * thermal.flat_weight
