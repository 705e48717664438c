"""The natural style of `edge` on a GPU: one upload, one captured graph and one download."""

from functools import lru_cache

import numpy as np
import torch

from daaf.align import Rig
from daaf.core.geometry import Window
from daaf.fusion.registered_pair import read_whole
from daaf.fusion.renderer import Renderer
from daaf.models.backends.pytorch import TorchBackend
from daaf.nn.frame_fusion import FrameFusion


class CudaRenderer(Renderer):
    """Renders a whole frame by `FrameFusion`. Windows, tiles and masks take the general path."""

    def render_window(self, window: Window | None = None) -> np.ndarray:
        pair, settings, backend = self.pair, self.settings, self.model.backend
        assert isinstance(backend, TorchBackend)
        is_whole = (window or self.extent) == (0, 0, *pair.visible.size)
        if not (is_whole and pair.thermal and max(pair.visible.size) <= self.model.tile_size):
            return super().render_window(window)
        (rgb, valid), statistics = read_whole(pair.visible), self.statistics.thermal
        assert statistics
        masks = valid, read_whole(pair.thermal)[1], statistics.stuck_mask
        if any(mask is not None for mask in masks):
            return super().render_window(window)
        fusion = _create_fusion(
            backend, pair.rig, settings.thermal, settings.brighten, settings.mend
        )
        inputs = self.read_normalized_thermal(), rgb, np.float32(self.statistics.visible.mean_luma)
        tensors = (torch.tensor(array[None].copy(), device=backend.device) for array in inputs)
        return fusion(*tensors)[0].cpu().numpy()


@lru_cache(maxsize=2)
def _create_fusion(
    backend: TorchBackend, rig: Rig | None, thermal: float, brighten: float, mend: bool
) -> FrameFusion:
    fusion = FrameFusion(
        backend.weights_path, rig=rig, thermal=thermal, brighten=brighten, mend=mend
    )
    return fusion.to(backend.device)
