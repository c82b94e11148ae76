"""Hashing of the character n-grams of words."""

from hypothesis import given
from hypothesis import strategies as st

from recrush.nn.collators.character_ngrams import hash_character_ngrams


@given(st.lists(st.text("abß字", min_size=1, max_size=5), min_size=1, max_size=5))
def test_hashes_are_equal_exactly_for_equal_ngrams(words):
    ngrams = []
    expected_word_indices = []
    for word_index, word in enumerate(words):
        padded_word = f" {word} "
        for start in range(len(padded_word)):
            for order in (2, 3, 4):
                if start + order <= len(padded_word):
                    ngrams.append(padded_word[start : start + order])
                    expected_word_indices.append(word_index)

    hashes, word_indices = hash_character_ngrams(words)

    assert word_indices.tolist() == expected_word_indices
    distinct_pairs = set(zip(hashes, ngrams, strict=True))
    assert len(distinct_pairs) == len(set(hashes)) == len(set(ngrams))
