"""Memoization of network inference. Most controls do not change the networks' inputs."""

from collections import deque
from collections.abc import Callable
from copy import copy, deepcopy

import numpy as np

from daaf.models.model import Model, Planes

_CACHE_SIZE = 4  # Entries per operation: one for each tile of a preview.


def add_inference_cache(model: Model) -> Model:
    """Return a shallow copy of `model` that answers repeated calls from a cache."""
    cached_model = copy(model)
    for name in ("restore", "denoise", "fuse", "upscale"):
        setattr(cached_model, name, _memoize_operation(getattr(model, name)))
    return cached_model


def _memoize_operation[T](operation: Callable[[Planes], T]) -> Callable[[Planes], T]:
    cache: deque[tuple[Planes, T]] = deque(maxlen=_CACHE_SIZE)

    # Inputs and outputs are copied, because callers modify arrays in place.
    def run_cached(planes: Planes) -> T:
        for cached_planes, cached_output in cache.copy():  # Another thread may append.
            if _are_equal(cached_planes, planes):
                return deepcopy(cached_output)
        output = operation(planes)
        cache.appendleft(deepcopy((planes, output)))
        return output

    return run_cached


def _are_equal(first: Planes, second: Planes) -> bool:
    return first.keys() == second.keys() and all(
        np.array_equal(first[name], second[name]) for name in first
    )
