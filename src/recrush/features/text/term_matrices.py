"""The tf-idf matrices of training texts, in a factored form that is fast to multiply."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from recrush.features.text.featurizer import WordFeatures, compute_idf
from recrush.features.text.pooling import PooledTerms
from recrush.features.text.vocabulary import BIGRAM_BITS, TermCounts
from recrush.features.text.word_parts import NGRAM_BITS


class TermArrays(NamedTuple):
    """One array for each tf-idf matrix. All three have the same number of columns."""

    words: np.ndarray
    ngrams: np.ndarray
    bigrams: np.ndarray


@dataclass(frozen=True)
class TermMatrices:
    """Texts as unit tf-idf vectors of words, of character n-grams and of word bigrams.

    The n-gram matrix is the product of `term_frequencies` and `ngrams_by_word`, and is never
    formed: it would have ten times as many entries.
    """

    term_frequencies: csr_array  # (text, word)
    word_values: np.ndarray  # (word,)
    word_norms: np.ndarray  # (text,)
    ngrams_by_word: csr_array  # (word, n-gram)
    ngram_buckets: np.ndarray  # (n-gram,)
    ngram_norms: np.ndarray  # (text,)
    bigrams: csr_array  # (text, bigram), without the idf
    bigram_values: np.ndarray  # (bigram,)
    bigram_buckets: np.ndarray  # (bigram,)

    @classmethod
    def from_counts(
        cls, counts: TermCounts, words: WordFeatures, pooled: PooledTerms, is_train: np.ndarray
    ) -> Self:
        """Build the matrices of all texts. Their columns are the terms of the training texts."""
        parts = words.parts
        ngram_buckets, ngrams_by_word = _select_columns(
            csr_array(
                (words.ngram_values, parts.ngram_buckets.view(np.int32), parts.ngram_offsets),
                (len(words.values), 1 << NGRAM_BITS),
            ),
            parts.ngram_buckets[words.ngram_document_counts > 0],
        )
        bigram_counts = np.diff(counts.bigram_offsets)
        all_bigrams = csr_array(
            (
                (1 / counts.bigram_norms).repeat(bigram_counts),
                counts.bigram_buckets.astype(np.int32),
                counts.bigram_offsets.astype(np.int32),
            ),
            (len(bigram_counts), 1 << BIGRAM_BITS),
        )
        all_bigrams.sum_duplicates()
        train_buckets = all_bigrams.indices[is_train.repeat(np.diff(all_bigrams.indptr))]
        bigram_buckets, bigrams = _select_columns(all_bigrams, train_buckets)
        document_counts = np.bincount(train_buckets)[bigram_buckets]
        idf = compute_idf(document_counts, int(is_train.sum()))
        return cls(
            term_frequencies=_build_term_frequency_matrix(counts, len(words.values)),
            word_values=words.values,
            word_norms=pooled.word_norms,
            ngrams_by_word=ngrams_by_word,
            ngram_buckets=ngram_buckets,
            ngram_norms=pooled.ngram_norms,
            bigrams=bigrams,
            bigram_values=idf / np.float32(np.average(idf**2, weights=document_counts) ** 0.5),
            bigram_buckets=bigram_buckets,
        )

    def take(self, indices: np.ndarray) -> Self:
        """Return the matrices of the texts at `indices`."""
        return replace(
            self,
            term_frequencies=self.term_frequencies[indices],
            word_norms=self.word_norms[indices],
            ngram_norms=self.ngram_norms[indices],
            bigrams=self.bigrams[indices],
        )

    def multiply(self, weights: TermArrays) -> TermArrays:
        """Return each matrix times its `weights`, of shape (term, column)."""
        return TermArrays(
            self.multiply_words(weights.words),
            self.term_frequencies
            @ (self.ngrams_by_word @ weights.ngrams)
            / self.ngram_norms[:, None],
            self.bigram_matrix @ weights.bigrams,
        )

    def multiply_transposed(self, coefficients: np.ndarray) -> TermArrays:
        """Return each transposed matrix times `coefficients`, of shape (text, column)."""
        return TermArrays(
            self.multiply_words_transposed(coefficients),
            self.multiply_ngrams_transposed(coefficients),
            self.bigram_matrix.T @ coefficients,
        )

    def multiply_words(self, weights: np.ndarray) -> np.ndarray:
        """Return the word matrix times `weights`."""
        sums = self.term_frequencies @ (self.word_values[:, None] * weights)
        return sums / self.word_norms[:, None]

    def multiply_words_transposed(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the transposed word matrix times `coefficients`."""
        sums = self.term_frequencies.T @ (coefficients / self.word_norms[:, None])
        return self.word_values[:, None] * sums

    def multiply_ngrams_transposed(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the transposed n-gram matrix times `coefficients`."""
        sums = self.term_frequencies.T @ (coefficients / self.ngram_norms[:, None])
        return self.ngrams_by_word.T @ sums

    @cached_property
    def bigram_matrix(self) -> csr_array:
        """The bigram matrix with the idf, shape (text, bigram)."""
        matrix = self.bigrams.copy()
        matrix.data *= self.bigram_values[matrix.indices]
        return matrix

    def build_word_matrix(self) -> csr_array:
        """Return the word matrix, shape (text, word)."""
        matrix = self.term_frequencies.copy()
        matrix.data *= self.word_values[matrix.indices]
        matrix.data /= self.word_norms.repeat(np.diff(matrix.indptr))
        return matrix


def _build_term_frequency_matrix(counts: TermCounts, word_count: int) -> csr_array:
    """Return the sublinear term frequencies, shape (text, word)."""
    offsets = counts.word_offsets.astype(np.int32)
    return csr_array(
        (counts.term_frequencies, counts.word_ids.view(np.int32), offsets),
        (len(counts.keys), word_count),
    )


def _select_columns(matrix: csr_array, columns: np.ndarray) -> tuple[np.ndarray, csr_array]:
    """Return the distinct `columns` in ascending order, and `matrix` with only those."""
    is_selected = np.zeros(matrix.shape[1], bool)
    is_selected[columns] = True
    selected = np.flatnonzero(is_selected).astype(np.int32)
    return selected, matrix[:, selected]
