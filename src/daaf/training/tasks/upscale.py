"""The `upscale` stage: blind 4x super-resolution of the infrared image, on [0, 255]."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

from daaf.errors import InputError
from daaf.models.architectures.fast import FastNet
from daaf.models.manifest import UPSCALE_FACTOR
from daaf.synthetic.thermal_scenes import SCENE_SIZE, generate_thermal_scene
from daaf.training.data import PAIR_CACHE_SIZE, PairCollection, load_pair, sample_crops
from daaf.training.sensor_simulation import (
    CameraDistribution,
    CameraParameters,
    render_target,
    simulate_sensor,
)
from daaf.training.tasks.base import Batch, Sample, Task, TaskOutput
from daaf.training.tasks.thermal import MSE_FLOOR

CROP_MULTIPLE = 16 * UPSCALE_FACTOR
SCENE_COUNT = PAIR_CACHE_SIZE


@dataclass(frozen=True)
class UpscaleSampler:
    """Samples a `camera`, the target's `columns`, and a real `scene` or a `scene_index`."""

    cameras: CameraDistribution = CameraDistribution()  # noqa: RUF009

    def __call__(self, pairs: PairCollection, rng: Generator, crop_size: int) -> Sample:
        if crop_size % (multiple := CROP_MULTIPLE):
            raise InputError(
                t"expected stages.upscale.crop to be a multiple of {multiple}; got {crop_size}",
                code="invalid_recipe",
            )
        camera = np.array(self.cameras.sample_parameters(rng, crop_size / SCENE_SIZE))
        sample, key = {"camera": camera, "columns": np.arange(crop_size)}, pairs.sample_key(rng)
        if isinstance(key, int):
            return sample | {"scene_index": np.array(key % SCENE_COUNT)}
        [scene] = sample_crops([load_pair(key)[0]], rng, SCENE_SIZE)
        return sample | {"scene": (scene - scene.mean()) / max(scene.std(), 1)}


class SceneCache:
    """The generated scenes, in the device's memory. A data loader could not keep a GPU busy."""

    def __init__(self, device: torch.device) -> None:
        shape = SCENE_COUNT, 1, SCENE_SIZE, SCENE_SIZE
        self._scenes = torch.empty(shape, dtype=torch.float16, device=device)
        self._missing_indices = set(range(SCENE_COUNT))

    def get_scenes(self, indices: Tensor) -> Tensor:
        """Return (N, 1, S, S) for CPU `indices` (N,). A GPU's first call generates all scenes."""
        if self._scenes.is_cuda and self._missing_indices:
            self._generate_scenes(sorted(self._missing_indices), cv2.getNumberOfCPUs())
        elif missing_indices := self._missing_indices.intersection(indices.tolist()):
            self._generate_scenes(sorted(missing_indices), worker_count=0)
        if self._scenes.is_cuda:  # A copy from pageable memory would wait for the GPU's queue.
            indices = indices.pin_memory()
        return self._scenes[indices.to(self._scenes.device, non_blocking=True)]

    def _generate_scenes(self, indices: Sequence[int], worker_count: int) -> None:
        loader = DataLoader(
            _SceneDataset(),
            batch_size=None,
            sampler=indices,
            num_workers=worker_count,
            worker_init_fn=_disable_opencv_threads,
            generator=torch.Generator(),  # Leaves the global generator, used for noise, untouched.
        )
        for index, scene in zip(indices, loader, strict=True):
            self._scenes[index, 0] = scene
        self._missing_indices.difference_update(indices)


class _SceneDataset(Dataset[Tensor]):
    def __getitem__(self, index: int) -> Tensor:
        return torch.from_numpy(generate_thermal_scene(index)).half()


def _disable_opencv_threads(_worker_index: int) -> None:
    cv2.setNumThreads(0)


get_scene_cache = cache(SceneCache)


class UpscaleTask(Task):
    """The stage's `crop` is the side of the target, in pixels."""

    supports_bfloat16 = True  # The network computes on gradients, and adds its result in float32.

    def __init__(self, network: FastNet, loss_weights: dict[str, float]) -> None:
        super().__init__()
        if network.upscaler is None:
            raise InputError(t"stages.upscale requires config.upscaler", code="invalid_recipe")
        self.upscaler = network.upscaler
        self.sampler = UpscaleSampler()

    def get_trainable_parameters(self) -> list[nn.Parameter]:
        return list(self.upscaler.parameters())

    def prepare_batch(self, batch: Batch, device: torch.device) -> Batch:
        if "scene" in batch:
            return batch
        scenes = get_scene_cache(device).get_scenes(batch["scene_index"][:, 0].long())
        return {name: batch[name] for name in batch.keys() - {"scene_index"}} | {"scene": scenes}

    def forward(self, batch: Batch) -> TaskOutput:
        scenes, size = batch["scene"], batch["columns"].shape[-1]
        with torch.autocast("cuda", enabled=False):
            camera = CameraParameters(*batch["camera"][..., None].split(1, dim=2))
            target = render_target(scenes, camera, size)
            frame = simulate_sensor(target, camera)
            baseline = F.interpolate(frame, scale_factor=UPSCALE_FACTOR, mode="bicubic")
        restored = self.upscaler(frame)
        # Relative to bicubic, so that low-contrast scenes count as much as the others.
        error_ratio = _compute_rms(restored - target) / _compute_rms(baseline - target)
        losses = {"error": error_ratio.mean()}
        losses |= self.custom_losses(restored=restored / 255, clean=target / 255)
        return losses, [baseline, restored, target]


def _compute_rms(error: Tensor) -> Tensor:
    return (error.square().mean((1, 2, 3)) + MSE_FLOOR).sqrt()
