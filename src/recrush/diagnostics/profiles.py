"""Compact descriptions of one column's training distribution, for drift detection."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from recrush.data.column_types import Column, ColumnType
from recrush.data.column_values import ColumnValues
from recrush.data.text_cleaning import clean_text
from recrush.features.clustering import assign_clusters, fit_k_means
from recrush.features.ragged import sum_segments
from recrush.serialization.serializable import Serializable
from recrush.utils.hashing import isin_sorted

MIN_TRAINING_COUNT = 50
MAX_FALSE_POSITIVE_RATE = 0.05  # how often an in-distribution value may count as an outlier
RANGE_QUANTILES = (0.002, 0.998)
FLOAT32_TOLERANCE = 1e-6
RADIUS_TOLERANCE = 1e-3
MAX_CLUSTER_COUNT = 32
MIN_CLUSTER_SIZE = 15  # on average
MAX_TEXT_LENGTH = 1000  # characters whose words are examined
MIN_Z_SCORE = 1.645  # the 95th percentile of a normal distribution


class ColumnProfile(Serializable, ABC):
    """The region in which the training values of one column lie."""

    @abstractmethod
    def find_outliers(self, values: ColumnValues) -> np.ndarray:
        """Return whether each value lies outside the region, shape (item_count,)."""


@dataclass(frozen=True)
class NumericProfile(ColumnProfile, tag="profile.numeric"):
    """The range of nearly all numbers, and whether missing values were frequent."""

    low: float
    high: float
    has_missing: bool

    @classmethod
    def fit(cls, numbers: np.ndarray) -> Self | None:
        """Return the profile, or None if too few of `numbers` are finite."""
        is_observed = np.isfinite(numbers)
        if is_observed.sum() < MIN_TRAINING_COUNT:
            return None
        low, high = np.quantile(numbers[is_observed], RANGE_QUANTILES, method="nearest").tolist()
        return cls(low, high, bool(is_observed.mean() < 1 - MAX_FALSE_POSITIVE_RATE))

    def find_outliers(self, values: ColumnValues) -> np.ndarray:
        """Return whether each number is out of range, or unexpectedly missing."""
        return self.find_outlying_numbers(values.numbers)

    def find_outlying_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Apply `find_outliers` to an array, in which NaN is a missing value."""
        tolerance = FLOAT32_TOLERANCE * max(abs(self.low), abs(self.high))
        is_in_range = (numbers >= self.low - tolerance) & (numbers <= self.high + tolerance)
        return np.where(np.isnan(numbers), not self.has_missing, ~is_in_range)


@dataclass(frozen=True)
class CategoryProfile(ColumnProfile, tag="profile.category"):
    """The fingerprints of all categories."""

    fingerprints: np.ndarray

    @classmethod
    def fit(cls, fingerprints: np.ndarray) -> Self | None:
        """Return the profile, or None if singletons show that new categories are frequent."""
        distinct_fingerprints, counts = np.unique(fingerprints, return_counts=True)
        if (counts == 1).sum() > MAX_FALSE_POSITIVE_RATE * len(fingerprints):
            return None
        return cls(distinct_fingerprints)

    def find_outliers(self, values: ColumnValues) -> np.ndarray:
        """Return whether each category is new."""
        return ~np.isin(values.compute_fingerprints(), self.fingerprints)


@dataclass(frozen=True)
class ClusterProfile(ColumnProfile, tag="profile.cluster"):
    """k-means centroids, and the distance to the nearest one that covers most held-out vectors."""

    centroids: np.ndarray
    radius: float

    @classmethod
    def fit(cls, vectors: np.ndarray) -> Self | None:
        """Return the profile, or None if too few of the shuffled `vectors` are finite."""
        vectors = vectors[np.isfinite(vectors).all(1)]
        if len(vectors) < MIN_TRAINING_COUNT:
            return None
        holdout_vectors, train_vectors = np.split(vectors, [len(vectors) // 3])
        cluster_count = min(len(train_vectors) // MIN_CLUSTER_SIZE, MAX_CLUSTER_COUNT)
        centroids = fit_k_means(train_vectors.astype(np.float64), cluster_count).astype(np.float32)
        distances = _compute_centroid_distances(holdout_vectors, centroids)
        return cls(centroids, float(np.quantile(distances, 1 - MAX_FALSE_POSITIVE_RATE)))

    def find_outliers(self, values: ColumnValues) -> np.ndarray:
        """Return whether each vector is far from every centroid. A missing one is not."""
        return self.find_outlying_vectors(_extract_vectors(values, self.centroids.shape[1]))

    def find_outlying_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Apply `find_outliers` to an array of shape (item_count, dimension)."""
        distances = _compute_centroid_distances(vectors, self.centroids)
        return distances > self.radius + RADIUS_TOLERANCE


@dataclass(frozen=True)
class TextProfile(ColumnProfile, tag="profile.text"):
    """The words of the texts, how many new words a held-out text has, and the range of lengths.

    Attributes:
        word_hashes: Ascending.
        new_word_rate: The fraction of a held-out text's words that no other text has.
        max_z_score: The excess over that rate, in standard deviations, that most texts stay within.
        lengths: The lengths in characters.
    """

    word_hashes: np.ndarray
    new_word_rate: float
    max_z_score: float
    lengths: NumericProfile

    @classmethod
    def fit(cls, texts: list[str]) -> Self | None:
        """Return the profile, or None if too few of `texts` are nonempty."""
        hashes, offsets, lengths = _extract_words(texts)
        length_profile = NumericProfile.fit(lengths)
        if length_profile is None:
            return None
        word_hashes, word_ids, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        is_new = counts[word_ids] == 1
        new_word_rate = float(is_new.sum() + 1) / (len(is_new) + 2)
        z_scores = _compute_z_scores(is_new, offsets, new_word_rate)
        max_z_score = float(np.quantile(z_scores, 1 - MAX_FALSE_POSITIVE_RATE))
        return cls(word_hashes, new_word_rate, max(max_z_score, MIN_Z_SCORE), length_profile)

    def find_outliers(self, values: ColumnValues) -> np.ndarray:
        """Return whether each text has unusually many new words, or an unusual length."""
        hashes, offsets, lengths = _extract_words(values.to_strings())
        is_new = ~isin_sorted(hashes, self.word_hashes)
        has_new_words = _compute_z_scores(is_new, offsets, self.new_word_rate) > self.max_z_score
        return has_new_words | self.lengths.find_outlying_numbers(lengths)


@dataclass(frozen=True)
class SubwordTextProfile(ColumnProfile, tag="profile.subword_text"):
    """The text profile of format 1: clusters of mean subword embeddings, and text lengths.

    The mean embedding of a long text is near the global mean whatever its topic, so the clusters
    alone would not detect long texts.
    """

    topics: ClusterProfile
    lengths: NumericProfile

    def find_outliers(self, values: ColumnValues) -> np.ndarray:
        """Return whether each text has an unusual topic or length."""
        embeddings, lengths = _compute_subword_features(values.to_strings())
        has_unusual_topic = self.topics.find_outlying_vectors(embeddings)
        return has_unusual_topic | self.lengths.find_outlying_numbers(lengths)


def fit_profile(column: Column, values: ColumnValues) -> ColumnProfile | None:
    """Fit the profile for the type of `column`. Return None if the values do not support one."""
    match column.type:
        case ColumnType.NUMBER | ColumnType.BOOLEAN:
            return NumericProfile.fit(values.numbers)
        case ColumnType.CATEGORY:
            return CategoryProfile.fit(values.compute_fingerprints())
        case ColumnType.TEXT:
            return TextProfile.fit(values.to_strings())
        case ColumnType.VECTOR | ColumnType.IMAGE:
            return ClusterProfile.fit(_extract_vectors(values, column.dimension))
        case _:
            return None


def _extract_vectors(values: ColumnValues, dimension: int) -> np.ndarray:
    vectors = values.vectors if values.dimension else np.full((values.size, dimension), np.nan)
    with np.errstate(over="ignore"):
        return vectors.astype(np.float32)


def _compute_centroid_distances(vectors: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Return each vector's distance to its nearest centroid. It is NaN if the vector has one."""
    centroids = centroids.astype(np.float64)  # squares of float32 values cannot overflow it
    with np.errstate(invalid="ignore"):
        return np.linalg.norm(vectors - centroids[assign_clusters(vectors, centroids)], axis=1)


def _extract_words(texts: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the hashes of each text's leading words, their offsets, and each length or NaN."""
    from recrush.features.text.vocabulary import Vocabulary  # tables should not wait for Numba

    vocabulary = Vocabulary()
    counts = vocabulary.count_terms([clean_text(text[:MAX_TEXT_LENGTH]) for text in texts])
    lengths = np.where(counts.keys == 0, np.nan, [len(text) for text in texts])
    return vocabulary.get_words().hashes[counts.word_ids], counts.word_offsets, lengths


def _compute_z_scores(is_new: np.ndarray, offsets: np.ndarray, rate: float) -> np.ndarray:
    """Return the binomial z-score of each text's number of new words."""
    word_counts = np.diff(offsets)
    excess = sum_segments(is_new, offsets, np.int64) - rate * word_counts
    return excess / np.sqrt(rate * (1 - rate) * word_counts.clip(min=1))


def _compute_subword_features(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the embedding of each text's start, and its length. Both are NaN if it is empty."""
    from recrush.nn.subwords.encoder import SubwordEncoder

    features = SubwordEncoder().encode([clean_text(text[:MAX_TEXT_LENGTH]) for text in texts])
    embeddings = features.vectors.numpy()
    embeddings[features.is_empty] = np.nan
    return embeddings, np.where(features.is_empty, np.nan, [len(text) for text in texts])
