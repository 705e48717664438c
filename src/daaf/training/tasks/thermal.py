"""The `thermal` stage of `fast` and `fine`: denoises the infrared image, on [0, 255]."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from daaf.core.arrays import to_uint8
from daaf.models.architectures.fast import FastNet
from daaf.restoration.noise_estimation import estimate_thermal_noise, split_blocks
from daaf.synthetic.dead_leaves.layout import sample_log_uniform
from daaf.synthetic.degradations import (
    apply_degradations,
    degrade_image,
    downsample_area,
    generate_correlated_noise,
    sample_severities,
    upsample_bicubic,
)
from daaf.training.data import PairCollection, load_pair, sample_crops
from daaf.training.tasks.base import Batch, Sample, Task, TaskOutput
from daaf.training.tasks.stripes import sample_stripe_severities

# In squared gray levels. A smaller mean squared error is invisible in an 8-bit image.
MSE_FLOOR = 0.3


@dataclass(frozen=True)
class ThermalSampler:
    """Samples `clean`, its degraded copy `raw`, the destriped `infrared`, and `noise` features."""

    noise_window_size: int = 160  # Pixels. Noise is estimated on it; the crop is its corner.
    zoom_probability: float = 0.4  # The scene is enlarged before noise is added.
    upsampling_probability: float = 0.08  # The frame is enlarged after noise is added.
    clean_probability: float = 0.1
    low_noise_probability: float = 0.35  # Real sensors have weaker, correlated noise.
    low_noise_sigma_range: tuple[float, float] = (0.5, 5)  # Gray levels.
    jpeg_probability: float = 0.15

    def __call__(self, pairs: PairCollection, rng: Generator, crop_size: int) -> Sample:
        clean = self._sample_clean_frame(pairs, rng, max(crop_size, self.noise_window_size))
        if rng.random() < self.upsampling_probability:
            sensor_frame = downsample_area(clean, rng.uniform(1.3, 3))
            clean, raw, destriped = (
                upsample_bicubic(frame, clean.shape)
                for frame in (sensor_frame, *self.degrade_frame(sensor_frame, rng))
            )
        else:
            raw, destriped = self.degrade_frame(clean, rng)
        frames = {"clean": clean, "raw": raw, "infrared": destriped}
        crops = {name: frame[:crop_size, :crop_size] for name, frame in frames.items()}
        return crops | {"noise": estimate_thermal_noise(split_blocks(raw))}

    def degrade_frame(self, clean: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the raw uint8 frame, and that frame after a simulated, imperfect destriping."""
        if rng.random() < self.clean_probability:
            return to_uint8(clean), to_uint8(clean)
        if rng.random() < self.low_noise_probability:
            sigma = sample_log_uniform(rng, *self.low_noise_sigma_range)
            severities = {"streaks": sigma * rng.uniform(0, 0.7)} if rng.random() < 0.4 else {}
            noise = sigma * generate_correlated_noise(rng, clean.shape, rng.uniform(0, 1))
            stripe_severities = {"stripes": sigma * rng.uniform(0, 2)}
        else:
            probabilities = {"gaussian": 0.9, "streaks": 0.2}
            names = [name for name in probabilities if rng.random() < probabilities[name]]
            severities = sample_severities(names, rng)
            noise = np.zeros_like(clean)
            stripe_severities = sample_stripe_severities(rng)
        stripes = apply_degradations(clean, rng, stripe_severities) - clean
        raw = degrade_image(clean + stripes + noise, rng, severities)
        if rng.random() < self.jpeg_probability:
            raw = degrade_image(raw, rng, {"jpeg": rng.uniform(70, 97)})
        return raw, _simulate_destriping(raw, stripes, rng)

    def _sample_clean_frame(self, pairs: PairCollection, rng: Generator, size: int) -> np.ndarray:
        zoom = rng.uniform(1, 3) if rng.random() < self.zoom_probability else 1
        infrared = load_pair(pairs.sample_key(rng))[0]
        [crop] = sample_crops([infrared], rng, round(size / zoom))
        frame = upsample_bicubic(crop.astype(np.float32), (size, size))
        gain, offset = sample_log_uniform(rng, 0.4, 1.4), rng.uniform(-10, 50)
        return (frame * gain + offset).clip(0, 255)


def _simulate_destriping(raw: np.ndarray, stripes: np.ndarray, rng: Generator) -> np.ndarray:
    """Subtract `stripes` with the estimator's errors: missed low frequencies and random offsets."""
    low_frequencies = cv2.blur(cv2.blur(stripes, (int(rng.integers(25, 60)), 1)), (25, 1))
    residual = 0.5 * low_frequencies + stripes * rng.uniform(0, 0.3) ** 2
    column_sigma, row_sigma = min(float(stripes.std()) / 8, 1) * rng.uniform(0, 1, 2)
    errors = {"stripes": column_sigma, "row-stripes": row_sigma / 2}
    return apply_degradations(raw - stripes + residual, rng, errors)


def compute_log_mse(error: Tensor) -> Tensor:
    """Average the log MSE of each sample (N, C, H, W), to weight all noise levels equally."""
    return torch.log(error.square().mean((1, 2, 3)) + MSE_FLOOR).mean()


class ThermalTask(Task):
    def __init__(self, network: FastNet, loss_weights: dict[str, float]) -> None:
        super().__init__()
        self.denoiser = network.thermal
        self.sampler = ThermalSampler()

    def get_trainable_parameters(self) -> list[nn.Parameter]:
        return list(self.denoiser.parameters())

    def forward(self, batch: Batch) -> TaskOutput:
        noise_features = batch["noise"][:, 0, :, None, None]
        restored = self.denoiser(batch["infrared"], batch["raw"], noise_features)
        losses = {"error": compute_log_mse(restored - batch["clean"])}
        losses |= self.custom_losses(restored=restored / 255, clean=batch["clean"] / 255)
        return losses, [batch["raw"], restored, batch["clean"]]
