"""`daaf.restore`: restores each image on its own, without fusing them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Unpack

import numpy as np

from daaf.core.arrays import to_uint8
from daaf.core.contact_sheet import build_captioned_row
from daaf.core.geometry import Window, get_image_size
from daaf.core.tiling import (
    compute_tiled,
    crop_window,
    expand_window,
    make_relative,
    pad_to_multiple,
)
from daaf.errors import InputError, Parameter
from daaf.fuser import Fuser
from daaf.fusion.registered_pair import RegisteredPair
from daaf.fusion.upscaling import is_upscalable_size, upscale_thermal
from daaf.io import Source, Thermal, read_pair, read_thermal
from daaf.models.manifest import UPSCALE_FACTOR
from daaf.models.model import Model, PaperModel
from daaf.models.registry import UPSCALING_MODEL
from daaf.radiometry.channels import to_gray
from daaf.restoration.super_resolution import DEFAULT_CONFIG
from daaf.settings import SettingsKeywords
from daaf.thermography.thermal_only import create_placeholder

_MAX_FIGURE_ROW_HEIGHT = 480  # Pixels.
_FIGURE_WHITE_QUANTILE = 0.995  # Reflectance and illumination have no fixed scale.


@dataclass(frozen=True, eq=False)
class Restored:
    """The result of `restore`. All images are uint8.

    Attributes:
        infrared: (H, W) times `upscale`, without noise and stripes.
        visible: (H, W, 3) RGB, denoised and brightened; None without a visible input.
        figure: The paper's Fig. 2 as RGB, if it was requested.
    """

    infrared: np.ndarray
    visible: np.ndarray | None
    figure: np.ndarray | None


def restore(
    infrared: Source,
    visible: Source | None = None,
    model: str | PathLike[str] | None = None,
    figure: bool = False,
    *,
    upscale: int = 1,
    device: str = "auto",
    threads: int | None = None,
    **settings: Unpack[SettingsKeywords],
) -> Restored:
    """Restore a thermal image, and optionally a visible image of any size.

    Args:
        infrared: A path, an array or a Pillow image.
        visible: The same, or None.
        model: As for `Fuser`. The default is "paper", which runs ADON; with `upscale`, "fine".
        figure: Whether to draw the decomposition of the paper's model.
        upscale: 4 enlarges the thermal image by super-resolution; 1 keeps its size.
        device: As for `Fuser`.
        threads: As for `Fuser`.
        **settings: The fields of `daaf.Settings`.

    Raises:
        InputError: An image or a parameter is invalid, or the model lacks a requested operation.
    """
    if upscale not in (1, factor := UPSCALE_FACTOR):
        raise InputError(
            t"expected {Parameter('upscale')} to be 1 or {factor}; got {upscale!r}",
            code="invalid_choice",
        )
    if figure and visible is None:
        raise InputError(t"{Parameter('figure')} requires a visible image", code="visible_required")
    upscales = upscale == UPSCALE_FACTOR
    if model is None:
        model = UPSCALING_MODEL if upscales else "paper"
    fuser = Fuser(model, device, threads, **settings)
    _check_capabilities(fuser.model, model, upscales, figure)

    if visible is None:
        thermal, visible_image = read_thermal(infrared), create_placeholder((1, 1))
    else:
        thermal, visible_image = read_pair(infrared, visible)
    if upscales:
        _check_upscalable_size(thermal)
    renderer = fuser.create_renderer(RegisteredPair.from_images(thermal, visible_image))
    if upscales:
        restored = to_uint8(upscale_thermal(renderer.thermal_source))
    else:
        restored = renderer.restore_thermal()
    if visible is None:
        return Restored(restored, None, None)
    sheet = None
    if figure and isinstance(fuser.model, PaperModel):
        sheet = _draw_figure(fuser.model, renderer.read_normalized_thermal(), visible_image.rgb)
    visible_renderer = replace(renderer, pair=RegisteredPair.from_images(None, visible_image))
    return Restored(restored, visible_renderer.render_window(), sheet)


def _check_capabilities(
    loaded_model: Model, model: str | PathLike[str], upscales: bool, figure: bool
) -> None:
    if not loaded_model.supports_restoration:
        raise InputError(t"model {model} has no restoration stage", code="restoration_unsupported")
    if upscales and not loaded_model.can_upscale:
        raise InputError(
            t"model {model} does not support {Parameter('upscale')}; use the fine model",
            code="upscaling_unsupported",
        )
    if figure and not isinstance(loaded_model, PaperModel):
        raise InputError(
            t"model {model} has no decomposition to draw; use the paper model",
            code="figure_unsupported",
        )


def _check_upscalable_size(thermal: Thermal) -> None:
    size, max_pixel_count = get_image_size(thermal.plane), DEFAULT_CONFIG.max_pixel_count
    if not is_upscalable_size(size):
        raise InputError(
            t"{Parameter('upscale')} takes a thermal image of at most {max_pixel_count:,} pixels; "
            t"got {size:size}",
            code="too_large_to_upscale",
        )


def _draw_figure(model: PaperModel, infrared: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """Return a sheet with a row for each modality: the input and its two components."""
    low_band, high_band = _decompose_plane(model, model.split_infrared, infrared)
    reflectance, illumination = (
        component * (255 / max(float(np.quantile(component, _FIGURE_WHITE_QUANTILE)), 1e-3))
        for component in _decompose_plane(model, model.split_visible, to_gray(rgb))
    )
    captioned_images = [
        {"Infrared": infrared, "Low frequency": low_band, "High frequency": high_band + 128},
        {"Visible": rgb, "Illumination": illumination, "Reflectance": reflectance},
    ]
    height = min(len(rgb), _MAX_FIGURE_ROW_HEIGHT)
    rows = [build_captioned_row(images, height=height) for images in captioned_images]
    width = max(row.shape[1] for row in rows)
    return np.vstack(
        [np.pad(row, [(0, 0), (0, width - row.shape[1]), (0, 0)], "edge") for row in rows]
    )


def _decompose_plane(
    model: Model, split_plane: Callable[[np.ndarray], list[np.ndarray]], plane: np.ndarray
) -> np.ndarray:
    """Apply `split_plane` to `plane` (H, W) in tiles, and return its components (2, H, W)."""
    size = get_image_size(plane)

    def split_tile(window: Window) -> np.ndarray:
        context = expand_window(window, model.halo_size, size)
        components = np.dstack(split_plane(pad_to_multiple(crop_window(plane, context))))
        return crop_window(components, make_relative(window, context))

    tile_size = model.tile_size - 2 * model.halo_size
    return compute_tiled(split_tile, (0, 0, *size), tile_size).transpose(2, 0, 1)
