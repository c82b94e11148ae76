"""The array library that a forward pass runs on: NumPy to score, and PyTorch to export to ONNX."""

from types import ModuleType
from typing import Any

import numpy as np

from recrush.features.distances import compute_mean_nearest_distances
from recrush.features.matmul import ExactMatrix

type Array = Any  # an array of the backend's library


class ArrayBackend:
    """NumPy. A subclass supplies another library.

    Attributes:
        namespace: The module of the functions that NumPy and PyTorch name alike, such as `log`.
    """

    namespace: ModuleType = np

    def convert(self, weights: np.ndarray | ExactMatrix) -> Array:
        """Return a network's `weights` as an operand for arrays of this library."""
        return weights

    def multiply_rows(self, batch: Array, weights: np.ndarray) -> Array:
        """Return `batch @ weights`. Each row is treated separately, so no batch changes it."""
        return np.vecmat(batch, weights) if weights.ndim == 2 else np.vecdot(batch, weights)

    def compute_log(self, values: Array) -> Array:
        """Return the logarithms of `values`, in the precision of this library's energies."""
        return np.log(values, dtype=float)

    def compute_mean_nearest_distances(
        self, batch: Array, points: np.ndarray, neighbor_count: int
    ) -> Array:
        """See `features.distances.compute_mean_nearest_distances`."""
        return compute_mean_nearest_distances(batch, points, neighbor_count)


NUMPY_BACKEND = ArrayBackend()
