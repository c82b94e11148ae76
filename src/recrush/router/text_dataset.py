"""The features of a router's training texts, as sparse matrices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack

from recrush.features.text.corpus_features import (
    CorpusFeatures,
    PretrainedTable,
    TextEncoders,
    fit_corpus_features,
)
from recrush.features.text.near_duplicates import group_near_duplicates
from recrush.features.text.pooling import TOPIC_SIZE, pool_terms
from recrush.inference.text.class_term_model import (
    NO_BIGRAM_WEIGHTS,
    build_bigram_rows,
    build_pooling_rows,
    build_term_rows,
    compute_bigram_masses,
    compute_term_masses,
    compute_word_weights,
    find_rare_non_words,
    get_bigram_start,
    index_bigram_buckets,
)
from recrush.inference.text.class_weights import ClassPattern, TermRows


@dataclass(frozen=True)
class TermMatrix:
    """The matrix `words @ terms_by_word + bigrams`, of shape (text, term), which is never formed.

    Attributes:
        words: Shape (text, word).
        terms_by_word: Each word itself and its n-grams, shape (word, term).
        bigrams: Shape (text, term).
    """

    words: csr_array
    terms_by_word: csr_array
    bigrams: csr_array

    def take(self, indices: np.ndarray) -> TermMatrix:
        """Return the rows at `indices`, without the words that none of them has."""
        words = self.words[indices]
        word_ids = np.flatnonzero(np.bincount(words.indices))
        return TermMatrix(words[:, word_ids], self.terms_by_word[word_ids], self.bigrams[indices])

    def count_texts(self, texts_by_class: csr_array) -> csr_array:
        """Return how many of each class's texts use each term, shape (term, class)."""
        word_counts = texts_by_class @ _to_indicators(self.words)
        counts = word_counts @ _to_indicators(self.terms_by_word)
        return (counts + texts_by_class @ _to_indicators(self.bigrams)).T.tocsr()

    def multiply(self, pattern: ClassPattern, weights: np.ndarray) -> np.ndarray:
        """Return the product with the matrix of `weights`, shape (text, class)."""
        # The n-grams of a word are multiplied once, however many texts have that word.
        word_products = np.zeros((self.words.shape[1], pattern.class_count), np.float32)
        pattern.add_product(_to_rows(self.terms_by_word), weights, word_products)
        products = self.words @ word_products
        pattern.add_product(_to_rows(self.bigrams), weights, products)
        return products

    def compute_gradient(self, pattern: ClassPattern, output_gradient: np.ndarray) -> np.ndarray:
        """Return the gradient of `multiply` with respect to its weights."""
        gradient = np.zeros(len(pattern.class_indices), np.float32)
        pattern.add_gradient(_to_rows(self.terms_by_word), self.words.T @ output_gradient, gradient)
        pattern.add_gradient(_to_rows(self.bigrams), output_gradient, gradient)
        return gradient

    def multiply_by_class(
        self, pattern: ClassPattern, weights: np.ndarray, class_indices: np.ndarray
    ) -> np.ndarray:
        """Return for each text only the entry of `multiply` that `class_indices` selects."""
        text_ids = np.arange(len(class_indices)).repeat(np.diff(self.words.indptr))
        pair_keys = self.words.indices * np.int64(pattern.class_count) + class_indices[text_ids]
        pair_keys, pair_ids = np.unique(pair_keys, return_inverse=True)
        word_ids, pair_classes = np.divmod(pair_keys, pattern.class_count)
        pair_rows = _to_rows(self.terms_by_word[word_ids])
        pair_products = pattern.multiply_by_class(pair_rows, weights, pair_classes)
        products = pattern.multiply_by_class(_to_rows(self.bigrams), weights, class_indices)
        word_products = self.words.data * pair_products[pair_ids]
        return products + np.bincount(text_ids, word_products, len(class_indices))


@dataclass(frozen=True)
class TextTrainingSet:
    """The features of a router's training texts. Terms are numbered as in `ClassTermModel`.

    Attributes:
        texts: The cleaned texts.
        corpus: Their features, and the featurizer.
        table: The pretrained table, if it is available.
        values: The inputs of the gate. The words are unit tf-idf vectors.
        masses: The weights of the terms in a text's reconstructed fraction.
        groups: For each text, the index of the first of its near-duplicates.
    """

    texts: Sequence[bytes]
    corpus: CorpusFeatures
    table: PretrainedTable | None
    values: TermMatrix
    masses: TermMatrix
    groups: np.ndarray

    @classmethod
    def from_texts(cls, texts: Sequence[bytes], encoders: TextEncoders) -> Self:
        """Fit a featurizer to the shuffled `texts`, of which at least one has a word."""
        indices = np.arange(len(texts))
        corpus = fit_corpus_features(texts, np.ones(len(texts), bool), indices, encoders)
        featurizer = corpus.featurizer
        buckets = corpus.matrices.bigram_buckets
        term_count = get_bigram_start(featurizer) + len(buckets)
        bigram_rows = build_bigram_rows(corpus.counts, index_bigram_buckets(buckets, featurizer))

        words = corpus.matrices.term_frequencies.copy()
        words.data *= compute_word_weights(corpus.words, featurizer)[words.indices]
        rows = build_pooling_rows(corpus.words, featurizer)
        word_norms = pool_terms(corpus.counts, rows, NO_BIGRAM_WEIGHTS, None).word_norms
        words.data /= word_norms.repeat(np.diff(words.indptr))
        term_rows = build_term_rows(corpus.words, featurizer)
        values = TermMatrix(
            words, _to_matrix(term_rows, term_count), _to_matrix(bigram_rows, term_count)
        )

        word_masses = words.copy()
        word_masses.data *= words.data / corpus.matrices.term_frequencies.data.clip(max=1)
        bigram_masses = bigram_rows._replace(values=compute_bigram_masses(corpus.counts))
        masses = TermMatrix(
            word_masses,
            _to_matrix(compute_term_masses(term_rows), term_count),
            _to_matrix(bigram_masses, term_count),
        )
        return cls(texts, corpus, encoders.table, values, masses, _group_texts(corpus))

    @property
    def is_empty(self) -> np.ndarray:
        """Which texts have no word."""
        return np.equal(self.corpus.counts.keys, 0)

    @property
    def semantic_embeddings(self) -> np.ndarray:
        """Shape (text, dimension)."""
        return self.corpus.embeddings[:, :-TOPIC_SIZE]


def _group_texts(corpus: CorpusFeatures) -> np.ndarray:
    """Return `group_near_duplicates`, ignoring each text's unique identifiers."""
    matrices = corpus.matrices
    is_ignored = find_rare_non_words(corpus.words)
    has_ignored_word = matrices.term_frequencies @ is_ignored.astype(np.float32) > 0
    bigrams = matrices.bigrams.copy()
    is_unique_bigram = np.bincount(bigrams.indices)[bigrams.indices] == 1
    bigrams.data *= ~(is_unique_bigram & has_ignored_word.repeat(np.diff(bigrams.indptr)))
    bigrams.eliminate_zeros()
    words = matrices.term_frequencies[:, np.flatnonzero(~is_ignored)]
    return group_near_duplicates(hstack([words, bigrams], "csr"))


def _to_matrix(rows: TermRows, term_count: int) -> csr_array:
    """Return `rows`, which have no unknown term, as a matrix without repeated entries."""
    shape = (len(rows.offsets) - 1, term_count)
    offsets = rows.offsets.astype(np.int32)
    matrix = csr_array((rows.values, rows.term_indices, offsets), shape, copy=True)
    matrix.sum_duplicates()
    return matrix


def _to_rows(matrix: csr_array) -> TermRows:
    return TermRows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)


def _to_indicators(matrix: csr_array) -> csr_array:
    return csr_array((np.ones_like(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
