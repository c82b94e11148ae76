"""Tests that obfuscation does not hide a copy."""

import textwrap
import unicodedata

import pytest

from recrush import find_reuse
from tests.support.documents import CHINESE, RUSSIAN, assert_contains_verbatim, generate_prose
from tests.support.reuse import COPIED_PASSAGE, SOURCES

FULLWIDTH_OFFSET = 0xFEE0
OBFUSCATIONS = {
    "cyrillic": lambda text: text.translate(str.maketrans("aeopcxT", "аеорсхТ")),
    "greek": lambda text: text.translate(str.maketrans("oi", "οι")),
    "invisible": lambda text: "\u200b".join(text).replace("e", "e\u2060\xad"),
    "uppercase": str.upper,
    "no_sentences": lambda text: text.lower().replace(". ", " "),
    "wrapped": lambda text: textwrap.fill(text, 30).replace("\n", "\r\n"),
    "hyphenated": lambda text: (
        text.replace(" ", "\n\n").replace("ti", "-\nti").replace("\n-\n", "\n")
    ),
    "fullwidth": lambda text: "".join(
        chr(ord(character) + FULLWIDTH_OFFSET) if character.isalpha() else character
        for character in text
    ),
    "accents": lambda text: unicodedata.normalize("NFD", text.replace("e", "é")),
}


@pytest.mark.parametrize("obfuscation", OBFUSCATIONS)
def test_obfuscated_copy_is_verbatim(obfuscation):
    obfuscated = OBFUSCATIONS[obfuscation](COPIED_PASSAGE)

    [match] = find_reuse([f"😀 {generate_prose(6)} {obfuscated} {generate_prose(7)}"], SOURCES)

    assert match.kind == "verbatim"
    assert match.source_text == COPIED_PASSAGE
    assert match.suspect_text == obfuscated


@pytest.mark.parametrize(
    ("source", "copy"),
    [
        pytest.param(RUSSIAN, RUSSIAN.replace("о", "o").upper(), id="russian_with_homoglyphs"),
        pytest.param(CHINESE, CHINESE, id="chinese"),
    ],
)
def test_copy_in_non_latin_script_is_verbatim(source, copy):
    [match] = find_reuse([f"12. {copy}"], [source])

    assert match.kind == "verbatim"
    assert match.source_text == source


def test_markdown_markup_does_not_interrupt_a_copy(working_directory):
    words = generate_prose(5).split()
    words[9] = f"[{words[9]}](https://example.org/a/long/path)"
    words[20] = f"**{words[20]}**"
    body = textwrap.fill(" ".join(words), break_long_words=False)
    (working_directory / "notes.md").write_text(f"# Notes\n\n{body}")

    assert_contains_verbatim("notes.md", generate_prose(5))
