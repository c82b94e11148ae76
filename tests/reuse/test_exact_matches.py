"""Tests of the search for exact matches."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recrush.reuse.exact_matches import SEED_NGRAM_LENGTH, find_exact_matches

STEMS = st.lists(st.integers(1, 2), max_size=40)


def list_ngrams(stems):
    starts = range(len(stems) - SEED_NGRAM_LENGTH + 1)
    return [stems[start : start + SEED_NGRAM_LENGTH] for start in starts]


@given(STEMS, STEMS)
def test_exact_matches_are_equal_and_cover_every_shared_ngram(suspect, source):
    matches = find_exact_matches(np.array(suspect, np.uint32), np.array(source, np.uint32))

    for match in matches:
        assert suspect[match.suspect_span.to_slice()] == source[match.source_span.to_slice()]
    source_ngrams = list_ngrams(source)
    for start, ngram in enumerate(list_ngrams(suspect)):
        if ngram in source_ngrams:
            assert any(match.suspect_start <= start < match.suspect_end for match in matches)
