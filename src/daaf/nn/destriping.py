"""Mirrors `daaf.restoration.destriping`."""

from typing import NamedTuple

from torch import Tensor

from daaf.models.architectures.stripe_estimator import StripeEstimator
from daaf.models.model import MIN_DESTRIPING_LENGTH
from daaf.nn.sizes import build_averaging_matrix, create_indices, has_min_size
from daaf.restoration.destriping import BAND_COUNT


class Stripes(NamedTuple):
    """Each line's offset and gain."""

    columns: Tensor  # (N, 2, 1, W)
    rows: Tensor  # (N, 2, H, 1)

    def remove_from(self, plane: Tensor) -> Tensor:
        for lines in self:
            plane = plane * (1 - lines[:, 1:]) - lines[:, :1]
        return plane


def estimate_stripes(estimator: StripeEstimator, raw: Tensor) -> Stripes:
    columns, rows = estimator(compute_band_means(raw), compute_band_means(raw.transpose(2, 3)))
    is_large_enough = has_min_size(raw, MIN_DESTRIPING_LENGTH)
    return Stripes(is_large_enough * columns[:, :, None], is_large_enough * rows[..., None])


def compute_band_means(plane: Tensor) -> Tensor:
    """(N, 1, H, W) -> (N, 16, W): each column's mean within horizontal bands."""
    edges = create_indices(BAND_COUNT + 1, plane) * plane.shape[2] // BAND_COUNT
    starts, stops = edges[:-1], edges[1:].maximum(edges[:-1] + 1)
    return build_averaging_matrix(starts, stops, plane.shape[2], plane) @ plane[:, 0]
