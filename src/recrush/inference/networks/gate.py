"""The trained part of a `GatedAutoencoder`: a small classifier, and its gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from recrush.features.matmul import ExactMatrix
from recrush.inference.networks.backend import NUMPY_BACKEND, Array, ArrayBackend
from recrush.inference.networks.validation import validate_nonempty, validate_weights
from recrush.serialization.serializable import Serializable

# A rank-scaled number also enters the gate as a soft step at each of these values.
STEP_THRESHOLDS = (-1.0, -0.3, 0.3, 1.0, 1.8)
STEP_SLOPE = 4

# Maps logits to a scalar loss and to its gradient, which has their shape.
type LossFunction = Callable[[np.ndarray], tuple[float, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Gate(Serializable, tag="gate"):
    """A multilayer perceptron whose logits are added to each class's error."""

    number_count: int  # of the rank-scaled numbers that an input starts with
    weights: list[np.ndarray]  # for each layer, shape (input, output)
    biases: list[np.ndarray]  # for each layer, shape (output,)

    def __post_init__(self) -> None:
        """Raise `ValueError` if the shapes of the weights disagree."""
        size = len(self.weights[0])
        for weight, bias in zip(self.weights, self.biases, strict=True):
            validate_nonempty("each bias", bias, 1)
            validate_weights("each bias", bias, bias.shape)
            validate_weights("each weight", weight, (size, len(bias)))
            size = len(bias)
        if not 0 <= self.number_count <= self.input_size:
            raise ValueError(f"number_count={self.number_count} does not match the weights")

    @property
    def class_count(self) -> int:
        """The number of classes."""
        return len(self.biases[-1])

    @property
    def input_size(self) -> int:
        """The number of input dimensions."""
        return len(self.weights[0]) - self.number_count * len(STEP_THRESHOLDS)

    def compute_logits(self, batch: Array, backend: ArrayBackend = NUMPY_BACKEND) -> Array:
        """Return the logits, shape (batch, class)."""
        weights = [backend.convert(matrix) for matrix in self._matrices]
        biases = [backend.convert(bias) for bias in self.biases]
        return _compute_activations(batch, self.number_count, weights, biases, backend)[-1]

    @cached_property
    def _matrices(self) -> list[ExactMatrix]:
        return [ExactMatrix(weight) for weight in self.weights]


class GateStack:
    """Gates that train together, each on its own batches, from the same initial weights.

    Attributes:
        parameters: The weights and biases of the layers, each with a leading axis of copies.
    """

    def __init__(
        self,
        *,
        input_size: int,
        number_count: int,
        hidden_size: int,
        class_count: int,
        copy_count: int,
        rng: np.random.Generator,
    ) -> None:
        """Initialize gates whose logits are zero. With `hidden_size=0`, they are linear."""
        self._number_count = number_count
        feature_size = input_size + number_count * len(STEP_THRESHOLDS)
        sizes = [feature_size, *([hidden_size] if hidden_size else []), class_count]
        self._weights = [np.zeros((copy_count, *shape), np.float32) for shape in pairwise(sizes)]
        self._biases = [np.zeros((copy_count, 1, size), np.float32) for size in sizes[1:]]
        for weight in self._weights[:-1]:
            weight[:] = rng.uniform(-1, 1, weight.shape[1:]) / weight.shape[1] ** 0.5
        self.parameters = _name_layers(self._weights, self._biases)
        # A new array of this size would page-fault at every step.
        self._weight_gradients = [np.empty_like(weight) for weight in self._weights]

    def compute_gradients(
        self, batches: np.ndarray, loss_function: LossFunction
    ) -> tuple[float, dict[str, np.ndarray]]:
        """Return the loss and the gradients of `parameters`, which the next call overwrites.

        Args:
            batches: Shape (copy, batch, input).
            loss_function: Takes logits of shape (copy, batch, class).
        """
        *layer_inputs, logits = _compute_activations(
            batches, self._number_count, self._weights, self._biases, NUMPY_BACKEND
        )
        loss, gradient = loss_function(logits)
        bias_gradients = []
        for index, inputs in reversed(list(enumerate(layer_inputs))):
            np.matmul(inputs.mT, gradient, out=self._weight_gradients[index])
            bias_gradients.append(gradient.sum(1, keepdims=True))
            if index > 0:
                transposed = self._weights[index].mT
                # With one class, the product is an outer one, for which `@` does not use BLAS.
                is_outer = gradient.shape[2] == 1
                gradient = gradient * transposed if is_outer else gradient @ transposed
                gradient *= inputs > 0
        return loss, _name_layers(self._weight_gradients, bias_gradients[::-1])

    def unstack(self) -> list[Gate]:
        """Return an independent gate with the weights of each copy."""
        return [
            Gate(
                self._number_count,
                [weight[index].copy() for weight in self._weights],
                [bias[index, 0].copy() for bias in self._biases],
            )
            for index in range(len(self._weights[0]))
        ]


def _compute_activations(
    batch: Array,
    number_count: int,
    weights: Sequence[Array],
    biases: Sequence[Array],
    backend: ArrayBackend,
) -> list[Array]:
    """Return the input of each layer, followed by the logits."""
    xp = backend.namespace
    if number_count:
        # sigmoid(x) - 1/2 = tanh(x/2) / 2, which cannot overflow.
        thresholds = np.repeat(np.array(STEP_THRESHOLDS, np.float32), number_count)
        ranks = xp.concatenate([batch[..., :number_count]] * len(STEP_THRESHOLDS), -1)
        steps = xp.tanh((ranks - backend.convert(thresholds)) * (STEP_SLOPE / 2)) / 2
        batch = xp.concatenate([batch, steps], -1)
    activations = [batch]
    for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
        activations.append((activations[-1] @ weight + bias).clip(min=0))
    return [*activations, activations[-1] @ weights[-1] + biases[-1]]


def _name_layers(
    weights: Sequence[np.ndarray], biases: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    named_weights = {f"weights.{index}": weight for index, weight in enumerate(weights)}
    return named_weights | {f"biases.{index}": bias for index, bias in enumerate(biases)}
