"""A bounded cache of one row per word, so that a word is analyzed only when it first occurs."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from recrush.features.text.pooling import ROW_BYTES, allocate_rows
from recrush.features.text.vocabulary import TermCounts, Vocabulary, Words

MAX_WORD_COUNT = 200_000  # above this, the cache is emptied before the next batch
MAX_CACHE_BYTES = 1 << 28  # the same, for the long rows of a router with many classes
WORD_BLOCK_SIZE = 1 << 14  # new words are analyzed in blocks, which bounds temporary memory


class WordCache(threading.local):
    """Each thread has its own words and rows. A pickled cache is empty."""

    _vocabulary: Vocabulary
    _rows: np.ndarray
    _row_count: int

    def __init__(self, row_bytes: int = ROW_BYTES) -> None:
        """Create an empty cache."""
        self._row_bytes = row_bytes
        self._clear()

    def __reduce__(self) -> tuple[type[WordCache], tuple[int]]:
        """Pickle as an empty cache."""
        return WordCache, (self._row_bytes,)

    def count_terms(
        self,
        texts: Sequence[bytes],
        effective_length: int,
        build_rows: Callable[[Words], np.ndarray],
    ) -> tuple[TermCounts, np.ndarray]:
        """Return the terms of cleaned `texts`, and the rows that their word ids select.

        Args:
            texts: Cleaned texts.
            effective_length: See `Vocabulary.count_terms`.
            build_rows: Returns the rows of new words. Each row must depend only on its word.
        """
        max_word_count = min(MAX_WORD_COUNT, MAX_CACHE_BYTES // self._row_bytes)
        # The counts differ if an exception interrupted an earlier call.
        if not self._row_count == self._vocabulary.word_count <= max_word_count:
            self._clear()
        vocabulary = self._vocabulary
        counts = vocabulary.count_terms(texts, effective_length)
        if vocabulary.word_count > len(self._rows):
            rows = allocate_rows(vocabulary.capacity, self._row_bytes)
            rows[: self._row_count] = self._rows[: self._row_count]
            self._rows = rows
        for start in range(self._row_count, vocabulary.word_count, WORD_BLOCK_SIZE):
            end = min(start + WORD_BLOCK_SIZE, vocabulary.word_count)
            self._rows[start:end] = build_rows(vocabulary.get_words(start, end))
            self._row_count = end
        return counts, self._rows

    def _clear(self) -> None:
        self._vocabulary = Vocabulary()
        self._rows = allocate_rows(0, self._row_bytes)
        self._row_count = 0
