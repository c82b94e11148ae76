from dataclasses import replace

import numpy as np
import pytest

from recrush.calibration.calibrator import Calibration
from recrush.calibration.false_accepts import OutOfScopeSample
from recrush.calibration.thresholds import SelectionRule

POSITIVE_ENERGIES = np.arange(1, 100) / 100


def create_calibration(min_out_of_scope_energy):
    sample = OutOfScopeSample.from_negatives(min_out_of_scope_energy + np.arange(99) / 100)
    calibration = Calibration.fit(POSITIVE_ENERGIES, np.empty(0), np.empty(0))
    return replace(calibration, out_of_scope=sample)


@pytest.mark.parametrize(
    ("min_out_of_scope_energy", "expected_threshold", "meaning"),
    [(2, 0.95, "recall of 95%"), (0.6, 0.74, "limits false accepts"), (0.1, 0.5, "recall of 50%")],
)
def test_default_threshold_bounds_false_accepts_down_to_a_minimum_recall(
    min_out_of_scope_energy, expected_threshold, meaning
):
    calibration = create_calibration(min_out_of_scope_energy)

    cut = calibration.get_cut(SelectionRule())

    assert cut.threshold == pytest.approx(expected_threshold)
    assert meaning in cut.meaning
    assert calibration.compute_probability(np.array([cut.threshold])) == pytest.approx(0.5)
    assert calibration.get_cut(SelectionRule(recall=0.9)).threshold == 0.9


def test_only_an_estimate_from_negatives_has_an_interval():
    measured = OutOfScopeSample.from_negatives(np.arange(100.0))
    simulated = OutOfScopeSample.from_synthetic_texts(
        np.full(300, 50.0), np.arange(10.0), is_representative=True
    )

    assert "10% (95% interval 5% to 18%)" in measured.describe_false_accepts(9)
    assert "25% of simulated" in simulated.describe_false_accepts(9)


@pytest.mark.parametrize(("min_energy", "expected_threshold"), [(0.78, 0.92), (0.1, 0.85)])
def test_unknown_classes_bound_the_threshold_and_state_no_rate(min_energy, expected_threshold):
    sample = OutOfScopeSample.from_unknown_classes(min_energy + np.arange(99) / 100)

    cut = sample.compute_limit(POSITIVE_ENERGIES)

    assert cut.threshold == pytest.approx(expected_threshold)
    assert "%" not in cut.meaning + sample.describe_false_accepts(cut.threshold)
