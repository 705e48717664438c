"""Frame statistics of a sequence: measured for each frame, then smoothed over time."""

from dataclasses import replace

import numpy as np

from daaf.fuser import Fuser
from daaf.fusion.execution_plan import should_skip_analysis
from daaf.fusion.frame_statistics import (
    FrameStatistics,
    NormalizedRaster,
    ThermalStatistics,
    VisibleStatistics,
    analyze_thermal,
    analyze_visible,
    choose_span,
)
from daaf.fusion.registered_pair import Raster, RegisteredPair, read_whole
from daaf.stream.smoothing import SmoothingConfig, ThermalSmoother, VisibleSmoother


class StatisticsTracker:
    """The streaming counterpart of `fusion.frame_statistics.analyze_frame`.

    For each frame, call `detect_cut` and then `analyze_frame`. The first frame of a shot gets the
    same statistics as a still image.

    Attributes:
        normalized_thermal: The latest thermal frame on 0..255, or None if it was missing.
    """

    def __init__(self, fuser: Fuser, config: SmoothingConfig) -> None:
        self._fuser = fuser
        self._config = config
        self._visible_smoother = VisibleSmoother(config)
        self._thermal_smoother = ThermalSmoother(config)
        self._frame_count = 0
        self._is_minimal = should_skip_analysis(fuser.model, fuser.settings, fuser.execution_config)
        self.normalized_thermal: np.ndarray | None = None
        self.start_shot()

    def start_shot(self) -> None:
        """Discard the smoothed statistics, so that the next frame is analyzed from scratch."""
        self._previous_visible: VisibleStatistics | None = None
        self._previous_thermal: ThermalStatistics | None = None
        self._low_noise_count = 0

    def detect_cut(self, pair: RegisteredPair) -> bool:
        """Compare `pair` with the previous frame, and return whether it starts a new shot."""
        is_cut = self._visible_smoother.detect_cut(read_whole(pair.visible)[0])
        if pair.thermal:
            is_cut |= self._thermal_smoother.detect_cut(*read_whole(pair.thermal))
        return is_cut

    def analyze_frame(self, pair: RegisteredPair, stuck_mask: np.ndarray | None) -> FrameStatistics:
        """Return the smoothed statistics of `pair`, with `stuck_mask` (HxW bool) attached.

        They are computed on first use, which must be before the next frame's `detect_cut`.
        """
        self._frame_count += 1
        measure_noise = self._frame_count % self._config.noise_interval == 0
        normalized = self.normalized_thermal = None
        if pair.thermal:
            normalized = self._normalize_thermal(pair.thermal)
            self.normalized_thermal = normalized.read((0, 0, *pair.thermal.size))[0]

        def compute_thermal() -> ThermalStatistics | None:
            thermal = None
            if normalized is not None:
                thermal = self._analyze_thermal(normalized, measure_noise)
                thermal = replace(thermal, stuck_mask=stuck_mask)
            self._previous_thermal = thermal
            return thermal

        def compute_visible() -> VisibleStatistics:
            self._previous_visible = self._analyze_visible(pair.visible, measure_noise)
            return self._previous_visible

        return FrameStatistics(compute_thermal, compute_visible)

    def _analyze_visible(self, raster: Raster, measure_noise: bool) -> VisibleStatistics:
        previous = self._previous_visible
        measured = analyze_visible(
            self._fuser.model,
            raster,
            None if measure_noise else previous,
            is_minimal=self._is_minimal,
        )
        if previous and measure_noise:
            # Skipping the denoiser changes the image slightly, so hysteresis prevents flicker.
            self._low_noise_count = self._low_noise_count + 1 if measured.skip_denoising else 0
            is_confirmed = self._low_noise_count >= self._config.min_low_noise_count
            if not (previous.skip_denoising or is_confirmed):
                measured = replace(measured, skip_denoising=False)
        return self._visible_smoother.smooth_statistics(previous, measured)

    def _normalize_thermal(self, raster: Raster) -> NormalizedRaster:
        settings, previous = self._fuser.settings, self._previous_thermal
        # A locked range is constant, and a thermogram's span must contain all of the frame.
        use_measured_span = previous is None or bool(settings.range) or settings.is_thermogram
        span = self._thermal_smoother.smooth_span(choose_span(settings, raster), use_measured_span)
        return NormalizedRaster(raster, span, settings.black_hot)

    def _analyze_thermal(
        self, normalized: NormalizedRaster, measure_noise: bool
    ) -> ThermalStatistics:
        previous = self._previous_thermal
        measured = analyze_thermal(
            self._fuser.model,
            normalized,
            None if measure_noise else previous,
            is_minimal=self._is_minimal,
        )
        return self._thermal_smoother.smooth_statistics(previous, measured)
