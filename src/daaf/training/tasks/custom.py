"""The task of a custom network: the paper's fusion stage, applied to all of its parameters."""

import numpy as np
import torch
from torch import nn

from daaf.fusion.tone_mapping import build_tone_curve, compute_tone_gain
from daaf.models.architectures.custom import CustomNetwork
from daaf.radiometry.channels import to_gray
from daaf.training.data import PairKey, load_pair
from daaf.training.tasks.paper import FusionTask, PairSampler


def _enhance_with_tone_curve(key: PairKey) -> np.ndarray:
    """Return the tone-mapped visible luma; a custom network has no Zero-DCE++ for its target."""
    luma = to_gray(load_pair(key)[1])
    return build_tone_curve(compute_tone_gain(float(luma.mean())))[luma]


class CustomNetworkTask(FusionTask):
    network: CustomNetwork
    memory_format = torch.contiguous_format  # `Tensor.view` can fail on channels-last tensors.
    supports_cuda_graph = False

    def __init__(self, network: CustomNetwork, loss_weights: dict[str, float]) -> None:
        super().__init__()
        self.network = network
        self.sampler = PairSampler(_enhance_with_tone_curve)

    def get_trainable_parameters(self) -> list[nn.Parameter]:
        return self.network.trainable_parameters
