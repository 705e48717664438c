"""Noise features that tell each denoiser how much to remove.

Noise is measured by the diagonal Haar coefficients, at three scales, of the flattest quarter of a
sample of blocks. Stripes, gradients and axis-aligned edges have no such coefficients. The
denoisers are trained on these features, so the constants here are fixed by their weights.
"""

from functools import lru_cache

import cv2
import numpy as np

from daaf.core.color import split_ycrcb
from daaf.models.manifest import THERMAL_NOISE_FEATURE_COUNT, VISIBLE_NOISE_FEATURE_COUNT

BLOCK_SIZE = 16
MAX_BLOCKS_PER_SIDE = 12
UNCLIPPED_RANGE = 3, 252
SCALE_COUNT = 3
JPEG_BLOCK_SIZE = 8


@lru_cache(maxsize=8)
def select_block_lines(length: int) -> np.ndarray:
    """Return the row or column indices of evenly spaced blocks, along a side of `length` pixels."""
    block_count = length // BLOCK_SIZE
    block_indices = np.linspace(0, block_count - 1, min(block_count, MAX_BLOCKS_PER_SIDE))
    starts = BLOCK_SIZE * block_indices.round().astype(int)
    return (starts[:, None] + np.arange(BLOCK_SIZE)).ravel()


def split_blocks(image: np.ndarray) -> np.ndarray:
    """Reshape (H, W, ...), with sides that are multiples of 16, to (count, 16, 16, ...)."""
    rows, columns = (side // BLOCK_SIZE for side in image.shape[:2])
    blocks = image.reshape(rows, BLOCK_SIZE, columns, BLOCK_SIZE, *image.shape[2:]).swapaxes(1, 2)
    return blocks.reshape(rows * columns, BLOCK_SIZE, BLOCK_SIZE, *image.shape[2:])


def estimate_thermal_noise(blocks: np.ndarray) -> np.ndarray:
    """Return the noise's standard deviation at each scale, from (count, 16, 16) on 0..255."""
    if not len(blocks):
        return np.zeros(THERMAL_NOISE_FEATURE_COUNT, np.float32)
    blocks = blocks.astype(np.float32)
    powers = _compute_haar_powers(blocks[_select_unclipped(blocks.mean((1, 2)))])
    return np.sqrt(powers[_select_flat_blocks(powers, 1)].mean(0))


def estimate_visible_noise(blocks: np.ndarray, mean_luma: float) -> np.ndarray:
    """Measure the noise of a visible image.

    Args:
        blocks: (count, 16, 16, 3) RGB on 0..255.
        mean_luma: Of the whole image.

    Returns:
        Nine features: the standard deviation of luma at each scale, the same of chroma, JPEG
        blockiness, the mean luma of the measured blocks, and `mean_luma`.
    """
    if not len(blocks):
        return np.array([0] * (VISIBLE_NOISE_FEATURE_COUNT - 2) + [mean_luma] * 2, np.float32)
    luma, *chroma = (
        plane.reshape(-1, BLOCK_SIZE, BLOCK_SIZE)
        for plane in split_ycrcb(blocks.reshape(-1, BLOCK_SIZE, 3))
    )
    block_means = luma.mean((1, 2))
    unclipped = _select_unclipped(block_means)
    powers = _compute_haar_powers(luma[unclipped])
    # Relative to brightness: cameras crush their shadows, which would all count as flat.
    flat = _select_flat_blocks(powers, (block_means[unclipped] + 1) ** 2)
    chroma_powers = _compute_haar_powers(np.vstack([plane[unclipped[flat]] for plane in chroma]))
    variances: np.ndarray = np.array([*powers[flat].mean(0), *chroma_powers.mean(0)])
    deviations = np.sqrt(variances)
    blockiness, flat_luma = (
        _measure_blockiness(luma[unclipped]),
        block_means[unclipped[flat]].mean(),
    )
    return np.array([*deviations, blockiness, flat_luma, mean_luma], np.float32)


def _select_unclipped(block_means: np.ndarray) -> np.ndarray:
    """Clipping hides noise, so black and white blocks are used only if there are no others."""
    is_unclipped = (block_means > UNCLIPPED_RANGE[0]) & (block_means < UNCLIPPED_RANGE[1])
    return np.flatnonzero(is_unclipped | ~is_unclipped.any())


def _compute_haar_powers(blocks: np.ndarray) -> np.ndarray:
    """Return (count, 3): each block's mean squared diagonal coefficient at each scale."""
    wavelets, averaging = _build_haar_matrices()
    return np.square(wavelets @ blocks @ wavelets.T).reshape(len(blocks), -1) @ averaging


@lru_cache(maxsize=1)
def _build_haar_matrices() -> tuple[np.ndarray, np.ndarray]:
    """Return all scales' 1D wavelets as rows, and the matrix that averages within scales."""
    kernels = [
        np.repeat([1, -1], 2**scale) / 2 ** ((scale + 1) / 2) for scale in range(SCALE_COUNT)
    ]
    wavelets = [np.kron(np.eye(BLOCK_SIZE // len(kernel)), kernel) for kernel in kernels]
    one_hot_scales = np.repeat(np.eye(SCALE_COUNT), [len(rows) for rows in wavelets], 0)
    same_scale = (one_hot_scales[:, None] * one_hot_scales).reshape(-1, SCALE_COUNT)
    averaging = same_scale / same_scale.sum(0)
    return np.vstack(wavelets).astype(np.float32), averaging.astype(np.float32)


def _select_flat_blocks(powers: np.ndarray, normalizer: np.ndarray | int) -> np.ndarray:
    """Return the indices of the quarter of the blocks with the lowest `energy / normalizer`."""
    # Each scale has a quarter as many coefficients as the one before.
    energy = (powers / 4.0 ** np.arange(SCALE_COUNT)).sum(1)
    return np.argsort(energy / normalizer, kind="stable")[: len(powers) // 4 + 1]


def _measure_blockiness(luma: np.ndarray) -> float:
    """Return by how much the log step between lines at its strongest phase exceeds the median."""
    excesses = []
    for lines in (luma.transpose(1, 0, 2), luma.transpose(2, 0, 1)):
        # In an uncropped JPEG, the last of these steps crosses a block boundary.
        lines = lines[: JPEG_BLOCK_SIZE + 1].reshape(JPEG_BLOCK_SIZE + 1, -1)
        steps = np.sort(cv2.log(cv2.absdiff(lines[1:], lines[:-1]) + 1).mean(1))
        excesses.append(steps[-1] - steps[JPEG_BLOCK_SIZE // 2])
    return float(np.mean(excesses))
