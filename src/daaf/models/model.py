"""Each architecture's capabilities and operations, on NumPy arrays and for any backend.

A plane is an (H, W) array on 0..255 whose sides are multiples of 16. An operation receives a
mapping of named planes, from which its graph selects the inputs that the manifest lists.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import ClassVar, Protocol

import numpy as np

from daaf.errors import ModelError
from daaf.models.backends.onnx_runtime import OnnxBackend
from daaf.models.manifest import ModelManifest
from daaf.models.registry import UPSCALING_MODEL, resolve_model_path

type Planes = Mapping[str, np.ndarray]

# In pixels. In a shorter line, a stripe is indistinguishable from the scene.
MIN_DESTRIPING_LENGTH = 32


class Backend(Protocol):
    """Runs the graphs that `manifest` lists, on up to `threads` threads."""

    manifest: ModelManifest
    threads: int
    is_cuda: bool

    def load_graph(self, graph_name: str) -> object: ...

    def run_graph(self, graph_name: str, inputs: Sequence[np.ndarray]) -> list[np.ndarray]: ...


class Model:
    """A loaded network. An operation that the architecture lacks leaves its input unchanged.

    Attributes:
        graph_names: The graphs that the architecture has.
        has_fusion_network: The network outputs the fused luma; otherwise fusion is rule-based.
        supports_restoration: It can output the denoised infrared image.
        has_low_light_enhancement: It brightens its output itself, without the tone curve.
        needs_sensor_correction: Its input must be destriped and corrected for bad pixels.
        has_context_encoder: It analyzes the frame and denoises itself, as `edge` does.
        has_upscaler: It has the super-resolution network.
    """

    graph_names: ClassVar[frozenset[str]]
    has_fusion_network: ClassVar[bool]
    supports_restoration: ClassVar[bool]
    has_low_light_enhancement: ClassVar[bool]
    needs_sensor_correction: ClassVar[bool]
    has_context_encoder: ClassVar[bool] = False
    has_upscaler: ClassVar[bool] = False

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.threads = backend.threads
        self.tile_size = backend.manifest.tile_size
        self.halo_size = backend.manifest.halo_size
        self.full_resolution_gradients = backend.manifest.full_resolution_gradients

    def warm_up(self) -> None:
        """Load the graphs that fusion runs. Otherwise each is loaded on first use."""
        graph_names = self.backend.manifest.graphs if self.needs_sensor_correction else ["fuse"]
        for graph_name in graph_names:
            if graph_name != "upscale":  # Only small sensors need it.
                self.backend.load_graph(graph_name)

    def estimate_stripes(self, *band_means: np.ndarray) -> list[np.ndarray]:
        """Estimate the offset and the gain error of each column and each row.

        Args:
            *band_means: The means of the columns (16, W), then of the rows (16, H), in 16 bands.

        Returns:
            Arrays (2, W) and (2, H); zeros if a side is below `MIN_DESTRIPING_LENGTH`.
        """
        lengths = [means.shape[1] for means in band_means]
        if not self.needs_sensor_correction or min(lengths) < MIN_DESTRIPING_LENGTH:
            return [np.zeros((2, length), np.float32) for length in lengths]
        inputs = [np.asarray(means, np.float32)[None] for means in band_means]
        return [batch[0] for batch in self.backend.run_graph("stripes", inputs)]

    def restore(self, planes: Planes) -> np.ndarray:
        """Return the denoised infrared plane, from `raw`, `infrared` (destriped) and `noise`."""
        if not self.supports_restoration:
            return planes["raw"]
        return self._run_on_planes("restore", planes)[0]

    def denoise(self, planes: Planes) -> list[np.ndarray]:
        """Run `VisibleDenoiser`, which an architecture without a fusion network has."""
        return self._run_on_planes("denoise", planes)

    @property
    def can_upscale(self) -> bool:
        """Whether `upscale` applies. The network needs a destriped input."""
        return self.needs_sensor_correction

    def upscale(self, planes: Planes) -> np.ndarray:
        """Enlarge `infrared` (destriped) with this model's upscaler, or else the built-in one."""
        owner = self if self.has_upscaler else _load_builtin_upscaler(self.threads)
        return owner._run_on_planes("upscale", planes)[0]

    def fuse(self, planes: Planes) -> np.ndarray:
        """Return the fused luma, from `raw`, `infrared`, `visible` and `lit` (tone-mapped)."""
        return self._run_on_planes("fuse", planes)[0]

    def brighten(self, visible: np.ndarray) -> np.ndarray | None:
        """Return the enhanced `visible` luma, or None if the network has no such graph."""
        return None

    def _run_on_planes(self, graph_name: str, planes: Planes) -> list[np.ndarray]:
        """Pass planes as (1, 1, H, W), and feature vectors as (1, C, 1, 1)."""
        input_names = self.backend.manifest.graphs[graph_name]
        arrays = (np.asarray(planes[name], np.float32) for name in input_names)
        inputs = [x[None, None] if x.ndim == 2 else x[None, :, None, None] for x in arrays]
        return [batch[0, 0] for batch in self.backend.run_graph(graph_name, inputs)]


class FastModel(Model):
    """`fast`: a stripe estimator and two denoisers."""

    graph_names = frozenset({"stripes", "restore", "denoise"})
    has_fusion_network = False
    supports_restoration = True
    has_low_light_enhancement = False
    needs_sensor_correction = True


class UpscalingModel(FastModel):
    """`fine`: a `FastModel` with the super-resolution network."""

    graph_names = FastModel.graph_names | {"upscale"}
    has_upscaler = True


class EdgeModel(Model):
    """`edge`: one network restores and fuses, so it has no restored thermal image."""

    graph_names = frozenset({"stripes", "context", "fuse"})
    has_fusion_network = True
    supports_restoration = False
    has_low_light_enhancement = False
    needs_sensor_correction = True
    has_context_encoder = True

    def estimate_stripes(self, *band_means: np.ndarray) -> list[np.ndarray]:
        """As in `Model`, but every gain error is 0."""
        estimates = super().estimate_stripes(*band_means)
        offsets: list[np.ndarray] = [lines[0] for lines in estimates]
        return [np.stack([offset, np.zeros_like(offset)]) for offset in offsets]

    def restore(self, planes: Planes) -> np.ndarray:
        """Return `infrared`, which is destriped but not denoised."""
        return planes["infrared"]

    def encode_context(
        self, thermal: np.ndarray, lit: np.ndarray, gains: tuple[float, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Run `ContextEncoder`; return the background (h, w) and the features (C, h, w)."""
        inputs = thermal[None, None], lit[None, None], np.reshape(gains, (1, 2, 1, 1))
        arrays = [np.asarray(array, np.float32) for array in inputs]
        background, features = self.backend.run_graph("context", arrays)
        return background[0, 0], features[0]

    def fuse_cells(
        self, contrast: np.ndarray, lit: np.ndarray, chroma: np.ndarray, context: np.ndarray
    ) -> np.ndarray:
        """Run `LocalFusion` on one item of float32 inputs; return the change of luma (H, W)."""
        inputs = [contrast[None, None], lit[None, None], chroma[None], context[None]]
        return self.backend.run_graph("fuse", inputs)[0][0, 0]


class JointModel(Model):
    """`fast` and `fine` in format version 1, which denoise and fuse in one network."""

    graph_names = frozenset({"stripes", "restore", "fuse"})
    has_fusion_network = True
    supports_restoration = True
    has_low_light_enhancement = False
    needs_sensor_correction = True


class PaperModel(Model):
    """The paper's network, with ADON."""

    graph_names = frozenset({"fuse", "restore", "brighten", "split_infrared", "split_visible"})
    has_fusion_network = True
    supports_restoration = True
    has_low_light_enhancement = True
    needs_sensor_correction = False

    def brighten(self, visible: np.ndarray) -> np.ndarray:
        return self._run_on_planes("brighten", {"visible": visible})[0]

    def split_infrared(self, raw: np.ndarray) -> list[np.ndarray]:
        """Return the low-frequency and the high-frequency band of `raw`."""
        return self._run_on_planes("split_infrared", {"raw": raw})

    def split_visible(self, visible: np.ndarray) -> list[np.ndarray]:
        """Return the Retinex reflectance and illumination of `visible`."""
        return self._run_on_planes("split_visible", {"visible": visible})


class FusionOnlyModel(Model):
    """A custom network, or the paper's without ADON."""

    graph_names = frozenset({"fuse"})
    has_fusion_network = True
    supports_restoration = False
    has_low_light_enhancement = True
    needs_sensor_correction = False


# The variants of each `Network.architecture_id`.
MODEL_CLASSES: dict[str, tuple[type[Model], ...]] = {
    "fast": (FastModel, UpscalingModel),
    "edge": (EdgeModel,),
    "joint": (JointModel,),
    "paper": (PaperModel, FusionOnlyModel),
    "own": (FusionOnlyModel,),
}


def create_model(backend: Backend) -> Model:
    """Wrap `backend` in its architecture's class. Without an id, the graph names identify it."""
    manifest = backend.manifest
    for architecture_id, model_classes in MODEL_CLASSES.items():
        if manifest.architecture_id in (architecture_id, None):
            for model_class in model_classes:
                if model_class.graph_names == set(manifest.graphs):
                    return model_class(backend)
    architecture, graph_names = manifest.architecture_id or "unnamed", ", ".join(manifest.graphs)
    raise ModelError(
        t"unsupported model: architecture {architecture!r} with the graphs {graph_names}",
        code="unknown_architecture",
    )


@cache
def _load_builtin_upscaler(threads: int) -> Model:
    return create_model(OnnxBackend(resolve_model_path(UPSCALING_MODEL), threads))
