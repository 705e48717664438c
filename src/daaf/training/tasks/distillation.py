"""The main stages of `edge`, which learn the luma of `fine`'s result, from degraded thermal input.

Scenes come from `daaf.training.teacher_pool`. The sampler draws only the index of a crop and the
parameters of its degradations, which are applied on the device. Images are on [0, 255].
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from daaf.models.architectures.edge import EdgeNet
from daaf.models.manifest import EDGE_CELL_SIZE, EDGE_CONTEXT_STRIDE
from daaf.nn.tone_mapping import compute_luma_gain
from daaf.restoration.destriping import BAND_COUNT
from daaf.synthetic.dead_leaves.layout import sample_log_uniform
from daaf.synthetic.degradations import apply_degradations, upsample_bicubic
from daaf.training.data import PairCollection
from daaf.training.recipe import Stage
from daaf.training.tasks.base import Batch, Sample, Task, TaskOutput
from daaf.training.tasks.stripes import sample_stripe_severities
from daaf.training.teacher_pool import CROPS_PER_SCENE, Pool, build_pool

MAX_SCENE_COUNT = 1536  # They take 2.5 GB with crops of 240 pixels.
SAMPLES_PER_SCENE = 64  # A short run has fewer scenes.
VALIDATION_SCENE_RATIO = 32  # Training scenes for each validation scene.
# The size of the features of each noise component, in pixels along y and x: white noise, noise
# that a rig's warp has enlarged, and streaks.
NOISE_SCALES = (1, 1), (2, 2), (4, 4), (48, 1)
MIN_POINT_CURVATURE = 8  # In levels, without noise: the second difference of a point target.
PATCH_SIZE = 16  # In pixels, for the gradient losses.
MIN_GRADIENT = 1.5  # In levels per pixel. Below it, errors count absolutely, not relatively.


@dataclass(frozen=True)
class DegradationSampler:
    """Samples `selector`, `lines` (offsets and gains), `noise` (sigmas) and `fade` (by y and x)."""

    clean_probability: float = 0.25
    low_noise_probability: float = 0.25  # Real sensors have weaker, correlated noise.
    low_noise_sigma_range: tuple[float, float] = (0.5, 6)  # Gray levels.
    max_noise_sigma: float = 26
    periodic_probability: float = 0.1  # Readout channels repeat a short pattern.
    upsampling_probability: float = 0.12  # The frame was enlarged after the sensor.
    border_probability: float = 0.07  # Per axis: the thermal field of view ends within the crop.
    no_thermal_probability: float = 0.08

    def __call__(self, pairs: PairCollection, rng: Generator, crop_size: int) -> Sample:
        sigmas, kind = np.zeros(len(NOISE_SCALES)), rng.random()
        severities: list[dict[str, float]] = [{}, {}]
        if kind >= self.clean_probability + self.low_noise_probability:
            sigmas[0] = rng.uniform(0, self.max_noise_sigma) * (rng.random() < 0.85)
            sigmas[-1] = rng.uniform(0, 5) * (rng.random() < 0.15)
            severities = [sample_stripe_severities(rng, is_rows) for is_rows in (False, True)]
        elif kind >= self.clean_probability:
            sigma = sample_log_uniform(rng, *self.low_noise_sigma_range)
            sigmas = sigma * np.sqrt(rng.dirichlet([0.6, 0.4, 0.15, 0.15]))
            severities = [{"stripes": sigma * rng.uniform(0, factor)} for factor in (2, 0.4)]
        fade = np.stack([self._sample_fade(rng, crop_size) for _ in "yx"])
        return {
            "selector": rng.random(2),  # Of the crop, and of its horizontal flip.
            "lines": np.concatenate([self._sample_lines(rng, crop_size, x) for x in severities]),
            "noise": sigmas,
            "fade": fade * (rng.random() >= self.no_thermal_probability),
        }

    def _sample_lines(self, rng: Generator, count: int, severities: dict[str, float]) -> np.ndarray:
        """Return (2, count): each line's offset and gain."""
        # The response to the intensities 0 and 1 gives both.
        offset, response = apply_degradations(np.indices((2, count))[0], rng, severities)
        lines, variant = np.stack([offset, response - offset]), rng.random()
        if severities and variant < self.periodic_probability:
            pattern = rng.normal(0, severities["stripes"], rng.choice([2, 3, 4, 8]))
            lines[0] += np.resize(pattern, count)
        elif variant > 1 - self.upsampling_probability:
            lines = upsample_bicubic(lines[:, : int(count / rng.uniform(1.1, 3))], lines.shape)
        return lines

    def _sample_fade(self, rng: Generator, count: int) -> np.ndarray:
        if rng.random() >= self.border_probability:
            return np.ones(count)
        distance = (np.arange(count) - rng.uniform(0, count)) * rng.choice([-1, 1])
        return (0.5 + distance / sample_log_uniform(rng, 20, 200)).clip(0, 1)


def _compute_band_means(plane: Tensor) -> list[Tensor]:
    """Return the column means (N, 16, W) and the row means (N, 16, H) of (N, 1, H, W)."""
    return [x[:, 0].unflatten(1, (BAND_COUNT, -1)).mean(2) for x in (plane, plane.transpose(2, 3))]


def _generate_noise(sigmas: Tensor, size: int) -> Tensor:
    """Return (N, 1, size, size) noise from the `sigmas` (N, C, 1, 1) of `NOISE_SCALES`."""
    components = [
        F.interpolate(
            sigma * torch.randn(len(sigma), 1, -(-size // y), size // x, device=sigma.device),
            (size, size),
            mode="bilinear",
        )
        for sigma, (y, x) in zip(sigmas.split(1, 1), NOISE_SCALES, strict=True)
    ]
    return torch.stack(components).sum(0)


def interpolate_crop(maps: Tensor, scene: Pool, count: int, step: int) -> Tensor:
    """Interpolate context `maps` bilinearly at the crop's `count` cells a side of `step` pixels."""
    centers = scene["origin"] + step * (torch.arange(count, device=maps.device)[:, None] + 0.5)
    positions = centers / (EDGE_CONTEXT_STRIDE * scene["sample_size"]) - 0.5
    rows, columns = (
        (1 - (position.clamp(0, side - 1) - torch.arange(side, device=maps.device)).abs()).relu()
        for position, side in zip(positions.split(1, 1), maps.shape[2:], strict=True)
    )
    return rows @ maps @ columns.transpose(2, 3)


class DistillationTask(Task):
    memory_format = torch.contiguous_format

    def __init__(self, network: EdgeNet, loss_weights: dict[str, float]) -> None:
        super().__init__()
        self.network = network
        self.sampler = DegradationSampler()

    def prepare_data(
        self,
        pairs: tuple[PairCollection, PairCollection],
        stage: Stage,
        seed: tuple[int, ...],
        worker_count: int,
    ) -> None:
        device = next(self.parameters()).device
        count = min(-(-stage.steps * stage.batch // SAMPLES_PER_SCENE), MAX_SCENE_COUNT)
        counts = count, -(-count // VALIDATION_SCENE_RATIO)
        self.training_pool, self.validation_pool = (
            build_pool(
                pairs[index], counts[index], stage.crop, (*seed, index), device, worker_count
            )
            for index in range(2)
        )

    def get_trainable_parameters(self) -> list[nn.Parameter]:
        return [*self.network.context.parameters(), *self.network.fusion.parameters()]

    def forward(self, batch: Batch) -> TaskOutput:
        scene = self.select_scenes(*batch["selector"][:, 0].unbind(1))
        clean, luma, fused, visible_only = scene["planes"].split(1, 1)
        size, tone_gain = clean.shape[3], scene["gains"][:, :1]
        sigmas = batch["noise"][:, 0, :, None, None]
        column_offset, column_gain, row_offset, row_gain = batch["lines"].split(1, 2)
        striped = (clean * column_gain + column_offset) * row_gain.mT + row_offset.mT
        raw = (striped + _generate_noise(sigmas, size)).round().clamp(0, 255)
        columns, rows = self.network.stripes(*_compute_band_means(raw))
        destriped = raw - columns[:, :, None] - rows[..., None]

        thermal_thumbnail, luma_thumbnail = scene["thumbnails"].split(1, 1)
        thermal_thumbnail = self._degrade_thumbnail(thermal_thumbnail, scene, sigmas, column_offset)
        lit_thumbnail = luma_thumbnail * compute_luma_gain(luma_thumbnail, tone_gain)
        background, features = self.network.context(
            thermal_thumbnail, lit_thumbnail, scene["gains"]
        )

        fade = batch["fade"][:, :, :1].mT * batch["fade"][:, :, 1:]
        coverage, step = scene["strength"] * fade, 2 * EDGE_CELL_SIZE
        contrast = coverage * (destriped - interpolate_crop(background, scene, size, 1))
        coverage = F.avg_pool2d(coverage, step)
        features = interpolate_crop(features, scene, size // step, step) * coverage.clamp(max=1)
        context = torch.cat([features, coverage, tone_gain.log().expand_as(coverage)], 1)
        lit = luma * compute_luma_gain(luma, tone_gain)
        output = lit + self.network.fusion(contrast, lit, scene["chroma"], context)

        target = visible_only + fade * (fused - visible_only)
        error = output - target
        losses = {
            "error": error.abs().mean(),
            "squared": error.square().mean(),
            "points": _compute_point_loss(error, clean, sigmas.sum(1, keepdim=True)),
            "background": (background - scene["background"]).abs().mean(),
        }
        losses |= _compute_gradient_losses(error, target)
        losses |= self.custom_losses(fused=output / 255, clean=target / 255)
        return losses, [raw, luma, output, target]

    def select_scenes(self, crop_selector: Tensor, flip_selector: Tensor) -> Pool:
        """Gather a crop and its scene for each selector in [0, 1), and mirror half of them."""
        pool = self.training_pool if self.training else self.validation_pool
        crop_count = len(pool["planes"])
        crop_indices = (crop_selector * crop_count).long().clamp(max=crop_count - 1)
        scene_indices = crop_indices // CROPS_PER_SCENE
        is_flipped = flip_selector[:, None, None, None] < 0.5
        scene = {}
        for name, tensor in pool.items():
            items = tensor[crop_indices if len(tensor) == crop_count else scene_indices].float()
            scene[name] = items.flip(3).where(is_flipped, items)
        top, left = scene["origin"].split(1, 1)
        max_left = scene["sample_size"] * scene["thumbnails"].shape[3] - scene["planes"].shape[3]
        return scene | {"origin": torch.cat([top, (max_left - left).where(is_flipped, left)], 1)}

    @staticmethod
    def _degrade_thumbnail(
        thumbnail: Tensor, scene: Pool, sigmas: Tensor, stripes: Tensor
    ) -> Tensor:
        """Add the noise that averaging leaves, and a tenth of the column `stripes`' amplitude."""
        noise = sigmas.sum(1, keepdim=True) / scene["sample_size"] * torch.randn_like(thumbnail)
        residual = 0.1 * stripes.std(3, keepdim=True) * torch.randn_like(thumbnail[:, :, :1])
        return thumbnail + noise + residual


def _compute_gradient_losses(error: Tensor, target: Tensor) -> dict[str, Tensor]:
    """Compare gradients relative to each patch's own, so that faint textures count like edges.

    `gradient` is their absolute error. Alone, it is lowest for a blurred result wherever the
    network is uncertain, so `attenuation` measures the fraction of the target's that is missing.
    """

    def average_patches(plane: Tensor) -> Tensor:
        return F.avg_pool2d(plane, PATCH_SIZE, ceil_mode=True)

    errors, attenuations = [], []
    for axis in (2, 3):
        expected, deviation = target.diff(dim=axis), error.diff(dim=axis)
        energy = average_patches(expected.square()) + MIN_GRADIENT**2
        errors.append(average_patches(deviation.abs()) * energy.rsqrt())
        attenuations.append((average_patches(deviation * expected) / energy).abs())
    return {"gradient": torch.cat(errors).mean(), "attenuation": torch.cat(attenuations).mean()}


def _compute_point_loss(error: Tensor, thermal: Tensor, noise_sigma: Tensor) -> Tensor:
    """Average the absolute `error` at the isolated peaks of `thermal` that exceed the noise.

    They are too few pixels to count in the other losses.
    """
    vertical, horizontal = thermal.diff(2, 2)[..., 1:-1], thermal.diff(2, 3)[..., 1:-1, :]
    is_point = -vertical.maximum(horizontal) > MIN_POINT_CURVATURE + 6 * noise_sigma
    return (error[..., 1:-1, 1:-1].abs() * is_point).sum() / (is_point.sum() + 1)
