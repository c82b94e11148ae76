"""The sparse layer of the text network: one weight for each word, n-gram and bigram."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recrush.features.text import pooling
from recrush.features.text.characters import Script
from recrush.features.text.featurizer import (
    TextFeaturizer,
    build_word_rows,
    remove_punctuation,
)
from recrush.features.text.pooling import PooledTerms, pool_terms
from recrush.features.text.readability import (
    compute_readability,
    tabulate_script_votes,
)
from recrush.features.text.vocabulary import BIGRAM_BITS, Words
from recrush.features.text.word_cache import WordCache
from recrush.features.text.word_parts import NGRAM_BITS
from recrush.serialization.serializable import Serializable
from recrush.utils.jit import jit

# Terms are specific to a script, so each one requires positives of its own.
MIN_SCRIPT_POSITIVE_COUNT = 10


@dataclass(frozen=True, eq=False)
class TermModel(Serializable, tag="term_model"):
    """A featurizer, linear weights for its terms, and the rules for unreadable texts.

    Attributes:
        featurizer: The features that need no labels.
        word_weights: One for each of `featurizer.word_hashes`.
        ngram_weights: One for each of `featurizer.ngram_buckets`.
        bigram_buckets: The buckets of the bigrams of the training texts.
        bigram_weights: One for each of those, multiplied by its idf.
        min_readability: The mean readability of a text's words below which it is gibberish.
        scripts: The scripts of the positives.
        script_counts: The number of positives in each of those, if any positive has letters.
    """

    featurizer: TextFeaturizer
    word_weights: np.ndarray
    ngram_weights: np.ndarray
    bigram_buckets: np.ndarray
    bigram_weights: np.ndarray
    min_readability: float
    scripts: list[Script]
    script_counts: list[int]

    def __post_init__(self) -> None:
        """Check that each term has a weight."""
        if (
            self.word_weights.shape != self.featurizer.word_hashes.shape
            or self.ngram_weights.shape != self.featurizer.ngram_buckets.shape
            or self.bigram_weights.shape != self.bigram_buckets.shape
        ):
            raise ValueError("its terms and their weights differ in number")

    def describe_limitations(self) -> list[str]:
        """Return lines for the summary, about what the fit lacked."""
        lines = self.featurizer.describe_limitations()
        for script, count in zip(self.scripts, self.script_counts, strict=False):
            if count < min(MIN_SCRIPT_POSITIVE_COUNT, max(self.script_counts)):
                lines.append(
                    f"Too few positives in {script} script ({count}): most texts in it will be "
                    f"rejected. Add {MIN_SCRIPT_POSITIVE_COUNT} or more, or fit a separate sieve."
                )
        return lines

    def encode(self, texts: Sequence[bytes]) -> tuple[PooledTerms, np.ndarray]:
        """Return the features of one batch of cleaned `texts`, and their `TermCounts.keys`."""
        featurizer = self.featurizer
        texts = remove_punctuation(texts, featurizer.ignored_punctuation)
        counts, rows = self._word_cache.count_terms(
            texts, featurizer.effective_length, self.build_rows
        )
        pooled = pool_terms(counts, rows, self.weights_by_bigram_bucket, featurizer.center)
        if featurizer.sentence_encoder is not None:
            embeddings = featurizer.replace_semantic_embeddings(pooled.embeddings, texts)
            pooled = pooled._replace(embeddings=embeddings)
        return pooled, counts.keys

    def build_rows(self, words: Words) -> np.ndarray:
        """Return the rows that `pool_terms` reads. A word's n-gram weights fold into one value."""
        features = self.featurizer.describe_words(words)
        rows = build_word_rows(features)
        _write_scores_and_votes(
            features.indices,
            features.values,
            self._float_word_weights,
            features.parts.ngram_offsets,
            features.parts.ngram_buckets,
            features.ngram_values,
            self._weights_by_ngram_bucket,
            *compute_readability(features),
            self.min_readability,
            features.parts.script_indices,
            self._votes_by_script,
            rows.view(np.float32),
        )
        return rows

    @cached_property
    def weights_by_bigram_bucket(self) -> np.ndarray:
        """The weight of every bucket, which is 0 for an unknown bigram."""
        weights = np.zeros(1 << BIGRAM_BITS, np.float32)
        weights[self.bigram_buckets] = self.bigram_weights
        return weights

    @cached_property
    def _weights_by_ngram_bucket(self) -> np.ndarray:
        weights = np.zeros(1 << NGRAM_BITS, np.float32)
        weights[self.featurizer.ngram_buckets] = self.ngram_weights
        return weights

    @cached_property
    def _float_word_weights(self) -> np.ndarray:
        return self.word_weights.astype(np.float32)

    @cached_property
    def _votes_by_script(self) -> np.ndarray:
        return tabulate_script_votes(self.scripts)

    @cached_property
    def _word_cache(self) -> WordCache:
        return WordCache()


@jit
def _write_scores_and_votes(
    word_indices: np.ndarray,
    word_values: np.ndarray,
    word_weights: np.ndarray,
    ngram_offsets: np.ndarray,
    ngram_buckets: np.ndarray,
    ngram_values: np.ndarray,
    weights_by_bucket: np.ndarray,
    readability_scores: np.ndarray,
    masses: np.ndarray,
    min_readability: float,
    script_indices: np.ndarray,
    votes_by_script: np.ndarray,
    values: np.ndarray,
) -> None:
    for word in range(len(word_indices)):
        if word_indices[word] >= 0:
            values[word, pooling.WORD_SCORE] = word_values[word] * word_weights[word_indices[word]]
        ngram_score = 0.0
        for ngram in range(ngram_offsets[word], ngram_offsets[word + 1]):
            ngram_score += ngram_values[ngram] * weights_by_bucket[ngram_buckets[ngram]]
        values[word, pooling.NGRAM_SCORE] = ngram_score
        shortfall = min_readability - readability_scores[word]
        values[word, pooling.GIBBERISH_VOTE] = masses[word] * shortfall
        script_vote = votes_by_script[script_indices[word]]
        values[word, pooling.FOREIGN_SCRIPT_VOTE] = masses[word] * script_vote
