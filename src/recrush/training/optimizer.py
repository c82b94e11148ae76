"""The optimizer, and the specification of what it minimizes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


@dataclass(frozen=True)
class OptimizerSpec:
    """One optimizer, which minimizes `loss_function` over `parameters` and no others.

    `loss_function` receives a batch and the phase's progress, from 0 to 1, for annealed terms.
    """

    parameters: Sequence[Tensor]
    loss_function: Callable[[Any, float], Tensor]
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    betas: tuple[float, float] = (0.9, 0.999)
    max_gradient_norm: float | None = None


class AdamW:
    """AdamW through its functional form. `torch.optim.AdamW` takes a second to import Dynamo."""

    def __init__(self, spec: OptimizerSpec) -> None:
        """Start with zero moments."""
        self.spec = spec
        self._first_moments = [torch.zeros_like(parameter) for parameter in spec.parameters]
        self._second_moments = [torch.zeros_like(parameter) for parameter in spec.parameters]
        self._step_counts = [parameter.new_zeros(()) for parameter in spec.parameters]

    def get_state_tensors(self) -> list[Tensor]:
        """Return the tensors that a checkpoint saves and restores in place."""
        return [*self._first_moments, *self._second_moments, *self._step_counts]

    def step(self, loss: Tensor, learning_rate_factor: float) -> None:
        """Update the parameters once, at `learning_rate_factor` times the peak learning rate."""
        spec = self.spec
        gradients = torch.autograd.grad(loss, spec.parameters, materialize_grads=True)
        with torch.no_grad():
            gradient_divisor = None
            if spec.max_gradient_norm is not None:
                gradient_norm = nn.utils.get_total_norm(gradients)
                gradient_divisor = (gradient_norm / spec.max_gradient_norm).clamp(min=1)
            adamw(
                list(spec.parameters),
                # The fused kernel reads memory sequentially and ignores strides.
                [gradient.contiguous() for gradient in gradients],
                self._first_moments,
                self._second_moments,
                [],
                self._step_counts,
                fused=True,
                grad_scale=gradient_divisor,
                amsgrad=False,
                beta1=spec.betas[0],
                beta2=spec.betas[1],
                lr=spec.learning_rate * learning_rate_factor,
                weight_decay=spec.weight_decay,
                eps=1e-8,
                maximize=False,
            )
