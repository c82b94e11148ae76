"""The trainer of the small default networks: AdamW on NumPy arrays.

A network supplies its parameters and their gradients. To train all fold models at once, give each
parameter a leading fold axis: the update is elementwise, so the folds stay independent.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from recrush.errors import RecrushError
from recrush.utils.progress import show_progress

WARMUP_FRACTION = 0.1
FIRST_MOMENT_DECAY = 0.9
SECOND_MOMENT_DECAY = 0.999
EPSILON = 1e-8
UPDATE_BLOCK_SIZE = 1 << 15  # elements per block, so that a block fits in the CPU cache

type NamedArrays = Mapping[str, np.ndarray]
# Maps the index of a step to the loss of its batch, and to the gradient of each parameter.
type GradientFunction = Callable[[int], tuple[float, NamedArrays]]


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    """The number of AdamW steps, their peak learning rate, decoupled weight decay and epsilon."""

    step_count: int
    learning_rate: float
    weight_decay: float = 0.0
    epsilon: float = EPSILON


def train_parameters(
    parameters: NamedArrays,
    compute_gradients: GradientFunction,
    config: OptimizerConfig,
    *,
    progress: bool | None = None,
) -> np.ndarray:
    """Minimize a loss with AdamW, updating `parameters` in place.

    Args:
        parameters: C-contiguous floating-point arrays, by name.
        compute_gradients: Called once per step. Its gradients have the names and the shapes of
            `parameters`. They are not modified or retained, so it may reuse their memory.
        config: The step count and the optimizer's hyperparameters.
        progress: Whether to show a progress bar. None shows it in a terminal.

    Returns:
        The loss of each step, shape (step,).

    Raises:
        RecrushError: If a parameter became infinite or NaN.
    """
    optimizers = {name: _AdamW(array, config) for name, array in parameters.items()}
    losses = np.empty(config.step_count)
    with show_progress("Training", config.step_count, progress) as advance:
        for step in range(config.step_count):
            losses[step], gradients = compute_gradients(step)
            factor = compute_learning_rate_factor((step + 0.5) / config.step_count)
            for name, optimizer in optimizers.items():
                optimizer.apply_gradient(gradients[name], factor * config.learning_rate)
            advance(1)
    if not all(np.isfinite(array).all() for array in parameters.values()):
        raise RecrushError("Training diverged. Check the input for infinite or missing values.")
    return losses


def compute_learning_rate_factor(progress: float) -> float:
    """Return the fraction of the peak learning rate: a linear warmup, then linear decay to 0."""
    return min(progress / WARMUP_FRACTION, (1 - progress) / (1 - WARMUP_FRACTION))


class _AdamW:
    """The optimizer of one array.

    The moments are decayed sums, not averages. Their factors fold into two scalars per step, which
    saves two passes over the array.
    """

    def __init__(self, parameter: np.ndarray, config: OptimizerConfig) -> None:
        self._values = parameter.reshape(-1, copy=False)
        self._first_moments = np.zeros_like(self._values)
        self._second_moments = np.zeros_like(self._values)
        self._buffer = np.empty_like(self._values[:UPDATE_BLOCK_SIZE])
        self._config = config
        self._step_count = 0

    def apply_gradient(self, gradient: np.ndarray, learning_rate: float) -> None:
        self._step_count += 1
        first_scale = (1 - FIRST_MOMENT_DECAY) / (1 - FIRST_MOMENT_DECAY**self._step_count)
        second_scale = (1 - SECOND_MOMENT_DECAY) / (1 - SECOND_MOMENT_DECAY**self._step_count)
        step_size = learning_rate * first_scale / second_scale**0.5
        epsilon = self._config.epsilon / second_scale**0.5
        gradient = gradient.reshape(self._values.shape)
        for start in range(0, len(gradient), UPDATE_BLOCK_SIZE):
            block = slice(start, start + UPDATE_BLOCK_SIZE)
            values = self._values[block]
            first_moments = self._first_moments[block]
            second_moments = self._second_moments[block]
            update = self._buffer[: len(values)]
            first_moments *= FIRST_MOMENT_DECAY
            first_moments += gradient[block]
            second_moments *= SECOND_MOMENT_DECAY
            second_moments += np.square(gradient[block], out=update)
            np.sqrt(second_moments, out=update)
            update += epsilon
            np.divide(first_moments, update, out=update)
            update *= step_size
            values *= 1 - learning_rate * self._config.weight_decay
            values -= update
