"""Fit a `TextFeaturizer` to a corpus, and compute the features of that corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from recrush.features.distances import normalize_rows
from recrush.features.protocols import SentenceEncoder
from recrush.features.text.featurizer import (
    MAX_DOCUMENT_COUNT,
    TextFeaturizer,
    WordFeatures,
    build_word_rows,
    remove_punctuation,
)
from recrush.features.text.pooling import (
    EMBEDDING_SIZE,
    SEMANTIC_SIZE,
    TOPIC_SIZE,
    PooledTerms,
    pool_terms,
)
from recrush.features.text.subword_table import SubwordTable, hash_tokens, split_into_tokens
from recrush.features.text.term_matrices import TermMatrices
from recrush.features.text.vocabulary import (
    BIGRAM_BITS,
    MAX_EFFECTIVE_LENGTH,
    TermCounts,
    Vocabulary,
    Words,
)
from recrush.features.text.word_parts import WordParts
from recrush.utils.hashing import isin_sorted

EFFECTIVE_LENGTH_QUANTILE = 0.9
BYTES_PER_WORD = 4
MIN_EFFECTIVE_LENGTH = 24
# A table applies to a corpus if its tokens include this fraction of the longer words, which
# excludes other languages.
MIN_TABLE_COVERAGE = 0.3
MIN_COVERAGE_WORD_LENGTH = 4
TABLE_PRIOR_TEXT_COUNT = 500  # the weight of the table's own covariance, in texts
TABLE_PRIOR_STRIDE = 8
MAX_PROJECTION_TEXT_COUNT = 3000
MIN_LSA_TEXT_COUNT = 100
TEXTS_PER_LSA_DIMENSION = 8
LSA_OVERSAMPLING = 16
LSA_ITERATIONS = 2
MAX_LSA_TEXT_COUNT = 8000
MAX_EMBEDDED_WORD_COUNT = 30_000


class PretrainedTable(Protocol):
    """One embedding for each token of a WordPiece vocabulary."""

    @property
    def name(self) -> str:
        """The hub name."""

    @property
    def revision(self) -> str:
        """The commit hash."""

    @property
    def tokens(self) -> list[str]:
        """The vocabulary, with its whole words roughly in order of frequency."""

    @property
    def embeddings(self) -> np.ndarray:
        """Shape (token, dimension)."""


@dataclass(frozen=True)
class TextEncoders:
    """The pretrained sources of text embeddings that a fit may use."""

    table: PretrainedTable | None = None
    sentence_encoder: SentenceEncoder | None = None


@dataclass(frozen=True)
class CorpusFeatures:
    """A fitted featurizer, and what it computes for the texts of its corpus."""

    featurizer: TextFeaturizer
    counts: TermCounts
    words: WordFeatures
    matrices: TermMatrices
    embeddings: np.ndarray  # (text, dimension); the last `TOPIC_SIZE` dimensions are the topic


def fit_corpus_features(
    texts: Sequence[bytes],
    is_train: np.ndarray,
    independent_indices: np.ndarray,
    encoders: TextEncoders,
    ignored_punctuation: str = "",
    idf_exponent: float = 1.0,
) -> CorpusFeatures:
    """Fit a featurizer, and apply it to all cleaned `texts`.

    Args:
        texts: Cleaned texts, in a random order within each class.
        is_train: Which texts determine the document frequencies and the center.
        independent_indices: The training texts that determine the embeddings: none that is
            synthetic, and no two that are parts of one text.
        encoders: The pretrained models.
        ignored_punctuation: The characters to remove from each text.
        idf_exponent: See `TextFeaturizer`.
    """
    texts = remove_punctuation(texts, ignored_punctuation)
    vocabulary = Vocabulary()
    effective_length = _select_effective_length([texts[index] for index in independent_indices])
    counts = vocabulary.count_terms(texts, effective_length)
    words = vocabulary.get_words()
    featurizer = replace(
        _count_documents(counts, words, is_train, effective_length),
        ignored_punctuation=ignored_punctuation,
        idf_exponent=idf_exponent,
    )
    features = featurizer.describe_words(words)
    matrices = TermMatrices.from_counts(counts, features, _pool(counts, features), is_train)

    table = None
    if encoders.table and not encoders.sentence_encoder:
        sample = _sample_evenly(independent_indices, MAX_PROJECTION_TEXT_COUNT)
        table = _project_table(encoders.table, words, matrices.take(sample))
    has_semantic_source = table is not None or encoders.sentence_encoder is not None
    word_ids, corpus_embeddings = _fit_lsa(
        matrices.take(_sample_evenly(independent_indices, MAX_LSA_TEXT_COUNT)),
        TOPIC_SIZE if has_semantic_source else SEMANTIC_SIZE,
    )
    if table is None:
        corpus_embeddings = _repeat_topic_dimensions(corpus_embeddings)
    order = words.hashes[word_ids].argsort()
    featurizer = replace(
        featurizer,
        subword_table=table,
        was_table_unavailable=not (encoders.table or encoders.sentence_encoder),
        embedded_hashes=words.hashes[word_ids[order]],
        corpus_embeddings=corpus_embeddings[order].astype(np.float16),
    )

    features = featurizer.describe_words(words)
    uncentered = _pool(counts, features).embeddings
    center = uncentered[is_train].mean(0)
    center[SEMANTIC_SIZE:] = uncentered[independent_indices, SEMANTIC_SIZE:].mean(0)
    embeddings = _pool(counts, features, center).embeddings
    featurizer = replace(featurizer, center=center)
    if encoders.sentence_encoder:
        vectors = encoders.sentence_encoder.embed(texts)
        sentence_center = vectors[is_train].mean(0)
        featurizer = replace(
            featurizer, sentence_encoder=encoders.sentence_encoder, sentence_center=sentence_center
        )
        vectors = normalize_rows(vectors - sentence_center)
        embeddings = np.hstack([vectors, embeddings[:, SEMANTIC_SIZE:]])
    return CorpusFeatures(featurizer, counts, features, matrices, embeddings)


def _select_effective_length(texts: list[bytes]) -> int:
    """Return a number of words that few of `texts` exceed."""
    byte_count = np.quantile([len(text) for text in texts], EFFECTIVE_LENGTH_QUANTILE)
    return int(np.clip(byte_count / BYTES_PER_WORD, MIN_EFFECTIVE_LENGTH, MAX_EFFECTIVE_LENGTH))


def _pool(
    counts: TermCounts, features: WordFeatures, center: np.ndarray | None = None
) -> PooledTerms:
    bigram_weights = np.zeros(1 << BIGRAM_BITS, np.float32)
    return pool_terms(counts, build_word_rows(features), bigram_weights, center)


def _sample_evenly(indices: np.ndarray, max_count: int) -> np.ndarray:
    return indices[:: -(-len(indices) // max_count)]


def _count_documents(
    counts: TermCounts, words: Words, is_train: np.ndarray, effective_length: int
) -> TextFeaturizer:
    """Return a featurizer that has document frequencies, and no embeddings yet."""
    train_word_ids = counts.word_ids[is_train.repeat(np.diff(counts.word_offsets))]
    document_counts = np.bincount(train_word_ids, minlength=len(words.hashes))
    parts = WordParts.from_words(words)
    ngram_counts = np.bincount(
        parts.ngram_buckets, document_counts.repeat(np.diff(parts.ngram_offsets))
    )
    ngram_buckets = np.flatnonzero(ngram_counts > 0)
    word_ids = np.flatnonzero(document_counts)
    word_ids = word_ids[words.hashes[word_ids].argsort()]
    text_count = int(is_train.sum())
    max_count = min(text_count, MAX_DOCUMENT_COUNT)
    return TextFeaturizer(
        text_count=text_count,
        effective_length=effective_length,
        word_hashes=words.hashes[word_ids],
        word_document_counts=document_counts[word_ids].astype(np.int32),
        ngram_buckets=ngram_buckets.astype(np.int32),
        ngram_document_counts=ngram_counts[ngram_buckets].clip(max=max_count).astype(np.uint16),
        embedded_hashes=np.empty(0, np.uint64),
        corpus_embeddings=np.empty((0, EMBEDDING_SIZE), np.float16),
        center=np.zeros(EMBEDDING_SIZE, np.float32),
    )


def _project_table(
    table: PretrainedTable, words: Words, matrices: TermMatrices
) -> SubwordTable | None:
    """Project `table` on the principal axes of the texts, or return None if it does not apply."""
    token_hashes, token_ids = np.unique(hash_tokens(table.tokens), return_index=True)
    word_weights = matrices.term_frequencies.sum(0)
    word_weights *= np.diff(words.offsets) >= MIN_COVERAGE_WORD_LENGTH
    covered_weight = word_weights[isin_sorted(words.hashes, token_hashes)].sum()
    if covered_weight <= MIN_TABLE_COVERAGE * word_weights.sum():
        return None

    offsets, token_indices = split_into_tokens(words, token_hashes)
    tokens_by_word = csr_array(
        (np.ones(len(token_indices), np.float32), token_ids[token_indices], offsets),
        (len(words.hashes), len(table.tokens)),
    )
    vectors = normalize_rows((matrices.term_frequencies @ tokens_by_word) @ table.embeddings)
    # The prior retains directions in which only out-of-distribution texts differ from a few texts.
    prior_vectors = normalize_rows(table.embeddings[::TABLE_PRIOR_STRIDE])
    prior_moments = prior_vectors.T @ prior_vectors / len(prior_vectors)
    _, axes = np.linalg.eigh(vectors.T @ vectors + TABLE_PRIOR_TEXT_COUNT * prior_moments)
    projection = np.zeros((len(axes), SEMANTIC_SIZE), np.float32)
    projection[:, : len(axes)] = axes[:, ::-1][:, :SEMANTIC_SIZE]
    projected = _normalize_scale(table.embeddings @ projection)[token_ids]
    return SubwordTable.from_embeddings(f"{table.name}@{table.revision}", token_hashes, projected)


def _fit_lsa(matrices: TermMatrices, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids and the embeddings of frequent words, by latent semantic analysis.

    It is a randomized SVD of the centered word and n-gram matrices. A word of one text gets no
    embedding, because a new text would have none for its own rare words.
    """
    frequencies = matrices.term_frequencies
    text_count, word_count = frequencies.shape
    document_counts = np.bincount(frequencies.indices, minlength=word_count)
    word_ids = np.argsort(-document_counts, kind="stable")[:MAX_EMBEDDED_WORD_COUNT]
    word_ids = word_ids[document_counts[word_ids] > 1]
    if text_count < MIN_LSA_TEXT_COUNT or not len(word_ids):
        return word_ids[:0], np.empty((0, dimension), np.float32)

    frequencies = frequencies[:, word_ids]
    frequencies.data /= matrices.ngram_norms.repeat(np.diff(frequencies.indptr))
    ngrams = matrices.ngrams_by_word[word_ids]
    ngrams = ngrams[:, np.flatnonzero(np.bincount(ngrams.indices))]
    norm_ratio = np.median(matrices.ngram_norms / matrices.word_norms)
    squared_word_values = (norm_ratio * matrices.word_values[word_ids, None]) ** 2

    def compute_word_vectors(text_vectors: np.ndarray) -> np.ndarray:
        sums = frequencies.T @ (text_vectors - text_vectors.mean(0))
        return squared_word_values * sums + ngrams @ (ngrams.T @ sums)

    rank = min(dimension, text_count // TEXTS_PER_LSA_DIMENSION)
    shape = (text_count, rank + LSA_OVERSAMPLING)
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(LSA_ITERATIONS):
        basis = frequencies @ compute_word_vectors(basis)
        basis, _ = np.linalg.qr(basis - basis.mean(0))
    word_vectors = compute_word_vectors(basis)
    variances, rotation = np.linalg.eigh(basis.T @ (frequencies @ word_vectors))  # ascending
    stds = np.sqrt(variances[::-1][:rank].clip(min=1e-2))
    embeddings = np.zeros((len(word_ids), dimension), np.float32)
    embeddings[:, :rank] = word_vectors @ (rotation[:, ::-1][:, :rank] / stds)
    return word_ids, _normalize_scale(embeddings)


def _normalize_scale(embeddings: np.ndarray) -> np.ndarray:
    """Scale `embeddings` so that both parts of a word's embedding can share one int8 scale."""
    return embeddings / max(float(np.abs(embeddings).max(1).mean()), 1e-12)


def _repeat_topic_dimensions(embeddings: np.ndarray) -> np.ndarray:
    """Use all LSA dimensions as the semantic embedding, and the leading ones as the topic."""
    padding = ((0, 0), (0, SEMANTIC_SIZE - embeddings.shape[1]))
    return np.hstack([np.pad(embeddings, padding), embeddings[:, :TOPIC_SIZE]])
