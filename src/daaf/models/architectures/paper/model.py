"""Fig. 3: ADON, FILGF and the reconstruction head."""

from torch import Tensor

from daaf.models.architectures.base import Graph, Network
from daaf.models.architectures.paper.adon import ADON, InfraredBranch, VisibleBranch
from daaf.models.architectures.paper.config import PaperConfig
from daaf.models.architectures.paper.filgf import FILGF, PlainFusion
from daaf.models.architectures.paper.layers import create_decoder
from daaf.models.architectures.zero_dce import ZeroDCE


class PaperNet(Network):
    """Eqs. 1 and 2: fuses degraded infrared and visible luma, (N, 1, H, W) in [0, 1].

    The methods that `get_graphs` lists take and return images on [0, 255]. Their names and
    parameter names are stored in exported models. `reference` only produces training targets; it
    is part of the network so that fine-tuning can use it.
    """

    architecture_id = "paper"
    tile_size = 832

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.config = config
        self.halo_size = 96
        self.reference = ZeroDCE()
        self.adon = ADON(config)
        self.filgf = FILGF(config) if config.filgf else PlainFusion(config)
        self.head = create_decoder(config.channels)

    def forward(self, infrared: Tensor, visible: Tensor) -> Tensor:
        return self.head(self.filgf(*self.adon(infrared, visible)))

    def fuse(self, raw: Tensor, visible: Tensor) -> Tensor:
        """Return the fused luma."""
        return 255 * self(raw / 255, visible / 255)

    def restore(self, raw: Tensor) -> Tensor:
        """Return the restored infrared image."""
        return 255 * self.adon.infrared_decoder(self.adon.infrared(raw / 255))

    def brighten(self, visible: Tensor) -> Tensor:
        """Return the enhanced luma."""
        return 255 * self.adon.visible_decoder(self.adon.visible(visible / 255))

    def split_infrared(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        """Return the low and the high band."""
        assert isinstance(self.adon.infrared, InfraredBranch)
        return self.adon.infrared.split_bands(raw)

    def split_visible(self, visible: Tensor) -> tuple[Tensor, Tensor]:
        """Return the reflectance and the illumination of `visible` / 255."""
        assert isinstance(self.adon.visible, VisibleBranch)
        return self.adon.visible.retinex(visible / 255)

    def get_graphs(self) -> dict[str, Graph]:
        graphs: list[Graph] = [self.fuse]
        if self.config.adon:
            graphs += [self.restore, self.brighten, self.split_infrared, self.split_visible]
        return {graph.__name__: graph for graph in graphs}
