"""Previews at reduced size.

Most controls affect only the last stage of the pipeline, so the downsampled pair, its frame
statistics and the networks' outputs are cached.
"""

from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import cv2
import numpy as np

from daaf.align import overlay, warp
from daaf.align.preprocessing import limit_image_size
from daaf.app.cancellation import JobHandle
from daaf.app.encoding import encode_data_url
from daaf.app.inference_cache import add_inference_cache
from daaf.app.loading import LoadedPair, get_rig
from daaf.app.messages import ErrorFormatter, summarize_options
from daaf.app.options import FusionOptions, ManualAdjustment
from daaf.app.readings import describe_range, find_calibration_error
from daaf.app.service import FusionService
from daaf.core.geometry import Window, get_image_size
from daaf.core.tiling import crop_window
from daaf.fusion.registered_pair import ArrayRaster, Raster, RegisteredPair, read_whole
from daaf.fusion.renderer import Renderer
from daaf.radiometry.approximation import get_caveat
from daaf.settings import Settings
from daaf.thermography.thermogram import ThermogramRenderer

# `FrameStatistics` does not depend on these settings, so they are reset in its cache key.
_COMPOSITING_DEFAULTS = {
    name: getattr(Settings(), name)
    for name in (
        "thermal",
        "brighten",
        "denoise",
        "crop",
        "palette",
        "scale",
        "marks",
        "edges",
        "spots",
        "boxes",
    )
}


class PreviewRenderer:
    """Renders the JSON that the web UI displays."""

    def __init__(self, service: FusionService) -> None:
        self._service = service
        self._get_cached_model = cache(add_inference_cache)
        self._get_downsampled_pair = lru_cache(maxsize=2)(self._downsample_pair)
        self._get_base_renderer = lru_cache(maxsize=4)(self._create_base_renderer)

    def render_preview(self, options: FusionOptions, mode: str, job: JobHandle) -> dict[str, Any]:
        """Render one preview.

        Args:
            options: The request.
            mode: "alignment" for the registration overlay. Otherwise the result is rendered, and
                "visible" or "infrared" adds that source image for comparison.
            job: Cancels the work.
        """
        loaded = self._service.load_pair(options.inputs)
        if mode == "alignment" or not options.settings.is_thermogram:
            loaded.require_registration()
        elif loaded.alignment_error and mode == "visible":
            mode = "result"
        full_size_pair = loaded.apply_adjustment(options.adjustment)
        job.raise_if_canceled()
        base_settings = replace(options.settings, **_COMPOSITING_DEFAULTS)
        base_renderer = self._get_base_renderer(
            replace(options, adjustment=ManualAdjustment(), settings=base_settings)
        )
        pair = base_renderer.pair
        assert pair.thermal
        rig = get_rig(full_size_pair).resized(pair.thermal.size, pair.visible.size)
        pair = replace(pair, rig=None if rig.is_identity else rig)
        fuser = self._service.get_fuser(options)
        renderer = fuser.create_renderer(job.make_cancelable(pair), base_renderer.statistics)
        renderer = replace(renderer, model=self._get_cached_model(renderer.model))

        preview = (
            _render_overlay(renderer) if mode == "alignment" else _render_result(renderer, mode)
        )
        calibration_note = ""
        if error := find_calibration_error(pair, options.settings):
            calibration_note = ErrorFormatter(self._service.store).format_for_ui(error)
        elif caveat := get_caveat(pair.calibration):
            calibration_note = f"Temperatures are approximate: {caveat.rstrip('.')}."
        return preview | {
            "mode": mode,
            "downsampleFactor": full_size_pair.visible.size[0] / pair.visible.size[0],
            "summary": summarize_options(options, loaded.registration_description),
            "range": describe_range(renderer),
            "calibrationNote": calibration_note,
        }

    def _create_base_renderer(self, options: FusionOptions) -> Renderer:
        """Analyze the downsampled pair. Only the renderer's pair and statistics are used."""
        loaded = self._service.load_pair(options.inputs)
        pair = self._get_downsampled_pair(loaded)
        if options.settings.is_thermogram:  # Downsampling would lower the maximum.
            pair = replace(pair, thermal=loaded.pair.thermal)
        fuser = self._service.get_fuser(
            options
        ).with_settings()  # Every style reuses these statistics.
        fuser.execution_config = replace(fuser.execution_config, skip_unused_analysis=False)
        return fuser.create_renderer(pair)

    def _downsample_pair(self, loaded: LoadedPair) -> RegisteredPair:
        pair, max_side = loaded.pair, self._service.config.preview_side
        assert pair.thermal
        thermal = _downsample_raster(pair.thermal, max_side)
        visible = _downsample_raster(pair.visible, max_side)
        return replace(pair, thermal=thermal, visible=visible, rig=None)


def _render_thermogram(renderer: ThermogramRenderer, source_name: str) -> dict[str, Any]:
    """A thermogram is on the sensor's grid, so its readings are requested in sensor pixels."""
    preview, view = _describe_image(renderer.render_annotated(), renderer.extent), renderer.view
    preview["sensorSize"] = view.sensor_size
    if source_name == "visible":
        source = view.warp_visible(read_whole(renderer.pair.visible)[0])
        preview["sourceImage"] = encode_data_url(source)
    elif source_name == "infrared":
        source = view.enlarge_plane(renderer.read_normalized_thermal(), cv2.INTER_LINEAR)
        preview["sourceImage"] = encode_data_url(source)
    return preview


def _render_result(renderer: Renderer, source_name: str) -> dict[str, Any]:
    if isinstance(renderer, ThermogramRenderer):
        return _render_thermogram(renderer, source_name)
    preview = _describe_image(renderer.render_window(), renderer.extent)
    if source_name == "visible":
        preview["sourceImage"] = encode_data_url(renderer.pair.visible.read(renderer.extent)[0])
    elif source_name == "infrared":
        thermal = renderer.read_normalized_thermal()
        if rig := renderer.pair.rig:
            warped, coverage = warp(rig, thermal)
            thermal = warped * coverage
        preview["sourceImage"] = encode_data_url(crop_window(thermal, renderer.extent))
    return preview


def _render_overlay(renderer: Renderer) -> dict[str, Any]:
    pair = renderer.pair
    image = overlay(pair.rig, renderer.read_normalized_thermal(), read_whole(pair.visible)[0])
    corners = get_rig(pair).project_corners().tolist()
    return _describe_image(image, pair.get_extent(crop=False)) | {"corners": corners}


def _describe_image(image: np.ndarray, window: Window) -> dict[str, Any]:
    """`window` is the region of the downsampled visible grid that `image` shows, colorbar aside."""
    return {"image": encode_data_url(image), "size": get_image_size(image), "window": window}


def _downsample_raster(raster: Raster, max_side: int) -> Raster:
    if max(raster.size) <= max_side:
        return raster
    pixels, valid = read_whole(raster)
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
    if valid is not None:  # An average that includes any nodata value is invalid too.
        valid = limit_image_size((~valid).astype(np.float32), max_side) == 0
    return ArrayRaster(limit_image_size(pixels, max_side), valid)
