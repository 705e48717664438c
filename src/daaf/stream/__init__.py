"""Frame-by-frame fusion of a sequence, with temporal smoothing and no added latency.

Each frame passes through three stages:

1. `loading.PairLoader` reads and registers it.
2. `statistics.StatisticsTracker` detects scene cuts and smooths the frame statistics over time.
3. The `Fuser`'s renderer draws it, and `temporal_filter.TemporalFilter` averages its static areas.

The highlight style's outlines are drawn last, so that the temporal filter cannot smear them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from daaf.align import Alignment, Rig
from daaf.core.parallel import run_pair
from daaf.errors import InputError, Parameter
from daaf.fuser import Fuser
from daaf.fusion.registered_pair import RegisteredPair, read_whole
from daaf.fusion.renderer import Renderer
from daaf.io import Photo, Source, Thermal
from daaf.stream.loading import PairLoader
from daaf.stream.motion import split_half_size
from daaf.stream.smoothing import SmoothingConfig
from daaf.stream.statistics import StatisticsTracker
from daaf.stream.stuck_pixels import StuckPixelConfig, StuckPixelDetector
from daaf.stream.target_tracking import TargetTracker
from daaf.stream.temporal_filter import TemporalFilter, TemporalFilterConfig
from daaf.thermography.color_scale import ColorScale
from daaf.thermography.highlight.config import HighlightConfig
from daaf.thermography.highlight.renderer import HighlightRenderer
from daaf.thermography.highlight.targets import Target
from daaf.thermography.thermogram import ThermogramRenderer

__all__ = ["Stream", "StreamConfig"]


@dataclass(frozen=True)
class StreamConfig:
    """The thresholds of each temporal algorithm in a `Stream`."""

    smoothing: SmoothingConfig = field(default_factory=SmoothingConfig)
    temporal_filter: TemporalFilterConfig = field(default_factory=TemporalFilterConfig)
    stuck_pixels: StuckPixelConfig = field(default_factory=StuckPixelConfig)
    highlight: HighlightConfig = field(default_factory=HighlightConfig)


class Stream:
    """Fuses consecutive frames of one camera pair: `rgb = stream(infrared, visible)`.

    A stream tracks the registration, smooths the thermal range, brightness and stripe estimates,
    and averages noise in static areas. It is not thread-safe; several streams can share a `Fuser`.

    Args:
        fuser: The model and settings. Defaults to `Fuser()`.
        config: Thresholds of the temporal algorithms.
    """

    def __init__(self, fuser: Fuser | None = None, config: StreamConfig | None = None) -> None:
        self.fuser = fuser or Fuser()
        self.config = config or StreamConfig()
        self.reset()

    def reset(self) -> None:
        """Discard the state of all previous frames, including their size and registration."""
        self._loader = PairLoader(self.fuser)
        self._tracker = StatisticsTracker(self.fuser, self.config.smoothing)
        self._temporal_filter = TemporalFilter(self.config.temporal_filter)
        self._stuck_pixels = StuckPixelDetector(self.config.stuck_pixels)
        self._target_tracker = TargetTracker(self.config.highlight)
        self._color_scale: ColorScale | None = None
        self._has_infrared = self._has_visible = False

    @property
    def infrared(self) -> np.ndarray | None:
        """The latest thermal frame, normalized to 0..255, or None if it was missing."""
        return self._tracker.normalized_thermal

    @property
    def targets(self) -> list[Target]:
        """The targets that the latest frame outlines, from the warmest down.

        Raises:
            InputError: The style is not "highlight".
        """
        if (style := self.fuser.settings.style) != "highlight":
            raise InputError(
                t"a stream's targets require the highlight style; got {Parameter('style')} {style}",
                code="conflicting_settings",
            )
        return self._target_tracker.measure_targets()

    @property
    def rig(self) -> Rig | None:
        """The latest frame's rig, or None if its images were already registered."""
        return self._loader.rig

    @property
    def alignment(self) -> Alignment | None:
        """The latest frame's registration. Set it to start from another frame's result."""
        return self._loader.alignment

    @alignment.setter
    def alignment(self, alignment: Alignment | None) -> None:
        self._loader.set_alignment(alignment)

    def __call__(
        self, infrared: Source | Thermal | None, visible: Source | Photo | None = None
    ) -> np.ndarray:
        """Fuse the next frame.

        Args:
            infrared: The thermal frame, or None while that camera is disconnected.
            visible: The visible frame, or None while that camera is disconnected.

        Returns:
            HxWx3 uint8 RGB. The caller may modify it, and may reuse the input buffers.

        Raises:
            InputError: Both frames are None, or one is unreadable or has changed size.
            AlignmentError: The first pair cannot be registered. The next call tries again.
        """
        has_infrared, has_visible = infrared is not None, visible is not None
        if not (has_infrared or has_visible):
            raise InputError(
                t"expected an infrared or a visible frame; both are None", code="no_input"
            )
        if self._loader.changes_output_grid(has_visible):
            self.reset()
        pair = self._loader.load_pair(infrared, visible)

        is_cut = self._tracker.detect_cut(pair)
        if is_cut or (has_infrared, has_visible) != (self._has_infrared, self._has_visible):
            self._tracker.start_shot()
            self._temporal_filter = TemporalFilter(self.config.temporal_filter)
            self._target_tracker = TargetTracker(self.config.highlight)
        self._has_infrared, self._has_visible = has_infrared, has_visible

        if self.fuser.settings.is_thermogram:
            return self._render_thermogram(pair)
        return self._render_filtered(pair)

    def _render_filtered(self, pair: RegisteredPair) -> np.ndarray:
        """Render `pair` and filter it temporally. Motion detection runs on a second thread."""
        thread_count = self.fuser.model.threads
        extent = pair.get_extent(self.fuser.settings.crop)
        renderer = self._create_renderer(pair).attach_planes()

        def analyze_changes() -> None:
            # The rendering thread computes the planes and the statistics meanwhile.
            self._detect_stuck_pixels(pair)
            self._temporal_filter.detect_visible_motion(_read_half_size(renderer))
            renderer.statistics.compute_all(threads=1)
            if self.infrared is not None and renderer.statistics.thermal:
                destriped = renderer.statistics.thermal.stripes.remove_from(self.infrared)
                self._temporal_filter.detect_thermal_motion(destriped, pair.rig, extent)

        if not isinstance(renderer, HighlightRenderer):
            fused_image, _ = run_pair(renderer.render_window, analyze_changes, thread_count)
            return self._temporal_filter.filter_frame(fused_image, thread_count)

        highlighter = self._target_tracker.configure_renderer(renderer)

        def analyze_thermal_frame() -> None:
            self._target_tracker.update_tracks(highlighter)
            analyze_changes()

        fused_image, _ = run_pair(highlighter.render_natural, analyze_thermal_frame, thread_count)
        filtered_image = self._temporal_filter.filter_frame(fused_image, thread_count)
        return highlighter.add_outlines(filtered_image)

    def _render_thermogram(self, pair: RegisteredPair) -> np.ndarray:
        """Render `pair` unfiltered: averaged colors would lag behind the printed temperatures."""
        renderer = self._create_renderer(pair)
        assert isinstance(renderer, ThermogramRenderer)
        renderer.statistics.compute_all(self.fuser.model.threads)
        renderer = replace(renderer, previous_scale=self._color_scale)
        self._color_scale = renderer.scale
        detect_stuck_pixels = partial(self._detect_stuck_pixels, pair)
        return run_pair(renderer.render_annotated, detect_stuck_pixels, self.fuser.model.threads)[0]

    def _create_renderer(self, pair: RegisteredPair) -> Renderer:
        statistics = self._tracker.analyze_frame(pair, self._stuck_pixels.mask)
        fuser = self.fuser.with_settings(super_resolution=False)  # Too slow for video.
        return fuser.create_renderer(pair, statistics)

    def _detect_stuck_pixels(self, pair: RegisteredPair) -> None:
        if self.fuser.settings.mend and pair.thermal and self.infrared is not None:
            self._stuck_pixels.update_mask(read_whole(pair.thermal)[0], self.infrared)


def _read_half_size(renderer: Renderer) -> Sequence[np.ndarray]:
    """Return `split_half_size` of the visible image, from the renderer's planes if it has them."""
    if (planes := renderer.visible_planes) is None:
        return split_half_size(renderer.pair.visible.read(renderer.extent)[0])
    if renderer.execution_plan.denoises_visible:
        planes.prepare_denoiser_inputs()  # The denoiser is the longest task, so it must start soon.
    width, height = (max(side // 2, 1) for side in renderer.pair.visible.size)
    return [plane[:height, :width] for plane in planes.get_pyramid()[1]]
