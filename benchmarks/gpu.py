"""GPU frame rates of `edge` weights, beside a minimal network: `python benchmarks/gpu.py MODEL`.

The other network has the shape of MMDRFuse: two 3x3 convolutions with 113 parameters. It takes
and returns float luma planes, while `edge` converts uint8 RGB both ways.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

import daaf
from daaf.nn import FrameFusion

CASES = (640, 480, 1), (640, 480, 16), (1920, 1080, 1)  # Width, height and batch size.


def measure_calls_per_second(function: Callable[[], object], duration: float = 0.4) -> float:
    for _ in range(5):
        function()
    torch.cuda.synchronize()
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < duration:
        function()
        torch.cuda.synchronize()
        count += 1
    return count / (time.perf_counter() - start)


def measure_case(model: str, width: int, height: int, batch_size: int) -> dict[str, int]:
    visible = torch.randint(256, (batch_size, height, width, 3), dtype=torch.uint8, device="cuda")
    infrared = visible[..., 0].clone()
    planes = torch.rand(batch_size, 2, height, width, device="cuda")
    fusion = FrameFusion(model, mend=False).cuda()
    layers = nn.Conv2d(2, 4, 3, padding=1), nn.ReLU(), nn.Conv2d(4, 1, 3, padding=1), nn.Sigmoid()
    minimal = nn.Sequential(*layers).cuda()
    functions = {
        "edge, captured": lambda: fusion(infrared, visible),
        "edge, eager": lambda: fusion.fuse_unchecked(infrared, visible),
        "minimal network": lambda: minimal(planes),
    }
    if batch_size == 1:
        fuser = daaf.Fuser(model, "cuda", align=False)
        arrays: list[np.ndarray] = [frames[0].cpu().numpy() for frames in (infrared, visible)]
        functions["Fuser, from and to host memory"] = lambda: fuser(*arrays)
    with torch.no_grad():
        return {
            name: round(batch_size * measure_calls_per_second(function))
            for name, function in functions.items()
        }


def main(model: str) -> None:
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for width, height, batch_size in CASES:
        print(
            f"{width}x{height}, batch {batch_size}:", measure_case(model, width, height, batch_size)
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
