"""A linear autoencoder for embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from recrush.features.matmul import ExactMatrix
from recrush.inference.networks.backend import NUMPY_BACKEND, Array, ArrayBackend
from recrush.inference.networks.pca import compute_principal_axes
from recrush.inference.networks.validation import validate_nonempty, validate_weights
from recrush.serialization.serializable import Serializable

SHRINKAGE = 0.01  # an axis with this fraction of the total variance is reconstructed by half
MIN_VARIANCE_PER_DIMENSION = 0.01
MIN_ERROR = 0.01
MAX_FIT_ROWS = 2000
MAX_EXACT_PCA_SIZE = 400
MAX_ROWWISE_WEIGHT_COUNT = 4096  # so few stay in the CPU cache from one row to the next


@dataclass(frozen=True, eq=False)
class SubspaceAutoencoder(Serializable, tag="subspace_autoencoder"):
    """A denoising linear autoencoder per class, whose optimal weights are shrunk principal axes."""

    centers: np.ndarray  # (class, dimension)
    axes: np.ndarray  # (class, axis, dimension)
    variance: np.ndarray  # a scalar: summed over the dimensions, and averaged over the classes

    def __post_init__(self) -> None:
        """Raise `ValueError` if the shapes of the weights disagree."""
        validate_nonempty("axes", self.axes, 3)
        validate_weights("axes", self.axes, self.axes.shape)
        validate_weights("centers", self.centers, (self.class_count, self.input_size))
        validate_weights("variance", self.variance, ())

    @classmethod
    def fit(
        cls, rows_by_class: Sequence[np.ndarray], rank: int, shrinkage: float = SHRINKAGE
    ) -> Self:
        """Solve `rank` axes from the shuffled rows of each class."""
        samples = [rows[:MAX_FIT_ROWS] for rows in rows_by_class]
        mean_variance = float(np.mean([rows.var(0).sum() for rows in samples]))
        variance = max(mean_variance, MIN_VARIANCE_PER_DIMENSION * samples[0].shape[1])
        shrunk_axes = []
        for rows in samples:
            stds, axes = compute_principal_axes(rows, rank, MAX_EXACT_PCA_SIZE)
            shrunk_axes.append(axes * (stds / np.sqrt(stds**2 + shrinkage * variance))[:, None])
        centers = np.stack([rows.mean(0) for rows in samples])
        return cls(centers, np.stack(shrunk_axes), np.array(variance, np.float32))

    @property
    def class_count(self) -> int:
        """The number of classes."""
        return len(self.axes)

    @property
    def input_size(self) -> int:
        """The number of input dimensions."""
        return self.axes.shape[2]

    def compute_errors(self, batch: Array, backend: ArrayBackend = NUMPY_BACKEND) -> Array:
        """Return the squared errors, shape (batch, class). Predicting the class mean gives 1."""
        matrix = self._centers_and_axes
        if matrix.values.size <= MAX_ROWWISE_WEIGHT_COUNT:
            products = backend.multiply_rows(batch, matrix.values)
        else:
            products = batch @ backend.convert(matrix)
        squared_distances = (
            (batch * batch).sum(1)[:, None]
            + backend.convert(self._squared_center_norms)
            - 2 * products[:, : self.class_count]
        )
        latents = products[:, self.class_count :] - backend.convert(self._center_latents)
        squares = (latents * latents).reshape(-1, *self.axes.shape[:2])  # (batch, class, axis)
        return ((squared_distances - squares.sum(2)) / float(self.variance)).clip(min=0) + MIN_ERROR

    @cached_property
    def _centers_and_axes(self) -> ExactMatrix:
        return ExactMatrix(np.vstack([self.centers, self.axes.reshape(-1, self.input_size)]).T)

    @cached_property
    def _squared_center_norms(self) -> np.ndarray:
        return np.square(self.centers).sum(1)

    @cached_property
    def _center_latents(self) -> np.ndarray:
        return (self.axes * self.centers[:, None]).sum(2).ravel()
