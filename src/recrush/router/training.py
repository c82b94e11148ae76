"""Train a router's network for rows: one energy per class, which other classes' items raise."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from recrush.features.table.encoder import TableEncoder
from recrush.inference.batch_sampling import normalize_weights, sample_batches
from recrush.inference.networks.gate import Gate, GateStack
from recrush.inference.networks.gated import (
    INVERSE_TEMPERATURE,
    MAX_LOG_ENERGY,
    GatedAutoencoder,
    normalize_logits,
)
from recrush.inference.networks.losses import compute_multiclass_crush_loss
from recrush.inference.networks.noise import GaussianNoise
from recrush.inference.row_scorer import MIN_BATCH_ROWS, compute_log_energies
from recrush.inference.training import NamedArrays, OptimizerConfig, train_parameters
from recrush.router.folds import (
    NEGATIVE_CLASS,
    HoldoutLogEnergies,
    compute_item_weights,
    exclude_own_classes,
    get_holdout_indices,
)
from recrush.sieve.fit_config import FitConfig
from recrush.sieve.rows.crush_training import MAX_AUTOENCODER_ROWS, compute_gate_noise_stds


@dataclass(frozen=True)
class RouterHyperparameters:
    """The hyperparameters of a router's gated autoencoder."""

    steps_per_class: int = 4
    min_step_count: int = 300
    max_step_count: int = 2000
    batch_size: int = 256
    linear_learning_rate: float = 3e-3
    hidden_learning_rate: float = 1e-2
    weight_decay: float = 0.1
    hidden_size: int = 128
    embedding_noise: float = 1.3  # in standard deviations
    # The classes share a total number of axes and of prototypes, within limits for each class.
    total_rank: int = 2048
    min_rank: int = 24
    max_rank: int = 64
    total_prototype_count: int = 2048
    min_prototype_count: int = 16
    max_prototype_count: int = 256


HYPERPARAMETERS = RouterHyperparameters()


def train_row_network(
    table_encoder: TableEncoder,
    inputs: np.ndarray,
    class_indices: np.ndarray,
    train_mask: np.ndarray,
    config: FitConfig,
) -> tuple[GatedAutoencoder, HoldoutLogEnergies]:
    """Return the final network, and the log energies of the held-out items.

    Args:
        table_encoder: The encoder that produced `inputs`.
        inputs: The features of the shuffled items, shape (item, dimension).
        class_indices: Each item's class, or `NEGATIVE_CLASS`.
        train_mask: The result of `build_train_mask`.
        config: The seed, and whether to show progress.
    """
    gates = _train_gates(table_encoder, inputs, class_indices, train_mask, config)

    def complete_network(model_index: int) -> GatedAutoencoder:
        is_train = train_mask[:, model_index]
        network = _fit_autoencoders(table_encoder, inputs, class_indices, is_train)
        return replace(network, gate=gates[model_index])

    network = complete_network(-1)
    all_classes = []
    other_classes = []
    for fold, indices in enumerate(get_holdout_indices(train_mask)):
        fold_network = _share_error_scale(complete_network(fold), network)
        all_classes.append(compute_log_energies(fold_network, inputs[indices]))
        for block in np.array_split(indices, len(indices) // MIN_BATCH_ROWS + 1):
            gate_logits = gates[fold].compute_logits(inputs[block, table_encoder.number_count :])
            logits = normalize_logits(exclude_own_classes(gate_logits, class_indices[block]))
            # The final autoencoders of the other classes never saw these items. With few items,
            # their errors are much lower than those of a fold model.
            logits += network.compute_error_logits(inputs[block])
            other_classes.append((logits / INVERSE_TEMPERATURE).clip(max=MAX_LOG_ENERGY))
    return network, HoldoutLogEnergies(
        np.concatenate(all_classes), np.concatenate(other_classes, dtype=float)
    )


def _share_error_scale(network: GatedAutoencoder, final: GatedAutoencoder) -> GatedAutoencoder:
    """Divide by the variance of `final`. That of fewer items would inflate the held-out errors."""
    if not (network.embedding_autoencoder and final.embedding_autoencoder):
        return network
    variance = final.embedding_autoencoder.variance
    autoencoder = replace(network.embedding_autoencoder, variance=variance)
    return replace(network, embedding_autoencoder=autoencoder)


def _fit_autoencoders(
    table_encoder: TableEncoder, inputs: np.ndarray, class_indices: np.ndarray, is_train: np.ndarray
) -> GatedAutoencoder:
    """Return a network without a gate, solved from the items where `is_train` is true."""
    params = HYPERPARAMETERS
    class_sizes = np.bincount(class_indices[class_indices != NEGATIVE_CLASS])
    class_count = len(class_sizes)
    rank = _clip(params.total_rank // class_count, params.min_rank, params.max_rank)
    return GatedAutoencoder.fit_autoencoders(
        table_encoder,
        [
            inputs[np.flatnonzero(is_train & (class_indices == index))[:MAX_AUTOENCODER_ROWS]]
            for index in range(class_count)
        ],
        prototype_count=_clip(
            params.total_prototype_count // class_count,
            params.min_prototype_count,
            params.max_prototype_count,
        ),
        rank=min(rank, int(class_sizes.max())),
    )


def _train_gates(
    table_encoder: TableEncoder,
    inputs: np.ndarray,
    class_indices: np.ndarray,
    train_mask: np.ndarray,
    config: FitConfig,
) -> list[Gate]:
    """Train one gate for each column of `train_mask`, shape (item, model)."""
    params = HYPERPARAMETERS
    rng = np.random.default_rng(config.seed)
    class_count = int(class_indices.max()) + 1
    item_weights = compute_item_weights(class_indices, np.ones(len(inputs)))
    step_count = _clip(
        params.steps_per_class * class_count, params.min_step_count, params.max_step_count
    )
    batch_indices = sample_batches(
        normalize_weights(train_mask * item_weights[:, None]), step_count, params.batch_size, rng
    )
    noise_stds = compute_gate_noise_stds(table_encoder, inputs.shape[1], params.embedding_noise)
    noise = GaussianNoise(noise_stds, params.batch_size, rng)
    is_linear = not table_encoder.distance_weights  # embeddings alone need no hidden layer
    stack = GateStack(
        input_size=len(noise_stds),
        number_count=table_encoder.number_count,
        hidden_size=0 if is_linear else params.hidden_size,
        class_count=class_count,
        copy_count=train_mask.shape[1],
        rng=rng,
    )
    gate_inputs = np.ascontiguousarray(inputs[:, table_encoder.number_count :])

    def compute_gradients(step: int) -> tuple[float, NamedArrays]:
        batch = gate_inputs[batch_indices[step]]
        batch += noise.sample_batch()
        targets = class_indices[batch_indices[step]]
        return stack.compute_gradients(
            batch, partial(compute_multiclass_crush_loss, class_indices=targets)
        )

    optimizer_config = OptimizerConfig(
        step_count=step_count,
        learning_rate=params.linear_learning_rate if is_linear else params.hidden_learning_rate,
        weight_decay=params.weight_decay,
    )
    train_parameters(
        stack.parameters, compute_gradients, optimizer_config, progress=config.progress
    )
    return stack.unstack()


def _clip(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)
