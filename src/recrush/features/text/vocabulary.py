"""From cleaned bytes to counts of words and word bigrams, for fitting and for scoring."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from recrush.features.text.characters import (
    CHARACTER_CLASSES,
    HASH_COEFFICIENTS,
    LETTER,
    MAX_CLASSIFIED_CODE_POINT,
    MAX_WORD_LENGTH,
    SEPARATOR,
)
from recrush.utils.jit import jit, prefetch_row

BIGRAM_BITS = 20
BIGRAM_MULTIPLIERS = (np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9))
INITIAL_SLOT_BITS = 15
SLOTS_PER_WORD = 2
MAX_EFFECTIVE_LENGTH = 2048
TERM_FREQUENCIES = (1 + np.log(np.arange(MAX_EFFECTIVE_LENGTH + 1).clip(1))).astype(np.float32)


class TermCounts(NamedTuple):
    """The distinct words and all bigrams of texts, as compressed sparse rows."""

    word_offsets: np.ndarray  # (text + 1,)
    word_ids: np.ndarray  # indices into a `Vocabulary`
    term_frequencies: np.ndarray  # for each of `word_ids`: 1 + log(count), or the count below 1
    bigram_offsets: np.ndarray  # (text + 1,)
    bigram_buckets: np.ndarray  # one ends at each word
    bigram_norms: np.ndarray  # (text,): proportional to the length if a text is repeated
    keys: np.ndarray  # (text,): a uint64 hash of the sequence of words, or 0 if there is none


class Words(NamedTuple):
    """Distinct words. Word i has the code points from `offsets[i]` to `offsets[i + 1]`."""

    hashes: np.ndarray
    offsets: np.ndarray
    code_points: np.ndarray


class Vocabulary:
    """A hash table that gives each word the next id when it first occurs. It is not thread-safe."""

    def __init__(self) -> None:
        """Create an empty table."""
        self.word_count = 0
        # A slot holds a hash, or 0 if it is free; then the word id above a 32-bit counter.
        self._slots = np.zeros((1 << INITIAL_SLOT_BITS, 2), np.uint64)
        self._hashes = np.empty(self.capacity, np.uint64)
        self._offsets = np.zeros(self.capacity + 1, np.int64)
        self._code_points = np.empty(self.capacity * MAX_WORD_LENGTH, np.uint32)

    @property
    def capacity(self) -> int:
        """The number of words that fit without reallocation."""
        return len(self._slots) // SLOTS_PER_WORD

    def count_terms(
        self, texts: Sequence[bytes], effective_length: int = MAX_EFFECTIVE_LENGTH
    ) -> TermCounts:
        """Count the terms of cleaned `texts`, and add their new words.

        A text of more than `effective_length` words gets the expected counts of a sample of that
        many. So a long document scores like an average passage of it, and not like its best one.
        """
        data = np.frombuffer(b"".join(texts), np.uint8)
        text_offsets = np.array([0, *accumulate(map(len, texts))], np.uint64)
        while True:
            is_complete, self.word_count, counts = _count_terms(
                data,
                text_offsets,
                CHARACTER_CLASSES,
                self._slots,
                self._hashes,
                self._offsets,
                self._code_points,
                self.word_count,
                effective_length,
            )
            if is_complete:
                return TermCounts(*counts)
            self._grow()

    def get_words(self, start: int = 0, end: int | None = None) -> Words:
        """Return the words with a range of ids, truncated to `MAX_WORD_LENGTH` characters."""
        end = self.word_count if end is None else end
        offsets = self._offsets[start : end + 1]
        return Words(
            self._hashes[start:end],
            offsets - offsets[0],
            self._code_points[offsets[0] : offsets[-1]],
        )

    def _grow(self) -> None:
        words = self.get_words()
        self._slots = np.zeros((2 * len(self._slots), 2), np.uint64)
        _insert_words(self._slots, words.hashes)
        self._hashes = np.resize(self._hashes, self.capacity)
        self._offsets = np.resize(self._offsets, self.capacity + 1)
        self._code_points = np.empty(self.capacity * MAX_WORD_LENGTH, np.uint32)
        self._code_points[: len(words.code_points)] = words.code_points


# The kernels use unsigned indices, for which Numba omits its check for negative ones.
_ZERO = np.uint64(0)
_ONE = np.uint64(1)
_LOW_HALF = np.uint64(0xFFFFFFFF)
_HALF_BITS = np.uint64(32)
_MAX_CLASSIFIED = np.uint64(MAX_CLASSIFIED_CODE_POINT)


@jit
def _decode_character(data: np.ndarray, offset: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return the non-ASCII code point at `offset` of UTF-8 `data`, and the next offset."""
    first_byte = data[offset]
    continuation_count = 1 + (first_byte >= 0xE0) + (first_byte >= 0xF0)
    end = np.uint64(min(np.int64(offset) + 1 + continuation_count, len(data)))
    code_point = np.uint64(first_byte & 0x3F >> continuation_count)
    for index in range(offset + _ONE, end):
        code_point = code_point << np.uint64(6) | np.uint64(data[index] & 0x3F)
    return code_point, end


@jit
def _find_slot(slots: np.ndarray, word_hash: np.uint64) -> np.uint64:
    """Return the slot that holds `word_hash`, or else the free slot where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = word_hash >> _HALF_BITS & mask
    while slots[slot, 0] != word_hash and slots[slot, 0] != _ZERO:
        slot = slot + _ONE & mask
    return slot


@jit
def _insert_words(slots: np.ndarray, hashes: np.ndarray) -> None:
    for word_id in range(len(hashes)):
        slot = _find_slot(slots, hashes[word_id])
        slots[slot, 0] = hashes[word_id]
        slots[slot, 1] = np.uint64(word_id) << _HALF_BITS


@jit
def _split_words(
    data: np.ndarray, offset: np.uint64, end: np.uint64, classes: np.ndarray, tokens: np.ndarray
) -> np.uint64:
    """Write the hash and the end offset of each word to `tokens[1:]`, and return their number.

    Word boundaries are unpredictable, so the loop uses bit masks in place of branches.
    """
    token_count = word_hash = position = previous_letter_mask = _ZERO
    while offset < end:
        code_point = np.uint64(data[offset])
        if code_point < 0x80:
            offset += _ONE
            character_class = np.uint64(classes[code_point])
        else:
            code_point, offset = _decode_character(data, offset)
            character_class = np.uint64(classes[min(code_point, _MAX_CLASSIFIED)])
        letter_mask = _ZERO - (character_class & np.uint64(LETTER))
        continuation_mask = letter_mask & previous_letter_mask
        previous_letter_mask = letter_mask
        is_word = np.uint64(character_class != SEPARATOR)
        token_count += is_word & ~continuation_mask
        position = position + _ONE & continuation_mask
        coefficient = HASH_COEFFICIENTS[min(position, np.uint64(MAX_WORD_LENGTH - 1))]
        word_hash = (word_hash & continuation_mask) + code_point * coefficient
        index = token_count * is_word  # separators overwrite the unused first row
        tokens[index, 0] = word_hash
        tokens[index, 1] = offset
    return token_count


@jit
def _copy_word(
    data: np.ndarray, offset: np.uint64, end: np.uint64, classes: np.ndarray, output: np.ndarray
) -> int:
    """Write the code points from `offset` to `end`, without separators, and return their number."""
    length = 0
    while offset < end and length < MAX_WORD_LENGTH:
        if data[offset] < 0x80:
            code_point, offset = np.uint64(data[offset]), offset + _ONE
        else:
            code_point, offset = _decode_character(data, offset)
        if classes[min(code_point, _MAX_CLASSIFIED)] != SEPARATOR:
            output[length] = code_point
            length += 1
    return length


@jit
def _hash_bigrams(
    tokens: np.ndarray, token_count: np.uint64, buckets: np.ndarray, slots: np.ndarray
) -> np.uint64:
    """Write the bucket of the bigram that ends at each token, and return the sum of the hashes.

    Meanwhile, the words' `slots` are fetched into the CPU cache.
    """
    mask = np.uint64(len(slots) - 1)
    key = previous_hash = _ZERO
    for index in range(token_count):
        word_hash = tokens[index + _ONE, 0]
        prefetch_row(slots, word_hash >> _HALF_BITS & mask)
        bigram_hash = previous_hash * BIGRAM_MULTIPLIERS[0] + word_hash
        bigram_hash = (bigram_hash ^ bigram_hash >> _HALF_BITS) * BIGRAM_MULTIPLIERS[1]
        buckets[index] = bigram_hash >> np.uint64(64 - BIGRAM_BITS)
        key += bigram_hash
        previous_hash = word_hash
    return key


@jit
def _count_known_words(
    tokens: np.ndarray,
    token: np.uint64,
    token_count: np.uint64,
    slots: np.ndarray,
    used_slots: np.ndarray,
    used_count: np.uint64,
) -> tuple[np.uint64, np.uint64]:
    """Count words from `token` on, until a new one. Return its index, and the new `used_count`."""
    while token <= token_count:
        slot = _find_slot(slots, tokens[token, 0])
        if slots[slot, 0] == _ZERO:
            break
        used_slots[used_count] = slot
        used_count += np.uint64(slots[slot, 1] & _LOW_HALF == _ZERO)
        slots[slot, 1] += _ONE
        token += _ONE
    return token, used_count


@jit
def _collect_counts(
    slots: np.ndarray, word_ids: np.ndarray, term_frequencies: np.ndarray, scale: float
) -> None:
    """Replace the slots in `word_ids` with their ids, and move their counters to frequencies."""
    log_scale = np.log(scale) if scale < 1 else 0.0
    for index in range(np.uint64(len(word_ids))):
        entry = slots[word_ids[index], 1]
        slots[word_ids[index], 1] = entry & ~_LOW_HALF
        word_ids[index] = entry >> _HALF_BITS
        count = entry & _LOW_HALF
        if scale >= 1:
            term_frequencies[index] = TERM_FREQUENCIES[count]
        elif count < len(TERM_FREQUENCIES):
            # As 1 + log(x) <= x, the maximum selects x below 1 without a branch.
            linear = min(count * scale, 1.0)
            term_frequencies[index] = max(TERM_FREQUENCIES[count] + log_scale, linear)
        else:
            term_frequencies[index] = max(1 + np.log(count * scale), min(count * scale, 1.0))


@jit
def _count_terms(
    data: np.ndarray,
    text_offsets: np.ndarray,
    classes: np.ndarray,
    slots: np.ndarray,
    hashes: np.ndarray,
    offsets: np.ndarray,
    code_points: np.ndarray,
    word_count: int,
    effective_length: int,
) -> tuple[bool, int, tuple[np.ndarray, ...]]:
    """Return whether all new words fitted, the new `word_count`, and the `TermCounts` fields."""
    text_count = len(text_offsets) - 1
    max_length = _ZERO
    for text in range(text_count):
        max_length = max(max_length, text_offsets[text + 1] - text_offsets[text])
    # Pages that are never written take no memory.
    tokens = np.empty((np.int64(max_length) + 1, 2), np.uint64)
    word_ids = np.empty(len(data) + 1, np.uint32)
    term_frequencies = np.empty(len(data), np.float32)
    buckets = np.empty(len(data), np.uint32)
    word_offsets = np.empty(text_count + 1, np.int64)
    bigram_offsets = np.empty(text_count + 1, np.int64)
    bigram_norms = np.empty(text_count, np.float32)
    keys = np.empty(text_count, np.uint64)
    word_offsets[0] = bigram_offsets[0] = word_end = bigram_end = np.int64(0)
    is_complete = True

    for text in range(text_count):
        token_count = _split_words(
            data, text_offsets[text], text_offsets[text + 1], classes, tokens
        )
        tokens[0, 1] = text_offsets[text]
        keys[text] = _hash_bigrams(tokens, token_count, buckets[bigram_end:], slots)
        used_slots = word_ids[word_end:]
        token, used_count = _count_known_words(tokens, _ONE, token_count, slots, used_slots, _ZERO)
        while token <= token_count and word_count < len(hashes):
            word_hash = tokens[token, 0] = max(tokens[token, 0], _ONE)
            slot = _find_slot(slots, word_hash)
            slots[slot, 0] = hashes[word_count] = word_hash
            slots[slot, 1] = np.uint64(word_count) << _HALF_BITS
            start = offsets[word_count]
            word_count += 1
            offsets[word_count] = start + _copy_word(
                data, tokens[token - _ONE, 1], tokens[token, 1], classes, code_points[start:]
            )
            token, used_count = _count_known_words(
                tokens, token, token_count, slots, used_slots, used_count
            )
        scale = min(effective_length, MAX_EFFECTIVE_LENGTH) / max(token_count, _ONE)
        _collect_counts(slots, used_slots[:used_count], term_frequencies[word_end:], scale)
        if token <= token_count:
            is_complete = False
            break
        word_offsets[text + 1] = word_end = word_end + np.int64(used_count)
        bigram_offsets[text + 1] = bigram_end = bigram_end + np.int64(token_count)
        effective_count = min(max(float(used_count), 1.0), float(effective_length))
        bigram_norms[text] = max(token_count, _ONE) / np.sqrt(effective_count)

    counts = (
        word_offsets,
        word_ids[:word_end],
        term_frequencies[:word_end],
        bigram_offsets,
        buckets[:bigram_end],
        bigram_norms,
        keys,
    )
    return is_complete, word_count, counts
