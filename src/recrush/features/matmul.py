"""Matrix products in which a row's result does not depend on the other rows.

BLAS sums in an order that varies with the batch size, a row's index and the thread count. Here,
both operands are rounded to so few bits that every partial sum is exact in float64, so the order
has no effect. The rounding error is a few times that of a float32 product.
"""

import math

import numpy as np

FLOAT64_BITS = 53
FLOAT32_BITS = 24
ROW_BITS = 21  # relative to the largest magnitude in the row


class ExactMatrix:
    """The right operand of `batch @ matrix`, for a float32 `batch` of shape (row, input)."""

    __array_ufunc__ = None  # makes NumPy defer to `__rmatmul__`

    def __init__(self, values: np.ndarray) -> None:
        """Round each column of `values`, shape (input, output), to a fixed-point grid."""
        self.values = values
        column_bits = FLOAT64_BITS - ROW_BITS - math.ceil(math.log2(max(len(values), 1)))
        _, exponents = np.frexp(np.abs(values).max(0, initial=0))
        grid_steps = np.ldexp(1.0, exponents - column_bits)
        self._rounded = values / grid_steps
        np.rint(self._rounded, out=self._rounded)
        self._rounded *= grid_steps

    def __rmatmul__(self, batch: np.ndarray) -> np.ndarray:
        """Return `batch @ values` as float32, shape (row, output)."""
        rounded = np.abs(batch, dtype=np.float32)
        _, exponents = np.frexp(rounded.max(1, keepdims=True, initial=0))
        # Adding this offset in float32 discards the bits below the grid of the row.
        offsets = np.ldexp(np.float32(1.5), exponents + (FLOAT32_BITS - 1 - ROW_BITS))
        np.add(batch, offsets, out=rounded)
        rounded -= offsets
        return (rounded.astype(np.float64) @ self._rounded).astype(np.float32)
