"""Lexical overlap features."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recrush.paraphrase.overlap import compute_lcs_length


@given(st.text("abc", max_size=9), st.text("abc", max_size=9))
def test_lcs_length_matches_dynamic_programming(first, second):
    lengths = np.zeros((len(first) + 1, len(second) + 1), int)
    for row, column in np.ndindex(len(first), len(second)):
        lengths[row + 1, column + 1] = max(
            lengths[row, column] + (first[row] == second[column]),
            lengths[row, column + 1],
            lengths[row + 1, column],
        )

    assert compute_lcs_length(first, second) == lengths[-1, -1]
