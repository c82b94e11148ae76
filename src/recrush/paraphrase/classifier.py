"""Logistic regression from pair features to the probability of a paraphrase."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from recrush.nn.subwords.words import pack_words, unpack_words
from recrush.paraphrase.pair_features import FeatureGroup, PairFeatures
from recrush.serialization.serializable import Serializable

# Standardized features are clipped to this many standard deviations.
MAX_Z_SCORE = 4.0
# A feature with a smaller standard deviation is treated as constant, and ignored.
MIN_STD = 1e-4


@dataclass(frozen=True)
class ClassifierConfig:
    """The hyperparameters of the logistic regression.

    A feature's scale multiplies its weight, so a smaller scale means stronger regularization.
    Groups of many weak features get small scales.
    """

    l2_penalty: float = 10.0
    group_scales: Mapping[FeatureGroup, float] = field(
        default_factory=lambda: {
            FeatureGroup.POOLED_GRID: 0.1,
            FeatureGroup.PHRASE_MATCH: 1.0,
            FeatureGroup.OVERLAP: 1.0,
            FeatureGroup.ENCODER_MATCH: 1.0,
            FeatureGroup.ENCODER_DIFFERENCE: 0.05,
        }
    )
    indicator_scale: float = 0.6
    intercept_scale: float = 10.0
    max_indicator_count: int = 100_000


CLASSIFIER_CONFIG = ClassifierConfig()


@dataclass(frozen=True)
class LogisticClassifier(Serializable, tag="logistic_classifier"):
    """A fitted logistic regression.

    Attributes:
        mean: The mean of each dense feature.
        std: The standard deviation of each dense feature, or infinity for a constant one.
        packed_indicators: The names of the binary features, packed by `pack_words`.
        weights: Those of the dense features, then of the binary features, then the intercept.
    """

    mean: np.ndarray
    std: np.ndarray
    packed_indicators: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, features: PairFeatures, labels: np.ndarray) -> Self:
        """Minimize the L2-regularized log loss. `labels` are 0 or 1."""
        from scipy.optimize import minimize  # Slow to import, and prediction does not need it.

        config = CLASSIFIER_CONFIG
        matrix = features.stack_groups()
        std = matrix.std(0)
        indicators = _select_indicators(features)[: config.max_indicator_count]
        unfitted = cls(
            mean=matrix.mean(0),
            std=np.where(std > MIN_STD, std, np.inf),
            packed_indicators=pack_words(indicators),
            weights=np.empty(0),
        )
        dense, sparse = unfitted._transform_features(features)
        dense_scales = [
            np.full(values.shape[1], config.group_scales[group])
            for group, values in features.groups.items()
        ]
        sparse_scales = np.full(sparse.shape[1], config.indicator_scale)
        scales = np.concatenate([*dense_scales, sparse_scales, [config.intercept_scale]])

        def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            logits = _compute_logits(dense, sparse, parameters * scales)
            residuals = expit(logits) - labels
            log_loss = (np.logaddexp(0, logits) - labels * logits).sum()
            penalty = config.l2_penalty * parameters @ parameters / 2
            gradient = np.concatenate([residuals @ dense, residuals @ sparse, [residuals.sum()]])
            return log_loss + penalty, gradient * scales + config.l2_penalty * parameters

        initial_parameters = np.zeros(len(scales))
        result = minimize(
            compute_loss_and_gradient, initial_parameters, jac=True, method="L-BFGS-B"
        )
        return replace(unfitted, weights=result.x * scales)

    def predict_probabilities(self, features: PairFeatures) -> np.ndarray:
        """Return the probability that each pair is a paraphrase, shape (pair,)."""
        dense, sparse = self._transform_features(features)
        return expit(_compute_logits(dense, sparse, self.weights))

    @cached_property
    def _indicator_to_column(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(unpack_words(self.packed_indicators))}

    def _transform_features(self, features: PairFeatures) -> tuple[np.ndarray, csr_array]:
        """Return the standardized dense features and the matrix of binary features."""
        z_scores = (features.stack_groups() - self.mean) / self.std
        dense = z_scores.clip(-MAX_Z_SCORE, MAX_Z_SCORE).astype(float)
        indicator_to_column = self._indicator_to_column
        rows = [
            sorted(indicator_to_column[name] for name in names if name in indicator_to_column)
            for names in features.indicators
        ]
        columns = np.fromiter(chain.from_iterable(rows), int)
        row_offsets = np.cumsum([0, *map(len, rows)])
        shape = (len(rows), len(indicator_to_column))
        return dense, csr_array((np.ones(len(columns)), columns, row_offsets), shape)


def _select_indicators(features: PairFeatures) -> list[str]:
    """Return the binary features that occur in at least two pairs, most frequent first."""
    counts = Counter(chain.from_iterable(features.indicators))
    repeated_names = [name for name, count in counts.items() if count > 1]
    return sorted(repeated_names, key=lambda name: (-counts[name], name))


def _compute_logits(dense: np.ndarray, sparse: csr_array, weights: np.ndarray) -> np.ndarray:
    dense_count = dense.shape[1]
    return dense @ weights[:dense_count] + sparse @ weights[dense_count:-1] + weights[-1]
