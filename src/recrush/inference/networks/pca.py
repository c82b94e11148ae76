"""Principal component analysis, which gives the optimal weights of a linear autoencoder."""

import numpy as np

from recrush.features.distances import normalize_rows

MAX_EXACT_SIZE = 2048
OVERSAMPLING = 32  # extra axes for the randomized method
POWER_ITERATIONS = 4
MIN_RELATIVE_STD = 1e-3


def compute_principal_axes(
    batch: np.ndarray, axis_count: int, max_exact_size: int = MAX_EXACT_SIZE
) -> tuple[np.ndarray, np.ndarray]:
    """Return the standard deviations along the principal axes, largest first, and the axes.

    Args:
        batch: Shape (item, dimension).
        axis_count: Number of axes. Those beyond the rank of `batch` are zero.
        max_exact_size: With more items and more dimensions than this, use randomized subspace
            iteration with a fixed seed.

    Returns:
        Arrays of shapes (axis,) and (axis, dimension), with the dtype of `batch`.
    """
    centered = batch - batch.mean(0, dtype=float).astype(batch.dtype)
    centered /= len(batch) ** 0.5
    if min(batch.shape) <= max(max_exact_size, 4 * axis_count):
        return _decompose(centered, axis_count)
    basis_shape = (batch.shape[1], axis_count + OVERSAMPLING)
    basis = np.random.default_rng(0).standard_normal(basis_shape).astype(batch.dtype)
    for _ in range(POWER_ITERATIONS):
        basis, _ = np.linalg.qr(centered.T @ (centered @ basis))
    stds, axes = _decompose(centered @ basis, axis_count)
    return stds, axes @ basis.T


def _decompose(centered: np.ndarray, axis_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Decompose the smaller of the Gram matrix and the covariance matrix."""
    use_gram_matrix = len(centered) < centered.shape[1]
    matrix = centered @ centered.T if use_gram_matrix else centered.T @ centered
    variances, eigenvectors = np.linalg.eigh(matrix)  # ascending
    stds = np.sqrt(variances[::-1][:axis_count].clip(min=0))
    axes = np.ascontiguousarray(eigenvectors.T[::-1][:axis_count])
    if use_gram_matrix:
        axes = normalize_rows(axes @ centered)
    axes *= (stds > MIN_RELATIVE_STD * stds[0])[:, None]
    padding = (0, axis_count - len(axes))
    return np.pad(stds, padding), np.pad(axes, (padding, (0, 0)))
