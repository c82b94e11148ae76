"""The dense layers of the text network: an autoencoder, and a gate that multiplies its error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recrush.features.text.pooling import TOPIC_SIZE, PooledTerms
from recrush.inference.networks.backend import NUMPY_BACKEND, Array, ArrayBackend
from recrush.inference.networks.subspace import MIN_ERROR, SubspaceAutoencoder
from recrush.inference.networks.validation import validate_weights
from recrush.serialization.serializable import Serializable
from recrush.utils.jit import jit

MAX_LOG_ENERGY = 30


@dataclass(frozen=True)
class TextGate(Serializable, tag="text_gate"):
    """How a class score multiplies the reconstruction error.

    Attributes:
        error_floor: Is added to the error. The higher it is, the more the score decides.
        typical_norm: The median norm of a training text's tf-idf vector of words.
        length_exponent: The power of a text's relative norm that multiplies its score. Above 0, a
            longer text counts as more evidence.
        bias: Is added to the score after that.
    """

    error_floor: float
    typical_norm: float
    length_exponent: float
    bias: float

    def compute_log_energies(
        self, errors: Array, scores: Array, word_norms: Array, backend: ArrayBackend = NUMPY_BACKEND
    ) -> Array:
        """Return the log energies. The shapes of the arguments broadcast."""
        length_factors = (word_norms / self.typical_norm) ** self.length_exponent
        return backend.compute_log(errors + self.error_floor) - scores * length_factors - self.bias


@dataclass(frozen=True, eq=False)
class TextNetwork(Serializable, tag="text_network"):
    """The energy is the reconstruction error of the semantic embedding, times a trained gain.

    The autoencoder is solved from the positives alone, so it fails on out-of-distribution texts.
    The gain depends on a class score, which is linear in a text's terms, in its embedding, and in
    that embedding's similarities to landmarks.

    Attributes:
        autoencoder: Reconstructs the semantic embedding.
        embedding_weights: Shape (dimension,).
        landmarks: Unit centroids of semantic embeddings, shape (semantic dimension, landmark).
        landmark_weights: Shape (landmark,).
        intercept: The constant term of the class score.
        gate: Combines the error and the class score.
    """

    autoencoder: SubspaceAutoencoder
    embedding_weights: np.ndarray
    landmarks: np.ndarray
    landmark_weights: np.ndarray
    intercept: float
    gate: TextGate

    def __post_init__(self) -> None:
        """Raise `ValueError` if the shapes of the weights disagree."""
        size = self.autoencoder.input_size
        validate_weights("embedding_weights", self.embedding_weights, (size + TOPIC_SIZE,))
        validate_weights("centers", self.autoencoder.centers, (1, size))
        validate_weights("landmark_weights", self.landmark_weights, (self.landmark_weights.size,))
        validate_weights("landmarks", self.landmarks, (size, self.landmark_weights.size))

    def compute_log_energies(self, pooled: PooledTerms) -> np.ndarray:
        """Return the log energy of each text."""
        return _compute_log_energies(
            pooled.embeddings, pooled.lexical_scores, pooled.word_norms, *self._kernel_arguments
        )

    @cached_property
    def _kernel_arguments(self) -> tuple[np.ndarray, ...]:
        autoencoder = self.autoencoder
        gate = self.gate
        [center] = autoencoder.centers
        [axes] = autoencoder.axes
        arrays = (
            np.hstack([self.landmarks, axes.T]),
            center,
            axes @ center,
            self.embedding_weights,
            self.landmark_weights,
        )
        scalars = [
            autoencoder.variance,
            self.intercept,
            gate.error_floor,
            gate.typical_norm,
            gate.length_exponent,
            gate.bias,
        ]
        return *(np.array(array, np.float32, order="C") for array in arrays), np.array(scalars)


def apply_kernel(cosines: Array) -> Array:
    """Return ((1 + cosine) / 2) ** 6, a cheap equivalent of an RBF kernel."""
    squares = (cosines + 1) * (cosines + 1)
    return squares * squares * squares / 64


_apply_kernel = jit(inline="always")(apply_kernel)


@jit(fastmath={"contract"})
def _multiply_vector(vector: np.ndarray, matrix: np.ndarray, products: np.ndarray) -> None:
    """Overwrite `products` with the leading entries of `vector` times `matrix`."""
    products[:] = 0
    row_count = len(matrix)
    for row in range(0, row_count - 3, 4):  # Four rows at a time share the loads and stores.
        first, second, third, fourth = (
            vector[row],
            vector[row + 1],
            vector[row + 2],
            vector[row + 3],
        )
        for column in range(len(products)):
            products[column] = (
                products[column]
                + first * matrix[row, column]
                + second * matrix[row + 1, column]
                + third * matrix[row + 2, column]
                + fourth * matrix[row + 3, column]
            )
    for row in range(row_count - row_count % 4, row_count):
        for column in range(len(products)):
            products[column] += vector[row] * matrix[row, column]


@jit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _compute_log_energies(
    embeddings: np.ndarray,
    lexical_scores: np.ndarray,
    word_norms: np.ndarray,
    landmarks_and_axes: np.ndarray,
    center: np.ndarray,
    center_latent: np.ndarray,
    embedding_weights: np.ndarray,
    landmark_weights: np.ndarray,
    scalars: np.ndarray,
) -> np.ndarray:
    """Apply the autoencoder and the gate in one pass. NumPy would take 40 µs for a single text."""
    variance, intercept, error_floor, typical_norm, length_exponent, bias = scalars
    log_energies = np.empty(len(embeddings))
    products = np.empty(landmarks_and_axes.shape[1], np.float32)
    latent = products[len(landmark_weights) :]
    for text in range(len(embeddings)):
        embedding = embeddings[text]
        _multiply_vector(embedding, landmarks_and_axes, products)
        score = np.float64(lexical_scores[text]) + intercept
        for dimension in range(len(embedding_weights)):
            score += embedding[dimension] * embedding_weights[dimension]
        for landmark in range(len(landmark_weights)):
            score += _apply_kernel(products[landmark]) * landmark_weights[landmark]
        squared_error = 0.0
        for dimension in range(len(center)):
            squared_error += (embedding[dimension] - center[dimension]) ** 2
        for axis in range(len(center_latent)):
            squared_error -= (latent[axis] - center_latent[axis]) ** 2
        error = max(squared_error / variance, 0) + MIN_ERROR
        length_factor = (word_norms[text] / typical_norm) ** length_exponent
        log_energies[text] = np.log(error + error_floor) - score * length_factor - bias
    return log_energies
