"""The paper's two stages: ADON (eq. 13), then FILGF on the frozen ADON (eq. 19)."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Self

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from daaf.core.arrays import to_uint8
from daaf.models.architectures.paper.model import PaperNet
from daaf.radiometry.channels import to_gray
from daaf.synthetic.degradations import degrade_image, sample_paper_severities
from daaf.training.data import PAIR_CACHE_SIZE, PairCollection, PairKey, load_pair, sample_crops
from daaf.training.tasks import paper_losses
from daaf.training.tasks.base import Batch, Sample, Task, TaskOutput
from daaf.training.tasks.paper_losses import (
    compute_charbonnier_loss,
    compute_illumination_loss,
    compute_intensity_loss,
    compute_perceptual_loss,
    compute_texture_loss,
    compute_total_variation,
)


@lru_cache(maxsize=PAIR_CACHE_SIZE)
def _enhance_with_zero_dce(enhancer: nn.Module, key: PairKey) -> np.ndarray:
    rgb = torch.from_numpy(load_pair(key)[1] / np.float32(255)).permute(2, 0, 1)
    enhanced = enhancer(rgb[None])[0].permute(1, 2, 0).contiguous().numpy()
    return to_uint8(255 * cv2.cvtColor(enhanced, cv2.COLOR_RGB2GRAY))


@dataclass(frozen=True)
class PairSampler:
    """Samples registered crops in [0, 1].

    The keys are `infrared`, its degraded copy `noisy`, the luma `visible`, and its enhanced copy
    `bright`. Every crop is degraded, as in the paper. With some clean crops, the network learns
    to pass unchanged what it classifies as clean, which lets weak stripes through.

    Attributes:
        enhance_visible: Returns the enhanced luma (H, W) of a whole pair, on [0, 255].
    """

    enhance_visible: Callable[[PairKey], np.ndarray]

    @classmethod
    def from_network(cls, network: PaperNet) -> Self:
        """Enhance with a frozen CPU copy of the network's Zero-DCE++."""
        enhancer = deepcopy(network.reference).cpu().requires_grad_(False)
        return cls(partial(_enhance_with_zero_dce, enhancer))

    def __call__(self, pairs: PairCollection, rng: Generator, crop_size: int) -> Sample:
        key = pairs.sample_key(rng)
        infrared, rgb = load_pair(key)
        images = [infrared, to_gray(rgb), self.enhance_visible(key)]
        infrared, visible, bright = sample_crops(images, rng, crop_size)
        noisy = degrade_image(infrared, rng, sample_paper_severities(rng))
        crops = {"infrared": infrared, "visible": visible, "bright": bright, "noisy": noisy}
        return {name: crop / np.float32(255) for name, crop in crops.items()}


class AdonTask(Task):
    """Stage one: restores the infrared image and enhances the visible one (eqs. 13 and 15)."""

    supports_bfloat16 = True

    def __init__(self, network: PaperNet, loss_weights: dict[str, float]) -> None:
        super().__init__()
        self.network = network
        self.sampler = PairSampler.from_network(network)
        self.vgg = paper_losses.load_vgg16_features() if loss_weights.get("perceptual") else None

    def get_trainable_parameters(self) -> list[nn.Parameter]:
        return list(self.network.adon.parameters())

    def forward(self, batch: Batch) -> TaskOutput:
        outputs = self.network.adon.restore_images(batch["noisy"], batch["visible"])
        restored, brightened = (image.float() for image in outputs)
        losses = {
            "infrared": compute_charbonnier_loss(restored, batch["infrared"]),
            "visible": compute_charbonnier_loss(brightened, batch["bright"]),
            "illumination": compute_illumination_loss(brightened, batch["bright"]),
            "variation": compute_total_variation(restored),
            "perceptual": restored.new_zeros(()),
        }
        if self.vgg is not None:
            losses["perceptual"] = compute_perceptual_loss(restored, batch["infrared"], self.vgg)
        losses |= self.custom_losses(restored=restored, brightened=brightened, **batch)
        previews = batch["noisy"], restored, batch["visible"], brightened
        return losses, [255 * image for image in previews]


class FusionTask(Task):
    """The fusion losses (eq. 19), for any network that fuses infrared and luma in [0, 1]."""

    network: nn.Module

    def forward(self, batch: Batch) -> TaskOutput:
        fused = self.network(batch["noisy"], batch["visible"]).float()
        infrared, bright = batch["infrared"], batch["bright"]
        losses = {
            # Not in the paper. Eqs. 20 and 21 do not penalize inverted detail, so a randomly
            # initialized network can converge to it.
            "polarity": compute_charbonnier_loss(fused, (infrared + bright) / 2),
            "intensity": compute_intensity_loss(fused, infrared, bright),
            "texture": compute_texture_loss(fused, infrared, bright),
        }
        losses |= self.custom_losses(fused=fused, **batch)
        return losses, [255 * image for image in (batch["noisy"], batch["visible"], fused)]


class FilgfTask(FusionTask):
    """Stage two: trains FILGF and the reconstruction head."""

    network: PaperNet
    supports_bfloat16 = True

    def __init__(self, network: PaperNet, loss_weights: dict[str, float]) -> None:
        super().__init__()
        self.network = network
        self.sampler = PairSampler.from_network(network)

    def get_trainable_parameters(self) -> list[nn.Parameter]:
        network = self.network
        modules: list[nn.Module] = [network.filgf, network.head]
        if not network.config.adon:  # The ablation has no stage one to train its encoders.
            modules += [network.adon.infrared, network.adon.visible]
        return [parameter for module in modules for parameter in module.parameters()]
