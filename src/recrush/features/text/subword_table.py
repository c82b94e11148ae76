"""Embeddings of whole words, as sums of a pretrained table's WordPiece embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from recrush.features.text.characters import HASH_COEFFICIENTS, MAX_WORD_LENGTH
from recrush.features.text.vocabulary import Words
from recrush.serialization.serializable import Serializable
from recrush.utils.jit import jit

CONTINUATION_PREFIX = "##"
CONTINUATION_HASH = np.uint64(0x94D049BB133111EB)  # is added to the hash of a token inside a word
INT8_MAX = 127
MIN_SCALE = 1e-30


@dataclass(frozen=True, eq=False)
class SubwordTable(Serializable, tag="subword_table"):
    """The tokens of a static table, by hash, and their quantized embeddings.

    A model holds its own projected copy, so scoring needs neither the hub nor a tokenizer library.

    Attributes:
        name: The hub name and the revision of the source, as `NAME@REVISION`.
        token_hashes: Ascending, shape (token,).
        codes: int8, shape (token, dimension).
        scales: What each row of `codes` is multiplied by, shape (token,).
    """

    name: str
    token_hashes: np.ndarray
    codes: np.ndarray
    scales: np.ndarray

    def __post_init__(self) -> None:
        """Check the shapes, because the kernels do not check their indices."""
        shape = self.token_hashes.shape
        if self.codes.ndim != 2 or not self.codes.shape[:1] == self.scales.shape == shape != (0,):
            raise ValueError("the arrays of its subword table have different lengths")

    @classmethod
    def from_embeddings(cls, name: str, token_hashes: np.ndarray, embeddings: np.ndarray) -> Self:
        """Quantize `embeddings`, which are in the order of the ascending `token_hashes`."""
        return cls(name, token_hashes, *quantize_rows(embeddings))

    def embed_words(self, words: Words) -> tuple[np.ndarray, np.ndarray]:
        """Return each word's embedding, and its mean number of characters per token."""
        offsets, token_indices = split_into_tokens(words, self.token_hashes)
        return _sum_embeddings(words.offsets, offsets, token_indices, self.codes, self.scales)


def hash_tokens(tokens: Sequence[str]) -> np.ndarray:
    """Return the hash of each WordPiece token. That of a whole word equals its `Words` hash."""
    strings = np.array(tokens, f"U{MAX_WORD_LENGTH}")
    code_points = strings.view(np.uint32).reshape(len(tokens), MAX_WORD_LENGTH)
    is_continuation = np.strings.startswith(strings, CONTINUATION_PREFIX)
    hashes = code_points @ HASH_COEFFICIENTS
    suffixes = code_points[is_continuation, len(CONTINUATION_PREFIX) :]
    hashes[is_continuation] = suffixes @ HASH_COEFFICIENTS[: suffixes.shape[1]] + CONTINUATION_HASH
    return hashes


def split_into_tokens(words: Words, token_hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split each word by greedy longest match, skipping the characters that start no token.

    Returns:
        Compressed sparse rows: the offsets of the words, and indices into `token_hashes`.
    """
    return _split_into_tokens(words.offsets, words.code_points, token_hashes)


def quantize_rows(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return int8 codes and a float32 scale for each row, whose product approximates `vectors`."""
    codes = np.empty(vectors.shape, np.int8)
    return codes, write_codes(vectors, codes)


@jit(error_model="numpy")
def write_codes(vectors: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Write `quantize_rows` of `vectors` to the leading columns of `codes`. Return the scales."""
    scales = np.empty(len(vectors), np.float32)
    for row in range(len(vectors)):
        largest = np.float32(0)
        for dimension in range(vectors.shape[1]):
            largest = max(largest, abs(vectors[row, dimension]))
        scales[row] = largest / np.float32(INT8_MAX)
        divisor = max(scales[row], np.float32(MIN_SCALE))
        for dimension in range(vectors.shape[1]):
            codes[row, dimension] = np.rint(vectors[row, dimension] / divisor)
    return scales


@jit
def _split_into_tokens(
    offsets: np.ndarray, code_points: np.ndarray, token_hashes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    token_offsets = np.empty(len(offsets), np.int64)
    token_indices = np.empty(len(code_points), np.int32)
    prefix_hashes = np.empty(MAX_WORD_LENGTH + 1, np.uint64)
    token_offsets[0] = token_count = 0
    for word in range(len(offsets) - 1):
        start = offsets[word]
        while start < offsets[word + 1]:
            length = offsets[word + 1] - start
            prefix_hashes[0] = CONTINUATION_HASH if start > offsets[word] else np.uint64(0)
            for position in range(length):
                term = np.uint64(code_points[start + position]) * HASH_COEFFICIENTS[position]
                prefix_hashes[position + 1] = prefix_hashes[position] + term
            while length:
                index = search_sorted(token_hashes, prefix_hashes[length])
                if token_hashes[index] == prefix_hashes[length]:
                    token_indices[token_count] = index
                    token_count += 1
                    break
                length -= 1
            start += max(length, 1)
        token_offsets[word + 1] = token_count
    return token_offsets, token_indices[:token_count]


@jit
def search_sorted(values: np.ndarray, target: np.uint64) -> np.uint64:
    """Return the last index whose value is at most `target`, or 0. It has no branch to predict."""
    index = np.uint64(0)
    size = np.uint64(len(values))
    while size > 1:
        half = size >> np.uint64(1)
        index += half * np.uint64(values[index + half] <= target)
        size -= half
    return index


@jit
def _sum_embeddings(
    word_offsets: np.ndarray,
    token_offsets: np.ndarray,
    token_indices: np.ndarray,
    codes: np.ndarray,
    scales: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    sums = np.zeros((len(word_offsets) - 1, codes.shape[1]), np.float32)
    token_lengths = np.empty(len(sums), np.float64)
    for word in range(len(sums)):
        for index in range(token_offsets[word], token_offsets[word + 1]):
            token = token_indices[index]
            for dimension in range(codes.shape[1]):
                sums[word, dimension] += scales[token] * np.float32(codes[token, dimension])
        token_count = token_offsets[word + 1] - token_offsets[word]
        length = word_offsets[word + 1] - word_offsets[word]
        token_lengths[word] = length / token_count if token_count else 0
    return sums, token_lengths
