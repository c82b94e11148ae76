"""Token unigrams, bigrams and trigrams, hashed into a fixed number of buckets."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recrush.nn.subwords.byte_level_bpe import VOCABULARY_SIZE

NGRAM_ORDER_COUNT = 3
HASH_BITS = 21
# A unigram's bucket is its token id. Longer n-grams share the buckets after those.
BUCKET_COUNT = VOCABULARY_SIZE + (1 << HASH_BITS)
HASH_MULTIPLIER = np.uint32(0x9E3779B1)
HASH_XOR_SHIFT = 15


@dataclass(frozen=True)
class HashedNgrams:
    """The n-grams of a batch of texts. One n-gram of each order ends at every token."""

    bucket_ids: np.ndarray  # (order, token)
    offsets: np.ndarray  # text i has the tokens from offsets[i] to offsets[i + 1]
    norms: np.ndarray  # (text,): divides a text's counts, so that repeating it changes nothing

    @classmethod
    def from_token_ids(cls, token_ids: np.ndarray, offsets: np.ndarray, norms: np.ndarray) -> Self:
        """Hash the n-grams of concatenated texts. No n-gram spans two texts."""
        bucket_ids = np.empty((NGRAM_ORDER_COUNT, len(token_ids)), np.uint32)
        bucket_ids[0] = token_ids
        text_starts = offsets[offsets < len(token_ids)]
        hashes = token_ids * HASH_MULTIPLIER
        for order in range(1, NGRAM_ORDER_COUNT):
            # Extend the hash of the shorter n-gram that ends at the previous token.
            extended = np.empty_like(hashes)
            np.bitwise_xor(hashes[:-1], hashes[:-1] >> HASH_XOR_SHIFT, out=extended[1:])
            extended[text_starts] = order
            extended *= HASH_MULTIPLIER
            extended += token_ids
            extended *= HASH_MULTIPLIER
            hashes = extended
            np.add(hashes >> (32 - HASH_BITS), VOCABULARY_SIZE, out=bucket_ids[order])
        return cls(bucket_ids.view(np.int32), offsets, norms)
