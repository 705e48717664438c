"""The `photo` stage of `fast` and `fine`: removes noise and JPEG artifacts from the visible image.

Images are on [0, 255].
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from daaf.core.arrays import to_uint8
from daaf.core.color import split_ycrcb
from daaf.core.pyramid import downsample_2x, upsample_2x
from daaf.models.architectures.fast import FastNet
from daaf.restoration.noise_estimation import estimate_visible_noise, split_blocks
from daaf.restoration.visible_planes import YCRCB_INPUT_NAMES, build_denoiser_inputs
from daaf.synthetic.dead_leaves.layout import sample_log_uniform
from daaf.synthetic.degradations import degrade_image, generate_correlated_noise, upsample_bicubic
from daaf.training.data import PairCollection, load_pair, sample_crops
from daaf.training.tasks.base import Batch, Sample, Task, TaskOutput
from daaf.training.tasks.thermal import MSE_FLOOR

LOSS_PATCH_SIZE = 32
MOTTLE_SIZE = 4  # Pixels. Color blotches of this width are more visible than their MSE implies.


@dataclass(frozen=True)
class VisibleSampler:
    """Samples the denoiser's inputs, and full-size `detail_*` and `clean_*` Y, Cr and Cb planes."""

    night_probability: float = 0.55
    zoom_probability: float = 0.4
    night_noise_probability: float = 0.85
    day_noise_probability: float = 0.35
    noise_sigma_range: tuple[float, float] = (0.8, 10)  # Gray levels, at an intensity of 40.
    monochrome_probability: float = 0.15  # Night cameras often record no color.
    lossless_probability: float = 0.4  # Otherwise the image is a JPEG.
    high_quality_probability: float = 0.6
    min_high_quality: float = 85  # From this JPEG quality on, artifacts alone are not removed.
    block_shift_probability: float = 0.2  # The image was cropped after its compression.

    def __call__(self, pairs: PairCollection, rng: Generator, crop_size: int) -> Sample:
        is_night = rng.random() < self.night_probability
        scene = self._sample_clean_frame(pairs, rng, crop_size, is_night)
        frame, target = self._simulate_camera(scene, rng, is_night)
        noise_features = estimate_visible_noise(split_blocks(frame), float(frame.mean()))
        rgb = frame[:crop_size]
        half_size = downsample_2x(rgb)
        low_pass = upsample_2x(half_size)
        return {
            **build_denoiser_inputs(rgb, half_size, low_pass),
            **_split_channels("detail_", rgb - low_pass.astype(np.float32)),
            **_split_channels("clean_", target[:crop_size]),
            "noise": noise_features,
        }

    def _sample_clean_frame(
        self, pairs: PairCollection, rng: Generator, size: int, is_night: bool
    ) -> np.ndarray:
        """Stack two crops as (2 * size, size, 3). The second only serves noise estimation."""
        rgb = load_pair(pairs.sample_key(rng))[1]
        zoom = rng.uniform(1, 2.5) if rng.random() < self.zoom_probability else 1
        crops = [sample_crops([rgb], rng, round(size / zoom))[0] for _ in range(2)]
        frame = np.vstack(
            [upsample_bicubic(crop.astype(np.float32), (size, size)) for crop in crops]
        )
        if is_night:  # Lamps illuminate a night scene unevenly.
            coarse_illumination = np.exp(rng.normal(0, 0.5, (4, 2))).astype(np.float32)
            illumination = upsample_bicubic(coarse_illumination, frame.shape).clip(0.1)
            frame *= (sample_log_uniform(rng, 0.08, 0.6) * illumination)[..., None]
        white_balance = np.exp(rng.normal(0, 0.1, 3), dtype=np.float32)
        return (frame * white_balance).clip(0, 255)

    def _simulate_camera(
        self, clean: np.ndarray, rng: Generator, is_night: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the uint8 image that a camera would store, and the denoiser's target."""
        image = clean
        noise_probability = self.night_noise_probability if is_night else self.day_noise_probability
        if is_noisy := rng.random() < noise_probability:
            image = _add_sensor_noise(clean, rng, sample_log_uniform(rng, *self.noise_sigma_range))
        if rng.random() < self.monochrome_probability:
            image, clean = (rgb[..., 1:2].repeat(3, 2) for rgb in (image, clean))
        if rng.random() < self.lossless_probability:
            return to_uint8(image), clean
        is_high_quality = rng.random() < self.high_quality_probability
        boundary = self.min_high_quality
        quality = rng.uniform(boundary, 98) if is_high_quality else rng.uniform(15, boundary)
        shift = rng.integers(8, size=2) * (rng.random() < self.block_shift_probability)
        compressed = degrade_image(np.roll(image, [*shift], (0, 1)), rng, {"jpeg": quality})
        image = np.roll(compressed, [*-shift], (0, 1))
        return image, image if is_high_quality and not is_noisy else clean


def _add_sensor_noise(clean: np.ndarray, rng: Generator, sigma: float) -> np.ndarray:
    """Add signal-dependent noise, with standard deviation `sigma` at an intensity of 40.

    Demosaicing correlates the noise, over a larger radius in chroma than in luma.
    """
    blur_sigma = rng.uniform(0, 1.5)
    if rng.random() < 0.4:
        noise = generate_correlated_noise(rng, clean.shape, blur_sigma)
    else:
        chroma_noise = generate_correlated_noise(rng, clean.shape, blur_sigma + rng.uniform(0, 2))
        luma_noise = generate_correlated_noise(rng, clean.shape[:2], blur_sigma)[..., None]
        luma_weight = rng.uniform(0.5, 1)
        chroma_weight = rng.uniform(0.2, 1) * (rng.random() < 0.85)
        noise = luma_noise * luma_weight + chroma_noise * chroma_weight
    # Shot noise grows with the intensity, faster if the camera's tone curve compresses shadows.
    exponent = rng.uniform(0, 0.7)
    return clean + noise * (sigma * ((clean + 4) / 44) ** exponent)


def _split_channels(prefix: str, rgb: np.ndarray) -> Sample:
    planes = split_ycrcb(rgb)
    return {prefix + name: plane for name, plane in zip(YCRCB_INPUT_NAMES, planes, strict=True)}


def _upsample_tensor(images: Tensor) -> Tensor:
    return F.interpolate(images, scale_factor=2, mode="bilinear")


def _compute_patch_log_mse(error: Tensor, patch_size: int) -> Tensor:
    """Average the log MSE of each patch, to weight flat and textured regions equally."""
    return torch.log(F.avg_pool2d(error.square(), patch_size).sum(1) + MSE_FLOOR).mean()


class VisibleTask(Task):
    def __init__(self, network: FastNet, loss_weights: dict[str, float]) -> None:
        super().__init__()
        self.denoiser = network.photo
        self.sampler = VisibleSampler()

    def get_trainable_parameters(self) -> list[nn.Parameter]:
        return list(self.denoiser.parameters())

    def forward(self, batch: Batch) -> TaskOutput:
        inputs = [batch[name] for name in (*YCRCB_INPUT_NAMES, "finest")]
        *denoised, detail_gain = self.denoiser(*inputs, batch["noise"][:, 0, :, None, None])
        detail, clean = (
            torch.cat([batch[prefix + name] for name in YCRCB_INPUT_NAMES], 1)
            for prefix in ("detail_", "clean_")
        )
        restored = _upsample_tensor(torch.cat(denoised, 1)) + _upsample_tensor(detail_gain) * detail
        error = restored - clean
        mottle = 2 * F.avg_pool2d(error, MOTTLE_SIZE)
        losses = {
            "error": _compute_patch_log_mse(error, LOSS_PATCH_SIZE),
            "mottle": _compute_patch_log_mse(mottle, LOSS_PATCH_SIZE // MOTTLE_SIZE),
        }
        losses |= self.custom_losses(restored=restored / 255, clean=clean / 255)
        noisy_luma = _upsample_tensor(batch["luma"]) + detail[:, :1]
        return losses, [noisy_luma, restored[:, :1], clean[:, :1]]
