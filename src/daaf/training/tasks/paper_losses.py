"""The paper's losses (eqs. 14-21). Each maps images (N, 1, H, W) in [0, 1] to a scalar.

Their weights are in the recipes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from daaf.errors import ModelError

CHARBONNIER_EPSILON = 1e-6
ILLUMINATION_PATCH_SIZE = 16
VGG_REPOSITORY = "timm/vgg16.tv_in1k"
IMAGENET_STATISTICS = (0.485, 0.229), (0.456, 0.224), (0.406, 0.225)  # (mean, std) of R, G and B.


def compute_charbonnier_loss(output: Tensor, target: Tensor) -> Tensor:
    """Eq. 14: a smooth L1 distance."""
    return ((output - target).square() + CHARBONNIER_EPSILON).sqrt().mean()


def compute_illumination_loss(output: Tensor, target: Tensor) -> Tensor:
    """Eq. 16: the Charbonnier distance between the means of non-overlapping patches."""
    return compute_charbonnier_loss(
        F.avg_pool2d(output, ILLUMINATION_PATCH_SIZE), F.avg_pool2d(target, ILLUMINATION_PATCH_SIZE)
    )


def compute_total_variation(image: Tensor) -> Tensor:
    """Eq. 17: the mean squared vertical difference plus the mean squared horizontal one."""
    return image.diff(dim=2).square().mean() + image.diff(dim=3).square().mean()


def load_vgg16_features() -> nn.Sequential:
    """Return the frozen layers of VGG-16 up to relu2_2, with ImageNet weights.

    Raises:
        ModelError: The weights are not cached and cannot be downloaded.
    """
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    layers = nn.Sequential(
        nn.Conv2d(3, 64, 3, padding=1), nn.ReLU(), nn.Conv2d(64, 64, 3, padding=1), nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(64, 128, 3, padding=1), nn.ReLU(), nn.Conv2d(128, 128, 3, padding=1), nn.ReLU(),
    )  # fmt: skip
    repository = VGG_REPOSITORY
    try:
        path = hf_hub_download(repository, "model.safetensors")
    except OSError as error:
        raise ModelError(
            t"the perceptual loss requires {repository} from huggingface.co: {error}",
            code="vgg_download_failed",
        ) from error
    with safe_open(path, "pt") as file:
        weights = {name: file.get_tensor(f"features.{name}") for name in layers.state_dict()}
    layers.load_state_dict(weights)
    return layers.requires_grad_(False)


def _normalize_for_vgg(image: Tensor) -> Tensor:
    rgb = torch.cat([(image - mean) / std for mean, std in IMAGENET_STATISTICS], dim=1)
    return rgb.contiguous(memory_format=torch.channels_last)


def compute_perceptual_loss(output: Tensor, target: Tensor, extractor: nn.Module) -> Tensor:
    """Eq. 18: the squared error of `extractor`'s features, as a mean so that crop size cancels."""
    return F.mse_loss(extractor(_normalize_for_vgg(output)), extractor(_normalize_for_vgg(target)))


def compute_intensity_loss(fused: Tensor, infrared: Tensor, visible: Tensor) -> Tensor:
    """Eq. 20: the sum of the L1 distances to both sources."""
    return F.l1_loss(fused, infrared) + F.l1_loss(fused, visible)


def compute_sobel_gradients(image: Tensor) -> Tensor:
    """Return the horizontal and vertical Sobel responses, (2, N, 1, H - 2, W - 2), unpadded."""
    dx = image[..., 2:] - image[..., :-2]
    dy = image[..., 2:, :] - image[..., :-2, :]
    sobel_x = torch.add(dx[..., 2:, :] + dx[..., :-2, :], dx[..., 1:-1, :], alpha=2)
    sobel_y = torch.add(dy[..., 2:] + dy[..., :-2], dy[..., 1:-1], alpha=2)
    return torch.stack([sobel_x, sobel_y])


def compute_texture_loss(fused: Tensor, infrared: Tensor, visible: Tensor) -> Tensor:
    """Eq. 21: the L1 distance to the larger source gradient, summed over both Sobel directions."""
    target = torch.maximum(
        compute_sobel_gradients(infrared).abs(), compute_sobel_gradients(visible).abs()
    )
    return 2 * F.l1_loss(compute_sobel_gradients(fused).abs(), target)
