"""The `reference` stage: trains Zero-DCE++, which enhances the paper's visible targets.

Its four losses need no ground truth. Images are RGB (N, 3, H, W) in [0, 1].
"""

import cv2
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from daaf.models.architectures.paper.model import PaperNet
from daaf.models.architectures.zero_dce import apply_curve
from daaf.training.data import PairCollection, load_pair
from daaf.training.tasks.base import Batch, Sample, Task, TaskOutput
from daaf.training.tasks.paper_losses import compute_total_variation

TARGET_EXPOSURE = 0.5
EXPOSURE_PATCH_SIZE = 16
CONSISTENCY_PATCH_SIZE = 4
CURVE_DOWNSAMPLE_FACTOR = 4  # From the image that the losses measure to the curve's grid.


def compute_spatial_consistency_loss(enhanced: Tensor, image: Tensor) -> Tensor:
    """Penalize changed differences between adjacent patches. Each pair is counted twice."""
    change = (enhanced - image).mean(1, keepdim=True)
    return 2 * compute_total_variation(F.avg_pool2d(change, CONSISTENCY_PATCH_SIZE))


def compute_exposure_loss(enhanced: Tensor) -> Tensor:
    """Return the mean squared distance of the patch means from `TARGET_EXPOSURE`."""
    patch_means = F.avg_pool2d(enhanced.mean(1, keepdim=True), EXPOSURE_PATCH_SIZE)
    return (patch_means - TARGET_EXPOSURE).square().mean()


def compute_color_constancy_loss(enhanced: Tensor) -> Tensor:
    """Penalize differences between the channel means (the gray-world assumption)."""
    channel_means = enhanced.mean((2, 3))
    return (channel_means - channel_means.roll(1, 1)).square().sum(1).mean()


def sample_resized_image(pairs: PairCollection, rng: Generator, size: int) -> Sample:
    """Return a whole visible image, resized to (3, size, size), in [0, 1]."""
    rgb = load_pair(pairs.sample_key(rng))[1]
    resized = cv2.resize(rgb, (size, size), interpolation=cv2.INTER_AREA)
    return {"image": resized.transpose(2, 0, 1) / 255}


class ZeroDceTask(Task):
    def __init__(self, network: PaperNet, loss_weights: dict[str, float]) -> None:
        super().__init__()
        self.enhancer = network.reference
        self.sampler = sample_resized_image

    def get_trainable_parameters(self) -> list[nn.Parameter]:
        return list(self.enhancer.parameters())

    def forward(self, batch: Batch) -> TaskOutput:
        image = batch["image"][:, 0]
        alpha = self.enhancer.estimate_curve(F.avg_pool2d(image, CURVE_DOWNSAMPLE_FACTOR))
        pixel_alpha = F.interpolate(alpha, scale_factor=CURVE_DOWNSAMPLE_FACTOR, mode="bilinear")
        enhanced = apply_curve(image, pixel_alpha)
        losses = {
            "spatial": compute_spatial_consistency_loss(enhanced, image),
            "exposure": compute_exposure_loss(enhanced),
            "colour": compute_color_constancy_loss(enhanced),  # The key is stored in recipes.
            "smooth": compute_total_variation(alpha),
        }
        return losses, [255 * torch.mean(rgb, 1, keepdim=True) for rgb in (image, enhanced)]
