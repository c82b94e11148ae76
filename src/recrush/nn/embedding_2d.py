"""A two-dimensional embedding by a contrastive form of t-SNE (Damrich et al., 2023)."""

import torch
from torch import Tensor, nn

NEGATIVE_SAMPLE_COUNT = 15  # per point and step


class ContrastiveEmbedding2D(nn.Module):
    """Trainable coordinates, shape (point, 2)."""

    def __init__(self, initial_points: Tensor) -> None:
        """Start from `initial_points`, shape (point, 2)."""
        super().__init__()
        self.points = nn.Parameter(initial_points.contiguous())

    def compute_loss(self, neighbor_indices: Tensor, progress: float) -> Tensor:
        """Return the InfoNCE loss of one random neighbor against random points.

        Args:
            neighbor_indices: The nearest neighbors of each point, shape (point, neighbor).
            progress: Unused; part of the loss function signature.
        """
        point_count = len(self.points)
        device = self.points.device
        columns = torch.randint(neighbor_indices.shape[1], (point_count, 1), device=device)
        positives = neighbor_indices.gather(1, columns)
        negatives = torch.randint(point_count, (point_count, NEGATIVE_SAMPLE_COUNT), device=device)
        candidates = torch.cat([positives, negatives], 1)  # (point, 1 + negative)
        candidate_points = self.points.index_select(0, candidates.flatten())
        differences = candidate_points.view(point_count, -1, 2) - self.points[:, None]
        similarities = 1 / (1 + differences.square().sum(2))  # the Cauchy kernel
        return -(similarities[:, 0] / similarities.sum(1)).log().mean()
