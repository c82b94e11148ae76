"""Splitting texts into words, and joining them."""

from hypothesis import given
from hypothesis import strategies as st

from recrush.nn.subwords.words import join_words, split_words


@given(st.text("ab 1.,'()$日本“”nts", max_size=30))
def test_join_words_preserves_characters(text):
    words = split_words(text)

    assert "".join(split_words(join_words(words))) == "".join(words)


def test_join_words_restores_punctuation_spacing():
    text = "i don't know (yet), 日本 $5."

    assert join_words(split_words(text)) == text


def test_split_words_follows_glove():
    words = split_words("I don’t \x1b[32mKN\u200bOW\0, it's R_1 你好")

    assert words == "i do n't know , it 's r_1 你 好".split()


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126)))
def test_split_words_drops_only_whitespace(text):
    assert "".join(split_words(text)) == "".join(text.lower().split())
