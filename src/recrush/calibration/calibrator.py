"""The calibration of a model's energies: probabilities, thresholds and their estimated quality."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from recrush.calibration.class_prior import MAX_IDENTIFIABLE_PRIOR, Mixture, fit_mixture
from recrush.calibration.false_accepts import OutOfScopeSample
from recrush.calibration.probabilities import expit, logit
from recrush.calibration.thresholds import (
    GIBBERISH_ENERGY,
    MAX_REGULAR_ENERGY,
    Cut,
    SelectionRule,
    compute_conformal_threshold,
    compute_min_positive_count,
    compute_rate_interval,
    select_top,
)
from recrush.errors import RecrushError
from recrush.serialization.serializable import Serializable

DEFAULT_RECALL = 0.95
NO_ESTIMATE_REASON = "the positives barely separate from the unlabeled records"

_CONSERVATIVE_RECALL = 0.5  # of the default threshold, if precision cannot be estimated
_CEILING_RECALL = 0.99
_MIN_CEILING_ENERGY = 0.5  # half the baseline energy
_GAP_F1_BONUS = 0.03
_CLUSTER_EXPONENT = 2.0  # divided by the square root of the number of positives
# The same positives choose the threshold and weight the model's inputs, which adds variance.
_RECALL_DESIGN_EFFECT = 1.4
_MIN_HIDDEN_POSITIVE_COUNT = 30  # With fewer, the recall of interest is that on other data.
_DEFAULT_RULE = SelectionRule()


class CalibrationBasis(StrEnum):
    """What the positives were compared with."""

    UNLABELED = "unlabeled"
    NEGATIVES = "negatives"
    POSITIVES = "positives"  # There were no other items.


class CountEstimate(NamedTuple):
    """An estimated count and its 95% interval."""

    low: float
    estimate: float
    high: float


@dataclass(frozen=True)
class _Tail:
    """A logistic model of the upper tail of the positives' log energies.

    Attributes:
        log_energy: The log energy at which the likelihood ratio is 1.
        slope: The decrease of the log likelihood ratio per unit of log energy.
        meaning: Set if false accepts, not the recall, determine `log_energy`.
    """

    log_energy: float
    slope: float
    meaning: str | None = None


@dataclass(frozen=True)
class Calibration(Serializable, tag="calibration"):
    """A mapping from energies to probabilities and thresholds, fitted on out-of-fold energies.

    Attributes:
        basis: What the positives were compared with.
        positive_energies: The energies of the positives, ascending.
        mixture: The energy histograms of both classes, or None if there were only positives.
        class_prior: The prevalence that is assumed unless the caller passes another.
        recall: Without unlabeled items, the maximum recall of the default threshold.
        threshold: A threshold that the user set in place of the default one.
        out_of_scope: For a router, the energies that bound its default threshold's false accepts.
    """

    basis: CalibrationBasis
    positive_energies: np.ndarray
    mixture: Mixture | None
    class_prior: float = 0.5
    recall: float = DEFAULT_RECALL
    threshold: float | None = None
    out_of_scope: OutOfScopeSample | None = None

    @classmethod
    def fit(
        cls,
        positive_energies: np.ndarray,
        negative_energies: np.ndarray,
        unlabeled_energies: np.ndarray,
    ) -> Self:
        """Calibrate against the unlabeled items, or against the negatives if there are none."""
        positive_energies = np.sort(positive_energies)
        positives = _select_regular(positive_energies)
        negatives = _select_regular(negative_energies)
        unlabeled = _select_regular(unlabeled_energies)
        if len(unlabeled):
            mixture = fit_mixture(positives, unlabeled)
            # A prior of 0 has no optimal threshold, so assume at least half a positive.
            class_prior = max(mixture.class_prior, 0.5 / (len(unlabeled) + 1))
            return cls(CalibrationBasis.UNLABELED, positive_energies, mixture, class_prior)
        if len(negatives):
            mixture = fit_mixture(positives, negatives, all_negative=True)
            return cls(CalibrationBasis.NEGATIVES, positive_energies, mixture)
        return cls(CalibrationBasis.POSITIVES, positive_energies, None)

    @property
    def has_unlabeled(self) -> bool:
        """Whether unlabeled items were available, so that the class prior is an estimate."""
        return self.basis == CalibrationBasis.UNLABELED

    @property
    def has_estimates(self) -> bool:
        """Whether the unlabeled items support estimates of prevalence and precision."""
        return self.has_unlabeled and self.mixture is not None and self.mixture.is_identifiable

    @property
    def prior_interval(self) -> tuple[float, float]:
        """The 95% interval of the prevalence among distinct unlabeled items."""
        return self.mixture.prior_interval if self.mixture and self.has_unlabeled else (0, 1)

    def compute_probability(
        self, energies: np.ndarray, class_prior: float | None = None
    ) -> np.ndarray:
        """Return P(positive | energy), under `class_prior` or else the fitted prior."""
        log_energies = _compute_log(energies)
        log_ratios = np.full(len(log_energies), np.inf)
        mixture = self.mixture
        if mixture:
            bin_centers = _compute_log(mixture.edges[:-1] + mixture.edges[1:]) - np.log(2)
            bin_log_ratios = np.log(mixture.positive_mass / mixture.negative_mass)
            log_ratios = np.interp(log_energies, bin_centers, np.minimum.accumulate(bin_log_ratios))
        if not self.has_unlabeled:
            # The other inputs are unknown, so assume that they begin where the positives end.
            tail = self._tail
            log_ratios = np.minimum(log_ratios, tail.slope * (tail.log_energy - log_energies))
        probabilities = expit(log_ratios + logit(class_prior or self.class_prior))
        probabilities *= (self._energy_ceiling / np.maximum(energies, self._energy_ceiling)) ** 4
        return np.where(energies < GIBBERISH_ENERGY, probabilities, 0).round(6)

    def estimate_positive_count(
        self, unlabeled_energies: np.ndarray, occurrence_counts: np.ndarray
    ) -> CountEstimate:
        """Estimate the number of positives among the unlabeled items that were used for fitting.

        Args:
            unlabeled_energies: The energy of each distinct item.
            occurrence_counts: How often each of those items occurs.
        """
        if not self.has_unlabeled:
            return CountEstimate(0, 0, 0)
        distinct_count = (unlabeled_energies < GIBBERISH_ENERGY).sum()

        def compute_count(class_prior: float) -> float:
            if not class_prior:
                return 0.0
            # The prior applies to distinct items. Each duplicate is weighted by its probability.
            probabilities = self.compute_probability(unlabeled_energies, class_prior)
            return float(class_prior * distinct_count + (occurrence_counts - 1) @ probabilities)

        low, high = self.prior_interval
        return CountEstimate(
            compute_count(low), compute_count(min(self.class_prior, high)), compute_count(high)
        )

    def get_cut(self, rule: SelectionRule) -> Cut:
        """Return the threshold for `rule`, which must not be relative."""
        return self._default_cut if rule == _DEFAULT_RULE else self._compute_cut(rule)

    def with_default_rule(self, rule: SelectionRule) -> Self:
        """Return a copy whose default threshold and class prior are those of `rule`."""
        threshold = self.get_cut(rule).threshold
        return replace(self, threshold=threshold, class_prior=rule.class_prior or self.class_prior)

    def add_estimates(self, cut: Cut, class_prior: float | None = None) -> Cut:
        """Return `cut` with its estimated recall and, if `has_estimates`, its precision."""
        positive_count = len(self.positive_energies)
        kept_count = int(np.searchsorted(self.positive_energies, cut.threshold, side="right"))
        recall = kept_count / (positive_count + 1)
        low, high = compute_rate_interval(kept_count / positive_count, self._recall_sample_size)
        cut = replace(cut, recall=recall, recall_interval=(min(low, recall), high))
        mixture = self.mixture
        if mixture is None or not self.has_estimates or cut.threshold <= mixture.edges[0]:
            return cut
        quantiles = mixture.compute_precision_quantiles(class_prior)
        if quantiles is None:
            thresholds = np.array([cut.threshold])
            [precision] = mixture.compute_mass_precision(
                thresholds, class_prior or self.class_prior
            )
            return replace(cut, precision=float(precision))
        low, precision, high = (
            float(np.interp(cut.threshold, mixture.edges[1:], values)) for values in quantiles
        )
        # Rounding outward includes 0 and 1, which a finite set attains and the model never does.
        interval = (math.floor(100 * low) / 100, math.ceil(100 * high) / 100)
        return replace(cut, precision=precision, precision_interval=interval)

    def compute_keep_mask(self, energies: np.ndarray, rule: SelectionRule) -> np.ndarray:
        """Return which `energies` are selected by `rule`."""
        if rule.is_relative:
            keep_mask, _ = select_top(energies, rule)
            return keep_mask
        return self.get_cut(rule).compute_keep_mask(energies)

    @property
    def _recall_sample_size(self) -> float:
        """The effective sample size of a recall, which counts the noise in the unlabeled items."""
        known_count = len(self.positive_energies)
        if self.mixture is None or not (self.has_unlabeled and self.mixture.unlabeled_count):
            return known_count
        hidden_count = self.class_prior * self.mixture.unlabeled_count
        hidden_count = max(hidden_count, _MIN_HIDDEN_POSITIVE_COUNT)
        return 1 / (_RECALL_DESIGN_EFFECT / known_count + 1 / hidden_count)

    @cached_property
    def _default_cut(self) -> Cut:
        """The default threshold. It is cached, because a server needs it for every item."""
        return self._compute_cut(_DEFAULT_RULE)

    def _compute_cut(self, rule: SelectionRule) -> Cut:
        if rule.threshold is not None:
            cut = Cut(rule.threshold, "was set explicitly")
        elif rule.recall is not None:
            threshold = compute_conformal_threshold(self.positive_energies, rule.recall)
            cut = Cut(threshold, f"has an expected recall of {rule.recall * 100:g}%")
        elif rule.precision is not None:
            cut = self._compute_precision_cut(rule.precision, rule.class_prior)
        elif self.threshold is not None and rule.class_prior is None:
            cut = Cut(self.threshold, "was set explicitly when fitting")
        else:
            cut = self._compute_automatic_cut(rule.class_prior)
        return self.add_estimates(cut, rule.class_prior)

    def _compute_precision_cut(self, precision: float, requested_prior: float | None) -> Cut:
        """Return the highest threshold whose estimated precision is at least `precision`."""
        mixture = self.mixture
        if mixture is None or not self.has_estimates:
            reason = NO_ESTIMATE_REASON
            if not self.has_unlabeled:
                reason = "the model was fitted without positives and unlabeled data"
            raise RecrushError(
                f"precision={precision} cannot be estimated, because {reason}. "
                "Set recall or threshold instead."
            )
        quantiles = mixture.compute_precision_quantiles(requested_prior)
        if quantiles is None:
            class_prior = requested_prior or self.class_prior
            precisions = mixture.compute_mass_precision(mixture.edges[1:], class_prior)
        else:
            _, precisions, _ = quantiles
        indices = np.flatnonzero(precisions >= precision)
        if len(indices) == 0:
            max_precision = math.floor(100 * precisions.max()) / 100
            raise RecrushError(
                f"No threshold reaches precision={precision}: the highest estimate is "
                f"{max_precision}. Lower precision, or add positives."
            )
        crossing = slice(indices[-1], indices[-1] + 2)
        energy = np.interp(-precision, -precisions[crossing], mixture.edges[1:][crossing])
        threshold = math.floor(1e6 * energy) / 1e6  # Energies have 6 decimals.
        meaning = f"targets a precision of {precision * 100:g}%"
        return Cut(min(threshold, round(self._energy_ceiling, 6)), meaning)

    def _compute_automatic_cut(self, requested_prior: float | None) -> Cut:
        """Return the lowest of the applicable thresholds."""
        if self.has_unlabeled and not self.has_estimates and requested_prior is None:
            regular_energies = _select_regular(self.positive_energies)
            threshold = compute_conformal_threshold(regular_energies, _CONSERVATIVE_RECALL)
            return Cut(threshold, "keeps the better half of the positives, as F1 is unknown")
        candidates = []
        if self.mixture:
            candidates.append(self._compute_max_f1_cut(self.mixture, requested_prior))
        if not self.has_unlabeled:
            candidates.append(self._compute_tail_cut(requested_prior))
        cut = min(candidates, key=lambda candidate: candidate.threshold)
        return replace(cut, threshold=round(min(cut.threshold, self._energy_ceiling), 6))

    def _compute_max_f1_cut(self, mixture: Mixture, requested_prior: float | None) -> Cut:
        """Return the bin edge with the highest estimated F1."""
        class_prior = requested_prior or self.class_prior
        true_positives = class_prior * mixture.positive_mass.cumsum()
        false_positives = (1 - class_prior) * mixture.negative_mass.cumsum()
        half_f1 = true_positives / (true_positives + false_positives + class_prior)
        # Ranks cannot reveal bimodal energies, so a boundary between clusters gets a bonus.
        if mixture.cluster_scores is not None and self.has_unlabeled and requested_prior is None:
            exponent = _CLUSTER_EXPONENT / len(self.positive_energies) ** 0.5
            scores = mixture.cluster_scores.clip(min=1e-9)
            half_f1 *= (scores / scores[half_f1.argmax()]) ** exponent
        objective = half_f1 + _GAP_F1_BONUS * mixture.log_gaps.clip(max=1)
        if requested_prior:
            condition = f"at a prevalence of {requested_prior * 100:g}%"
        elif self.has_unlabeled:
            condition = "on the unlabeled records"
        else:
            condition = "against the negatives"
        threshold = float(mixture.edges[1 + objective.argmax()])
        return Cut(threshold, f"maximizes the estimated F1 {condition}")

    def _compute_tail_cut(self, requested_prior: float | None) -> Cut:
        """Return the energy at which the tail model gives a probability of 0.5."""
        required_count = compute_min_positive_count(self.recall)
        meaning = f"has an expected recall of {self.recall:.0%}"
        if requested_prior:
            meaning = f"has a probability of 50% at a prevalence of {requested_prior * 100:g}%"
        elif self._tail.meaning:
            meaning = self._tail.meaning
        elif len(self.positive_energies) < required_count:
            meaning = (
                f"targets a recall of {self.recall:.0%} "
                f"(a conformal threshold requires {required_count} positives)"
            )
        elif self.basis == CalibrationBasis.NEGATIVES:
            meaning += " and no more, to reject out-of-distribution items"
        prior_logit = logit(requested_prior or self.class_prior)
        return Cut(float(np.exp(self._tail.log_energy + prior_logit / self._tail.slope)), meaning)

    @cached_property
    def _tail(self) -> _Tail:
        log_energies = _compute_log(_select_regular(self.positive_energies))
        if len(self.positive_energies) >= compute_min_positive_count(self.recall):
            threshold = compute_conformal_threshold(self.positive_energies, self.recall)
            tail_start = min(float(_compute_log(threshold)), log_energies[-1])
        else:
            # Use the one-sided prediction bound of a normal sample.
            from scipy.special import stdtrit

            count = len(log_energies)
            std_multiplier = stdtrit(count - 1, self.recall) * np.sqrt(1 + 1 / count)
            tail_start = log_energies.mean() + std_multiplier * log_energies.std(ddof=1)
        z_score = round(NormalDist().inv_cdf(self.recall), 3)
        distance_from_median = max(tail_start - float(np.median(log_energies)), 1e-3)
        slope = 2 * z_score * z_score / distance_from_median
        if self.out_of_scope:
            limit = self.out_of_scope.compute_limit(self.positive_energies)
            if (log_limit := float(_compute_log(limit.threshold))) < tail_start:
                return _Tail(log_limit, slope, limit.meaning)
        return _Tail(tail_start, slope)

    @cached_property
    def _energy_ceiling(self) -> float:
        """The maximum default threshold. It is tight if all unlabeled items may be positive."""
        log_energies = _compute_log(_select_regular(self.positive_energies))
        max_log_energy = log_energies[-1]
        _, max_prior = self.prior_interval
        if max_prior <= MAX_IDENTIFIABLE_PRIOR:
            ceiling = max(2 * float(np.exp(max_log_energy)), _MIN_CEILING_ENERGY)
            return min(ceiling, MAX_REGULAR_ENERGY)
        if len(log_energies) >= compute_min_positive_count(_CEILING_RECALL):
            return float(np.exp(compute_conformal_threshold(log_energies, _CEILING_RECALL)))
        log_margin = (max_log_energy - np.median(log_energies)) / 4
        return min(float(np.exp(max_log_energy + log_margin)), MAX_REGULAR_ENERGY)


def _select_regular(energies: np.ndarray) -> np.ndarray:
    """Return the energies that are reconstruction errors, not status codes."""
    return energies[energies < GIBBERISH_ENERGY]


def _compute_log(energies: np.ndarray | float) -> np.ndarray:
    return np.log(np.maximum(energies, 1e-9))
