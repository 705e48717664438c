"""The `stripes` stage of `fast`, `fine` and `edge`: estimates the offset and gain of each line.

The estimator's input is band means (BAND_COUNT, line count) on [0, 255]: the mean of each column or
row within each band of the frame. Degrading those is much cheaper than degrading whole frames.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from daaf.models.architectures.edge import EdgeNet
from daaf.models.architectures.fast import FastNet
from daaf.restoration.destriping import BAND_COUNT, compute_band_means, compute_integral_image
from daaf.synthetic.degradations import apply_degradations, upsample_bicubic
from daaf.training.data import PairCollection, load_pair
from daaf.training.tasks.base import Batch, Sample, Task, TaskOutput

RMS_EPSILON = 0.05  # In squared gray levels; bounds the gradient of the square root.


def sample_stripe_severities(rng: Generator, is_rows: bool = False) -> dict[str, float]:
    """Sample line degradations, from none to severe. Those of rows are rarer and weaker."""
    sigma = rng.uniform(4, 22) if rng.random() < 0.65 else np.exp(rng.uniform(-0.5, 3.5))
    severities = {"stripes": sigma / 2 if is_rows else sigma}
    if rng.random() < 0.2:
        severities["banding"] = min(sigma, 8) * rng.uniform(0.2, 1)
    if rng.random() < 0.2:
        severities["column-gain"] = rng.uniform(0.01, 0.1)
    return severities if rng.random() < (0.35 if is_rows else 0.8) else {}


def _generate_vertical_structures(rng: Generator, line_count: int) -> np.ndarray:
    """Return the band means of walls and poles: rare in the data, and similar to stripes."""
    structures = np.zeros((BAND_COUNT, line_count), np.float32)
    for _ in range(rng.integers(1, 4)):
        left, width = rng.integers(line_count), round(np.exp(rng.uniform(1.3, 5.5)))
        top = rng.integers(BAND_COUNT // 2) * (rng.random() < 0.4)
        structures[top:, left : left + width] += rng.choice([-1, 1]) * rng.uniform(15, 110)
    return cv2.GaussianBlur(structures, (9, 1), rng.uniform(0.2, 1.5))


def _apply_soft_clipping(values: np.ndarray, noise_sigma: float) -> np.ndarray:
    """Approximate the mean of noisy pixels clipped to [0, 255], with two softplus terms."""
    width = 0.6 * noise_sigma + 0.01
    return width * (np.logaddexp(0, values / width) - np.logaddexp(0, (values - 255) / width))


@dataclass(frozen=True)
class StripeSampler:
    """Samples degraded `columns` and `rows`, and the targets `clean_columns` and `clean_rows`."""

    rotation_probability: float = 0.15  # The camera is turned by 90 degrees.
    structure_probability: float = 0.25  # Walls and poles are added to the scene.
    drift_probability: float = 0.2  # Stripes vary along their length.
    periodic_probability: float = 0.1  # Readout channels repeat a short pattern.
    upsampling_probability: float = 0.1  # The frame was enlarged after the sensor.
    noise_probability: float = 0.6
    max_noise_sigma: float = 26  # Gray levels, per pixel.
    line_length_range: tuple[float, float] = (150, 1024)  # Pixels.

    def __call__(self, pairs: PairCollection, rng: Generator, line_count: int) -> Sample:
        infrared = load_pair(pairs.sample_key(rng))[0]
        top, left = (rng.integers(length // 4 + 1) for length in infrared.shape)
        column_means, row_means = compute_band_means(compute_integral_image(infrared[top:, left:]))
        if rng.random() < self.rotation_probability:
            column_means, row_means = row_means, column_means
        sample: Sample = {}
        for name, means in (("columns", column_means), ("rows", row_means)):
            pixels_per_band = rng.uniform(*self.line_length_range) / BAND_COUNT
            clean = self._sample_clean_bands(means, rng, line_count)
            striped = clean + self._sample_stripes(clean, rng, is_rows=name == "rows")
            sigma = rng.uniform(0, self.max_noise_sigma) * (rng.random() < self.noise_probability)
            noise_of_mean = {"gaussian": sigma / np.sqrt(pixels_per_band)}
            degraded = apply_degradations(_apply_soft_clipping(striped, sigma), rng, noise_of_mean)
            sample |= {name: degraded.clip(0, 255), f"clean_{name}": clean}
        return sample

    def _sample_clean_bands(self, means: np.ndarray, rng: Generator, line_count: int) -> np.ndarray:
        if means.shape[1] < line_count:
            means = upsample_bicubic(means, (BAND_COUNT, line_count))
        left = rng.integers(means.shape[1] - line_count + 1)
        bands = means[:, left : left + line_count][:, :: rng.choice([-1, 1])]
        bands = bands * rng.uniform(0.7, 1.6) + rng.uniform(-10, 30)
        if rng.random() < self.structure_probability:
            bands = bands + _generate_vertical_structures(rng, line_count)
        return bands.clip(0, 255)

    def _sample_stripes(self, clean: np.ndarray, rng: Generator, is_rows: bool) -> np.ndarray:
        """Return the offsets to add to `clean`."""
        line_count = clean.shape[1]
        severities = sample_stripe_severities(rng, is_rows)
        drift_sigma = None
        if severities and rng.random() < self.drift_probability:
            drift_sigma = severities["stripes"] * rng.uniform(0, 0.3)
        offsets = apply_degradations(clean, rng, severities) - clean
        if drift_sigma is not None:
            drift = rng.normal(0, drift_sigma, (4, line_count))
            offsets += cv2.resize(drift, (line_count, BAND_COUNT))
        variant = rng.random()
        if severities and variant < self.periodic_probability:
            pattern = rng.normal(0, severities["stripes"], rng.choice([2, 3, 4, 8]))
            offsets += np.resize(pattern, line_count)
        elif variant < self.periodic_probability + self.upsampling_probability:
            sensor_line_count = int(line_count / rng.uniform(1.1, 4))
            offsets = upsample_bicubic(offsets[:, :sensor_line_count], offsets.shape)
        return offsets


class StripeTask(Task):
    def __init__(self, network: FastNet | EdgeNet, loss_weights: dict[str, float]) -> None:
        super().__init__()
        self.estimator = network.stripes
        self.sampler = StripeSampler()

    def get_trainable_parameters(self) -> list[nn.Parameter]:
        return list(self.estimator.parameters())

    def forward(self, batch: Batch) -> TaskOutput:
        estimates = self.estimator(batch["columns"][:, 0], batch["rows"][:, 0])
        losses, previews = {}, []
        for name, estimate in zip(("columns", "rows"), estimates, strict=True):
            degraded = batch[name][:, 0]
            offset = estimate[:, :1]
            gain = estimate[:, 1:].sum(1, keepdim=True)  # 0 for `edge`, which has no such channel.
            destriped = degraded * (1 - gain) - offset
            error = destriped - batch[f"clean_{name}"][:, 0]
            error = error - error.mean(2, keepdim=True)
            # Differences between adjacent lines are the most visible error, so they get a term.
            rms_errors = [
                term.square().mean((1, 2)).add(RMS_EPSILON).sqrt()
                for term in (error, error.diff(dim=2))
            ]
            losses[name] = torch.stack(rms_errors).mean()
            previews += [degraded[:, None], destriped[:, None]]
        return losses, previews
