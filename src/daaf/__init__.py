"""Infrared and visible image fusion: `daaf.fuse(infrared, visible)` returns an RGB array."""

import lazy_loader as _lazy_loader

__version__ = "0.3.0"

# The public names are listed in `__init__.pyi`, where editors and mypy read them too. Each is
# loaded on first use, so that `daaf --help` does not wait for NumPy and OpenCV.
__getattr__, _, _NAMES = _lazy_loader.attach_stub(__name__, __file__)

# A star import must work in the base install, and must not hide the standard library's `io`.
_NEED_PYTORCH = {"export", "nn", "train"}
_MODULES = {"align", "io"}
__all__ = sorted(set(_NAMES) - _NEED_PYTORCH - _MODULES)


def __dir__() -> list[str]:
    return [*_NAMES, "__version__"]
