"""Train the gate of the text network with the crush loss, on out-of-fold scores."""

from dataclasses import dataclass

import numpy as np

from recrush.calibration.probabilities import expit
from recrush.inference.training import NamedArrays, OptimizerConfig, train_parameters

MAX_CLASS_SIZE = 2500
OPTIMIZER = OptimizerConfig(step_count=100, learning_rate=0.2)
DEFAULT_MARGIN = 1.0
# The loss applies to this power of the energy, which keeps the range of the energies narrow.
INVERSE_TEMPERATURE = 4.0
POSITIVE_WEIGHT = 3.0  # unlabeled "negatives" include positives, so their errors count less
INITIAL_ERROR_FLOOR = 4.0
LENGTH_EXPONENT_STEP = 0.2  # scales the parameter, so that one learning rate suits all
# The precision of each parameter's Gaussian prior around 0, where one positive's loss has 1.
PRIOR_PRECISIONS = {"log_weights": 2.0, "log_scale": 0.3, "log_floor": 0.3, "length_exponent": 0.4}


@dataclass(frozen=True)
class GateBatch:
    """Out-of-fold values of the positives, followed by those of the negatives."""

    errors: np.ndarray  # (text,)
    inputs: np.ndarray  # (text, input): scores that are high for positives, centered
    log_norm_ratios: np.ndarray  # (text,): of the word vector's norm to the typical one
    weights: np.ndarray  # (text,): relative to the other texts of the class
    positive_count: int


@dataclass(frozen=True)
class TrainedGate:
    """The weight of each input, and the trained fields of a `TextGate`."""

    weights: np.ndarray  # (input,), positive, so that no input's ranking is reversed
    bias: float
    error_floor: float
    length_exponent: float


def train_gate(batch: GateBatch, initial_weights: np.ndarray, margin: float | None) -> TrainedGate:
    """Weight the inputs so that positives have low energies, and negatives reach `margin`."""
    parameters = {name: np.zeros(1) for name in PRIOR_PRECISIONS}
    parameters["log_weights"] = np.zeros(len(initial_weights))
    parameters["bias"] = np.log([1 + INITIAL_ERROR_FLOOR])

    def compute_gradients(step: int) -> tuple[float, NamedArrays]:
        return compute_gate_loss(parameters, initial_weights, batch, margin or DEFAULT_MARGIN)

    train_parameters(parameters, compute_gradients, OPTIMIZER, progress=False)
    return _decode_parameters(parameters, initial_weights)


def compute_gate_loss(
    parameters: NamedArrays, initial_weights: np.ndarray, batch: GateBatch, margin: float
) -> tuple[float, NamedArrays]:
    """Return a smooth crush loss with the priors' penalties, and its gradients.

    A positive's loss is log(1 + E), and a negative's is log(1 + margin / E), which vanishes once
    its energy E is well above the margin. Both ratios are raised to `INVERSE_TEMPERATURE`.
    """
    gate = _decode_parameters(parameters, initial_weights)
    errors = batch.errors + gate.error_floor
    length_factors = np.exp(gate.length_exponent * batch.log_norm_ratios)
    scores = batch.inputs @ gate.weights * length_factors
    log_energies = np.log(errors) - scores - gate.bias

    is_positive = np.arange(len(errors)) < batch.positive_count
    positive_total, negative_total = np.add.reduceat(batch.weights, [0, batch.positive_count])
    class_weights = np.where(is_positive, POSITIVE_WEIGHT / positive_total, 1 / negative_total)
    item_weights = batch.weights * class_weights
    slopes = np.where(is_positive, INVERSE_TEMPERATURE, -INVERSE_TEMPERATURE)
    logits = slopes * (log_energies - np.where(is_positive, 0, np.log(margin)))
    loss = float(item_weights @ np.logaddexp(0, logits))
    gradient = item_weights * slopes * expit(logits)  # with respect to `log_energies`

    weight_gradients = -(gradient * length_factors) @ batch.inputs * gate.weights
    gradients = {
        "log_weights": weight_gradients,
        "log_scale": weight_gradients.sum(keepdims=True),
        "log_floor": gate.error_floor * (gradient / errors).sum(keepdims=True),
        "length_exponent": -LENGTH_EXPONENT_STEP
        * (gradient * scores * batch.log_norm_ratios).sum(keepdims=True),
        "bias": -gradient.sum(keepdims=True),
    }
    for name, precision in PRIOR_PRECISIONS.items():
        loss += precision / batch.positive_count * float(parameters[name] @ parameters[name]) / 2
        gradients[name] += precision / batch.positive_count * parameters[name]
    return loss, gradients


def _decode_parameters(parameters: NamedArrays, initial_weights: np.ndarray) -> TrainedGate:
    return TrainedGate(
        weights=initial_weights * np.exp(parameters["log_weights"] + parameters["log_scale"]),
        bias=parameters["bias"].item(),
        error_floor=INITIAL_ERROR_FLOOR * np.exp(parameters["log_floor"]).item(),
        length_exponent=LENGTH_EXPONENT_STEP * parameters["length_exponent"].item(),
    )
