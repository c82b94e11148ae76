"""An autoencoder for table rows, whose latent variable selects a stored row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from recrush.features.matmul import ExactMatrix
from recrush.inference.networks.backend import NUMPY_BACKEND, Array, ArrayBackend
from recrush.inference.networks.validation import validate_nonempty, validate_weights
from recrush.serialization.serializable import Serializable

# The fraction of the prototypes that a distance is averaged over. It is large enough that a small
# cluster of anomalies does not appear normal.
NEIGHBOR_FRACTION = 1 / 8
# As a fraction of the sum of the weights. Rows of a few categories may all be equal.
MIN_DISTANCE = 0.03
TAIL_EXPONENT = 1.2
NORMALIZATION_ROW_COUNT = 256  # per class


@dataclass(frozen=True, eq=False)
class PrototypeAutoencoder(Serializable, tag="prototype_autoencoder"):
    """The error is the mean L1 distance to the nearest prototypes, scaled to 1 for a typical row.

    A sum over many columns hides one number that contradicts the others, so
    `compute_max_residual_ratios` tests each number separately. A row starts with its numbers.
    """

    distance_weights: list[float]
    prototypes: np.ndarray  # (class, prototype, dimension), multiplied by the distance weights
    median_distance: np.ndarray  # a scalar
    centers: np.ndarray  # (class, 1, number)
    residual_projections: np.ndarray  # (class, number, number): centered numbers to residuals

    def __post_init__(self) -> None:
        """Raise `ValueError` if the shapes of the weights disagree."""
        validate_nonempty("prototypes", self.prototypes, 3)
        class_count, prototype_count, _ = self.prototypes.shape
        number_count = min(self.number_count, self.input_size)
        expected_shapes = {
            "prototypes": (class_count, prototype_count, self.input_size),
            "median_distance": (),
            "centers": (class_count, 1, number_count),
            "residual_projections": (class_count, number_count, number_count),
        }
        for name, expected_shape in expected_shapes.items():
            validate_weights(name, getattr(self, name), expected_shape)

    @classmethod
    def fit(
        cls,
        rows_by_class: Sequence[np.ndarray],
        distance_weights: list[float],
        number_count: int,
        prototype_count: int,
    ) -> Self:
        """Store the first of each class's shuffled rows, and regress its numbers on each other."""
        indices = np.arange(prototype_count)
        prototypes = np.stack([rows[indices % len(rows)] for rows in rows_by_class])
        prototypes *= np.array(distance_weights, np.float32)
        centers = np.zeros((len(prototypes), 1, number_count), np.float32)
        projections = np.zeros((len(prototypes), number_count, number_count), np.float32)
        if number_count:
            for index, rows in enumerate(rows_by_class):
                centers[index], projections[index] = _fit_residual_projection(
                    rows[:, :number_count]
                )
        unscaled = cls(distance_weights, prototypes, np.ones((), np.float32), centers, projections)
        distances = [
            unscaled._compute_distances(rows[-NORMALIZATION_ROW_COUNT:], prototypes[[index]])
            for index, rows in enumerate(rows_by_class)
        ]
        return replace(unscaled, median_distance=np.array(np.median(np.vstack(distances))))

    @property
    def class_count(self) -> int:
        """The number of classes."""
        return len(self.prototypes)

    @property
    def input_size(self) -> int:
        """The number of input dimensions."""
        return len(self.distance_weights)

    @property
    def number_count(self) -> int:
        """The number of leading dimensions that hold robust-scaled numbers."""
        return self.centers.shape[-1]

    def compute_errors(self, batch: Array, backend: ArrayBackend = NUMPY_BACKEND) -> Array:
        """Return each row's error under each class, shape (batch, class)."""
        distances = self._compute_distances(batch, self.prototypes, backend)
        return distances / float(self.median_distance)

    def compute_max_residual_ratios(
        self, batch: Array, backend: ArrayBackend = NUMPY_BACKEND
    ) -> Array:
        """Return the largest ratio of a residual to its limit, at least 1, shape (batch, class)."""
        xp = backend.namespace
        if not self.number_count:
            return xp.ones_like(batch[:, :1])
        numbers = batch[:, : self.number_count]
        max_ratios = [
            xp.amax(xp.abs((numbers - backend.convert(center)) @ backend.convert(projection)), 1)
            for center, projection in zip(self.centers, self._projection_matrices, strict=True)
        ]
        return xp.stack(max_ratios, 1).clip(min=1)

    @cached_property
    def _projection_matrices(self) -> list[ExactMatrix]:
        return [ExactMatrix(projection) for projection in self.residual_projections]

    def _compute_distances(
        self, batch: Array, prototypes: np.ndarray, backend: ArrayBackend = NUMPY_BACKEND
    ) -> Array:
        batch = batch * backend.convert(np.array(self.distance_weights, np.float32))
        neighbor_count = round(NEIGHBOR_FRACTION * prototypes.shape[1] + 0.5)
        means = backend.compute_mean_nearest_distances(batch, prototypes, neighbor_count)
        return means + MIN_DISTANCE * sum(self.distance_weights)


def _fit_residual_projection(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress each column on the others, and return the center and the residual projection.

    The projection is scaled so that a training row seldom has a residual above 1.
    """
    row_count, column_count = numbers.shape
    numbers = numbers.astype(np.float64)
    winsorized = numbers.clip(*np.quantile(numbers, [0.02, 0.98], 0))
    is_varying = np.ptp(winsorized, 0) > 0
    stds = np.where(is_varying, winsorized.std(0), 1)
    center = winsorized.mean(0)
    standardized = (winsorized - center) / stds
    ridge = (0.01 + column_count / row_count) * np.eye(column_count)
    precision = np.linalg.inv(standardized.T @ standardized / row_count + ridge)
    projection = precision / precision.diagonal() / stds[:, None]

    residuals = np.abs((numbers - center) @ projection)
    typical, extreme = np.quantile(residuals, [0.85, 0.97], 0) + 0.03
    # Extrapolate the tail: to 3.5 standard deviations for a Gaussian, and more for a heavy tail.
    small_sample_factor = 1 + (column_count + 5) / row_count
    limits = extreme * (extreme / typical) ** TAIL_EXPONENT * small_sample_factor
    # A nearly constant column is an indicator, whose other values are rare but not anomalous.
    return center, projection / np.where(is_varying, limits, limits + 4)
