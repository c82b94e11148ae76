"""Min-pooling to a grid of fixed size."""

import numpy as np

from recrush.paraphrase.dynamic_pooling import compute_min_pooling


def test_min_pooling_uses_non_overlapping_windows():
    assert compute_min_pooling(np.arange(25).reshape(5, 5), 2).tolist() == [[0, 2], [10, 12]]


def test_min_pooling_repeats_entries_of_small_matrix():
    assert compute_min_pooling(np.array([[3, 1]]), 3).tolist() == [[3, 3, 1]] * 3
