"""The network for rows, vectors and images: closed-form autoencoders and a trained gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from recrush.features.table.encoder import TableEncoder
from recrush.inference.networks.backend import NUMPY_BACKEND, Array, ArrayBackend
from recrush.inference.networks.gate import Gate
from recrush.inference.networks.prototypes import PrototypeAutoencoder
from recrush.inference.networks.subspace import SubspaceAutoencoder
from recrush.serialization.serializable import Serializable

INVERSE_TEMPERATURE = 4.0  # logits per unit of log energy
MAX_LOG_ENERGY = 30
# Logits per unit of log error, for each part of a row.
COLUMN_LOGIT_SCALE = 4.0
EMBEDDING_LOGIT_SCALE = 8.0
TEXT_LOGIT_SCALE = 4.0
# Above this error, the gate's ability to lower an energy decays with this exponent.
OUTLIER_ERROR = 3.0
OUTLIER_DECAY_EXPONENT = 6


@dataclass(frozen=True, eq=False)
class GatedAutoencoder(Serializable, tag="gated_autoencoder"):
    """The energy is the reconstruction error times a gain that the crush loss trains.

    The autoencoders are solved from positives alone, so they fail on out-of-distribution rows. The
    gate raises the energy of the negatives that they reconstruct well.

    An input row holds the column features, which start with the robust-scaled numbers, then the
    embeddings, then the log energy of its text. The gate reads all but the robust-scaled numbers.

    Attributes:
        column_autoencoder: None if the rows have no column features.
        embedding_autoencoder: None if the rows have no embeddings.
        has_text: Whether the last input dimension is the log energy of a text.
        gate: None if there were no negatives to train it on.
    """

    column_autoencoder: PrototypeAutoencoder | None
    embedding_autoencoder: SubspaceAutoencoder | None
    has_text: bool
    gate: Gate | None = None

    def __post_init__(self) -> None:
        """Raise `ValueError` if the sizes of the parts disagree."""
        parts = (self.column_autoencoder, self.embedding_autoencoder, self.gate)
        class_counts = {part.class_count for part in parts if part}
        if len(class_counts) > 1:
            raise ValueError(f"the parts of a network have the class counts {class_counts}")
        expected_size = self.input_size - self._number_count
        if self.gate and self.gate.input_size != expected_size:
            raise ValueError(f"a gate must have {expected_size} inputs, got {self.gate.input_size}")

    @classmethod
    def fit_autoencoders(
        cls,
        table_encoder: TableEncoder,
        rows_by_class: Sequence[np.ndarray],
        *,
        prototype_count: int,
        rank: int,
    ) -> Self:
        """Return a network without a gate.

        Args:
            table_encoder: The encoder of the rows. A further dimension is a text's log energy.
            rows_by_class: The shuffled rows of each class. A sieve has one class.
            prototype_count: Stored rows per class.
            rank: Principal axes per class.
        """
        distance_weights = table_encoder.distance_weights
        start = len(distance_weights)
        end = start + table_encoder.embedding_dimension
        column_autoencoder = None
        if distance_weights:
            column_autoencoder = PrototypeAutoencoder.fit(
                [rows[:, :start] for rows in rows_by_class],
                distance_weights,
                table_encoder.number_count,
                prototype_count,
            )
        embedding_autoencoder = None
        if end > start:
            embeddings_by_class = [rows[:, start:end] for rows in rows_by_class]
            embedding_autoencoder = SubspaceAutoencoder.fit(embeddings_by_class, rank)
        return cls(column_autoencoder, embedding_autoencoder, rows_by_class[0].shape[1] > end)

    @property
    def input_size(self) -> int:
        """The number of input dimensions."""
        autoencoders = (self.column_autoencoder, self.embedding_autoencoder)
        return sum(part.input_size for part in autoencoders if part) + self.has_text

    def compute_error_logits(self, batch: np.ndarray) -> np.ndarray:
        """Return the reconstruction errors as logits, without the gate, shape (batch, class)."""
        logits, _ = self._compute_logits_and_outlier_factors(batch, NUMPY_BACKEND)
        return logits

    def compute_energies(self, batch: Array, backend: ArrayBackend = NUMPY_BACKEND) -> Array:
        """Return the energies, shape (batch,) with one class and (batch, class) with several.

        With NumPy, a row has bitwise the same energy in any C-contiguous float32 batch.
        """
        xp = backend.namespace
        logits, outlier_factors = self._compute_logits_and_outlier_factors(batch, backend)
        if self.gate:
            gate_logits = self.gate.compute_logits(batch[:, self._number_count :], backend)
            if self.gate.class_count > 1:
                logits = logits + normalize_logits(gate_logits, backend)
            else:
                # The gate is unreliable far from its training rows, so there it can only raise
                # an energy.
                decayed_logits = gate_logits * (1 / outlier_factors) ** OUTLIER_DECAY_EXPONENT
                logits = logits + xp.maximum(gate_logits, decayed_logits)
        energies = xp.exp((logits / INVERSE_TEMPERATURE).clip(-MAX_LOG_ENERGY, MAX_LOG_ENERGY))
        return energies[:, 0] if energies.shape[1] == 1 else energies

    @property
    def _number_count(self) -> int:
        return self.column_autoencoder.number_count if self.column_autoencoder else 0

    def _compute_logits_and_outlier_factors(
        self, batch: Array, backend: ArrayBackend
    ) -> tuple[Array, Array]:
        """Return the error logits, and a factor that is 1 for typical rows and larger otherwise."""
        xp = backend.namespace
        outlier_factors = xp.ones_like(batch[:, :1])
        logits = TEXT_LOGIT_SCALE * batch[:, -1:] if self.has_text else xp.zeros_like(batch[:, :1])
        start = 0
        if autoencoder := self.column_autoencoder:
            start = autoencoder.input_size
            distances = autoencoder.compute_errors(batch[:, :start], backend)
            residual_ratios = autoencoder.compute_max_residual_ratios(batch, backend)
            logits = logits + COLUMN_LOGIT_SCALE * xp.log(distances + xp.log(residual_ratios))
            outlier_factors = residual_ratios * (distances / OUTLIER_ERROR).clip(min=1)
        if self.embedding_autoencoder:
            embeddings = batch[:, start : start + self.embedding_autoencoder.input_size]
            squared_errors = self.embedding_autoencoder.compute_errors(embeddings, backend)
            logits = logits + EMBEDDING_LOGIT_SCALE * xp.log(squared_errors)
            outlier_factors = outlier_factors * (squared_errors / OUTLIER_ERROR).clip(min=1)
        return logits, outlier_factors


def normalize_logits(gate_logits: Array, backend: ArrayBackend = NUMPY_BACKEND) -> Array:
    """Return each class's negative log probability, against the others and against "no class"."""
    xp = backend.namespace
    shifts = xp.amin(gate_logits, 1)[:, None].clip(max=0)
    sums = xp.exp(shifts - gate_logits).sum(1)[:, None] + xp.exp(shifts)
    return gate_logits - shifts + xp.log(sums)
