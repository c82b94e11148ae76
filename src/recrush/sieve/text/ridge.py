"""Ridge regression of positives against all other texts, for every fold model at once."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from recrush.features.clustering import fit_k_means
from recrush.features.distances import normalize_rows
from recrush.features.text.pooling import TOPIC_SIZE
from recrush.features.text.term_matrices import TermArrays, TermMatrices
from recrush.inference.text.network import apply_kernel

MIN_TEXT_COUNT_FOR_LANDMARKS = 300
MAX_LANDMARK_COUNT = 256
TEXTS_PER_LANDMARK = 12
MAX_TEXTS_PER_LANDMARK = 16  # in the sample for k-means
LANDMARK_JITTER = 1e-2
# Directions of the dense views with more variance than this are barely regularized. Limiting them
# changes the solution little, and lets conjugate gradients converge in a few iterations.
MAX_DENSE_EIGENVALUE = 20
MAX_ITERATION_COUNT = 30
TOLERANCE = 0.02  # of the residual's norm, relative to its initial value


class ViewWeights(NamedTuple):
    """One value for each view of a text. The first three follow `TermArrays`."""

    words: float
    ngrams: float
    bigrams: float
    semantic: float
    topic: float
    landmarks: float


KERNEL_WEIGHTS = ViewWeights(
    words=0.4, ngrams=0.6, bigrams=0.45, semantic=0.1, topic=0.1, landmarks=0.7
)
PENALTY = 0.8  # where a positive has a weight of 1
PENALTY_GROWTH_WEIGHT = 3000  # above this total weight, the penalty grows with its square root


@dataclass(frozen=True)
class DenseViews:
    """The semantic embeddings, the topic embeddings, and the similarities to landmarks."""

    features: np.ndarray  # (text, dimension)
    landmarks: np.ndarray  # (semantic dimension, landmark)

    @classmethod
    def from_embeddings(cls, embeddings: np.ndarray, shuffled_indices: np.ndarray) -> Self:
        """Cluster the texts at `shuffled_indices` into landmarks.

        Their labels are not used, or a held-out positive would resemble the positives' landmarks
        more than a new one does.
        """
        semantic_embeddings = embeddings[:, :-TOPIC_SIZE]
        centroids = semantic_embeddings[:0]
        if len(shuffled_indices) >= MIN_TEXT_COUNT_FOR_LANDMARKS:
            count = min(len(shuffled_indices) // TEXTS_PER_LANDMARK, MAX_LANDMARK_COUNT)
            sample = semantic_embeddings[shuffled_indices[: count * MAX_TEXTS_PER_LANDMARK]]
            centroids = fit_k_means(sample, count)
        landmarks = np.ascontiguousarray(normalize_rows(centroids).T)
        similarities = apply_kernel(semantic_embeddings @ landmarks)
        return cls(np.hstack([embeddings, similarities]), landmarks)

    @property
    def slices(self) -> list[slice]:
        """The dimensions of each of the three views."""
        size = len(self.landmarks)
        return [slice(*bounds) for bounds in pairwise([0, size, size + TOPIC_SIZE, None])]

    def compute_transform(self, kernel_weights: ViewWeights, weights: np.ndarray) -> np.ndarray:
        """Return the matrix that maps `features` to vectors whose dot product is the kernel."""
        semantic, topic, landmarks = self.slices
        transform = np.eye(self.features.shape[1], dtype=np.float32)
        transform[semantic] *= kernel_weights.semantic**0.5
        transform[topic] *= kernel_weights.topic**0.5
        # The Nystrom approximation of the kernel.
        values, vectors = np.linalg.eigh(apply_kernel(self.landmarks.T @ self.landmarks))
        scales = np.sqrt(kernel_weights.landmarks / (values.clip(min=0) + LANDMARK_JITTER))
        transform[landmarks, landmarks] = vectors * scales

        centered = self.features - weights @ self.features / weights.sum()
        centered *= np.sqrt(weights)[:, None]
        values, vectors = np.linalg.eigh(transform.T @ (centered.T @ centered) @ transform)
        return (
            transform @ vectors * np.sqrt(MAX_DENSE_EIGENVALUE / values.clip(MAX_DENSE_EIGENVALUE))
        )


@dataclass(frozen=True)
class LinearModels:
    """The weights of one linear model per fold. Every array has shape (feature, model)."""

    terms: TermArrays
    dense: np.ndarray

    def compute_view_scores(self, matrices: TermMatrices, dense_views: DenseViews) -> np.ndarray:
        """Return each view's part of the scores, without intercepts, shape (text, model, view)."""
        dense_scores = [
            dense_views.features[:, dimensions] @ self.dense[dimensions]
            for dimensions in dense_views.slices
        ]
        return np.stack([*matrices.multiply(self.terms), *dense_scores], 2)


def fit_linear_models(
    matrices: TermMatrices,
    dense_views: DenseViews,
    targets: np.ndarray,
    weights: np.ndarray,
    kernel_weights: ViewWeights,
) -> list[LinearModels]:
    """Solve the dual problem of every model by conjugate gradients.

    Args:
        matrices: The sparse views.
        dense_views: The dense views.
        targets: From -1 for a negative to 1 for a positive, shape (text, model) or (text, 1).
        weights: Each text's weight in each model, shape (text, model). The last model has all.
        kernel_weights: The weight of each view's dot product in the kernel.

    Returns:
        The differences of the class means, which an infinite penalty gives; then the solutions.
    """
    transform = dense_views.compute_transform(kernel_weights, weights[:, -1])
    dense_kernel = transform @ transform.T
    indices = np.flatnonzero(weights[:, -1])
    matrices = matrices.take(indices)
    features = dense_views.features[indices]
    weights = weights[indices]
    penalty = PENALTY * max(float(weights[:, -1].sum()) / PENALTY_GROWTH_WEIGHT, 1) ** 0.5
    root_weights = np.sqrt(weights)
    probabilities = weights / weights.sum(0)

    def center_and_weight(scores: np.ndarray) -> np.ndarray:
        return root_weights * (scores - _dot_columns(probabilities, scores))

    def convert_to_primal(dual: np.ndarray) -> LinearModels:
        coefficients = root_weights * dual
        terms = matrices.multiply_transposed(coefficients)
        for term_weights, kernel_weight in zip(terms, kernel_weights, strict=False):
            term_weights *= kernel_weight
        return LinearModels(terms, dense_kernel @ (features.T @ coefficients))

    residual = center_and_weight(np.broadcast_to(targets[indices], weights.shape))
    direction = residual.copy()
    dual = np.zeros_like(residual)
    squared_norms = _dot_columns(residual, residual)
    max_squared_norms = TOLERANCE**2 * squared_norms
    solutions = []
    for iteration in range(MAX_ITERATION_COUNT):
        models = convert_to_primal(direction)
        scores = sum(matrices.multiply(models.terms), features @ models.dense)
        product = center_and_weight(scores) + penalty * direction
        step = squared_norms / _dot_columns(direction, product).clip(min=1e-20)
        dual += step * direction
        residual -= step * product
        if iteration == 0:
            solutions.append(convert_to_primal(dual))
        previous_squared_norms = squared_norms.clip(min=1e-20)
        squared_norms = _dot_columns(residual, residual)
        if (squared_norms <= max_squared_norms).all():
            break
        direction = residual + squared_norms / previous_squared_norms * direction
    return [*solutions, convert_to_primal(dual)]


def _dot_columns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)
