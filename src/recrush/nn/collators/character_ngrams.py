"""Vectorized hashing of the character n-grams of words."""

from collections.abc import Sequence

import numpy as np

NGRAM_ORDERS = (2, 3, 4)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_character_ngrams(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the hash and the word index of every n-gram, in order of position.

    Each word is padded with a space at both ends. Saved models store these hashes.
    """
    encoded = "".join([f" {word} " for word in words]).encode("utf-32-le", "surrogatepass")
    padding = bytes(4 * max(NGRAM_ORDERS))
    code_points = np.frombuffer(encoded + padding, np.uint32).astype(np.uint64)
    padded_lengths = np.fromiter(map(len, words), int, len(words)) + 2
    word_indices = np.arange(len(words)).repeat(padded_lengths)  # (position,)
    position_count = len(word_indices)

    hashes = np.empty((position_count, len(NGRAM_ORDERS)), np.uint64)
    rolling_hashes = code_points[:position_count] * _HASH_MULTIPLIER
    for column, order in enumerate(NGRAM_ORDERS):
        last_characters = code_points[order - 1 :][:position_count]
        mixed = rolling_hashes ^ (rolling_hashes >> 29)
        rolling_hashes = (mixed + last_characters) * _HASH_MULTIPLIER
        hashes[:, column] = rolling_hashes

    remaining = padded_lengths.cumsum()[word_indices] - np.arange(position_count)
    is_within_word = remaining[:, None] >= np.array(NGRAM_ORDERS)  # (position, order)
    return hashes[is_within_word], word_indices.repeat(is_within_word.sum(1))
