"""Scalers that make numbers, categories and vectors comparable in one distance."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from recrush.data.column_values import ColumnValues
from recrush.serialization.serializable import Serializable
from recrush.utils.hashing import mix_hashes

# The minimum, 63 levels that are evenly spaced as normal scores, and the maximum.
QUANTILE_LEVELS = np.array([0, *map(NormalDist().cdf, np.linspace(-3.1, 3.1, 63)), 1])
MEDIAN_INDEX = len(QUANTILE_LEVELS) // 2
LINEAR_RANGE = 10  # robust scaling is about linear within this many scales of the median

CATEGORY_HASH_BITS = 32  # columns with more categories than this are hashed, not one-hot encoded
MAX_CATEGORY_COUNT = 5000
MAX_CATEGORY_NAME_LENGTH = 100
RARE_FREQUENCY = 0.02

VECTOR_BLOCK_SIZE = 256  # vectors per block, so that a block fits in the CPU cache
MAX_STD_RATIO = 10  # the cap on a dimension's standard deviation, relative to the median one
MAX_SCALED_VALUE = 1e4


@dataclass(frozen=True)
class NumberScaler(Serializable, tag="number_scaler"):
    """Scale each number twice: robustly, which keeps extremes, and by rank, which adds detail."""

    quantiles: np.ndarray  # (column, level)
    normal_scores: np.ndarray  # (column, level): the rank of each quantile
    scales: np.ndarray  # (column,): a quarter of the range
    mean_magnitudes: np.ndarray  # (column,): the mean absolute robust-scaled value

    @classmethod
    def fit(cls, numbers: np.ndarray) -> Self:
        """Fit on `numbers`, where NaN is missing and each column has at least two values."""
        quantiles = np.zeros((numbers.shape[1], len(QUANTILE_LEVELS)))
        rank_fractions = np.zeros_like(quantiles)
        for index, column in enumerate(numbers.T):
            values = np.sort(column[~np.isnan(column)])
            quantiles[index] = values[(QUANTILE_LEVELS * (len(values) - 1)).round().astype(int)]
            below_counts = np.searchsorted(values, quantiles[index], "left")
            at_most_counts = np.searchsorted(values, quantiles[index], "right")
            rank_fractions[index] = (below_counts + at_most_counts + 1) / (2 * len(values) + 2)
        inner_ranges = quantiles[:, -2] - quantiles[:, 1]
        full_ranges = quantiles[:, -1] - quantiles[:, 0]
        scales = np.where(inner_ranges > 0, inner_ranges, full_ranges) / 4
        normal_scores = np.vectorize(NormalDist().inv_cdf, [float])(rank_fractions)
        magnitudes = np.abs(_scale_robustly(quantiles.T, quantiles, scales)).T
        mean_magnitudes = magnitudes @ np.gradient(QUANTILE_LEVELS)
        return cls(quantiles, normal_scores, scales, mean_magnitudes.clip(min=0.05))

    def encode(self, numbers: np.ndarray) -> np.ndarray:
        """Return all robust-scaled columns, then all rank-scaled ones. NaN becomes the median."""
        numbers = np.where(np.isnan(numbers), self.quantiles[:, MEDIAN_INDEX], numbers)
        robust_scaled = _scale_robustly(numbers, self.quantiles, self.scales)
        ranks = np.empty_like(robust_scaled)
        for index, values in enumerate(numbers.T):
            ranks[:, index] = np.interp(values, self.quantiles[index], self.normal_scores[index])
        # Ranks alone would close the gap between two clusters of values.
        rank_scaled = ranks / 2 + 0.75 * np.arcsinh(robust_scaled / self.mean_magnitudes / 1.5)
        return np.hstack([robust_scaled, rank_scaled], dtype=np.float32)


@dataclass(frozen=True)
class CategoryScaler(Serializable, tag="category_scaler"):
    """Encode a category and its rarity. An unseen category is all zeros, and is the rarest."""

    fingerprints: np.ndarray  # sorted; 0 is the category of missing values
    names: list[str]
    frequencies: np.ndarray  # the last one applies to unseen categories

    @classmethod
    def fit(cls, values: ColumnValues) -> Self:
        """Fit on the `MAX_CATEGORY_COUNT` most frequent categories in `values`."""
        fingerprints, first_indices, counts = np.unique(
            values.compute_fingerprints(), return_index=True, return_counts=True
        )
        kept = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORY_COUNT])
        frequencies = np.append(counts[kept], 0.5) / values.size
        # If many categories occur only once, a new one is likely.
        frequencies = np.maximum(frequencies, (counts == 1).sum() / values.size)
        names = values.take(first_indices[kept]).to_strings()
        truncated_names = [name[:MAX_CATEGORY_NAME_LENGTH] for name in names]
        return cls(fingerprints[kept], truncated_names, frequencies)

    @property
    def distance_weights(self) -> list[float]:
        """The weight of each output dimension, such that two categories are at L1 distance 2."""
        rarity_weight = 1.0
        if self._is_one_hot:
            return [0.5] * len(self.fingerprints) + [rarity_weight]
        return [2.5 / CATEGORY_HASH_BITS] * CATEGORY_HASH_BITS + [rarity_weight]

    def encode(self, values: ColumnValues) -> np.ndarray:
        """Return the one-hot or hashed encoding of each value, followed by its rarity."""
        fingerprints = values.compute_fingerprints()
        indices = np.searchsorted(self.fingerprints, fingerprints) % len(self.fingerprints)
        is_known = self.fingerprints[indices] == fingerprints
        if self._is_one_hot:
            encodings = 2.0 * (indices[:, None] == np.arange(len(self.fingerprints)))
        else:
            shifts = np.arange(32, 32 + CATEGORY_HASH_BITS, dtype=np.uint64)
            bits = (mix_hashes(fingerprints + np.uint64(1))[:, None] >> shifts) & 1
            encodings = 1.6 * bits - 0.8
        frequencies = self.frequencies[np.where(is_known, indices, -1)]
        rarities = np.log(RARE_FREQUENCY / frequencies).clip(min=0)
        return np.column_stack([encodings * is_known[:, None], rarities]).astype(np.float32)

    @property
    def _is_one_hot(self) -> bool:
        return len(self.fingerprints) <= CATEGORY_HASH_BITS


@dataclass(frozen=True)
class VectorScaler(Serializable, tag="vector_scaler"):
    """Center vectors and scale them to unit mean variance, which preserves their geometry."""

    column_names: list[str]  # one column of vectors, or many columns of numbers
    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, column_names: list[str], vectors: np.ndarray) -> Self:
        """Fit on `vectors`, shape (row, dimension), ignoring values that are not finite."""
        blocks = np.array_split(vectors, len(vectors) // VECTOR_BLOCK_SIZE + 1)
        counts = sum(np.isfinite(block).sum(0) for block in blocks)
        sums = sum(_zero_nonfinite(block).sum(0, dtype=float) for block in blocks)
        center = sums / np.maximum(counts, 1)
        squares = sum((_zero_nonfinite(block - center) ** 2).sum(0) for block in blocks)
        stds = np.sqrt(squares / max(len(vectors), 1))
        max_std = MAX_STD_RATIO * np.median(stds[stds > 0]) if stds.any() else 1
        capped_stds = stds.clip(max=max_std)
        shrinkage = np.divide(capped_stds, stds, np.ones_like(stds), where=stds > 0)
        scale = shrinkage / (np.mean(capped_stds**2) ** 0.5 or 1)
        return cls(column_names, center.astype(np.float32), scale.astype(np.float32))

    def encode(self, vectors: np.ndarray) -> np.ndarray:
        """Return the scaled vectors as float32. NaN becomes the center."""
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = vectors.astype(np.float32)
            scaled -= self.center
            scaled *= self.scale
        scaled[np.isnan(scaled)] = 0
        return scaled.clip(-MAX_SCALED_VALUE, MAX_SCALED_VALUE, out=scaled)


def _zero_nonfinite(numbers: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(numbers), numbers, 0)


def _scale_robustly(numbers: np.ndarray, quantiles: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Center on the median and scale: linearly near it, and logarithmically far from it."""
    deviations = (numbers - quantiles[:, MEDIAN_INDEX]) / scales
    return LINEAR_RANGE * np.arcsinh(deviations / LINEAR_RANGE)
