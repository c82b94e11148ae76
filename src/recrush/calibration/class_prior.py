"""Estimation of the class prior of unlabeled items, from the ranks of the known positives.

The known positives and the unlabeled items are ranked together by energy. A hypothesis is a class
prior and a ROC curve. It predicts how the known positives are distributed along the ranking, so the
ranks give a posterior over a grid of hypotheses. Every estimate and interval comes from a sample of
that posterior.

This assumes that the known positives are a random sample of all positives. It does not assume that
the best ranks contain only positives: under a poor ROC curve, they do not.
"""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from recrush.calibration.probabilities import expit
from recrush.calibration.roc_curves import get_roc_curves
from recrush.serialization.serializable import Serializable

# A class prior above this is no evidence that any unlabeled item is negative.
MAX_IDENTIFIABLE_PRIOR = 0.96
# No estimate is given if the posterior probability of such a class prior is higher than this.
_MAX_UNIDENTIFIABLE_PROBABILITY = 0.1

_BIN_COUNT = 300
_LIKELIHOOD_BIN_COUNT = 32
_GAP_EDGE_COUNT = 5
_GRID_SIZE = 24
_MAX_REFINEMENT_COUNT = 3
_NEGLIGIBLE_PROBABILITY = 1e-4
_SAMPLE_SIZE = 200
_MAX_CLASS_PRIOR = 0.9995
# Additional hyperprior mass at the ends of [0, 1].
_NO_POSITIVES_MASS = 0.05
_ALL_POSITIVES_MASS = 0.01
# Every curve is misspecified, so beyond this sample size the likelihood is tempered.
_TEMPERING_SAMPLE_SIZE = 300
# Ranks cannot reveal negatives that are distributed like the positives. This is their typical
# fraction of the apparent positives, up to the given separation; it falls with a higher one.
_HARD_NEGATIVE_FRACTION = 0.15
_HARD_NEGATIVE_SEPARATION = 2.0
_HARD_NEGATIVE_PRIOR = 0.002  # the same as a fraction of all items, for corpora with no positives
# An overstated precision misleads more than an understated one, so the estimate is not the median.
_QUANTILE_LEVELS = np.array([0.025, 1 / 3, 0.975])


@dataclass(frozen=True)
class Mixture(Serializable, tag="mixture"):
    """The energy histograms of the positives and the negatives, and their mixing weight.

    Attributes:
        edges: The bin edges, shape (bin_count + 1,).
        log_gaps: The width of the empty log-energy interval around each bin's upper edge.
        positive_mass: P(bin | positive).
        negative_mass: P(bin | negative).
        class_prior: The posterior mean of the fraction of positives.
        prior_interval: Its 95% credible interval.
        precision_quantiles: The lower bound, the estimate and the upper bound of the precision on
            the unlabeled items at each bin's upper edge, shape (3, bin_count). None in format 1.
        balanced_precision_quantiles: The same, for items with a class prior of 0.5.
        unlabeled_count: The number of distinct unlabeled items. 0 in format 1.
        is_identifiable: Whether the positives separate enough from them to support estimates.
        cluster_scores: How well each bin's upper edge divides the energies into two clusters.
            None in format 1.
    """

    edges: np.ndarray
    log_gaps: np.ndarray
    positive_mass: np.ndarray
    negative_mass: np.ndarray
    class_prior: float
    prior_interval: tuple[float, float]
    precision_quantiles: np.ndarray | None = None
    balanced_precision_quantiles: np.ndarray | None = None
    unlabeled_count: int = 0
    is_identifiable: bool = True
    cluster_scores: np.ndarray | None = None

    def compute_precision_quantiles(self, class_prior: float | None) -> np.ndarray | None:
        """Return `precision_quantiles`, for items with `class_prior` if that is given."""
        balanced = self.balanced_precision_quantiles
        if class_prior is None or balanced is None:
            return self.precision_quantiles
        return _compute_precision(balanced, 1 - balanced, class_prior)

    def compute_mass_precision(self, thresholds: np.ndarray, class_prior: float) -> np.ndarray:
        """Return the precision that the histograms imply. It is the estimate of format 1."""

        def compute_kept_mass(bin_mass: np.ndarray) -> np.ndarray:
            return np.interp(thresholds, self.edges, np.append(0, bin_mass.cumsum()))

        return _compute_precision(
            compute_kept_mass(self.positive_mass),
            compute_kept_mass(self.negative_mass),
            class_prior,
        )


@dataclass(frozen=True)
class _RankCounts:
    """The number of all items and of known positives in each bin."""

    all_counts: np.ndarray
    known_counts: np.ndarray

    @property
    def known_count(self) -> int:
        return int(self.known_counts.sum())

    @property
    def other_count(self) -> int:
        return int(self.all_counts.sum()) - self.known_count

    def compute_positive_mass(
        self, curve_indices: np.ndarray, class_priors: np.ndarray
    ) -> np.ndarray:
        """Return P(bin | positive) under each hypothesis, shape (hypothesis, bin)."""
        positive_counts = self.known_count + class_priors * self.other_count
        return get_roc_curves().compute_positive_mass(
            curve_indices, positive_counts / self.all_counts.sum(), self.all_counts
        )


def fit_mixture(
    positive_energies: np.ndarray, other_energies: np.ndarray, *, all_negative: bool = False
) -> Mixture:
    """Fit a mixture to out-of-fold energies, which must be greater than 0.

    Args:
        positive_energies: The energies of the known positives.
        other_energies: The energies of the unlabeled items.
        all_negative: Whether `other_energies` are known to be those of negatives.
    """
    sorted_energies = np.sort(np.concatenate([positive_energies, other_energies]))

    def count_ranks(edges: np.ndarray) -> _RankCounts:
        return _RankCounts(
            _count_per_bin(sorted_energies, edges), _count_per_bin(positive_energies, edges)
        )

    coarse_edges, _ = _compute_bins(sorted_energies, _LIKELIHOOD_BIN_COUNT)
    curve_indices, apparent_priors = _sample_posterior(count_ranks(coarse_edges), all_negative)
    class_priors = _remove_hard_negatives(apparent_priors, curve_indices)
    class_prior = float(class_priors.mean())
    low, _, high = _compute_quantiles(class_priors).tolist()
    unidentifiable_probability = (apparent_priors > MAX_IDENTIFIABLE_PRIOR).mean()
    is_identifiable = bool(unidentifiable_probability <= _MAX_UNIDENTIFIABLE_PROBABILITY)

    edges, log_gaps = _compute_bins(sorted_energies, _BIN_COUNT)
    counts = count_ranks(edges)
    positive_mass = counts.compute_positive_mass(curve_indices, apparent_priors)  # (sample, bin)
    known_positives = counts.known_count * positive_mass
    hidden_positives = counts.other_count * class_priors[:, None] * positive_mass
    bin_counts = counts.all_counts + 1e-9
    negatives = np.maximum(bin_counts - known_positives - hidden_positives, 1e-3 * bin_counts)
    negative_mass = negatives / negatives.sum(1, keepdims=True)
    precisions = _sample_precisions(
        hidden_positives / (hidden_positives + negatives), bin_counts - counts.known_counts
    )
    balanced_precisions = _compute_precision(positive_mass.cumsum(1), negative_mass.cumsum(1), 0.5)
    mean_positives = (known_positives + hidden_positives).mean(0) + 1e-6 * bin_counts
    mean_negatives = negatives.mean(0)
    return Mixture(
        edges=edges,
        log_gaps=log_gaps,
        positive_mass=mean_positives / mean_positives.sum(),
        negative_mass=mean_negatives / mean_negatives.sum(),
        class_prior=class_prior,
        prior_interval=(min(low, class_prior), max(high, class_prior) if is_identifiable else 1.0),
        precision_quantiles=precisions,
        balanced_precision_quantiles=_compute_quantiles(balanced_precisions),
        unlabeled_count=counts.other_count,
        is_identifiable=is_identifiable,
        cluster_scores=_compute_cluster_scores(sorted_energies, counts.all_counts),
    )


def _sample_posterior(counts: _RankCounts, all_negative: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the curve indices and the class priors of a stratified sample of the posterior."""
    if all_negative:
        class_priors = np.zeros(1)
        posterior = _compute_posterior(counts, class_priors, np.ones(1))
    else:
        class_priors, posterior = _refine_posterior(counts)
    levels = (np.arange(_SAMPLE_SIZE) + 0.5) / _SAMPLE_SIZE
    cells = np.searchsorted(posterior.cumsum(), levels)
    prior_indices, curve_indices = np.unravel_index(cells, posterior.shape)
    return curve_indices, class_priors[prior_indices]


def _refine_posterior(counts: _RankCounts) -> tuple[np.ndarray, np.ndarray]:
    """Narrow the grid to the plausible class priors, and return it with its posterior."""
    start = 0.0
    end = 1.0
    for _ in range(_MAX_REFINEMENT_COUNT + 1):
        positions = np.linspace(start, end, _GRID_SIZE)
        # The grid is densest near 0 and 1.
        class_priors = np.minimum(np.sin(positions**1.3 * np.pi / 2) ** 2, _MAX_CLASS_PRIOR)
        hyperprior = _compute_hyperprior(class_priors)
        posterior = _compute_posterior(counts, class_priors, hyperprior)
        first, last = np.flatnonzero(posterior.sum(1) > _NEGLIGIBLE_PROBABILITY)[[0, -1]]
        if last - first >= _GRID_SIZE // 2:
            break
        start = positions[max(first - 1, 0)]
        end = positions[min(last + 1, _GRID_SIZE - 1)]
    return class_priors, posterior


def _compute_posterior(
    counts: _RankCounts, class_priors: np.ndarray, hyperprior: np.ndarray
) -> np.ndarray:
    """Return the posterior probability of each hypothesis, shape (class prior, curve)."""
    curve_prior = get_roc_curves().prior
    curve_indices = np.arange(len(curve_prior))
    positive_mass = counts.compute_positive_mass(
        np.tile(curve_indices, len(class_priors)), class_priors.repeat(len(curve_indices))
    )
    known_probability = positive_mass * (counts.known_count / np.maximum(counts.all_counts, 1))
    known_probability = known_probability.clip(1e-12, 1 - 1e-6)
    log_likelihood = (
        np.log(known_probability) @ counts.known_counts
        + np.log1p(-known_probability) @ (counts.all_counts - counts.known_counts)
    ).reshape(len(class_priors), -1)
    sample_size = min(counts.known_count, counts.other_count)
    temperature = np.sqrt(1 + sample_size / _TEMPERING_SAMPLE_SIZE)
    likelihood = np.exp((log_likelihood - log_likelihood.max()) / temperature)
    posterior = likelihood * hyperprior[:, None] * curve_prior
    return np.asarray(posterior / posterior.sum())


def _compute_hyperprior(class_priors: np.ndarray) -> np.ndarray:
    """Return the prior probability of the cell around each of the ascending `class_priors`."""
    midpoints = (class_priors[1:] + class_priors[:-1]) / 2
    roots = np.sqrt(np.concatenate([class_priors[:1], midpoints, class_priors[-1:]]))
    # The CDF of Beta(1/2, 2): rare classes are the usual case.
    weights = np.diff((3 * roots - roots**3) / 2)
    weights[class_priors == 0] += _NO_POSITIVES_MASS
    weights[-1] += _ALL_POSITIVES_MASS if class_priors[-1] == _MAX_CLASS_PRIOR else 0
    return weights


def _remove_hard_negatives(apparent_priors: np.ndarray, curve_indices: np.ndarray) -> np.ndarray:
    """Return the class priors without a random fraction of hard negatives."""
    separations = get_roc_curves().separations[curve_indices]
    difficulty = np.minimum(1, _HARD_NEGATIVE_SEPARATION / separations) ** 3
    fractions = _HARD_NEGATIVE_FRACTION * difficulty * _get_z_scores(seed=0) ** 2
    offsets = _HARD_NEGATIVE_PRIOR * difficulty * _get_z_scores(seed=2) ** 2
    return np.maximum(apparent_priors * np.exp(-fractions) - offsets, 0)


def _sample_precisions(probabilities: np.ndarray, bin_counts: np.ndarray) -> np.ndarray:
    """Return the quantiles of the precision at each bin's upper edge, shape (3, bin).

    Args:
        probabilities: P(positive | bin) under each sampled hypothesis, shape (sample, bin).
        bin_counts: The number of items in each bin.
    """
    kept_counts = bin_counts.cumsum()
    precisions = (probabilities * bin_counts).cumsum(1) / kept_counts
    # The realized precision of a finite set varies around its expectation.
    kept_counts = np.maximum(kept_counts, 1)
    variances = (precisions * (1 - precisions) + 0.5 / kept_counts) / kept_counts
    realized = precisions + np.sqrt(variances) * _get_z_scores(seed=1)[:, None]
    low, _, high = _compute_quantiles(realized).clip(0, 1)
    _, estimate, _ = _compute_quantiles(precisions)
    return np.stack([np.minimum(low, estimate), estimate, np.maximum(high, estimate)])


def _compute_precision(
    recall: np.ndarray, false_positive_rate: np.ndarray, class_prior: float
) -> np.ndarray:
    true_positives = recall * class_prior
    kept = true_positives + false_positive_rate * (1 - class_prior)
    return np.asarray(true_positives / np.maximum(kept, 1e-300))


def _compute_quantiles(samples: np.ndarray) -> np.ndarray:
    """Return the `_QUANTILE_LEVELS` of `samples` along the first axis."""
    indices = np.round(_QUANTILE_LEVELS * (len(samples) - 1)).astype(int)
    return np.sort(samples, axis=0)[indices]


@cache
def _get_z_scores(seed: int) -> np.ndarray:
    """Return a stratified sample of the standard normal distribution, in random order."""
    levels = (np.random.default_rng(seed).permutation(_SAMPLE_SIZE) + 0.5) / _SAMPLE_SIZE
    return np.array([NormalDist().inv_cdf(level) for level in levels])


def _compute_bins(sorted_energies: np.ndarray, bin_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the bin edges and their log gaps.

    Bins are narrowest at both ends, where a rare class lies, and the widest gaps are also edges.
    """
    item_count = len(sorted_energies)
    log_gaps = np.diff(np.log(np.maximum(sorted_energies, 1e-9)))
    quantiles = expit(np.linspace(-1, 1, bin_count) * np.log(item_count))
    last_indices = (np.round(item_count * quantiles).astype(int) - 1).clip(0, item_count - 2)
    last_indices = np.union1d(last_indices, log_gaps.argsort()[-_GAP_EDGE_COUNT:])
    last_indices = last_indices[log_gaps[last_indices] > 1e-9]
    lower_energies = sorted_energies[last_indices].clip(1e-9)
    inner_edges = np.sqrt(lower_energies * sorted_energies[last_indices + 1])
    edges = np.concatenate([sorted_energies[:1], inner_edges, sorted_energies[-1:]])
    return edges, np.append(log_gaps[last_indices], 0)


def _compute_cluster_scores(sorted_energies: np.ndarray, bin_counts: np.ndarray) -> np.ndarray:
    """Return Otsu's between-class variance of the log energies, for a split after each bin."""
    log_energies = np.log(np.maximum(sorted_energies, 1e-9))
    z_scores = (log_energies - log_energies.mean()) / max(log_energies.std(), 1e-9)
    counts = bin_counts.cumsum().clip(1, len(z_scores) - 1)
    return z_scores.cumsum()[counts - 1] ** 2 / (counts * (len(z_scores) - counts))


def _count_per_bin(energies: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.bincount(np.searchsorted(edges[1:-1], energies), minlength=len(edges) - 1)
