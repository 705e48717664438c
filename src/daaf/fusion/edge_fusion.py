"""Fusion by `edge`, whose network replaces the frame analysis, both denoisers and the luma rule.

The context encoder runs once per frame, on the thermal image's grid. Stripes and the background
come off on that grid too, before a rig's warp. The fusion network then runs on bands of the visible
grid, one on each thread. Outside the thermal field of view its thermal inputs are 0, so there it
only sharpens and denoises the tone-mapped luma.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import cv2
import numpy as np

from daaf.align import Rig
from daaf.align.warping import compute_footprint, warp_window
from daaf.core.arrays import keep_positive, linear_step, to_uint8
from daaf.core.color import compute_channel_offsets
from daaf.core.geometry import Window, get_image_size
from daaf.core.parallel import memoize_thread_safe, run_parallel
from daaf.core.pyramid import downsample_2x, upsample_2x
from daaf.core.tiling import crop_window, expand_window, make_relative, scale_window
from daaf.fusion.cell_maps import downsample_rig, sample_luma
from daaf.fusion.edge_geometry import DEFAULT_CONFIG, FEATURE_STEP, compute_coverage
from daaf.fusion.execution_plan import ExecutionPlan
from daaf.fusion.frame_statistics import NormalizedRaster
from daaf.fusion.luma_fusion import DEFAULT_CONFIG as LUMA_CONFIG
from daaf.fusion.thermal_background import choose_sample_size
from daaf.fusion.tone_mapping import (
    build_tone_curve,
    compute_low_light_weight,
    compute_luma_gain,
    compute_tone_gain,
)
from daaf.models.manifest import EDGE_CONTEXT_CHANNEL_COUNT, EDGE_CONTEXT_STRIDE
from daaf.models.model import EdgeModel
from daaf.restoration.bad_pixels import correct_bad_pixels, fill_stuck_pixels

_CHROMA_ZERO = np.float32(128)


class _Context(NamedTuple):
    """Maps on cells of `cell_size` thermal pixels."""

    cell_size: int
    background: np.ndarray  # (H, W), on 0..255.
    channels: np.ndarray  # (C + 1, H, W): the weighted features, and then the coverage.


class _VisibleArea(NamedTuple):
    """A part of the visible image. The fields from `cell_chroma` on have a value per cell."""

    lit: np.ndarray  # The tone-mapped luma, as float32.
    chroma: Sequence[np.ndarray]  # Cr and Cb, as uint8.
    cell_chroma: np.ndarray  # (2, h, w), centered on 0.
    lifted_chroma: np.ndarray  # The same after tone mapping.
    offset_range: tuple[np.ndarray, np.ndarray]  # The smallest and the largest channel minus luma.
    luma_range: tuple[np.ndarray, np.ndarray]  # Outside it, one of those channels would clip.


class _ThermalArea(NamedTuple):
    window: Window  # On the sensor's grid.
    plane: np.ndarray
    valid: np.ndarray | None


class _Band(NamedTuple):
    """The part of a tile that one task renders."""

    area: Window  # With its halo, on the visible grid.
    window: Window  # Without it, relative to `area`.
    output: np.ndarray
    get_visible: Callable[[], _VisibleArea]
    get_thermal: Callable[[], _ThermalArea] | None  # None outside the thermal field of view.


@dataclass(frozen=True)
class EdgeCompositor:
    """Renders the tiles of one frame, which share its context and so have no seams."""

    plan: ExecutionPlan
    get_context: Callable[[], _Context]
    get_luma_samples: Callable[[], np.ndarray]

    @classmethod
    def from_plan(cls, plan: ExecutionPlan) -> EdgeCompositor:
        get_luma_samples = memoize_thread_safe(partial(_sample_lit_luma, plan))
        get_context = memoize_thread_safe(partial(_encode_context, plan, get_luma_samples))
        return cls(plan, get_context, get_luma_samples)

    def composite_tile(
        self, rgb: np.ndarray, context: Window, window: Window, output: np.ndarray
    ) -> None:
        """Render one tile. The arguments are those of `Compositor.composite_tile`."""
        plan, size, bands = self.plan, get_image_size(rgb), deque[_Band]()
        for band, has_thermal in plan.split_into_bands(window, context):
            x, y, width, height = area = expand_window(
                band, plan.model.halo_size, size, FEATURE_STEP
            )
            absolute_area = context[0] + x, context[1] + y, width, height
            read_thermal = memoize_thread_safe(partial(self._read_thermal, absolute_area))
            bands.append(
                _Band(
                    absolute_area,
                    make_relative(band, area),
                    crop_window(output, make_relative(band, window)),
                    memoize_thread_safe(partial(self._split_visible, crop_window(rgb, area))),
                    read_thermal if has_thermal else None,
                )
            )
        # Each task removes its band, so that the band's planes are freed when it is done.
        tasks: list[Callable[[], object]] = [lambda: self._composite_band(bands.popleft())]
        tasks *= len(bands)
        if any(band.get_thermal for band in bands):
            # One thread analyzes the thermal image, while the others prepare the first bands.
            first_bands = list(bands)[: plan.model.threads]
            tasks[:0] = [
                self.get_context,
                self.get_luma_samples,
                *(band.get_visible for band in first_bands),
                *(band.get_thermal for band in first_bands if band.get_thermal),
            ]
        run_parallel(tasks, plan.model.threads)

    def _composite_band(self, band: _Band) -> None:
        ycrcb = cv2.merge([crop_window(plane, band.window) for plane in self._fuse_area(band)])
        cv2.cvtColor(ycrcb, cv2.COLOR_YCrCb2RGB, band.output)

    def _split_visible(self, rgb: np.ndarray) -> _VisibleArea:
        tone_gain = _compute_gains(self.plan)[0]
        planes = cv2.split(cv2.cvtColor(_pad_edges(rgb, FEATURE_STEP), cv2.COLOR_RGB2YCrCb))
        cells = np.array([downsample_2x(downsample_2x(plane)) for plane in planes], np.float32)
        luma, chroma = cells[0], cells[1:] - _CHROMA_ZERO
        lifted = chroma
        if tone_gain != 1:  # Only the added chroma is blurred, so its noise is not amplified.
            luma_gain = compute_luma_gain(luma, tone_gain)
            luma, lift = luma * luma_gain, chroma * (LUMA_CONFIG.chroma_lift * (luma_gain - 1))
            lifted = chroma + [cv2.blur(x, (3, 3), borderType=cv2.BORDER_REPLICATE) for x in lift]
        offsets = compute_channel_offsets(*lifted)
        trough, peak = reduce(np.minimum, offsets), reduce(np.maximum, offsets)
        luma_range = np.minimum(luma, -trough), np.maximum(luma, 255 - peak)
        lit = cv2.LUT(planes[0], build_tone_curve(tone_gain))
        return _VisibleArea(lit, planes[1:], chroma, lifted, (trough, peak), luma_range)

    def _fuse_area(self, band: _Band) -> list[np.ndarray]:
        """Return the uint8 planes Y, Cr and Cb of the band's area, padded to a multiple of 8."""
        area, visible = band.area, band.get_visible()
        model, size = self.plan.model, get_image_size(visible.lit)
        assert isinstance(model, EdgeModel)
        tone_gain, default_gain = _compute_gains(self.plan)
        feature_window = scale_window((*area[:2], *size), FEATURE_STEP)
        context = np.zeros((EDGE_CONTEXT_CHANNEL_COUNT + 2, *feature_window[:1:-1]), np.float32)
        context[-1] = math.log(tone_gain)
        if band.get_thermal:
            context[:-1] = self._warp_context(feature_window)
            contrast = _pad_edges(self._compute_contrast(band.get_thermal(), area), FEATURE_STEP)
        else:
            contrast = np.zeros_like(visible.lit)
        change = model.fuse_cells(contrast, visible.lit, visible.cell_chroma, context)
        luma = cv2.addWeighted(visible.lit, 1, change, 1, 0, dtype=cv2.CV_8U)

        # Where a channel would clip, and so shift the hue, saturation is reduced instead.
        (trough, peak), (min_luma, max_luma) = visible.offset_range, visible.luma_range
        cells = downsample_2x(downsample_2x(luma))
        excess = np.maximum((cells - max_luma) / (1 + peak), (min_luma - cells) / (1 - trough))
        saturation = keep_positive(1 - keep_positive(excess))
        detail_gain = 1 - DEFAULT_CONFIG.chroma_denoising * compute_low_light_weight(default_gain)
        changes = visible.lifted_chroma * saturation - detail_gain * visible.cell_chroma
        planes = [luma]
        for plane, cell_change in zip(visible.chroma, changes + _CHROMA_ZERO, strict=True):
            change = cv2.resize(to_uint8(cell_change), size)
            planes.append(cv2.addWeighted(plane, detail_gain, change, 1, -128 * detail_gain))
        return planes

    def _warp_context(self, window: Window) -> list[np.ndarray]:
        """Return the context's channels in a `window` of the grid of `FEATURE_STEP` pixels."""
        cell_size, _, channels = self.get_context()
        if rig := self.plan.pair.rig:
            rig = downsample_rig(rig, cell_size, FEATURE_STEP)
            return [warp_window(rig, channel, window, smooth=True) for channel in channels]
        return [_upsample_cells(channel, cell_size / FEATURE_STEP, window) for channel in channels]

    def _read_thermal(self, area: Window) -> _ThermalArea:
        """Read what a visible `area` needs of the sensor's grid, without stripes and bad pixels."""
        pair, settings, statistics = (
            self.plan.pair,
            self.plan.settings,
            self.plan.statistics.thermal,
        )
        assert pair.thermal and statistics
        window = compute_footprint(*self._get_warp_geometry(pair.rig, area)) if pair.rig else area
        raw, valid = NormalizedRaster(pair.thermal, statistics.span, settings.black_hot).read(
            window
        )
        stripes = statistics.stripes.crop_to(window)
        plane = np.subtract(raw, stripes.columns[0], dtype=np.float32, order="C")
        plane -= stripes.rows[0, :, None]
        if settings.mend:
            if statistics.stuck_mask is not None:
                fill_stuck_pixels(plane, crop_window(statistics.stuck_mask, window))
            correct_bad_pixels(plane)
        return _ThermalArea(window, plane, valid)

    def _get_warp_geometry(self, rig: Rig, area: Window) -> tuple[Rig, Window]:
        """Return the rig to the full-size or the half-size grid, and `area` on that grid."""
        if not self.plan.warps_to_half_grid:
            return rig, area
        x, y, width, height = area
        return downsample_rig(rig, 1, 2), (x // 2, y // 2, -(-width // 2), -(-height // 2))

    def _compute_contrast(self, thermal: _ThermalArea, area: Window) -> np.ndarray:
        """Subtract the background in place, and warp the result to the visible `area`."""
        (window, plane, valid), (cell_size, background, channels) = thermal, self.get_context()
        plane -= _upsample_cells(background, cell_size, window)
        if (channels[-1] != 1).any():
            plane *= _upsample_cells(channels[-1], cell_size, window)
        if valid is not None:  # Isolated no-data pixels were interpolated, so they keep 1.
            plane *= linear_step(cv2.blur(valid.astype(np.float32), (9, 9)), 0.6, 0.9)
        if (rig := self.plan.pair.rig) is None:
            return plane
        rig, warp_area = self._get_warp_geometry(rig, area)
        warped = warp_window(rig, plane, warp_area, window[:2])
        return upsample_2x(warped) if self.plan.warps_to_half_grid else warped


def _compute_gains(plan: ExecutionPlan) -> tuple[float, float]:
    """Return the tone curve's gain, and its gain for `brighten=1`."""
    mean_luma = plan.statistics.visible.mean_luma
    return compute_tone_gain(mean_luma, plan.settings.brighten), compute_tone_gain(mean_luma)


def _sample_lit_luma(plan: ExecutionPlan) -> np.ndarray:
    assert plan.pair.thermal
    luma = sample_luma(plan.pair, choose_sample_size(plan.pair.thermal.size))
    return luma * compute_luma_gain(luma, _compute_gains(plan)[0])


def _encode_context(plan: ExecutionPlan, get_luma_samples: Callable[[], np.ndarray]) -> _Context:
    model, pair, statistics = plan.model, plan.pair, plan.statistics.thermal
    assert isinstance(model, EdgeModel) and statistics
    thumbnails = statistics.background.samples, get_luma_samples()
    thermal, lit = (_pad_edges(thumbnail, EDGE_CONTEXT_STRIDE) for thumbnail in thumbnails)
    background, features = model.encode_context(thermal, lit, _compute_gains(plan))
    cell_size = statistics.background.cell_size * EDGE_CONTEXT_STRIDE // 2
    validity = downsample_2x(_pad_edges(statistics.background.validity_weight, 2))
    coverage = plan.settings.thermal * validity
    if pair.rig:
        coverage *= compute_coverage(pair.rig, pair.get_extent(plan.settings.crop), cell_size)
    channels = np.concatenate([features * np.minimum(coverage, 1), coverage[None]])
    return _Context(cell_size, background, channels)


def _pad_edges(image: np.ndarray, multiple: int) -> np.ndarray:
    """Replicate the last row and column up to a `multiple`, as the static graph can."""
    bottom, right = (-side % multiple for side in image.shape[:2])
    if not (bottom or right):
        return image
    return cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)


def _upsample_cells(cells: np.ndarray, factor: float, window: Window) -> np.ndarray:
    """Return a `window` of `cells` enlarged bilinearly by `factor`, a multiple of 0.5."""
    x, y, width, height = window
    # An even index keeps the crop's origin on a whole pixel.
    left, top = (max(int(start / factor) - 1, 0) // 2 * 2 for start in (x, y))
    right, bottom = (int(end / factor) // 2 * 2 + 4 for end in (x + width, y + height))
    crop = cells[top:bottom, left:right]
    row_count, column_count = bottom - top, right - left
    padding = row_count - crop.shape[0], column_count - crop.shape[1]
    crop = cv2.copyMakeBorder(crop, 0, padding[0], 0, padding[1], cv2.BORDER_REPLICATE)
    enlarged = cv2.resize(crop, (int(column_count * factor), int(row_count * factor)))
    return crop_window(enlarged, (x - int(left * factor), y - int(top * factor), width, height))
