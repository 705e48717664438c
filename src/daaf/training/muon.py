"""The Muon optimizer (Jordan et al., 2024): orthogonalized Nesterov momentum.

`torch.optim.Muon` accepts only 2-D parameters and computes in bfloat16, which most CPUs emulate.
"""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
MIN_MATRIX_DIMENSION = 16  # A weight with fewer rows or columns is updated by Adam.
ADAM_UPDATE_RMS = 0.2  # Matching it lets both algorithms share one learning rate.
NEWTON_SCHULZ_ITERATIONS = 5
NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.775, 2.0315  # Of x, x^3 and x^5.


def orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Move all singular values of a 2-D `matrix` toward 1 by a quintic Newton-Schulz iteration."""
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    estimate = matrix / (matrix.norm() + 1e-12)
    for _ in range(NEWTON_SCHULZ_ITERATIONS):
        gram = estimate @ estimate.T
        estimate = linear * estimate + (quintic * gram @ gram + cubic * gram) @ estimate
    return estimate


class Muon(torch.optim.Adam):
    """Muon for weights, flattened to (outputs, inputs), and Adam for all other parameters.

    It takes Adam's arguments and one parameter group. A step can be captured in a CUDA graph.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group] = self.param_groups
        for weight in group["params"]:
            if weight.grad is None or weight.ndim < 2:
                continue
            shape = len(weight), weight[0].numel()
            if min(shape) < MIN_MATRIX_DIMENSION:
                continue
            state = self.state[weight]
            if not state:  # Adam's `load_state_dict` expects a step in every state.
                state.update(step=torch.zeros(()), momentum=weight.new_zeros(shape))
            gradient = weight.grad.reshape(shape)
            weight.grad = None  # Adam skips a parameter that has no gradient.
            momentum = state["momentum"].lerp_(gradient, 1 - MOMENTUM)
            direction = orthogonalize_matrix(gradient.lerp(momentum, MOMENTUM))
            step_size = group["lr"] * ADAM_UPDATE_RMS * max(shape) ** 0.5
            weight -= step_size * direction.view(weight.shape)
        return super().step(closure)
