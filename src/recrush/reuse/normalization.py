"""Removal of what can obfuscate a copy: markup, invisible characters and homoglyphs."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from recrush.data.text_cleaning import ANSI_COLOR_PATTERN, HTML_TAG_PATTERN, MARKDOWN_LINK_PATTERN

# Letters at the same index of a pair of strings are homoglyphs.
_CYRILLIC_HOMOGLYPHS = "асеіјорѕхуԁһӏԛԝкАВСЕНІЈКМОРЅТХУ"
_CYRILLIC_AS_LATIN = "aceijopsxydhlqwkABCEHIJKMOPSTXY"
_GREEK_HOMOGLYPHS = "αιορυνκχΑΒΕΖΗΙΚΜΝΟΡΤΥΧ"
_GREEK_AS_LATIN = "aiopuvkxABEZHIKMNOPTYX"
_GREEK_AS_CYRILLIC = _GREEK_AS_LATIN.translate(
    str.maketrans(_CYRILLIC_AS_LATIN, _CYRILLIC_HOMOGLYPHS)
)
_HOMOGLYPH_DELETION_TABLE = dict.fromkeys(
    map(ord, _CYRILLIC_HOMOGLYPHS + _CYRILLIC_AS_LATIN + _GREEK_HOMOGLYPHS + _GREEK_AS_LATIN)
)


@dataclass(frozen=True)
class _Script:
    letter_pattern: re.Pattern[str]
    translation_table: dict[int, int]  # From the homoglyphs of other scripts to this script.


_LATIN = _Script(
    re.compile("[a-zA-Z]"),
    str.maketrans(_CYRILLIC_HOMOGLYPHS + _GREEK_HOMOGLYPHS, _CYRILLIC_AS_LATIN + _GREEK_AS_LATIN),
)
_CYRILLIC = _Script(
    re.compile("[\u0400-\u052f]"),
    str.maketrans(
        _CYRILLIC_AS_LATIN + _GREEK_HOMOGLYPHS, _CYRILLIC_HOMOGLYPHS + _GREEK_AS_CYRILLIC
    ),
)
_GREEK = _Script(re.compile("[\u0370-\u03ff]"), str.maketrans(_GREEK_AS_LATIN, _GREEK_HOMOGLYPHS))
_SCRIPTS = (_LATIN, _CYRILLIC, _GREEK)
_SCRIPT_SAMPLE_LENGTH = 20_000

_WORD_PATTERN = re.compile(r"(?:[^\W\d_]|[\u0300-\u036f])+")
_HYPHENATION_PATTERN = re.compile(
    r"[-\u2010\xad](?<=[^\W\d_].)[ \t]*(?:\r\n|[\r\n])[ \t]*(?=[^\W\d_])"
)
# A pattern runs only on a text that contains its key, which is much faster to search for.
_REMOVED_PATTERNS = {
    "<": HTML_TAG_PATTERN,
    "](": MARKDOWN_LINK_PATTERN,
    "\x1b": ANSI_COLOR_PATTERN,
    "\n": _HYPHENATION_PATTERN,
}
# Invisible, although their Unicode category is not Cf.
_INVISIBLE_CHARACTERS = "\u034f\u115f\u1160\u17b4\u17b5\u3164\uffa0"
_VARIATION_SELECTORS = range(0xFE00, 0xFE10)


class NormalizedText(NamedTuple):
    """A normalized text, with the mapping back to the original.

    Attributes:
        text: The normalized text.
        original_offsets: The offset in the original of each character of `text`, followed by the
            original's length. None if the text is unchanged.
    """

    text: str
    original_offsets: np.ndarray | None


def normalize_text(text: str) -> NormalizedText:
    """Remove markup, hyphenation and invisible characters, apply NFKD and replace homoglyphs."""
    removed_spans = [
        match.span()
        for trigger, pattern in _REMOVED_PATTERNS.items()
        if trigger in text
        for match in pattern.finditer(text)
    ]
    if text.isascii() and not removed_spans:
        return NormalizedText(text, None)

    code_points = to_code_points(text).copy()
    output_lengths = np.ones(len(text), int)  # How many characters each input character becomes.
    for start, end in removed_spans:
        # A tag or a link target separates words, so it leaves one space.
        first_removed = start + 1 if text[start] in "<]" else start
        code_points[start] = ord(" ")
        output_lengths[first_removed:end] = 0

    non_ascii_indices = np.flatnonzero((code_points > 127) & (output_lengths > 0))
    distinct_points, form_ids = np.unique(code_points[non_ascii_indices], return_inverse=True)
    forms = [_normalize_code_point(code_point) for code_point in distinct_points.tolist()]
    form_lengths = np.array([len(form) for form in forms], int)
    output_lengths[non_ascii_indices] = form_lengths[form_ids]

    original_offsets = np.arange(len(text)).repeat(output_lengths)
    output = code_points[original_offsets]
    output_starts = output_lengths.cumsum()[non_ascii_indices] - output_lengths[non_ascii_indices]
    joined_forms = "".join(forms)
    form_points = to_code_points(joined_forms)
    form_starts = (form_lengths.cumsum() - form_lengths)[form_ids]
    for position in range(form_lengths.max(initial=0)):
        mask = form_lengths[form_ids] > position
        output[output_starts[mask] + position] = form_points[form_starts[mask] + position]

    normalized = output.tobytes().decode("utf-32-le")
    if any(script.letter_pattern.search(joined_forms) for script in (_CYRILLIC, _GREEK)):
        normalized = _normalize_homoglyphs(normalized)
    return NormalizedText(normalized, np.append(original_offsets, len(text)))


def to_code_points(text: str) -> np.ndarray:
    """Return the code points of `text` as a read-only uint32 array, lone surrogates included."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


@cache
def _normalize_code_point(code_point: int) -> str:
    """Return the NFKD form of `code_point`, or "" if it is invisible."""
    character = chr(code_point)
    is_invisible = (
        unicodedata.category(character) in ("Cf", "Cs")
        or character in _INVISIBLE_CHARACTERS
        or code_point in _VARIATION_SELECTORS
    )
    return "" if is_invisible else unicodedata.normalize("NFKD", character)


def _normalize_homoglyphs(text: str) -> str:
    """Rewrite each word of a mixed-script text in a single script."""
    if sum(script.letter_pattern.search(text) is not None for script in _SCRIPTS) < 2:
        return text
    main_script = _detect_script(text[:_SCRIPT_SAMPLE_LENGTH]) or _LATIN
    detect_word_script = cache(_detect_script)
    return "\n".join(
        _normalize_line(line, main_script, detect_word_script) for line in text.split("\n")
    )


def _normalize_line(
    line: str, main_script: _Script, detect_word_script: Callable[[str], _Script | None]
) -> str:
    """Replace homoglyphs. A word that has only homoglyphs takes the previous word's script."""
    if main_script is _LATIN and line.isascii():
        return line
    script = main_script

    def translate_word(match: re.Match[str]) -> str:
        nonlocal script
        word = match.group()
        script = detect_word_script(word) or script
        return word.translate(script.translation_table)

    return _WORD_PATTERN.sub(translate_word, line)


def _detect_script(text: str) -> _Script | None:
    """Return the most frequent script among the letters that have no homoglyph, if any."""
    unambiguous_text = text.translate(_HOMOGLYPH_DELETION_TABLE)
    counts = [len(script.letter_pattern.findall(unambiguous_text)) for script in _SCRIPTS]
    return _SCRIPTS[counts.index(max(counts))] if any(counts) else None
