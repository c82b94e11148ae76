"""A sparse layer from terms to classes: a term has weights only for the classes that use it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recrush.serialization.serializable import Serializable
from recrush.utils.jit import jit, prefetch_row

PREFETCH_DISTANCE = 4  # in terms


class TermRows(NamedTuple):
    """Compressed sparse rows of terms. An unknown term has the index -1."""

    offsets: np.ndarray  # (row + 1,), int64
    term_indices: np.ndarray  # int32
    values: np.ndarray  # float32


@dataclass(frozen=True, eq=False)
class ClassPattern(Serializable, tag="class_pattern"):
    """The entries of a sparse matrix of shape (term, class), whose weights are passed separately.

    Attributes:
        class_count: The number of columns.
        offsets: Term i has the entries from `offsets[i]` to `offsets[i + 1]`; uint32.
        class_indices: The column of each entry, ascending within a term; uint16.
    """

    class_count: int
    offsets: np.ndarray
    class_indices: np.ndarray

    def __post_init__(self) -> None:
        """Check the indices, because the kernels do not."""
        offsets = self.offsets
        if (
            offsets.dtype != np.uint32
            or self.class_indices.dtype != np.uint16
            or offsets.ndim != 1
            or not len(offsets)
            or self.class_indices.shape != (offsets[-1],)
            or (offsets[:-1] > offsets[1:]).any()
            or self.class_indices.max(initial=0) >= self.class_count
        ):
            raise ValueError("the indices of its term weights are out of range")

    @property
    def term_count(self) -> int:
        """The number of rows."""
        return len(self.offsets) - 1

    def add_product(self, rows: TermRows, weights: np.ndarray, output: np.ndarray) -> None:
        """Add `rows` times the matrix of float32 `weights` to `output`, shape (row, class)."""
        _add_product(*rows, self.offsets, self.class_indices, weights, output)

    def add_product_pair(
        self, rows: TermRows, second_values: np.ndarray, weights: np.ndarray, outputs: np.ndarray
    ) -> None:
        """Apply `add_product` to `rows`, and to `rows` with `second_values`, in one pass.

        `weights` has shape (entry, 2), and `outputs` (2, row, class).
        """
        _add_product_pair(
            *rows, second_values, self.offsets, self.class_indices, weights.ravel(), outputs
        )

    def multiply_by_class(
        self, rows: TermRows, weights: np.ndarray, class_indices: np.ndarray
    ) -> np.ndarray:
        """Return for each row only the product with the column that `class_indices` selects."""
        return _multiply_by_class(*rows, self.offsets, self.class_indices, weights, class_indices)

    def add_gradient(self, rows: TermRows, output_gradient: np.ndarray, total: np.ndarray) -> None:
        """Add the gradient of `add_product` with respect to its weights to `total`."""
        _add_gradient(*rows, self.offsets, self.class_indices, output_gradient, total)


@jit(fastmath={"contract"})
def _add_product(
    row_offsets: np.ndarray,
    term_indices: np.ndarray,
    values: np.ndarray,
    entry_offsets: np.ndarray,
    class_indices: np.ndarray,
    weights: np.ndarray,
    output: np.ndarray,
) -> None:
    for row in range(len(row_offsets) - 1):
        sums = output[row]
        for index in range(row_offsets[row], row_offsets[row + 1]):
            term, value = term_indices[index], values[index]
            if term >= 0:
                start, end = np.uint64(entry_offsets[term]), np.uint64(entry_offsets[term + 1])
                for entry in range(start, end):
                    sums[class_indices[entry]] += value * weights[entry]


@jit(fastmath={"contract"})
def _add_product_pair(
    row_offsets: np.ndarray,
    term_indices: np.ndarray,
    values: np.ndarray,
    second_values: np.ndarray,
    entry_offsets: np.ndarray,
    class_indices: np.ndarray,
    weights: np.ndarray,
    outputs: np.ndarray,
) -> None:
    # A separate pass, in which the cache misses of different terms overlap.
    starts, ends = np.zeros((2, len(term_indices)), np.uint32)
    for index, term in enumerate(term_indices):
        if term >= 0:
            starts[index], ends[index] = entry_offsets[term], entry_offsets[term + 1]
    one = np.uint64(1)
    for row in range(len(row_offsets) - 1):
        sums, second_sums = outputs[0, row], outputs[1, row]
        for index in range(row_offsets[row], row_offsets[row + 1]):
            upcoming_entry = np.uint64(starts[min(index + PREFETCH_DISTANCE, len(starts) - 1)])
            prefetch_row(class_indices, upcoming_entry)
            prefetch_row(weights, upcoming_entry << one)
            value, second_value = values[index], second_values[index]
            for entry in range(np.uint64(starts[index]), np.uint64(ends[index])):
                class_index = class_indices[entry]
                sums[class_index] += value * weights[entry << one]
                second_sums[class_index] += second_value * weights[(entry << one) + one]


@jit(fastmath={"contract"})
def _add_gradient(
    row_offsets: np.ndarray,
    term_indices: np.ndarray,
    values: np.ndarray,
    entry_offsets: np.ndarray,
    class_indices: np.ndarray,
    output_gradient: np.ndarray,
    total: np.ndarray,
) -> None:
    for row in range(len(row_offsets) - 1):
        gradient = output_gradient[row]
        for index in range(row_offsets[row], row_offsets[row + 1]):
            term, value = term_indices[index], values[index]
            if term >= 0:
                start, end = np.uint64(entry_offsets[term]), np.uint64(entry_offsets[term + 1])
                for entry in range(start, end):
                    total[entry] += value * gradient[class_indices[entry]]


@jit
def _multiply_by_class(
    row_offsets: np.ndarray,
    term_indices: np.ndarray,
    values: np.ndarray,
    entry_offsets: np.ndarray,
    class_indices: np.ndarray,
    weights: np.ndarray,
    row_class_indices: np.ndarray,
) -> np.ndarray:
    products = np.zeros(len(row_class_indices), np.float32)
    for row, class_index in enumerate(row_class_indices):
        for index in range(row_offsets[row], row_offsets[row + 1]):
            term = term_indices[index]
            if term >= 0:
                start, end = entry_offsets[term], entry_offsets[term + 1]
                entry = start + np.searchsorted(class_indices[start:end], class_index)
                if entry < end and class_indices[entry] == class_index:
                    products[row] += values[index] * weights[entry]
    return products
