"""Operations on ragged arrays: segments of unequal length, concatenated in one array."""

import numpy as np
from numpy.typing import DTypeLike


def expand_ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate every `range(starts[i], ends[i])`, and return each value's `i` and the values."""
    lengths = ends - starts
    segment_ids = np.arange(len(lengths)).repeat(lengths)
    shifts = ends - lengths.cumsum()
    return segment_ids, np.arange(len(segment_ids)) + shifts[segment_ids]


def split_segments(lengths: np.ndarray, max_length: int) -> tuple[np.ndarray, np.ndarray]:
    """Split segments into chunks, and return each chunk's segment id and offset in that segment."""
    chunk_counts = (lengths + max_length - 1) // max_length
    segment_ids, chunk_indices = expand_ranges(np.zeros_like(lengths), chunk_counts)
    return segment_ids, chunk_indices * max_length


def sum_segments(values: np.ndarray, offsets: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Return the sum of each segment `values[offsets[i]:offsets[i + 1]]`."""
    sums = np.zeros(len(offsets) - 1, dtype)
    # `reduceat` alone would give an empty segment the first value of the next one.
    is_nonempty = np.diff(offsets) > 0
    sums[is_nonempty] = np.add.reduceat(values, offsets[:-1][is_nonempty], dtype=dtype)
    return sums
