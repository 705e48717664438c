"""The networks of `fast` and `fine`: a stripe estimator, and a denoiser for each modality.

They only restore. The restored images are fused by the rule in `daaf.fusion.luma_fusion`.
"""

from dataclasses import dataclass, field
from typing import Any

from daaf.models.architectures.base import Graph, Network, round_up
from daaf.models.architectures.denoisers import ThermalDenoiser, VisibleDenoiser
from daaf.models.architectures.layers import UNetConfig
from daaf.models.architectures.stripe_estimator import StripeEstimator
from daaf.models.architectures.upscaler import ThermalUpscaler, UpscalerConfig


@dataclass(frozen=True)
class FastConfig:
    """The `config` table of a recipe.

    Attributes:
        thermal: The `UNetConfig` fields of the thermal denoiser.
        photo: The `UNetConfig` fields of the visible denoiser.
        faithful: The stored name of `Network.full_resolution_gradients`.
        upscaler: The `UpscalerConfig` fields of the super-resolution network, or None for none.
    """

    thermal: dict[str, Any] = field(default_factory=dict)
    photo: dict[str, Any] = field(default_factory=dict)
    faithful: bool = False
    upscaler: dict[str, Any] | None = None


class FastNet(Network):
    architecture_id = "fast"
    tile_size = 2048

    def __init__(self, config: FastConfig) -> None:
        super().__init__()
        self.config, self.full_resolution_gradients = config, config.faithful
        thermal_config, visible_config = UNetConfig(**config.thermal), UNetConfig(**config.photo)
        # The visible denoiser runs at half resolution, which doubles its radius.
        radius = max(thermal_config.receptive_radius, 2 * visible_config.receptive_radius)
        self.halo_size = round_up(radius, 32)
        self.stripes = StripeEstimator()
        self.thermal = ThermalDenoiser(thermal_config)
        self.photo = VisibleDenoiser(visible_config)
        self.upscaler = None
        if config.upscaler is not None:
            self.upscaler = ThermalUpscaler(UpscalerConfig(**config.upscaler))

    def get_graphs(self) -> dict[str, Graph]:
        graphs: dict[str, Graph] = {
            "stripes": self.stripes.forward,
            "restore": self.thermal.forward,
            "denoise": self.photo.forward,
        }
        return graphs if self.upscaler is None else graphs | {"upscale": self.upscaler.forward}
