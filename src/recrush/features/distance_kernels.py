"""The Numba kernel of `features.distances`, which imports it only for large batches."""

import numpy as np

from recrush.utils.jit import jit


@jit
def add_l1_distances(batch: np.ndarray, point_columns: np.ndarray, distances: np.ndarray) -> None:
    """Add the L1 distance between each row and each point to `distances`, shape (row, point).

    Args:
        batch: Shape (row, dimension).
        point_columns: Shape (dimension, point).
        distances: Updated in place.
    """
    for row in range(len(batch)):
        row_distances = distances[row]
        for dimension in range(len(point_columns)):
            value = batch[row, dimension]
            point_column = point_columns[dimension]
            for point in range(len(point_column)):
                row_distances[point] += abs(value - point_column[point])
