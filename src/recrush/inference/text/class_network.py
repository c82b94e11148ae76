"""The dense layers of a router's text network, and the scorer that joins them to the sparse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from recrush.features.text.pooling import TOPIC_SIZE
from recrush.inference.networks.gated import INVERSE_TEMPERATURE, MAX_LOG_ENERGY
from recrush.inference.networks.subspace import MIN_ERROR, SubspaceAutoencoder
from recrush.inference.networks.validation import validate_weights
from recrush.inference.text.class_term_model import ClassFeatures, ClassTermModel
from recrush.inference.text.scorer import split_blocks
from recrush.serialization.serializable import Serializable
from recrush.utils.jit import jit

CANDIDATE_COUNT = 4  # the classes whose autoencoders reconstruct a text's embedding
MIN_TERM_ERROR = 0.05


@dataclass(frozen=True, eq=False)
class ClassNetwork(Serializable, tag="class_network"):
    """A class's energy is the product of two reconstruction errors and a trained gain.

    One error is that of the tf-idf vector. The other, that of the semantic embedding, is computed
    for the `CANDIDATE_COUNT` classes with the lowest energies without it. Every other class gets
    the highest error among those.

    Attributes:
        autoencoder: Reconstructs the semantic embedding.
        embedding_weights: The gate's weights of the embedding, shape (dimension, class).
        embedding_logit_scale: Logits per unit of the embedding's log error.
        term_logit_scale: Logits per unit of the tf-idf vector's log error.
    """

    autoencoder: SubspaceAutoencoder
    embedding_weights: np.ndarray
    embedding_logit_scale: float
    term_logit_scale: float

    def __post_init__(self) -> None:
        """Raise `ValueError` if the shapes of the weights disagree."""
        shape = (self.autoencoder.input_size + TOPIC_SIZE, self.autoencoder.class_count)
        validate_weights("embedding_weights", self.embedding_weights, shape)

    def compute_gate_logits(self, features: ClassFeatures) -> np.ndarray:
        """Return the gate's logits, which are low for a likely class, shape (text, class)."""
        return _add_dense_product(features.term_logits, features.embeddings, self.embedding_weights)

    def compute_log_energies(self, features: ClassFeatures, gate_logits: np.ndarray) -> np.ndarray:
        """Return the log energies as float32, shape (text, class)."""
        # As in `normalize_logits`. NumPy's `exp` and `log` are vectorized, and Numba's are not.
        shifts = gate_logits.min(1, keepdims=True, initial=0)
        buffer = np.subtract(shifts, gate_logits)
        sums = np.exp(buffer, out=buffer).sum(1) + np.exp(shifts[:, 0])
        np.subtract(1 + MIN_TERM_ERROR, features.reconstructed_fractions, out=buffer)
        autoencoder = self.autoencoder
        return _combine_logits(
            gate_logits,
            np.log(sums) - shifts[:, 0],
            np.log(buffer, out=buffer),
            features.embeddings,
            autoencoder.centers,
            autoencoder.axes,
            float(autoencoder.variance),
            np.float32(self.term_logit_scale),
            np.float32(self.embedding_logit_scale),
            min(CANDIDATE_COUNT, autoencoder.class_count),
        )


@dataclass(frozen=True, eq=False)
class ClassTextScorer(Serializable, tag="class_text_scorer"):
    """Compute a text's energy under each class.

    Attributes:
        term_model: The sparse layers.
        network: The dense layers.
    """

    term_model: ClassTermModel
    network: ClassNetwork

    def __post_init__(self) -> None:
        """Check that the layers fit together, because the kernels do not check their indices."""
        size = self.term_model.featurizer.semantic_size
        autoencoder = self.network.autoencoder
        if (autoencoder.class_count, autoencoder.input_size) != (self.class_count, size):
            raise ValueError("the layers of its text network have inconsistent shapes")

    @property
    def class_count(self) -> int:
        """The number of classes."""
        return self.term_model.pattern.class_count

    def iter_log_energies(self, texts: Sequence[bytes]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the log energies of each block of cleaned `texts`, and which texts are empty."""
        for block in split_blocks(texts):
            features = self.term_model.encode(block)
            gate_logits = self.network.compute_gate_logits(features)
            yield self.network.compute_log_energies(features, gate_logits), features.is_empty


@jit(fastmath={"contract"})
def _add_dense_product(addends: np.ndarray, batch: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `addends + batch @ weights`. Unlike with BLAS, a row is the same in any batch."""
    row_count, class_count = addends.shape
    size = len(weights)
    # Tiles of 4 rows and 4 dimensions share loads and stores. The padding is 0.
    outputs = np.zeros((row_count + 3, class_count), np.float32)
    tile = np.zeros((4, size + 3), np.float32)
    for start in range(0, row_count, 4):
        for row in range(start, min(start + 4, row_count)):
            for dimension in range(size):
                tile[row - start, dimension] = batch[row, dimension]
            for index in range(class_count):
                outputs[row, index] = addends[row, index]
        sums = (outputs[start], outputs[start + 1], outputs[start + 2], outputs[start + 3])
        for dimension in range(0, size, 4):
            first, second = _get_four(tile, 0, dimension), _get_four(tile, 1, dimension)
            third, fourth = _get_four(tile, 2, dimension), _get_four(tile, 3, dimension)
            rows = (
                weights[dimension],
                weights[min(dimension + 1, size - 1)],
                weights[min(dimension + 2, size - 1)],
                weights[min(dimension + 3, size - 1)],
            )
            for index in range(class_count):
                column = (rows[0][index], rows[1][index], rows[2][index], rows[3][index])
                sums[0][index] = _add_dot(sums[0][index], first, column)
                sums[1][index] = _add_dot(sums[1][index], second, column)
                sums[2][index] = _add_dot(sums[2][index], third, column)
                sums[3][index] = _add_dot(sums[3][index], fourth, column)
    return outputs[:row_count]


@jit
def _get_four(values: np.ndarray, row: int, start: int) -> tuple[np.float32, ...]:
    return (
        values[row, start],
        values[row, start + 1],
        values[row, start + 2],
        values[row, start + 3],
    )


@jit(fastmath={"contract"})
def _add_dot(
    total: np.float32, left: tuple[np.float32, ...], right: tuple[np.float32, ...]
) -> np.float32:
    return total + left[0] * right[0] + left[1] * right[1] + left[2] * right[2] + left[3] * right[3]


@jit
def _select_lowest(values: np.ndarray, indices: np.ndarray, lowest: np.ndarray) -> None:
    """Overwrite `lowest` with the lowest `values`, ascending, and `indices` with their indices."""
    one = np.uint64(1)
    last = np.uint64(len(indices) - 1)
    lowest[:] = limit = np.float32(np.inf)
    for index in range(np.uint64(len(values))):
        value = values[index]
        if value < limit or index <= last:
            position = np.minimum(index, last)
            while position > 0 and value < lowest[position - one]:
                indices[position] = indices[position - one]
                lowest[position] = lowest[position - one]
                position -= one
            indices[position] = index
            lowest[position] = value
            limit = lowest[last]


@jit(fastmath={"reassoc", "contract"})
def _compute_squared_error(residual: np.ndarray, axes: np.ndarray) -> np.float32:
    """Return the squared norm of `residual`, minus those of its products with `axes`."""
    error = np.float32(0)
    for dimension in range(len(residual)):
        error += residual[dimension] * residual[dimension]
    tiled_count = len(axes) - len(axes) % 4
    for axis in range(0, tiled_count, 4):
        first = second = third = fourth = np.float32(0)
        for dimension in range(len(residual)):
            first += axes[axis, dimension] * residual[dimension]
            second += axes[axis + 1, dimension] * residual[dimension]
            third += axes[axis + 2, dimension] * residual[dimension]
            fourth += axes[axis + 3, dimension] * residual[dimension]
        error -= first * first + second * second + third * third + fourth * fourth
    for axis in range(tiled_count, len(axes)):
        latent = np.float32(0)
        for dimension in range(len(residual)):
            latent += axes[axis, dimension] * residual[dimension]
        error -= latent * latent
    return error


@jit
def _convert_to_log_energy(logit: np.float32) -> np.float32:
    limit = np.float32(MAX_LOG_ENERGY)
    return min(max(logit * np.float32(1 / INVERSE_TEMPERATURE), -limit), limit)


@jit(error_model="numpy")
def _combine_logits(
    gate_logits: np.ndarray,
    log_normalizers: np.ndarray,
    term_log_errors: np.ndarray,
    embeddings: np.ndarray,
    centers: np.ndarray,
    axes: np.ndarray,
    variance: float,
    term_logit_scale: np.float32,
    embedding_logit_scale: np.float32,
    candidate_count: int,
) -> np.ndarray:
    """Overwrite `term_log_errors` with the log energies, and return it."""
    class_count, size = centers.shape
    candidates = np.empty(candidate_count, np.uint64)
    candidate_logits = np.empty(len(candidates), np.float32)
    residual = np.empty(size, np.float32)
    logits = np.empty(class_count, np.float32)
    for text, log_normalizer in enumerate(log_normalizers):
        row = term_log_errors[text]
        for index in range(class_count):
            logits[index] = (
                gate_logits[text, index] + log_normalizer + term_logit_scale * row[index]
            )
        _select_lowest(logits, candidates, candidate_logits)
        max_error_logit = np.float32(-np.inf)
        for position, candidate in enumerate(candidates):
            # As in `SubspaceAutoencoder.compute_errors`.
            for dimension in range(size):
                residual[dimension] = embeddings[text, dimension] - centers[candidate, dimension]
            squared_error = _compute_squared_error(residual, axes[candidate])
            error = np.float32(max(float(squared_error / variance), 0.0) + MIN_ERROR)
            error_logit = embedding_logit_scale * np.log(error)
            candidate_logits[position] += error_logit
            max_error_logit = max(max_error_logit, error_logit)
        for index in range(class_count):
            row[index] = _convert_to_log_energy(logits[index] + max_error_logit)
        for position, candidate in enumerate(candidates):
            row[candidate] = _convert_to_log_energy(candidate_logits[position])
    return term_log_errors
