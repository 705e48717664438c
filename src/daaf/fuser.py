"""A loaded model with its settings: the entry to the pipeline for every interface."""

import hashlib
import json
import warnings
from dataclasses import astuple, replace
from functools import cached_property
from os import PathLike
from typing import Any, Unpack

import numpy as np

from daaf.align import RegistrationMethod, Rig
from daaf.errors import AlignmentError, DaafWarning, Parameter
from daaf.fusion.edge_geometry import reject_unsupported_settings
from daaf.fusion.execution_plan import ExecutionConfig
from daaf.fusion.frame_statistics import FrameStatistics, analyze_frame
from daaf.fusion.registered_pair import RegisteredPair, Registrar
from daaf.fusion.renderer import Renderer
from daaf.fusion.temperature import convert_to_temperature, validate_range
from daaf.io import Photo, Source, Thermal
from daaf.io.formats import dji_calibration
from daaf.models.loading import compute_model_digest, load_model
from daaf.settings import Settings, SettingsKeywords
from daaf.thermography.highlight.renderer import HighlightRenderer
from daaf.thermography.highlight.targets import Target
from daaf.thermography.isotherm import IsothermRenderer
from daaf.thermography.thermal_only import (
    create_thermal_only_pair,
    create_unregistered_pair,
    get_registration_method,
    read_images,
)
from daaf.thermography.thermogram import ThermogramRenderer

OUTPUT_REVISION = 3  # Incremented by each release that changes the output for the same input.


class Fuser:
    """A loaded model with its settings. It can be shared between threads, copied and pickled.

    Args:
        model: The name of a built-in model, or the path of weights or of an exported model.
        device: "auto", "cpu" or "cuda".
        threads: The maximum number of threads. The default is the number of cores.
        **settings: The fields of `daaf.Settings`.
    """

    execution_config = ExecutionConfig()

    def __init__(
        self,
        model: str | PathLike[str] = "fast",
        device: str = "auto",
        threads: int | None = None,
        **settings: Unpack[SettingsKeywords],
    ) -> None:
        self.settings = Settings().with_overrides(settings)
        self.model = load_model(model, device, threads)
        self._load_arguments = model, device, threads
        self._validate_settings()

    def __call__(self, infrared: Source | Thermal, visible: Source | None = None) -> np.ndarray:
        """Fuse one pair.

        Args:
            infrared: A path, an array or a Pillow image.
            visible: The same. Optional for a camera file with both images, and for a thermogram.

        Returns:
            (H, W, 3) uint8 RGB, on the visible image's grid.
        """
        return self.render_pair(self.load_pair(infrared, visible)).rgb

    def find_targets(
        self, infrared: Source | Thermal, visible: Source | None = None
    ) -> list[Target]:
        """Return the targets that the highlight style outlines in a pair, from the warmest down.

        The inputs are those of a call. Nothing is fused, and the fuser may have any style.
        """
        fuser = self.with_settings(style="highlight", above=None, below=None)
        renderer = fuser.create_renderer(fuser.load_pair(infrared, visible))
        assert isinstance(renderer, HighlightRenderer)
        return renderer.find_targets()

    def with_settings(self, **changes: Unpack[SettingsKeywords]) -> Fuser:
        """Return a fuser with other settings, which shares the loaded model."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), settings=self.settings.with_overrides(changes))
        other._validate_settings()
        return other

    def _validate_settings(self) -> None:
        if self.model.has_context_encoder:
            reject_unsupported_settings(self.settings)

    def __getstate__(self) -> dict[str, Any]:
        """A loaded model belongs to its process, so a copy loads it again."""
        return {name: value for name, value in vars(self).items() if name != "model"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, model=load_model(*state["_load_arguments"]))

    @cached_property
    def _model_digest(self) -> str:
        return compute_model_digest(self._load_arguments[0])

    @property
    def fingerprint(self) -> str:
        """A digest that changes whenever the model, a setting or a release changes the output."""
        parameters = self.settings.get_non_defaults()
        if self.settings.is_thermogram:  # The extra converts a DJI file's counts to temperatures.
            parameters["dji"] = dji_calibration.is_installed()
        identity = OUTPUT_REVISION, self._model_digest, parameters
        text = json.dumps(identity, sort_keys=True, default=_serialize_rig)
        return hashlib.sha256(text.encode()).hexdigest()

    def load_pair(
        self,
        infrared: Source | Thermal,
        visible: Source | Photo | None = None,
        register: Registrar | None = None,
        *,
        must_register: bool = False,
    ) -> RegisteredPair:
        """Read and register a pair.

        Args:
            infrared: The thermal input.
            visible: The visible input, or None for the one in `infrared`, if it has one.
            register: Replaces the registration that the settings select.
            must_register: Raise `AlignmentError` for a thermogram too, instead of omitting edges.
        """
        thermal, visible = read_images(infrared, visible, self.settings)
        if visible is None:
            return create_thermal_only_pair(thermal)
        try:
            return RegisteredPair.from_registration(thermal, visible, self.settings, register)
        except AlignmentError as error:
            if must_register or not self.settings.is_thermogram:
                raise
            return create_unregistered_pair(thermal, visible, error)

    def create_renderer(
        self, pair: RegisteredPair, statistics: FrameStatistics | None = None
    ) -> Renderer:
        """Return the style's renderer. A stream passes its temporally smoothed `statistics`."""
        settings, config, renderer_type = self.settings, self.execution_config, Renderer
        if get_registration_method(pair) is RegistrationMethod.THERMAL_ONLY:
            settings = replace(settings, style="thermogram")
        for name in settings.list_ignored():
            message = t"the {settings.style} style ignores {Parameter(name)}"
            warnings.warn(DaafWarning(message), stacklevel=1)
        if settings.is_thermogram:
            renderer_type = ThermogramRenderer
        elif settings.style == "highlight":
            renderer_type = HighlightRenderer
        elif settings.above or settings.below:
            renderer_type = IsothermRenderer
        elif (
            self.model.backend.is_cuda
            and self.model.has_context_encoder
            and settings.style == "natural"
        ):
            from daaf.nn.cuda_renderer import CudaRenderer  # Imports PyTorch.

            renderer_type = CudaRenderer
        if statistics is None:
            pair = convert_to_temperature(pair, settings)
            validate_range(settings, [pair])
            statistics = analyze_frame(self.model, settings, pair, config)
        return renderer_type(self.model, settings, pair, statistics, execution_config=config)

    def render_pair(self, pair: RegisteredPair) -> Photo:
        """Return the result, with the visible image's metadata, georeference and no-data mask."""
        renderer = self.create_renderer(pair)
        if isinstance(renderer, ThermogramRenderer):
            return Photo(renderer.render_annotated(), pair.metadata, renderer.view.georeference)
        georeference = pair.georeference and pair.georeference.translate(*renderer.extent[:2])
        rgb, valid = renderer.render_window(), pair.visible.read(renderer.extent)[1]
        return Photo(rgb, pair.metadata, georeference, valid)


def _serialize_rig(rig: Rig) -> str:
    """Include the scene's displacement field, which a rig file omits."""
    return rig.to_json() + (str(astuple(rig.displacement)) if rig.displacement else "")


def fuse(
    infrared: Source | Thermal,
    visible: Source | None = None,
    *,
    model: str | PathLike[str] = "fast",
    device: str = "auto",
    threads: int | None = None,
    **settings: Unpack[SettingsKeywords],
) -> np.ndarray:
    """Load a model and fuse one pair; see `Fuser`. Keep a `Fuser` for more than one pair."""
    return Fuser(model, device, threads, **settings)(infrared, visible)
