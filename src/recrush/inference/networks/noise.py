"""The training noise of a denoising network."""

import numpy as np

POOL_ROWS = 4096


class GaussianNoise:
    """Random slices of a fixed pool, because new samples would cost as much as a training step."""

    def __init__(self, stds: np.ndarray, batch_size: int, rng: np.random.Generator) -> None:
        """Fill the pool. `stds` has the standard deviation of each dimension."""
        self._pool = rng.standard_normal((POOL_ROWS + batch_size, len(stds)), np.float32)
        self._pool *= stds
        self._batch_size = batch_size
        self._rng = rng

    def sample_batch(self) -> np.ndarray:
        """Return a view of the pool, shape (batch, dimension)."""
        start = self._rng.integers(POOL_ROWS)
        return self._pool[start : start + self._batch_size]
