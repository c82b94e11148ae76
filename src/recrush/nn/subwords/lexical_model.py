"""Lexical features: linear functions of a text's n-grams, which complement its embedding."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from recrush.nn.subwords.ngrams import BUCKET_COUNT, NGRAM_ORDER_COUNT, HashedNgrams
from recrush.nn.subwords.pooling import mean_pool
from recrush.serialization.serializable import Serializable

# Indices on the feature axis.
CLASS_SCORE = 0  # whether the n-grams are those of positives (+1) or of negatives (-1)
POSITIVE_COVERAGE = 1  # the fraction of the n-grams that positives contain
GIBBERISH_SCORE = 2  # above 0 only for gibberish

CACHE_LINE_ELEMENTS = 32  # float16 values


@dataclass(frozen=True)
class LexicalModel(Serializable, tag="subword_lexical_model"):
    """Weights of the n-gram buckets seen in training, one set for each fold model."""

    bucket_ids: np.ndarray  # (bucket,)
    weights: np.ndarray  # (bucket, fold, feature)
    intercepts: np.ndarray  # (fold, feature)

    def compute_features(self, ngrams: HashedNgrams, folds: np.ndarray) -> Tensor:
        """Return each text's features under the weights of its fold, shape (text, feature)."""
        token_count = ngrams.bucket_ids.shape[1]
        starts = ngrams.offsets[:-1] + token_count * np.arange(NGRAM_ORDER_COUNT)[:, None]
        rows = self._bucket_rows.index_select(0, torch.from_numpy(ngrams.bucket_ids.ravel()))
        padded_means = mean_pool(self._aligned_weights, rows, np.append(starts, len(rows)))
        means = padded_means.numpy()[:, : self.intercepts.size].reshape(
            NGRAM_ORDER_COUNT, -1, *self.intercepts.shape
        )  # (order, text, fold, feature)
        features = means[:, np.arange(len(folds)), folds].sum(0)
        mean_to_normalized_sum = np.diff(ngrams.offsets) / ngrams.norms
        features[:, [CLASS_SCORE, GIBBERISH_SCORE]] *= mean_to_normalized_sum[:, None]
        features[:, POSITIVE_COVERAGE] /= NGRAM_ORDER_COUNT
        return torch.from_numpy(features + self.intercepts[folds])

    def build_bucket_rows(self) -> Tensor:
        """Return, for every bucket, 1 + its index in `weights`, or 0 if it has no weights."""
        rows = np.zeros(BUCKET_COUNT, np.int32)
        rows[self.bucket_ids] = np.arange(1, len(self.bucket_ids) + 1)
        return torch.from_numpy(rows)

    @cached_property
    def _bucket_rows(self) -> Tensor:
        return self.build_bucket_rows()

    @cached_property
    def _aligned_weights(self) -> Tensor:
        """One row of weights per bucket, after a row of zeros for unseen buckets.

        Lookups are bound by cache misses, so each row is aligned to a cache line. NumPy allocates
        the memory, because it requests huge pages.
        """
        row_length = math.ceil(self.intercepts.size / CACHE_LINE_ELEMENTS) * CACHE_LINE_ELEMENTS
        row_count = len(self.bucket_ids) + 1
        buffer = np.zeros((row_count + 1) * row_length, np.float16)
        start = -buffer.ctypes.data // buffer.itemsize % CACHE_LINE_ELEMENTS
        aligned = buffer[start : start + row_count * row_length].reshape(row_count, row_length)
        aligned[1:, : self.intercepts.size] = self.weights.reshape(len(self.bucket_ids), -1)
        return torch.from_numpy(aligned)
