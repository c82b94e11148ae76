"""Segmentation of a text into sentences of hashed word stems, with their character offsets."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cache

import numpy as np

from recrush.data.text_cleaning import UNSPACED_SCRIPT_RANGES
from recrush.features.text.sentences import find_sentence_ends
from recrush.reuse.normalization import NormalizedText, normalize_text, to_code_points
from recrush.reuse.spans import Span, SpanPair
from recrush.serialization.serializable import Serializable

STEM_LENGTH = 6  # Words are compared by this many leading letters.
STEM_LENGTH_MASK = 0b111  # The low bits of a stem hash hold the length of the stem.

# A shorter sentence joins the next one, and a longer one is split.
_MIN_SENTENCE_WORDS = 3
_MAX_SENTENCE_WORDS = 64

# The code of a character is one of the first two values, or its lowercase code point, with the
# flag set if its script has no spaces.
_SEPARATOR_CODE = 0
_IGNORED_CODE = 1
_UNSPACED_FLAG = 1 << 30

_COMBINING_MARKS = range(0x300, 0x370)
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)
_PARAGRAPH_BREAK_PATTERN = re.compile(r"\n[ \t\r]*\n")


@dataclass(frozen=True, eq=False)
class TokenizedText(Serializable, tag="tokenized_text"):
    """The words and sentences of a text.

    Attributes:
        stems: The uint32 hash of each word's stem, shape (word_count,).
        start_offsets: The offset of each word in the original text, shape (word_count,).
        end_offsets: The offset after each word, shape (word_count,).
        sentence_bounds: The index of each sentence's first word, followed by the word count.
    """

    stems: np.ndarray
    start_offsets: np.ndarray
    end_offsets: np.ndarray
    sentence_bounds: np.ndarray

    @property
    def word_count(self) -> int:
        """The number of words."""
        return len(self.stems)

    @property
    def sentence_count(self) -> int:
        """The number of sentences."""
        return len(self.sentence_bounds) - 1

    @property
    def sentence_lengths(self) -> np.ndarray:
        """The number of words in each sentence."""
        return np.diff(self.sentence_bounds)

    def remove_words(self, is_removed: np.ndarray) -> TokenizedText:
        """Return the text without the masked words. Each removal also ends a sentence."""
        new_indices = np.append(0, (~is_removed).cumsum())
        bounds = new_indices[np.append(self.sentence_bounds, np.flatnonzero(is_removed))]
        return self._select_words(~is_removed, np.unique(bounds))

    def slice_sentences(self, start: int, end: int) -> TokenizedText:
        """Return the sentences from index `start` up to `end`."""
        bounds = self.sentence_bounds[start : end + 1]
        return self._select_words(slice(bounds[0], bounds[-1]), bounds - bounds[0])

    def to_character_span(self, words: Span) -> Span:
        """Convert a span of words to offsets in the original text."""
        return Span(int(self.start_offsets[words.start]), int(self.end_offsets[words.end - 1]))

    def to_word_span(self, sentences: Span) -> Span:
        """Convert a span of sentences to a span of words."""
        bounds = self.sentence_bounds
        return Span(int(bounds[sentences.start]), int(bounds[sentences.end]))

    def to_sentence_span(self, words: Span) -> Span:
        """Return the smallest span of sentences that contains a span of words."""
        after_start, end = self.sentence_bounds.searchsorted([words.start + 1, words.end]).tolist()
        return Span(after_start - 1, end)

    def _select_words(
        self, selection: np.ndarray | slice, sentence_bounds: np.ndarray
    ) -> TokenizedText:
        return TokenizedText(
            self.stems[selection],
            self.start_offsets[selection],
            self.end_offsets[selection],
            sentence_bounds,
        )


def convert_to_words(
    sentences: SpanPair, suspect: TokenizedText, source: TokenizedText
) -> SpanPair:
    """Convert a pair of sentence spans to word spans, keeping its score."""
    return SpanPair.from_spans(
        suspect.to_word_span(sentences.suspect_span),
        source.to_word_span(sentences.source_span),
        sentences.score,
    )


def tokenize_text(normalized: NormalizedText) -> TokenizedText:
    """Split a text into words and sentences. The offsets refer to the text before normalization."""
    stems, start_offsets, end_offsets = _split_words(normalized.text)
    sentence_bounds = _find_sentence_bounds(normalized.text, start_offsets)
    if normalized.original_offsets is not None:
        start_offsets = normalized.original_offsets[start_offsets]
        end_offsets = normalized.original_offsets[end_offsets - 1] + 1
    return TokenizedText(
        stems, start_offsets.astype(np.int32), end_offsets.astype(np.int32), sentence_bounds
    )


def extract_sentences(text: str, tokens: TokenizedText) -> list[str]:
    """Return the sentences for an encoder: normalized, on one line, with final punctuation."""
    start_offsets = tokens.start_offsets[tokens.sentence_bounds[:-1]]
    end_offsets = tokens.end_offsets[tokens.sentence_bounds[1:] - 1] + 1
    normalized = normalize_text(text)
    if normalized.original_offsets is not None:
        start_offsets = normalized.original_offsets.searchsorted(start_offsets)
        end_offsets = normalized.original_offsets.searchsorted(end_offsets)
    single_line = re.sub(r"[\t-\r]", " ", normalized.text)
    return [
        unicodedata.normalize("NFC", single_line[start:end])
        for start, end in zip(start_offsets.tolist(), end_offsets.tolist(), strict=True)
    ]


def _split_words(text: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the stem hash, start offset and end offset of each word.

    Accents and hyphens are ignored. In scripts without spaces, each character is a word.
    """
    code_points = to_code_points(text)
    distinct_points = np.flatnonzero(np.bincount(code_points))
    code_table = np.zeros(distinct_points.max(initial=0) + 1, np.uint32)
    code_table[distinct_points] = [_encode_character(point) for point in distinct_points.tolist()]
    codes = code_table[code_points]

    retained_offsets = None
    if (codes == _IGNORED_CODE).any():
        retained_offsets = np.flatnonzero(codes != _IGNORED_CODE)
        codes = codes[retained_offsets]

    # Separators on both sides give every word two boundaries, and keep stems within bounds.
    padded_codes = np.pad(codes, (1, STEM_LENGTH))
    is_letter = np.not_equal(padded_codes, _SEPARATOR_CODE)
    is_unspaced = np.greater_equal(padded_codes, _UNSPACED_FLAG)
    continues_word = is_letter[1:] & is_letter[:-1] & ~(is_unspaced[1:] | is_unspaced[:-1])
    starts = np.flatnonzero(is_letter[1:] & ~continues_word)
    ends = np.flatnonzero(is_letter[:-1] & ~continues_word)
    stems = _hash_stems(padded_codes[1:], starts, ends - starts)
    if retained_offsets is None:
        return stems, starts, ends
    return stems, retained_offsets[starts], retained_offsets[ends - 1] + 1


def _hash_stems(codes: np.ndarray, starts: np.ndarray, word_lengths: np.ndarray) -> np.ndarray:
    """Hash the leading letters of each word. Saved indexes depend on the exact values."""
    hashes: np.ndarray = np.zeros(len(starts), np.uint32)
    for position in range(STEM_LENGTH):
        letters = codes[starts + position] * (word_lengths > position)
        hashes = (hashes ^ (hashes >> 15)) * _HASH_MULTIPLIER + letters
    stem_lengths = word_lengths.clip(max=STEM_LENGTH).astype(np.uint32)
    return ((hashes * _HASH_MULTIPLIER) & ~np.uint32(STEM_LENGTH_MASK)) | stem_lengths


@cache
def _encode_character(code_point: int) -> int:
    character = chr(code_point)
    if code_point in _COMBINING_MARKS or character in "-\u2010":
        return _IGNORED_CODE
    if not (character.isalnum() or unicodedata.category(character).startswith("M")):
        return _SEPARATOR_CODE
    lowercase = character.upper().lower()
    code = ord(lowercase) if len(lowercase) == 1 else code_point
    if re.match(f"[{UNSPACED_SCRIPT_RANGES}]", character):
        return code | _UNSPACED_FLAG
    return code


def _find_sentence_bounds(text: str, word_offsets: np.ndarray) -> np.ndarray:
    """Return the index of each sentence's first word, followed by the word count."""
    word_count = len(word_offsets)
    paragraph_offsets = [match.end() for match in _PARAGRAPH_BREAK_PATTERN.finditer(text)]
    candidates = np.unique(
        word_offsets.searchsorted([*find_sentence_ends(text), *paragraph_offsets])
    )
    bounds = [0]
    for end in [*candidates.tolist(), word_count]:
        length = end - bounds[-1]
        if length >= _MIN_SENTENCE_WORDS or (length > 0 and end == word_count):
            part_count = _count_sentence_parts(length)
            bounds += [end - length * part // part_count for part in reversed(range(part_count))]
    return np.array(bounds, np.int32)


def _count_sentence_parts(length: int) -> int:
    """Return into how many equal parts a sentence of `length` words is split."""
    if length <= 2 * _MAX_SENTENCE_WORDS:
        return math.ceil(length / _MAX_SENTENCE_WORDS)
    return length // (_MAX_SENTENCE_WORDS // 2)
