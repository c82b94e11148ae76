"""Distances and norms of the rows of a matrix."""

import numpy as np

MIN_NORM = 1e-12
BLOCK_SIZE = 1 << 15  # L1 distances per block, so that a block fits in the CPU cache
# The kernel is 5 times as fast as NumPy, but Numba takes most of a second to load. Both add the
# same numbers in the same order.
MIN_KERNEL_TERM_COUNT = 1 << 24


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` at unit length. A zero vector stays zero."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=MIN_NORM)


def compute_mean_nearest_distances(
    batch: np.ndarray, points: np.ndarray, neighbor_count: int
) -> np.ndarray:
    """Return each row's mean L1 distance to the nearest points of each group, shape (row, group).

    Args:
        batch: float32, shape (row, dimension).
        points: float32, shape (group, point, dimension).
        neighbor_count: Number of points of each group to average over.
    """
    group_count, point_count, dimension = points.shape
    point_columns = np.ascontiguousarray(points.reshape(-1, dimension).T)
    add_distances = _add_l1_distances
    if len(batch) * points.size >= MIN_KERNEL_TERM_COUNT:
        from recrush.features.distance_kernels import add_l1_distances

        add_distances = add_l1_distances

    means = np.empty((len(batch), group_count), np.float32)
    block_rows = max(1, BLOCK_SIZE // (group_count * point_count))
    for start in range(0, len(batch), block_rows):
        block = np.ascontiguousarray(batch[start : start + block_rows])
        distances = np.zeros((len(block), group_count * point_count), np.float32)
        add_distances(block, point_columns, distances)
        distances = distances.reshape(-1, group_count, point_count)
        distances.sort()  # a partition would leave the order of summation undefined
        means[start : start + block_rows] = distances[..., :neighbor_count].mean(2)
    return means


def _add_l1_distances(batch: np.ndarray, point_columns: np.ndarray, distances: np.ndarray) -> None:
    differences = np.empty_like(distances)
    for batch_column, point_column in zip(batch.T[..., None], point_columns, strict=True):
        np.subtract(batch_column, point_column, out=differences)
        distances += np.abs(differences, out=differences)
