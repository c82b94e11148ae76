"""Tests of word and sentence segmentation."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recrush.reuse.languages import detect_languages
from recrush.reuse.normalization import normalize_text
from recrush.reuse.tokenization import extract_sentences, tokenize_text

TEXTS = st.text("aZ é\u0301ß-\n.\u200bﬁа字<b>\ud800😀\r", max_size=60) | st.text(max_size=40)


@given(TEXTS)
def test_tokenize_text_returns_ordered_offsets_within_any_text(text):
    normalized = normalize_text(text)

    tokens = tokenize_text(normalized)

    assert (tokens.start_offsets < tokens.end_offsets).all()
    assert (np.diff(tokens.start_offsets) >= 0).all()
    assert tokens.end_offsets.max(initial=0) <= len(text)
    assert (tokens.sentence_lengths > 0).all()
    assert tokens.sentence_bounds[[0, -1]].tolist() == [0, tokens.word_count]
    assert len(extract_sentences(text, tokens)) == tokens.sentence_count
    assert len(detect_languages(normalized.text)) <= 3
