"""Scenes with the results of `fine`, computed once and kept on the training device.

The teacher takes far longer than a training step of `edge`, and its result does not depend on the
thermal degradations, which are sampled anew in each step.
"""

from copy import copy
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from daaf.core.arrays import to_uint8
from daaf.core.geometry import get_image_size
from daaf.errors import DaafError
from daaf.fuser import Fuser
from daaf.fusion.thermal_background import DEFAULT_CONFIG as BACKGROUND_CONFIG
from daaf.fusion.tone_mapping import compute_tone_gain
from daaf.models.manifest import EDGE_CELL_SIZE, EDGE_CONTEXT_STRIDE
from daaf.radiometry.channels import to_gray
from daaf.synthetic.conditions import simulate_conditions
from daaf.training.data import PairCollection, load_pair

TEACHER_NAME = "fine"
THUMBNAIL_SIZE = BACKGROUND_CONFIG.samples_per_side, BACKGROUND_CONFIG.samples_per_side * 3 // 4
CROPS_PER_SCENE = 6

type Labels = dict[str, np.ndarray]  # Each is (N, C, H, W), where N is 1 or `CROPS_PER_SCENE`.
type Pool = dict[str, Tensor]


@dataclass(frozen=True)
class LabeledScenes(Dataset[Labels | DaafError]):
    """Maps an index to a random scene's crops, thumbnails and settings.

    Attributes:
        sample_sizes: The scene's sides over the thumbnail's. One is chosen uniformly.
        setting_probability: That `thermal`, or `brighten`, does not have its default.
    """

    teacher: Fuser
    pairs: PairCollection
    seed: tuple[int, ...]
    crop_size: int
    sample_sizes: tuple[int, ...] = 2, 4, 4, 4, 6, 6, 8
    setting_probability: float = 0.15

    def __getitem__(self, index: int) -> Labels | DaafError:
        rng = np.random.default_rng([*self.seed, index])
        min_sample_size = 2 * -(-self.crop_size // (2 * min(THUMBNAIL_SIZE)))
        sample_size = max(int(rng.choice(self.sample_sizes)), min_sample_size)
        size = sample_size * THUMBNAIL_SIZE[0], sample_size * THUMBNAIL_SIZE[1]
        try:
            thermal, rgb = simulate_conditions(load_pair(self.pairs.sample_key(rng)), size, rng)
        except DaafError as error:
            return error  # DataLoader would put a worker's traceback into the message.
        strength, brighten = np.where(
            rng.random(2) < self.setting_probability, rng.uniform(0, 2, 2), 1
        ).tolist()
        teacher = self.teacher.with_settings(thermal=strength, brighten=brighten)
        planes, labels = _label_scene(teacher, thermal, rgb)
        return labels | _crop_scene(planes, rgb, self.crop_size, rng)


def build_pool(
    pairs: PairCollection,
    scene_count: int,
    crop_size: int,
    seed: tuple[int, ...],
    device: torch.device,
    worker_count: int,
) -> Pool:
    """Generate `scene_count` scenes from `pairs`, and run the teacher on them, on the CPU.

    Returns:
        Tensors on `device`. Those of `_label_scene` have an item per scene, and those of
        `_crop_scene` have `CROPS_PER_SCENE` consecutive items per scene.
    """
    # `mend` is off because the pipeline applies it around the network.
    teacher = Fuser(TEACHER_NAME, "cpu", 1, align=False, mend=False)
    scenes = LabeledScenes(teacher, pairs, seed, crop_size)
    # Labels stay arrays, because tensors would need more shared memory than containers have.
    loader = DataLoader(
        scenes, None, sampler=range(scene_count), num_workers=worker_count, collate_fn=copy
    )
    pool: Pool = {}
    for index, labels in enumerate(loader):
        if isinstance(labels, DaafError):
            raise labels
        for name, array in labels.items():
            items = torch.from_numpy(array)
            if name not in pool:
                shape = scene_count * len(items), *items.shape[1:]
                pool[name] = items.new_empty(shape, device=device)
            pool[name][index * len(items) : (index + 1) * len(items)] = items
    return pool


def _label_scene(teacher: Fuser, thermal: np.ndarray, rgb: np.ndarray) -> tuple[np.ndarray, Labels]:
    """Return (H, W, 4) planes (thermal, luma, fused luma, visible-only luma) and frame labels."""
    pair = teacher.load_pair(thermal, rgb)
    renderer = teacher.create_renderer(pair)
    statistics, settings = renderer.statistics, teacher.settings
    visible_renderer = teacher.with_settings(thermal=0).create_renderer(pair, statistics)
    images = rgb, renderer.render_window(), visible_renderer.render_window()
    planes = np.dstack([to_uint8(renderer.read_normalized_thermal()), *map(to_gray, images)])

    assert statistics.thermal
    background, mean_luma = statistics.thermal.background, statistics.visible.mean_luma
    sample_size = background.cell_size // 2
    cells = _average_cells(planes[..., :1], background.cell_size)
    cells = cells.clip(background.lower_bound[..., None], background.upper_bound[..., None])
    gains = compute_tone_gain(mean_luma, settings.brighten), compute_tone_gain(mean_luma)
    labels = {
        "thumbnails": _average_cells(planes[..., :2], sample_size),
        "background": _average_cells(cells, EDGE_CONTEXT_STRIDE // 2),
        "gains": np.array([[gains]], np.float32),
        "strength": np.full((1, 1, 1), settings.thermal, np.float32),
        "sample_size": np.full((1, 1, 1), sample_size, np.float32),
    }
    return planes, {name: array.transpose(2, 0, 1)[None] for name, array in labels.items()}


def _crop_scene(
    planes: np.ndarray, rgb: np.ndarray, crop_size: int, rng: np.random.Generator
) -> Labels:
    """Return random crops of `planes`, their chroma, and their origins as (y, x)."""
    limits = np.subtract(planes.shape[:2], crop_size)
    # Origins beyond the limits are clipped, so that the borders are sampled as often as the rest.
    origins = rng.integers(-crop_size // 2, limits + crop_size // 2, (CROPS_PER_SCENE, 2))
    origins = origins.clip(0, limits)
    windows = [np.s_[y : y + crop_size, x : x + crop_size] for y, x in origins.tolist()]
    chroma = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., 1:]
    cell_chroma = [_average_cells(chroma[window], EDGE_CELL_SIZE) - 128 for window in windows]
    labels = {
        "planes": np.stack([planes[window] for window in windows]),
        "chroma": np.array(cell_chroma, np.float16),
        "origin": origins[:, None, None].astype(np.float32),
    }
    return {name: array.transpose(0, 3, 1, 2) for name, array in labels.items()}


def _average_cells(image: np.ndarray, cell_size: int) -> np.ndarray:
    """Return the float32 means of `image` (H, W, C), whose sides are multiples of `cell_size`."""
    width, height = get_image_size(image)
    size = width // cell_size, height // cell_size
    return np.atleast_3d(cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA))
