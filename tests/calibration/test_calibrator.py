from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recrush import RecrushError
from recrush.calibration.calibrator import Calibration
from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY, SelectionRule
from tests.support.energies import generate_energies
from tests.support.tables import compute_f1

NO_ENERGIES = np.empty(0)
ENERGY_LISTS = st.lists(
    st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0, 900), min_size=3, max_size=40
)


def test_default_cut_has_near_optimal_f1_and_accurate_estimates():
    rng = np.random.default_rng(0)
    unlabeled = np.append(rng.lognormal(0, 0.3, 2000), rng.lognormal(0.9, 0.3, 8000))
    is_positive = np.arange(10_000) < 2000
    calibration = Calibration.fit(rng.lognormal(0, 0.3, 2000), NO_ENERGIES, unlabeled)

    cut = calibration.get_cut(SelectionRule())

    keep_mask = cut.compute_keep_mask(unlabeled)
    max_f1 = max(
        compute_f1(unlabeled <= threshold, is_positive) for threshold in np.linspace(1, 3, 100)
    )
    assert compute_f1(keep_mask, is_positive) > max_f1 - 0.01
    assert cut.precision == pytest.approx(is_positive[keep_mask].mean(), abs=0.06)
    assert cut.recall == pytest.approx(keep_mask[is_positive].mean(), abs=0.03)


@pytest.mark.parametrize("negative_count", [0, 500])
def test_distant_negatives_do_not_raise_default_threshold(negative_count):
    rng = np.random.default_rng(0)
    positives = rng.lognormal(0, 0.3, 199)
    negatives = rng.lognormal(4, 0.3, negative_count)

    cut = Calibration.fit(positives, negatives, NO_ENERGIES).get_cut(SelectionRule())

    assert cut.compute_keep_mask(positives.round(6)).sum() == 190
    assert cut.precision is None


@given(
    positives=ENERGY_LISTS,
    negatives=st.just([]) | ENERGY_LISTS,
    unlabeled=st.just([]) | ENERGY_LISTS,
    class_prior=st.none() | st.floats(0.001, 0.999),
)
def test_any_energies_give_valid_cut_and_monotone_probabilities(
    positives, negatives, unlabeled, class_prior
):
    calibration = Calibration.fit(np.array(positives), np.array(negatives), np.array(unlabeled))

    probabilities = calibration.compute_probability(np.linspace(0, EMPTY_ENERGY, 500), class_prior)
    cut = calibration.get_cut(SelectionRule(class_prior=class_prior))

    assert probabilities[0] <= 1
    assert (np.diff(probabilities) <= 0).all()
    assert probabilities[-1] == 0
    assert 0 <= cut.threshold < GIBBERISH_ENERGY
    assert cut.recall_interval[0] <= cut.recall <= cut.recall_interval[1]
    if cut.precision is not None:
        assert 0 <= cut.precision_interval[0] <= cut.precision <= cut.precision_interval[1] <= 1


def fit_calibration(sample):
    return Calibration.fit(sample.positives, NO_ENERGIES, sample.unlabeled)


def test_intervals_cover_recall_and_precision_which_is_rarely_overstated():
    outcomes = []
    for seed, case in enumerate(product([30, 200], [0.03, 0.1, 0.3], [1.2, 1.6, 2, 2.5, 3, 5])):
        sample = generate_energies(*case, seed)
        cut = fit_calibration(sample).get_cut(SelectionRule())
        keep_mask = cut.compute_keep_mask(sample.unlabeled)
        recall = keep_mask[sample.is_positive].mean()
        precision = sample.is_positive[keep_mask].mean()
        outcomes.append(
            [
                cut.recall_interval[0] <= recall <= cut.recall_interval[1],
                cut.precision_interval[0] <= precision <= cut.precision_interval[1],
                cut.precision < precision + 0.25,
            ]
        )

    assert np.mean(outcomes, axis=0).min() >= 0.9


@pytest.mark.parametrize("precision", [0.5, 0.8])
def test_precision_rule_selects_a_threshold_with_that_precision(precision):
    sample = generate_energies(1000, 0.2, 3.5)

    cut = fit_calibration(sample).get_cut(SelectionRule(precision=precision))

    assert precision <= cut.precision < precision + 0.03
    actual = sample.is_positive[cut.compute_keep_mask(sample.unlabeled)].mean()
    assert precision - 0.03 < actual < precision + 0.1


def test_precision_rule_is_stricter_at_a_lower_prevalence():
    calibration = fit_calibration(generate_energies(1000, 0.2, 3.5))

    low, high = (
        calibration.get_cut(SelectionRule(precision=0.6, class_prior=class_prior))
        for class_prior in (0.1, 0.5)
    )

    assert low.threshold < high.threshold
    assert low.precision == pytest.approx(0.6, abs=0.03)


def test_precision_rule_raises_if_no_threshold_reaches_it():
    calibration = fit_calibration(generate_energies(30, 0.01, 1.5))

    with pytest.raises(RecrushError, match=r"No threshold reaches precision=0\.99"):
        calibration.get_cut(SelectionRule(precision=0.99))


def test_precision_rule_raises_without_unlabeled_items():
    sample = generate_energies(30, 0, 3)
    calibration = Calibration.fit(sample.positives, sample.unlabeled, NO_ENERGIES)

    with pytest.raises(RecrushError, match="without positives and unlabeled data"):
        calibration.get_cut(SelectionRule(precision=0.9))


def test_format_1_mixture_gives_a_precision_without_an_interval():
    calibration = fit_calibration(generate_energies(1000, 0.2, 3.5))
    mixture = replace(
        calibration.mixture, precision_quantiles=None, balanced_precision_quantiles=None
    )

    cut = replace(calibration, mixture=mixture).get_cut(SelectionRule(precision=0.8))

    assert cut.precision == pytest.approx(0.8, abs=0.03)
    assert cut.precision_interval is None


def test_with_default_rule_fixes_the_threshold_and_the_prevalence():
    sample = generate_energies(100, 0.2, 3)
    calibration = fit_calibration(sample)
    rule = SelectionRule(recall=0.7, class_prior=0.6)

    fixed = calibration.with_default_rule(rule)

    assert fixed.get_cut(SelectionRule()).threshold == calibration.get_cut(rule).threshold
    expected = calibration.compute_probability(sample.unlabeled, 0.6)
    np.testing.assert_array_equal(fixed.compute_probability(sample.unlabeled), expected)


def test_default_cut_finds_the_boundary_between_clusters_with_few_positives():
    f1_scores = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        unlabeled = np.append(rng.lognormal(0, 0.3, 1200), rng.lognormal(1.2, 0.3, 1800))
        calibration = Calibration.fit(rng.lognormal(0, 0.3, 15), NO_ENERGIES, unlabeled)
        keep_mask = calibration.compute_keep_mask(unlabeled, SelectionRule())
        f1_scores.append(compute_f1(keep_mask, np.arange(3000) < 1200))

    assert np.mean(f1_scores) > 0.95
