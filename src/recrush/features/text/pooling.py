"""From the rows of a text's words to its features: the kernel that dominates scoring."""

from typing import NamedTuple

import numpy as np

from recrush.features.text.vocabulary import TermCounts
from recrush.utils.jit import jit, prefetch_row

# A word's row fills two cache lines: int8 codes of two embeddings, then float32 values.
ROW_BYTES = 128
SEMANTIC_SIZE = 80  # from the pretrained table, or else from the corpus
TOPIC_SIZE = 16  # from the corpus
EMBEDDING_SIZE = SEMANTIC_SIZE + TOPIC_SIZE
# Indices into the float32 view of a row.
(
    WORD_SCORE,
    NGRAM_SCORE,
    GIBBERISH_VOTE,
    FOREIGN_SCRIPT_VOTE,
    WORD_NORM,
    NGRAM_NORM,
    EMBEDDING_SCALE,
) = range(EMBEDDING_SIZE // 4, EMBEDDING_SIZE // 4 + 7)

# The mean cosine between the n-gram vectors of two words of one text. It lets the norm of a text's
# n-gram vector be computed from those of its words.
NGRAM_OVERLAP = 0.002
MIN_NORM = 1e-6
PREFETCH_DISTANCE = np.uint64(32)  # in words


class PooledTerms(NamedTuple):
    """The features of texts. Each array has one entry or one row per text."""

    embeddings: np.ndarray  # the semantic and the topic embedding, each centered, at unit length
    lexical_scores: np.ndarray  # the sum over the word, n-gram and bigram tf-idf vectors
    gibberish_votes: np.ndarray  # above 0 for gibberish
    foreign_script_votes: np.ndarray  # above 0 for a text in another script
    word_norms: np.ndarray
    ngram_norms: np.ndarray


def allocate_rows(word_count: int, row_bytes: int = ROW_BYTES) -> np.ndarray:
    """Return zeroed int8 rows that are aligned to cache lines."""
    buffer = np.zeros(word_count * row_bytes + ROW_BYTES, np.int8)
    start = -buffer.ctypes.data % ROW_BYTES
    return buffer[start : start + word_count * row_bytes].reshape(word_count, row_bytes)


def pool_terms(
    counts: TermCounts,
    rows: np.ndarray,
    bigram_weights: np.ndarray,
    center: np.ndarray | None,
) -> PooledTerms:
    """Sum the `rows` of each text's words, and the `bigram_weights` of its bigrams.

    Without a `center`, return the embeddings from which it is to be subtracted.
    """
    embeddings, scalars = _pool_terms(
        counts.word_offsets,
        counts.word_ids,
        counts.term_frequencies,
        counts.bigram_offsets,
        counts.bigram_buckets,
        counts.bigram_norms,
        rows,
        rows.view(np.float32),
        bigram_weights,
        np.empty(0, np.float32) if center is None else center,
        EMBEDDING_SIZE,
    )
    return PooledTerms(embeddings, *scalars)


@jit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _normalize_vector(vector: np.ndarray) -> None:
    squared_norm = np.float32(0)
    for index in range(len(vector)):
        squared_norm += vector[index] * vector[index]
    factor = np.float32(1) / max(np.sqrt(squared_norm), np.float32(MIN_NORM))
    for index in range(len(vector)):
        vector[index] *= factor


@jit(fastmath={"contract"})
def _sum_embeddings(
    word_ids: np.ndarray,
    term_frequencies: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    vector: np.ndarray,
) -> None:
    """Overwrite `vector` with the weighted sum. Four words at a time share its loads and stores."""
    vector[:] = 0
    count = len(word_ids)
    for index in range(0, count - 3, 4):
        first, second = word_ids[index], word_ids[index + 1]
        third, fourth = word_ids[index + 2], word_ids[index + 3]
        first_scale = term_frequencies[index] * values[first, EMBEDDING_SCALE]
        second_scale = term_frequencies[index + 1] * values[second, EMBEDDING_SCALE]
        third_scale = term_frequencies[index + 2] * values[third, EMBEDDING_SCALE]
        fourth_scale = term_frequencies[index + 3] * values[fourth, EMBEDDING_SCALE]
        for dimension in range(len(vector)):
            vector[dimension] = (
                vector[dimension]
                + first_scale * np.float32(codes[first, dimension])
                + second_scale * np.float32(codes[second, dimension])
                + third_scale * np.float32(codes[third, dimension])
                + fourth_scale * np.float32(codes[fourth, dimension])
            )
    for index in range(count - count % 4, count):
        word = word_ids[index]
        scale = term_frequencies[index] * values[word, EMBEDDING_SCALE]
        for dimension in range(len(vector)):
            vector[dimension] += scale * np.float32(codes[word, dimension])


@jit(fastmath={"contract"}, error_model="numpy")
def _pool_terms(
    word_offsets: np.ndarray,
    word_ids: np.ndarray,
    term_frequencies: np.ndarray,
    bigram_offsets: np.ndarray,
    bigram_buckets: np.ndarray,
    bigram_norms: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    bigram_weights: np.ndarray,
    center: np.ndarray,
    embedding_size: int,
) -> tuple[np.ndarray, np.ndarray]:
    text_count = len(word_offsets) - 1
    last_index = np.uint64(len(word_ids) - 1)
    second_cache_lines = codes[:, ROW_BYTES // 2 :]
    embeddings = np.empty((text_count, embedding_size), np.float32)
    scalars = np.empty((5, text_count), np.float32)
    # Numba vectorizes a loop only if its length is unknown. It would unroll any other.
    vector = np.empty(embedding_size, np.float32)
    semantic_vector = vector[:SEMANTIC_SIZE]
    topic_vector = vector[SEMANTIC_SIZE:]
    # A separate pass, so that the bigram weights and the rows do not evict each other.
    for text in range(text_count):
        bigram_score = np.float32(0)
        for index in range(np.uint64(bigram_offsets[text]), np.uint64(bigram_offsets[text + 1])):
            bigram_score += bigram_weights[bigram_buckets[index]]
        scalars[0, text] = bigram_score / bigram_norms[text]

    for text in range(text_count):
        word_score = ngram_score = gibberish_vote = script_vote = np.float32(0)
        squared_word_norm = squared_ngram_norm = ngram_norm_sum = np.float32(0)
        for index in range(np.uint64(word_offsets[text]), np.uint64(word_offsets[text + 1])):
            word = word_ids[index]
            upcoming_word = word_ids[min(index + PREFETCH_DISTANCE, last_index)]
            prefetch_row(codes, np.uint64(upcoming_word))
            prefetch_row(second_cache_lines, np.uint64(upcoming_word))
            frequency = term_frequencies[index]
            word_score += frequency * values[word, WORD_SCORE]
            ngram_score += frequency * values[word, NGRAM_SCORE]
            gibberish_vote += frequency * values[word, GIBBERISH_VOTE]
            script_vote += frequency * values[word, FOREIGN_SCRIPT_VOTE]
            # A frequency below 1 is the probability of a count of 1, and so is its expected square.
            squared_frequency = frequency * max(frequency, np.float32(1))
            squared_word_norm += squared_frequency * values[word, WORD_NORM] ** 2
            squared_ngram_norm += squared_frequency * values[word, NGRAM_NORM] ** 2
            ngram_norm_sum += frequency * values[word, NGRAM_NORM]
        start, end = word_offsets[text], word_offsets[text + 1]
        _sum_embeddings(word_ids[start:end], term_frequencies[start:end], codes, values, vector)

        word_norm = max(np.sqrt(squared_word_norm), np.float32(MIN_NORM))
        squared_ngram_norm += np.float32(NGRAM_OVERLAP) * ngram_norm_sum * ngram_norm_sum
        ngram_norm = max(np.sqrt(squared_ngram_norm), np.float32(MIN_NORM))
        scalars[0, text] += word_score / word_norm + ngram_score / ngram_norm
        scalars[1, text] = gibberish_vote
        scalars[2, text] = script_vote
        scalars[3, text] = word_norm
        scalars[4, text] = ngram_norm

        _normalize_vector(semantic_vector)
        for dimension in range(SEMANTIC_SIZE, EMBEDDING_SIZE):
            vector[dimension] /= ngram_norm
        if len(center):
            for dimension in range(len(vector)):
                vector[dimension] -= center[dimension]
            _normalize_vector(semantic_vector)
            _normalize_vector(topic_vector)
        for dimension in range(len(vector)):
            embeddings[text, dimension] = vector[dimension]
    return embeddings, scalars
