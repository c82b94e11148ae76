"""Train each fold's gated autoencoder on table features or embeddings."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

import numpy as np

from recrush.features.table.encoder import TableEncoder
from recrush.inference.batch_sampling import ClassWeights, normalize_weights, sample_batches
from recrush.inference.networks.gate import Gate, GateStack
from recrush.inference.networks.gated import INVERSE_TEMPERATURE, GatedAutoencoder
from recrush.inference.networks.losses import compute_crush_loss
from recrush.inference.networks.noise import GaussianNoise
from recrush.inference.training import NamedArrays, OptimizerConfig, train_parameters
from recrush.sieve.fit_config import FitConfig

MAX_AUTOENCODER_ROWS = 2000  # per class, to solve the autoencoders from
# Training noise, in standard deviations of each input.
COLUMN_NOISE = 0.5
TEXT_NOISE = 0.2


@dataclass(frozen=True)
class GateHyperparameters:
    """The hyperparameters of a sieve's gated autoencoders."""

    step_count: int = 200
    batch_size: int = 64  # per class
    learning_rate: float = 5e-3
    weight_decay: float = 1.0
    hidden_size: int = 64
    max_prototype_count: int = 256
    rank: int = 64
    embedding_noise: float = 1.7  # in standard deviations
    synthetic_negative_count: int = 24  # negatives per batch whose embeddings are replaced by zeros
    softplus_margin: float = 8.0


HYPERPARAMETERS = GateHyperparameters()


class EnergyTransform(Enum):
    """The function of the energy E that the crush loss is applied to."""

    SIGMOID = auto()  # E / (1 + E), which is robust to label noise
    SOFTPLUS = auto()  # log(1 + E), which separates embeddings better

    def transform_logits(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the transformed energies, where E = exp(`logits`), and their derivatives."""
        sigmoids = (1 + np.tanh(logits / 2)) / 2  # exp(-logits) could overflow float32
        if self is EnergyTransform.SIGMOID:
            return sigmoids, sigmoids * (1 - sigmoids)
        return np.logaddexp(0, logits), sigmoids

    def transform_margin(self, margin: float | None) -> float:
        """Return the user's `margin` on the transformed scale, or the default if it is None."""
        if not margin:
            return 1.0 if self is EnergyTransform.SIGMOID else HYPERPARAMETERS.softplus_margin
        odds = margin**INVERSE_TEMPERATURE
        return odds / (1 + odds) if self is EnergyTransform.SIGMOID else math.log1p(odds)


def compute_gate_noise_stds(
    table_encoder: TableEncoder, input_size: int, embedding_noise: float
) -> np.ndarray:
    """Return the training noise on each input of a gate, for rows of `input_size` dimensions."""
    column_count = len(table_encoder.distance_weights) - table_encoder.number_count
    counts = [column_count, table_encoder.embedding_dimension, input_size - table_encoder.dimension]
    return np.repeat([COLUMN_NOISE, embedding_noise, TEXT_NOISE], counts).astype(np.float32)


def compute_gate_loss(
    gate_logits: np.ndarray, error_logits: np.ndarray, transform: EnergyTransform, margin: float
) -> tuple[float, np.ndarray]:
    """Return the crush loss, and its gradient with respect to `gate_logits`.

    Args:
        gate_logits: Shape (fold, batch, 1). The first half of a batch is positives.
        error_logits: The reconstruction errors, shape (fold, batch).
        transform: The function of the energy that the loss is applied to.
        margin: The margin, on the scale of `transform`.
    """
    energies, derivatives = transform.transform_logits(gate_logits[..., 0] + error_logits)
    loss, gradient = compute_crush_loss(energies, energies.shape[1] // 2, margin)
    return loss, (gradient * derivatives)[..., None]


def train_gated_models(
    table_encoder: TableEncoder,
    inputs: np.ndarray,
    folds: np.ndarray,
    weights: ClassWeights,
    transform: EnergyTransform,
    config: FitConfig,
) -> list[GatedAutoencoder]:
    """Solve each fold's autoencoders from its positives, then train the gates.

    Args:
        table_encoder: The encoder that produced `inputs`.
        inputs: Shape (row, dimension).
        folds: Each row's fold, or `NO_FOLD`.
        weights: Each row's class weights.
        transform: The function of the energy that the loss is applied to.
        config: The seed and any margin.
    """
    params = HYPERPARAMETERS
    rng = np.random.default_rng([config.seed, 1])  # the stream of `seed` alone selects the folds
    networks = _fit_autoencoders(table_encoder, inputs, weights.positive, rng)
    has_negatives = bool(weights.negative.any(0).all())
    if not has_negatives and not table_encoder.embedding_dimension:
        return networks
    # Without negatives, the negative half of a batch is positives with zero embeddings.
    negative_weights = weights.negative if has_negatives else weights.positive
    class_indices = [
        sample_batches(normalize_weights(class_weights), params.step_count, params.batch_size, rng)
        for class_weights in (weights.positive, negative_weights)
    ]
    batch_indices = np.concatenate(class_indices, 2)  # (step, fold, 2 * batch)
    error_logits = _compute_holdout_error_logits(networks, inputs, folds, batch_indices)
    error_logits -= np.median(error_logits[..., : params.batch_size])
    batches = _GateBatches(
        indices=batch_indices,
        error_logits=error_logits,
        synthetic_count=params.synthetic_negative_count if has_negatives else params.batch_size,
    )
    gates = _train_gates(table_encoder, inputs, batches, transform, config, rng)
    return [replace(network, gate=gate) for network, gate in zip(networks, gates, strict=True)]


@dataclass(frozen=True)
class _GateBatches:
    """The rows of every training batch. The last `synthetic_count` of each get zero embeddings."""

    indices: np.ndarray  # (step, fold, 2 * batch)
    error_logits: np.ndarray  # (step, fold, 2 * batch)
    synthetic_count: int


def _fit_autoencoders(
    table_encoder: TableEncoder,
    inputs: np.ndarray,
    positive_weights: np.ndarray,
    rng: np.random.Generator,
) -> list[GatedAutoencoder]:
    """Return one network per fold, with solved autoencoders and no gate."""
    params = HYPERPARAMETERS
    min_positive_count = int((positive_weights > 0).sum(0).min())
    return [
        GatedAutoencoder.fit_autoencoders(
            table_encoder,
            [inputs[rng.permutation(np.flatnonzero(fold_weights))[:MAX_AUTOENCODER_ROWS]]],
            prototype_count=min(params.max_prototype_count, min_positive_count),
            rank=params.rank,
        )
        for fold_weights in positive_weights.T
    ]


def _compute_holdout_error_logits(
    networks: list[GatedAutoencoder], inputs: np.ndarray, folds: np.ndarray, indices: np.ndarray
) -> np.ndarray:
    """Return the out-of-fold error logit of each row in `indices`, in the shape of `indices`.

    An autoencoder reconstructs its training rows too well for a gate to learn from those errors.
    """
    error_logits = np.zeros(len(inputs), np.float32)
    is_sampled = np.bincount(indices.ravel(), minlength=len(inputs)) > 0
    for fold, network in enumerate(networks):
        mask = is_sampled & (folds.clip(min=0) == fold)
        error_logits[mask] = network.compute_error_logits(inputs[mask])[:, 0]
    return error_logits[indices]


def _train_gates(
    table_encoder: TableEncoder,
    inputs: np.ndarray,
    batches: _GateBatches,
    transform: EnergyTransform,
    config: FitConfig,
    rng: np.random.Generator,
) -> list[Gate]:
    params = HYPERPARAMETERS
    step_count, fold_count, batch_size = batches.indices.shape
    noise_stds = compute_gate_noise_stds(table_encoder, inputs.shape[1], params.embedding_noise)
    noise = GaussianNoise(noise_stds, batch_size, rng)
    stack = GateStack(
        input_size=len(noise_stds),
        number_count=table_encoder.number_count,
        hidden_size=params.hidden_size,
        class_count=1,
        copy_count=fold_count,
        rng=rng,
    )
    gate_inputs = np.ascontiguousarray(inputs[:, table_encoder.number_count :])
    zero_embedding = table_encoder.encode_zero_embedding()
    embedding_start = len(table_encoder.distance_weights) - table_encoder.number_count
    embedding_columns = slice(embedding_start, embedding_start + len(zero_embedding))
    margin = transform.transform_margin(config.margin)

    def compute_gradients(step: int) -> tuple[float, NamedArrays]:
        batch = gate_inputs[batches.indices[step]]
        batch[:, -batches.synthetic_count :, embedding_columns] = zero_embedding
        batch += noise.sample_batch()
        loss_function = partial(
            compute_gate_loss,
            error_logits=batches.error_logits[step],
            transform=transform,
            margin=margin,
        )
        return stack.compute_gradients(batch, loss_function)

    optimizer_config = OptimizerConfig(
        step_count=step_count, learning_rate=params.learning_rate, weight_decay=params.weight_decay
    )
    train_parameters(
        stack.parameters, compute_gradients, optimizer_config, progress=config.progress
    )
    return stack.unstack()
