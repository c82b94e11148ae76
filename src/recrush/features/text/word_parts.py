"""What the spelling of a word determines: its character n-grams, its script and its type."""

from typing import NamedTuple, Self

import numpy as np

from recrush.features.text.characters import (
    HASH_COEFFICIENTS,
    MAX_CLASSIFIED_CODE_POINT,
    SCRIPT_INDICES,
)
from recrush.features.text.vocabulary import Words
from recrush.utils.jit import jit

NGRAM_BITS = 21
MIN_NGRAM_LENGTH = 3
MAX_NGRAM_LENGTH = 5
PADDING = ord(" ")  # precedes and follows each word
MIN_IDENTIFIER_LENGTH = 4
FIRST_DIGIT = ord("0")
LAST_DIGIT = ord("9")


class WordParts(NamedTuple):
    """The parts of each word. The n-grams are compressed sparse rows, and no row is empty."""

    ngram_offsets: np.ndarray  # (word + 1,)
    ngram_buckets: np.ndarray
    lengths: np.ndarray  # (word,), in characters
    script_indices: np.ndarray  # (word,), of the first character
    is_identifier: np.ndarray  # (word,): long, with a digit; such as a part of a UUID

    @classmethod
    def from_words(cls, words: Words) -> Self:
        """Analyze `words`."""
        return cls(*_analyze_words(words.offsets, words.code_points, SCRIPT_INDICES))


@jit
def _analyze_words(
    offsets: np.ndarray, code_points: np.ndarray, scripts_by_code_point: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    word_count = len(offsets) - 1
    ngram_offsets = np.empty(word_count + 1, np.int64)
    buckets = np.empty((MAX_NGRAM_LENGTH - MIN_NGRAM_LENGTH + 1) * len(code_points), np.uint32)
    lengths = np.empty(word_count, np.int32)
    script_indices = np.empty(word_count, np.uint8)
    is_identifier = np.empty(word_count, np.bool_)
    ngram_offsets[0] = ngram_count = 0
    for word in range(word_count):
        start = offsets[word]
        end = offsets[word + 1]
        has_digit = False
        for first in range(start - 1, end):
            has_digit |= first >= start and FIRST_DIGIT <= code_points[first] <= LAST_DIGIT
            ngram_hash = np.uint64(0)
            for position in range(min(MAX_NGRAM_LENGTH, end + 1 - first)):
                index = first + position
                code_point = code_points[index] if start <= index < end else PADDING
                ngram_hash += np.uint64(code_point) * HASH_COEFFICIENTS[position]
                if position + 1 >= MIN_NGRAM_LENGTH:
                    buckets[ngram_count] = ngram_hash >> np.uint64(64 - NGRAM_BITS)
                    ngram_count += 1
        ngram_offsets[word + 1] = ngram_count
        lengths[word] = end - start
        first_code_point = min(code_points[start], MAX_CLASSIFIED_CODE_POINT)
        script_indices[word] = scripts_by_code_point[first_code_point]
        is_identifier[word] = has_digit and end - start >= MIN_IDENTIFIER_LENGTH
    return ngram_offsets, buckets[:ngram_count], lengths, script_indices, is_identifier
