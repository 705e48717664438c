"""The Adaptive Degradation Optimization Network, ADON (eqs. 1 and 5-7)."""

import torch
from torch import Tensor, nn

from daaf.models.architectures.paper.attention import ITB, Swin
from daaf.models.architectures.paper.config import PaperConfig
from daaf.models.architectures.paper.decompose import Retinex, extract_low_band, merge_bands
from daaf.models.architectures.paper.layers import (
    create_conv,
    create_conv_block,
    create_decoder,
    create_shallow_extractor,
)
from daaf.models.architectures.paper.statistics import CBAM, GroupNormActivation


class ComponentEncoder(nn.Module):
    """The layers before and after the refinement of each of eq. 5's four components."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.lift = create_conv(1, config.channels, 1)
        self.shallow = create_shallow_extractor(config.channels, config.channels)
        self.cbam = CBAM(config.channels, config.statistics)
        self.norm = GroupNormActivation(config.channels, config.statistics)

    def extract_features(self, component: Tensor) -> tuple[Tensor, Tensor]:
        """Return f and SF(f), both (N, C, H, W), of a `component` (N, 1, H, W)."""
        features = self.lift(component)
        return features, self.shallow(features)

    def merge_features(self, features: Tensor, refined: Tensor) -> Tensor:
        """Return LReLU(GN(refined + CBAM(features)))."""
        return self.norm(refined + self.cbam(features))


class MultiScaleConv(nn.Module):
    """Conv_3(Concat(ConvBlock_n(x))) for n = 1, 3, 5 and 7, in eq. 6."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            create_conv_block(channels, channels // 2, kernel_size) for kernel_size in (1, 3, 5, 7)
        )
        self.merge = create_conv(4 * (channels // 2), channels)

    def forward(self, features: Tensor) -> Tensor:
        return self.merge(torch.cat([block(features) for block in self.blocks], 1))


class InfraredBranch(nn.Module):
    """Eq. 6: refines the low band by attention and the high band by convolutions."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.cutoff = config.cutoff
        self.low, self.high = ComponentEncoder(config), ComponentEncoder(config)
        self.swin, self.multi_scale = Swin(config), MultiScaleConv(config.channels)

    def split_bands(self, infrared: Tensor) -> tuple[Tensor, Tensor]:
        """Return the low and the high band, whose sum is `infrared`."""
        low_band = extract_low_band(infrared, self.cutoff)
        return low_band, infrared - low_band

    def forward(self, infrared: Tensor) -> Tensor:
        low_band, high_band = self.split_bands(infrared)
        low, shallow_low = self.low.extract_features(low_band)
        high, shallow_high = self.high.extract_features(high_band)
        low = self.low.merge_features(low, self.swin(shallow_low))
        high = self.high.merge_features(high, self.multi_scale(shallow_high))
        return merge_bands(low, high, self.cutoff)


class VisibleBranch(nn.Module):
    """Eq. 7: refines reflectance and illumination jointly, and multiplies their features."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.retinex = Retinex()
        self.reflectance, self.illumination = ComponentEncoder(config), ComponentEncoder(config)
        self.itb = ITB(config)

    def forward(self, visible: Tensor) -> Tensor:
        reflectance, illumination = self.retinex(visible)
        reflectance, shallow_reflectance = self.reflectance.extract_features(reflectance)
        illumination, shallow_illumination = self.illumination.extract_features(illumination)
        refined = self.itb(shallow_reflectance, shallow_illumination)
        reflectance = self.reflectance.merge_features(reflectance, refined[0])
        illumination = self.illumination.merge_features(illumination, refined[1])
        return reflectance * illumination


class ADON(nn.Module):
    """Eq. 1: maps the infrared image and the visible luma to their enhanced features."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        channels, is_enabled = config.channels, config.adon
        self.infrared = (
            InfraredBranch(config) if is_enabled else create_shallow_extractor(1, channels)
        )
        self.visible = (
            VisibleBranch(config) if is_enabled else create_shallow_extractor(1, channels)
        )
        self.infrared_decoder = create_decoder(channels)
        self.visible_decoder = create_decoder(channels)

    def forward(self, infrared: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        return self.infrared(infrared), self.visible(visible)

    def restore_images(self, infrared: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """Return the restored infrared image and the enhanced luma, which stage one supervises."""
        infrared_features, visible_features = self(infrared, visible)
        return self.infrared_decoder(infrared_features), self.visible_decoder(visible_features)
