"""Train the gate of a router's text network with the crush loss."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recrush.features.text.pooling import TOPIC_SIZE
from recrush.inference.batch_sampling import normalize_weights, sample_batches
from recrush.inference.networks.losses import compute_multiclass_crush_loss
from recrush.inference.networks.noise import GaussianNoise
from recrush.inference.text.class_network import (
    MIN_TERM_ERROR,
)
from recrush.inference.text.class_term_model import (
    compute_term_fractions,
)
from recrush.inference.text.class_weights import ClassPattern
from recrush.inference.training import NamedArrays, OptimizerConfig, train_parameters
from recrush.router.folds import (
    NEGATIVE_CLASS,
)
from recrush.router.text_config import HYPERPARAMETERS
from recrush.router.text_dataset import TermMatrix, TextTrainingSet
from recrush.sieve.fit_config import FitConfig


@dataclass(frozen=True)
class HeldOutTermErrors:
    """The term errors of training texts, as if their own class had not counted them.

    The gate trains with these added to its logits, so it learns what they get wrong.

    Attributes:
        masses: As in `TextTrainingSet`.
        pattern: The classes that use each term.
        term_fractions: For each entry of `pattern`.
        class_indices: Each text's class, or `NEGATIVE_CLASS`.
        own_fractions: Each text's leave-one-out reconstructed fraction under that class.
    """

    masses: TermMatrix
    pattern: ClassPattern
    term_fractions: np.ndarray
    class_indices: np.ndarray
    own_fractions: np.ndarray

    @classmethod
    def from_counts(
        cls,
        masses: TermMatrix,
        pattern: ClassPattern,
        text_counts: np.ndarray,
        class_indices: np.ndarray,
    ) -> Self:
        """Use `text_counts`, which has a value of at least 1 for each entry of `pattern`."""
        own_fractions = masses.multiply_by_class(
            pattern, compute_term_fractions(text_counts - 1), class_indices.clip(min=0)
        )
        term_fractions = compute_term_fractions(text_counts)
        return cls(masses, pattern, term_fractions, class_indices, own_fractions)

    def compute_log_errors(self, indices: np.ndarray) -> np.ndarray:
        """Return the log errors of the texts at `indices`, shape (text, class)."""
        fractions = self.masses.take(indices).multiply(self.pattern, self.term_fractions)
        [rows] = np.nonzero(self.class_indices[indices] != NEGATIVE_CLASS)
        fractions[rows, self.class_indices[indices[rows]]] = self.own_fractions[indices[rows]]
        return np.log(np.subtract(1 + MIN_TERM_ERROR, fractions, out=fractions), out=fractions)


def train_gate(
    data: TextTrainingSet, errors: HeldOutTermErrors, item_weights: np.ndarray, config: FitConfig
) -> NamedArrays:
    """Return the weights of the terms and of the embedding, for `compute_gate_gradients`."""
    pattern = errors.pattern
    params = HYPERPARAMETERS
    source = HYPERPARAMETERS.select_source(data.corpus.featurizer)
    rng = np.random.default_rng(config.seed)
    embeddings = data.corpus.embeddings
    size = embeddings.shape[1]
    batch_size = int(np.clip(len(embeddings), params.min_batch_size, params.max_batch_size))
    step_count = params.epoch_count * len(embeddings) // batch_size
    step_count = int(np.clip(step_count, params.min_step_count, params.max_step_count))
    batch_indices = sample_batches(
        normalize_weights(item_weights[:, None]), step_count, batch_size, rng
    )[:, 0]
    input_scales = np.full(size, source.semantic_input_scale, np.float32)
    input_scales[-TOPIC_SIZE:] *= source.topic_input_scale
    noise_std = source.semantic_input_scale * params.embedding_noise / (size - TOPIC_SIZE) ** 0.5
    noise = GaussianNoise(np.full(size, noise_std, np.float32), batch_size, rng)
    parameters = {
        "terms": np.zeros(len(pattern.class_indices), np.float32),
        "embeddings": np.zeros((size, pattern.class_count), np.float32),
    }

    def compute_gradients(step: int) -> tuple[float, NamedArrays]:
        indices = batch_indices[step]
        terms = data.values.take(indices)
        for matrix in (terms.words, terms.bigrams):
            is_kept = rng.random(matrix.nnz, np.float32) >= params.term_dropout
            matrix.data *= is_kept / np.float32(1 - params.term_dropout)
            matrix.eliminate_zeros()
        error_logits = errors.compute_log_errors(indices)
        error_logits -= error_logits.mean(1, keepdims=True)  # "No class" has a logit of 0.
        error_logits *= params.term_error_weight * source.term_logit_scale
        batch = GateBatch(
            terms=terms,
            embeddings=input_scales * embeddings[indices] + noise.sample_batch(),
            error_logits=error_logits,
            class_indices=errors.class_indices[indices],
        )
        return compute_gate_gradients(parameters, pattern, batch)

    optimizer_config = OptimizerConfig(
        step_count=step_count,
        learning_rate=params.learning_rate,
        weight_decay=params.weight_decay,
        epsilon=params.batch_epsilon / batch_size,
    )
    train_parameters(parameters, compute_gradients, optimizer_config, progress=config.progress)
    parameters["embeddings"] *= input_scales[:, None]
    return parameters


@dataclass(frozen=True)
class GateBatch:
    """The inputs and targets of one training step. `error_logits` are added to the gate's."""

    terms: TermMatrix
    embeddings: np.ndarray
    error_logits: np.ndarray
    class_indices: np.ndarray


def compute_gate_gradients(
    parameters: NamedArrays, pattern: ClassPattern, batch: GateBatch
) -> tuple[float, NamedArrays]:
    """Return the crush loss of `batch`, and the gradients of "terms" and "embeddings"."""
    logits = batch.terms.multiply(pattern, parameters["terms"])
    logits += batch.embeddings @ parameters["embeddings"]
    logits += batch.error_logits
    loss, gradient = compute_multiclass_crush_loss(logits, batch.class_indices)
    return loss, {
        "terms": batch.terms.compute_gradient(pattern, gradient),
        "embeddings": batch.embeddings.T @ gradient,
    }
