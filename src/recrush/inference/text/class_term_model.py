"""The sparse layers of a router's text network: from cleaned texts to values for each class.

The terms are numbered consecutively: the featurizer's words, its n-grams, then the bigrams.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recrush.features.ragged import sum_segments
from recrush.features.text import pooling
from recrush.features.text.characters import NO_SCRIPT
from recrush.features.text.featurizer import (
    TextFeaturizer,
    WordFeatures,
    build_word_rows,
)
from recrush.features.text.pooling import ROW_BYTES, pool_terms
from recrush.features.text.vocabulary import BIGRAM_BITS, TermCounts, Words
from recrush.features.text.word_cache import WordCache
from recrush.inference.text.class_weights import ClassPattern, TermRows
from recrush.serialization.serializable import Serializable
from recrush.utils.hashing import find_sorted_indices
from recrush.utils.jit import jit

# The weight of punctuation, a number or an identifier that at most one training text has.
RARE_NON_WORD_WEIGHT = 0.2
# Without pretrained embeddings, a word's weight is multiplied by the root of its length, up to this
# one: a few texts cannot show that a short word is common.
MAX_WEIGHTED_LENGTH = 6
HALF_RECONSTRUCTION_COUNT = 3  # a class reconstructs half of a term that this many of its texts use
# The weights of the character n-grams and of the bigrams in a text's reconstructed fraction.
NGRAM_FRACTION_WEIGHT = 0.6
BIGRAM_FRACTION_WEIGHT = 0.4
# A word's row has the values of `pool_terms`, a gate logit per class, then a fraction per class.
CLASS_VALUES_START = ROW_BYTES // 4
NO_BIGRAM_WEIGHTS = np.zeros(1 << BIGRAM_BITS, np.float32)


class ClassFeatures(NamedTuple):
    """The outputs of a `ClassTermModel`. Each array has one entry or one row per text."""

    embeddings: np.ndarray  # as in `PooledTerms`
    term_logits: np.ndarray  # (text, class): the gate's sum over the words, n-grams and bigrams
    reconstructed_fractions: np.ndarray  # (text, class): of the term vectors' squared norms
    is_empty: np.ndarray


@dataclass(frozen=True, eq=False)
class ClassTermModel(Serializable, tag="class_term_model"):
    """For each class, a diagonal autoencoder of tf-idf vectors, and a gate's term weights.

    Attributes:
        featurizer: The features that need no labels.
        bigram_buckets: The buckets of the bigrams of the training texts.
        pattern: The classes that use each term.
        text_counts: For each entry of `pattern`, the number of texts, up to 255; uint8.
        gate_weights: For each entry of `pattern`.
    """

    featurizer: TextFeaturizer
    bigram_buckets: np.ndarray
    pattern: ClassPattern
    text_counts: np.ndarray
    gate_weights: np.ndarray

    def __post_init__(self) -> None:
        """Check the shapes, because the kernels do not check their indices."""
        buckets = self.bigram_buckets
        if (
            buckets.ndim != 1
            or buckets.dtype != np.uint32
            or buckets.max(initial=0) >= 1 << BIGRAM_BITS
            or self.pattern.term_count != get_bigram_start(self.featurizer) + len(buckets)
            or self.text_counts.shape != self.pattern.class_indices.shape
            or self.gate_weights.shape != self.pattern.class_indices.shape
        ):
            raise ValueError("its terms and their class weights differ in number")

    def encode(self, texts: Sequence[bytes]) -> ClassFeatures:
        """Return the features of one batch of cleaned `texts`."""
        featurizer = self.featurizer
        counts, rows = self._word_cache.count_terms(
            texts, featurizer.effective_length, self.build_rows
        )
        pooled = pool_terms(counts, rows, NO_BIGRAM_WEIGHTS, featurizer.center)
        outputs = _sum_class_values(
            counts.word_offsets,
            counts.word_ids,
            counts.term_frequencies,
            pooled.word_norms,
            rows.view(np.float32),
        )
        bigram_rows = build_bigram_rows(counts, self._terms_by_bigram_bucket)
        self.pattern.add_product_pair(
            bigram_rows, compute_bigram_masses(counts), self._weight_pairs, outputs
        )
        term_logits, reconstructed_fractions = outputs
        embeddings = featurizer.replace_semantic_embeddings(pooled.embeddings, texts)
        return ClassFeatures(embeddings, term_logits, reconstructed_fractions, counts.keys == 0)

    def build_rows(self, words: Words) -> np.ndarray:
        """Return each word's row, into which the weights of its n-grams are folded."""
        features = self.featurizer.describe_words(words)
        term_rows = build_term_rows(features, self.featurizer)
        outputs = np.zeros((2, len(words.hashes), self.pattern.class_count), np.float32)
        masses = compute_term_masses(term_rows).values
        self.pattern.add_product_pair(term_rows, masses, self._weight_pairs, outputs)
        return np.hstack([build_pooling_rows(features, self.featurizer), *outputs.view(np.int8)])

    @cached_property
    def _terms_by_bigram_bucket(self) -> np.ndarray:
        return index_bigram_buckets(self.bigram_buckets, self.featurizer)

    @cached_property
    def _weight_pairs(self) -> np.ndarray:
        """For each entry of `pattern`, its gate weight and its reconstructed fraction."""
        fractions = compute_term_fractions(self.text_counts)
        return np.stack([self.gate_weights, fractions], 1, dtype=np.float32)

    @cached_property
    def _word_cache(self) -> WordCache:
        return WordCache(ROW_BYTES + 2 * 4 * self.pattern.class_count)


def has_pretrained_embeddings(featurizer: TextFeaturizer) -> bool:
    """Return whether the semantic embeddings come from a table or a sentence encoder."""
    return featurizer.subword_table is not None or featurizer.sentence_center is not None


def get_bigram_start(featurizer: TextFeaturizer) -> int:
    """Return the term index of the first bigram."""
    return len(featurizer.word_hashes) + len(featurizer.ngram_buckets)


def index_bigram_buckets(buckets: np.ndarray, featurizer: TextFeaturizer) -> np.ndarray:
    """Return the term index of every bucket, which is -1 for one that is not in `buckets`."""
    term_indices = np.full(1 << BIGRAM_BITS, -1, np.int32)
    term_indices[buckets] = get_bigram_start(featurizer) + np.arange(len(buckets))
    return term_indices


def find_rare_non_words(words: WordFeatures) -> np.ndarray:
    """Return which `words` are punctuation, numbers or identifiers of at most one training text."""
    is_non_word = (words.parts.script_indices == NO_SCRIPT) | words.parts.is_identifier
    return is_non_word & (words.document_counts < 2)


def compute_word_weights(words: WordFeatures, featurizer: TextFeaturizer) -> np.ndarray:
    """Return the factor of each word's term frequency in a text's tf-idf vector."""
    weights = words.values
    if not has_pretrained_embeddings(featurizer):
        weights = weights * np.sqrt(
            words.parts.lengths.clip(max=MAX_WEIGHTED_LENGTH), dtype=np.float32
        )
    return np.where(find_rare_non_words(words), RARE_NON_WORD_WEIGHT * weights, weights)


def build_pooling_rows(words: WordFeatures, featurizer: TextFeaturizer) -> np.ndarray:
    """Return rows for which `pool_terms` gives the norms under `compute_word_weights`."""
    rows = build_word_rows(words)
    rows.view(np.float32)[:, pooling.WORD_NORM] = compute_word_weights(words, featurizer)
    return rows


def build_term_rows(words: WordFeatures, featurizer: TextFeaturizer) -> TermRows:
    """Return the terms of each word: itself with the value 1, and its n-grams at unit length."""
    parts = words.parts
    ngram_indices = find_sorted_indices(parts.ngram_buckets, featurizer.ngram_buckets)
    ngram_terms = np.where(ngram_indices < 0, -1, ngram_indices + len(featurizer.word_hashes))
    norms = np.sqrt(sum_segments(words.ngram_values**2, parts.ngram_offsets, np.float32))
    ngram_values = words.ngram_values / norms.repeat(np.diff(parts.ngram_offsets))
    starts = parts.ngram_offsets[:-1]
    return TermRows(
        offsets=parts.ngram_offsets + np.arange(len(parts.ngram_offsets)),
        term_indices=np.insert(ngram_terms, starts, words.indices).astype(np.int32),
        values=np.insert(ngram_values, starts, 1),
    )


def compute_term_fractions(text_counts: np.ndarray) -> np.ndarray:
    """Return the fraction of a term that a class reconstructs, if `text_counts` texts use it."""
    counts = text_counts.astype(np.float32)
    return counts / (counts + HALF_RECONSTRUCTION_COUNT)


def compute_term_masses(term_rows: TermRows) -> TermRows:
    """Convert the result of `build_term_rows` to each term's weight in its word's fraction."""
    masses = np.float32(NGRAM_FRACTION_WEIGHT) * term_rows.values**2
    masses[term_rows.offsets[:-1]] = 0  # the word itself
    return term_rows._replace(values=masses)


def compute_bigram_masses(counts: TermCounts) -> np.ndarray:
    """Return each bigram's weight in its text's reconstructed fraction."""
    lengths = np.diff(counts.bigram_offsets)
    return (BIGRAM_FRACTION_WEIGHT / lengths.clip(min=1)).astype(np.float32).repeat(lengths)


def build_bigram_rows(counts: TermCounts, terms_by_bucket: np.ndarray) -> TermRows:
    """Return the bigrams of each text."""
    values = (1 / counts.bigram_norms).repeat(np.diff(counts.bigram_offsets))
    return TermRows(counts.bigram_offsets, terms_by_bucket.take(counts.bigram_buckets), values)


@jit(fastmath={"contract"})
def _add_weighted_rows(
    values: np.ndarray, row_ids: np.ndarray, weights: np.ndarray, start: np.uint64, sums: np.ndarray
) -> None:
    """Add four weighted rows of `values`, from the column `start`. They share loads and stores."""
    first, second, third, fourth = row_ids[0], row_ids[1], row_ids[2], row_ids[3]
    first_weight, second_weight = weights[0], weights[1]
    third_weight, fourth_weight = weights[2], weights[3]
    for index in range(np.uint64(len(sums))):
        sums[index] = (
            sums[index]
            + first_weight * values[first, start + index]
            + second_weight * values[second, start + index]
            + third_weight * values[third, start + index]
            + fourth_weight * values[fourth, start + index]
        )


@jit(error_model="numpy")
def _sum_class_values(
    word_offsets: np.ndarray,
    word_ids: np.ndarray,
    term_frequencies: np.ndarray,
    word_norms: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Return the words' logits and reconstructed fractions, shape (2, text, class)."""
    class_count = (values.shape[1] - CLASS_VALUES_START) // 2
    logit_start = np.uint64(CLASS_VALUES_START)
    fraction_start = np.uint64(CLASS_VALUES_START + class_count)
    outputs = np.empty((2, len(word_norms), class_count), np.float32)
    row_ids = np.empty(4, np.uint32)
    weights = np.empty(4, np.float32)
    masses = np.empty(4, np.float32)
    for text in range(len(word_norms)):
        logits, fractions = outputs[0, text], outputs[1, text]
        logits[:] = fractions[:] = 0
        end = word_offsets[text + 1]
        for start in range(word_offsets[text], end, 4):
            for position in range(4):
                # The last word is repeated with a frequency of 0.
                index = min(start + position, end - 1)
                frequency = term_frequencies[index] * np.float32(start + position < end)
                row_ids[position] = word_ids[index]
                scale = values[word_ids[index], pooling.WORD_NORM] / word_norms[text]
                weights[position] = frequency * scale
                # As in `pool_terms`.
                masses[position] = weights[position] * max(frequency, np.float32(1)) * scale
            _add_weighted_rows(values, row_ids, weights, logit_start, logits)
            _add_weighted_rows(values, row_ids, masses, fraction_start, fractions)
    return outputs
