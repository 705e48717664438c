"""Renders a scene as a high-resolution target and as the frame of a four times coarser sensor.

The parameters are sampled on the CPU. The rendering is batched, and runs on the training device.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from daaf.models.manifest import UPSCALE_FACTOR
from daaf.synthetic.dead_leaves.layout import sample_log_uniform

_JPEG_BLOCK_SIZE = 8
_MIN_SIGMA = 0.05  # A Gaussian this narrow is the identity on a pixel grid.


class CameraParameters[T](NamedTuple):
    """One camera's floats, or a batch's (N, 1, 1, 1) tensors. Intensities are in 8-bit levels."""

    # The affine map from the target to the scene, both on -1..1.
    xx: T
    xy: T
    x_offset: T
    yx: T
    yy: T
    y_offset: T
    # The target, whose own sharpness the network must preserve. Lengths are in its pixels.
    target_sigma: T
    unsharp_amount: T
    unsharp_sigma: T
    compression: T  # The strength of the tone curve's roll-off.
    gain: T
    offset: T
    target_noise: T
    # The sensor's kernel: a box, blended with a Keys cubic, convolved with a Gaussian.
    box_width: T
    cubic_weight: T
    cubic_lobe: T  # Keys' parameter a: 0 has no negative lobes, and -1 has strong ones.
    lens_sigma_x: T
    lens_sigma_y: T
    # The sensor's noise. Lengths are in its pixels.
    noise: T
    noise_correlation: T
    column_noise: T
    row_noise: T
    jpeg_step: T  # The quantization step of the lowest frequency; 0 for none.
    quantization_step: T


@dataclass(frozen=True)
class CameraDistribution:
    """The cameras that the network is trained for. Sigmas are in pixels of the target.

    Attributes:
        zoom_range: Scene pixels per target pixel.
        target_sigma_range: Real thermal images are never as sharp as their pixel grid.
        enlarged_probability: The camera has enlarged its frame, so the target stays soft.
        enlarged_sigma_range: The target's blur in that case.
        unsharp_probability: The camera applies detail enhancement.
        contrast_range: The target's standard deviation, in levels.
        cubic_probability: The frame was resized in software, rather than integrated by pixels.
        lens_probability: The lens adds blur to an integrating sensor.
        lens_sigma_range: That blur.
        noise_probability: The sensor adds noise.
        noise_range: Its standard deviation, in levels.
        stripe_probability: Weak stripes have survived destriping.
        jpeg_probability: The frame was stored as JPEG.
    """

    zoom_range: tuple[float, float] = (0.9, 2)
    target_sigma_range: tuple[float, float] = (0.35, 1.5)
    enlarged_probability: float = 0.1
    enlarged_sigma_range: tuple[float, float] = (2, 7)
    unsharp_probability: float = 0.45
    contrast_range: tuple[float, float] = (20, 85)
    cubic_probability: float = 0.25
    lens_probability: float = 0.6
    lens_sigma_range: tuple[float, float] = (0.6, 2.6)
    noise_probability: float = 0.4
    noise_range: tuple[float, float] = (0.5, 16)
    stripe_probability: float = 0.25
    jpeg_probability: float = 0.06

    def sample_parameters(self, rng: Generator, crop_fraction: float) -> CameraParameters[float]:
        """Sample one camera, whose target has `crop_fraction` of the scene's side."""

        def sample_flag(probability: float) -> bool:
            return rng.random() < probability

        scale = crop_fraction * sample_log_uniform(rng, *self.zoom_range)
        angle = np.pi / 2 * rng.integers(4) + rng.normal(0, 0.3 if sample_flag(0.2) else 0.02)
        cosine, sine = scale * np.cos(angle), scale * np.sin(angle)
        stretch = rng.lognormal(0, 0.1) * (-1 if sample_flag(0.5) else 1)
        x_offset, y_offset = max(1 - scale, 0) * rng.uniform(-1, 1, 2)
        is_enlarged = sample_flag(self.enlarged_probability)
        sigma_range = self.enlarged_sigma_range if is_enlarged else self.target_sigma_range
        is_cubic = sample_flag(self.cubic_probability)
        has_lens_blur = not is_cubic and sample_flag(self.lens_probability)
        lens_sigma = has_lens_blur * rng.uniform(*self.lens_sigma_range)
        anisotropy = rng.lognormal(0, 0.2) if sample_flag(0.3) else 1
        noise = sample_flag(self.noise_probability) * sample_log_uniform(rng, *self.noise_range)
        stripe_noise = sample_flag(self.stripe_probability) * min(0.3 + noise / 2, 2)
        return CameraParameters(
            xx=cosine * stretch,
            xy=-sine,
            x_offset=x_offset,
            yx=sine * stretch,
            yy=cosine,
            y_offset=y_offset,
            target_sigma=sample_log_uniform(rng, *sigma_range),
            unsharp_amount=sample_flag(self.unsharp_probability) * rng.uniform(0.1, 1.3),
            unsharp_sigma=sample_log_uniform(rng, 1, 8),
            compression=rng.uniform(0.01, 0.7) if sample_flag(0.5) else 0.01,
            gain=sample_log_uniform(rng, *self.contrast_range) * (-1 if sample_flag(0.25) else 1),
            offset=rng.uniform(50, 170),
            target_noise=sample_log_uniform(rng, 0.3, 3.5) * (not is_enlarged),
            box_width=UPSCALE_FACTOR * (rng.uniform(0.7, 1) if sample_flag(0.15) else 1),
            cubic_weight=float(is_cubic),
            cubic_lobe=rng.uniform(-0.8, -0.2),
            lens_sigma_x=lens_sigma * anisotropy,
            lens_sigma_y=lens_sigma / anisotropy,
            noise=noise,
            noise_correlation=rng.uniform(0.5, 1.5) if is_enlarged else rng.uniform(0, 0.75),
            column_noise=stripe_noise * rng.random(),
            row_noise=stripe_noise * rng.random() ** 2,
            jpeg_step=sample_flag(self.jpeg_probability) * rng.uniform(1, 7),
            quantization_step=1 if sample_flag(0.7) else 0.01,
        )


def render_target(scenes: Tensor, camera: CameraParameters[Tensor], size: int) -> Tensor:
    """Map `scenes` (N, 1, S, S) of unit variance to targets (N, 1, size, size) on 0..255."""
    x = (2 * torch.arange(size, device=scenes.device) + 1) / size - 1
    y = x[:, None]
    grid_x = camera.xx * x + (camera.xy * y + camera.x_offset)
    grid_y = camera.yx * x + (camera.yy * y + camera.y_offset)
    grid = torch.stack([grid_x[:, 0], grid_y[:, 0]], -1)
    image = F.grid_sample(scenes.float(), grid, "bicubic", "reflection", align_corners=False)
    image = _blur_gaussian(image, camera.target_sigma)
    image = (camera.compression * image).tanh() / camera.compression
    image = image + camera.unsharp_amount * (image - _blur_gaussian(image, camera.unsharp_sigma))
    image = camera.gain * image + camera.offset
    return (image + camera.target_noise * torch.randn_like(image)).clamp(0, 255)


def simulate_sensor(target: Tensor, camera: CameraParameters[Tensor]) -> Tensor:
    """Map `target` (N, 1, 4H, 4H) to a blurred, noisy, quantized frame (N, 1, H, H)."""
    size = target.shape[-1]
    positions = torch.arange(size, device=target.device)
    centers = positions[::UPSCALE_FACTOR, None] + (UPSCALE_FACTOR - 1) / 2
    distance = (positions - centers).abs()
    box = (camera.box_width / 2 + 0.5 - distance).clamp(0, 1)
    cubic = _evaluate_keys_cubic(distance / UPSCALE_FACTOR, camera.cubic_lobe)
    sampling = _normalize_rows(torch.lerp(box, cubic, camera.cubic_weight))
    columns = sampling @ _build_gaussian_matrix(size, camera.lens_sigma_x)
    rows = sampling @ _build_gaussian_matrix(size, camera.lens_sigma_y)
    frame = rows @ target @ columns.mT

    noise = _blur_gaussian(torch.randn_like(frame), camera.noise_correlation)
    frame = frame + camera.noise * noise / noise.std((2, 3), keepdim=True)
    frame = frame + camera.column_noise * torch.randn_like(frame[..., :1, :])
    frame = frame + camera.row_noise * torch.randn_like(frame[..., :1])
    frame = _quantize_dct(frame, camera.jpeg_step.clamp(min=1e-3))
    return ((frame / camera.quantization_step).round() * camera.quantization_step).clamp(0, 255)


def _normalize_rows(matrix: Tensor) -> Tensor:
    return matrix / matrix.sum(-1, keepdim=True)


def _build_gaussian_matrix(size: int, sigma: Tensor) -> Tensor:
    """Return (N, 1, size, size) matrices that blur a vector, renormalized at its ends."""
    positions = torch.arange(size, device=sigma.device)
    squared_distance = (positions - positions[:, None]).square()
    exponent = squared_distance * (-0.5 / sigma.clamp(min=_MIN_SIGMA).square())
    return exponent.clamp(min=-30).softmax(-1)  # Denormal weights are very slow on a CPU.


def _blur_gaussian(image: Tensor, sigma: Tensor) -> Tensor:
    """Blur each square image by its own `sigma`. Matrix products beat grouped convolutions."""
    matrix = _build_gaussian_matrix(image.shape[-1], sigma)
    return matrix @ image @ matrix.mT


def _evaluate_keys_cubic(distance: Tensor, lobe: Tensor) -> Tensor:
    inner = ((lobe + 2) * distance - (lobe + 3)) * distance.square() + 1
    outer = lobe * (distance - 1) * (distance - 2).square()
    return torch.where(distance < 1, inner, outer * (distance < 2))


def _quantize_dct(frame: Tensor, step: Tensor) -> Tensor:
    """Quantize 8x8 DCT blocks like JPEG, with a step that grows with the frequency."""
    index = torch.arange(frame.shape[-1], device=frame.device)
    block, phase = index // _JPEG_BLOCK_SIZE, index % _JPEG_BLOCK_SIZE
    basis = torch.cos(torch.pi / _JPEG_BLOCK_SIZE * phase[:, None] * (phase + 0.5))
    basis = F.normalize(basis * (block[:, None] == block), dim=1)
    steps = step * (1 + (phase[:, None] + phase) / 2)
    return basis.T @ ((basis @ frame @ basis.T / steps).round() * steps) @ basis
