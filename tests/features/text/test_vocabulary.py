import math
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recrush.data.text_cleaning import clean_text
from recrush.features.text.characters import MAX_WORD_LENGTH, SINGLE_RANGES
from recrush.features.text.vocabulary import Vocabulary

SINGLE_CLASS = "".join(rf"\u{first:04x}-\u{last:04x}" for first, last in SINGLE_RANGES)
SINGLE_CLASS += r"\U00010000-\U0010ffff"
WORD_PATTERN = re.compile(rf"(?!-)[{SINGLE_CLASS}]|[^ {SINGLE_CLASS}]+")


def decode_words(vocabulary):
    words = vocabulary.get_words()
    return ["".join(map(chr, word)) for word in np.split(words.code_points, words.offsets[1:-1])]


def get_frequencies(vocabulary, counts, text_index):
    words = decode_words(vocabulary)
    entries = slice(*counts.word_offsets[text_index : text_index + 2])
    pairs = zip(counts.word_ids[entries], counts.term_frequencies[entries], strict=True)
    return {words[word_id]: frequency for word_id, frequency in pairs}


@given(
    st.lists(st.text("ab1 -,é你😀ж", max_size=MAX_WORD_LENGTH) | st.text(max_size=1), max_size=6)
)
def test_count_terms_equals_a_regular_expression(texts):
    cleaned = [clean_text(text) for text in texts]
    vocabulary = Vocabulary()

    counts = vocabulary.count_terms(cleaned)

    for index, text in enumerate(cleaned):
        words = WORD_PATTERN.findall(text.decode())
        expected = {word: 1 + math.log(count) for word, count in Counter(words).items()}
        assert get_frequencies(vocabulary, counts, index) == pytest.approx(expected)
        assert np.diff(counts.bigram_offsets)[index] == len(words)
        assert (counts.keys[index] == 0) == (not words)


def test_count_terms_splits_a_script_without_spaces_into_characters():
    vocabulary = Vocabulary()

    vocabulary.count_terms([clean_text("Don't re-run 你好！")])

    assert decode_words(vocabulary) == ["don", "'", "t", "re", "run", "你", "好", "!"]


def test_count_terms_keeps_ids_when_the_table_grows():
    vocabulary = Vocabulary()
    words = [f"w{index}" for index in range(10 * vocabulary.capacity)]
    vocabulary.count_terms([b"w0 w1"])

    counts = vocabulary.count_terms([" ".join(words).encode(), b"w1 w1 w0"])

    assert decode_words(vocabulary) == words
    assert get_frequencies(vocabulary, counts, 1) == pytest.approx({"w1": 1 + math.log(2), "w0": 1})


def test_count_terms_scales_a_long_text_to_the_effective_length():
    vocabulary = Vocabulary()

    counts = vocabulary.count_terms([b"a " * 990 + b"b " * 10], effective_length=50)

    expected = {"a": 1 + math.log(49.5), "b": 0.5}
    assert get_frequencies(vocabulary, counts, 0) == pytest.approx(expected)


def test_keys_depend_on_word_order_and_not_on_spacing():
    first, spaced, reordered = Vocabulary().count_terms([b"a b c", b" a  b-c", b"b a c"]).keys

    assert first == spaced != reordered


@pytest.mark.parametrize("text", [b"\xe4", b"a\xf0\x9f", b"\x80\x80 a", b"x" * 100_000])
def test_count_terms_stays_in_bounds_on_truncated_or_long_input(text):
    vocabulary = Vocabulary()

    vocabulary.count_terms([text, text])

    lengths = np.diff(vocabulary.get_words().offsets)
    assert 1 <= lengths.min() <= lengths.max() <= MAX_WORD_LENGTH
