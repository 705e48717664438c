"""Fusion of a registered pair as a differentiable PyTorch module. Requires the `train` extra.

Each file mirrors the NumPy module of the same name, which is faster on a CPU, explains the
algorithm, and holds its constants. `tests/nn` checks that both give the same images.

Planes are (N, C, H, W) on 0..255, and a scalar per item is (N, 1, 1, 1).
"""

from daaf.errors import require_extra

require_extra("train", "torch", "safetensors")

from daaf.nn.frame_fusion import FrameFusion  # noqa: E402
from daaf.nn.fusion import Fusion  # noqa: E402

__all__ = ["FrameFusion", "Fusion"]
