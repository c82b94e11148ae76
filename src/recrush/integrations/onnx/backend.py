"""The backend that traces the forward pass of the NumPy networks with PyTorch."""

import numpy as np
import torch
from torch import Tensor

from recrush.features.matmul import ExactMatrix
from recrush.inference.networks.backend import ArrayBackend


class TorchBackend(ArrayBackend):
    """PyTorch, in operations that ONNX supports."""

    namespace = torch

    def convert(self, weights: np.ndarray | ExactMatrix) -> Tensor:
        """Return `weights` as a constant of the graph."""
        values = weights.values if isinstance(weights, ExactMatrix) else weights
        return torch.tensor(np.ascontiguousarray(values))

    def multiply_rows(self, batch: Tensor, weights: np.ndarray) -> Tensor:
        """Return `batch @ weights`."""
        return batch @ self.convert(weights).float()

    def compute_log(self, values: Tensor) -> Tensor:
        """Return the logarithms of `values`, as float32 like every output of a graph."""
        return values.log()

    def compute_mean_nearest_distances(
        self, batch: Tensor, points: np.ndarray, neighbor_count: int
    ) -> Tensor:
        """See `features.distances.compute_mean_nearest_distances`."""
        distances = (batch[:, None, None] - self.convert(points)).abs().sum(3)
        return distances.topk(neighbor_count, largest=False).values.mean(2)
