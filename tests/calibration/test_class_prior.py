import numpy as np
import pytest

from recrush.calibration.class_prior import fit_mixture
from tests.support.energies import generate_energies


def fit_mixtures(known_count, class_prior, separation):
    samples = [generate_energies(known_count, class_prior, separation, seed) for seed in range(10)]
    return [fit_mixture(sample.positives, sample.unlabeled) for sample in samples]


def count_covering_intervals(mixtures, class_prior):
    intervals = [mixture.prior_interval for mixture in mixtures]
    return sum(low <= class_prior <= high for low, high in intervals)


@pytest.mark.parametrize("class_prior", [0, 0.02, 0.3, 0.7])
def test_fit_mixture_recovers_and_covers_class_prior(class_prior):
    mixtures = fit_mixtures(300, class_prior, separation=4)

    mean_estimate = np.mean([mixture.class_prior for mixture in mixtures])
    assert mean_estimate == pytest.approx(class_prior, abs=0.003 + class_prior / 12)
    assert count_covering_intervals(mixtures, class_prior) >= 9
    assert all(mixture.is_identifiable for mixture in mixtures)


@pytest.mark.parametrize("class_prior", [0.03, 0.3])
def test_fit_mixture_covers_class_prior_if_the_best_ranks_contain_negatives(class_prior):
    mixtures = fit_mixtures(100, class_prior, separation=0.9)

    assert count_covering_intervals(mixtures, class_prior) >= 9


@pytest.mark.parametrize(("class_prior", "separation"), [(1, 4), (0.3, 0)])
def test_fit_mixture_is_not_identifiable_without_separation(class_prior, separation):
    mixtures = fit_mixtures(300, class_prior, separation)

    assert sum(mixture.is_identifiable for mixture in mixtures) <= 1
