import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recrush import RecrushError
from recrush.calibration.thresholds import (
    EMPTY_ENERGY,
    Cut,
    SelectionRule,
    compute_conformal_threshold,
    compute_min_positive_count,
    select_top,
)


@pytest.mark.parametrize(("recall", "min_count"), [(0.5, 1), (0.9, 9), (0.95, 19), (0.99, 99)])
def test_conformal_threshold_requires_min_positive_count(recall, min_count):
    assert compute_min_positive_count(recall) == min_count
    assert compute_conformal_threshold(np.arange(min_count), recall) == min_count - 1
    with pytest.raises(RecrushError, match=f"recall={recall} requires at least {min_count} "):
        compute_conformal_threshold(np.arange(min_count - 1), recall)


@pytest.mark.parametrize("positive_count", [19, 50, 400])
def test_conformal_threshold_has_expected_recall(positive_count):
    rng = np.random.default_rng(positive_count)

    # For uniform energies, the threshold equals its recall.
    recalls = [
        compute_conformal_threshold(np.sort(rng.random(positive_count)), 0.95) for _ in range(3000)
    ]

    assert 0.947 < np.mean(recalls) < 0.95 + 1 / (positive_count + 1)


@given(energies=st.lists(st.sampled_from([0.0, 1.0, 2.0, EMPTY_ENERGY])), top=st.integers(0, 30))
def test_select_top_is_exact_and_stable_and_skips_empty_items(energies, top):
    keep_mask, _ = select_top(np.array(energies), SelectionRule(top=top))

    lowest_indices = np.argsort(energies, kind="stable")[:top]
    expected = sorted(index for index in lowest_indices if energies[index] < EMPTY_ENERGY)
    assert np.flatnonzero(keep_mask).tolist() == expected


def test_cut_record_has_manifest_keys():
    record = Cut(0.5, "was set explicitly", recall=0.9).to_record()

    assert list(record.items()) == [
        ("threshold", 0.5),
        ("meaning", "was set explicitly"),
        ("recall", 0.9),
        ("precision", None),
        ("recall_interval", None),
        ("precision_interval", None),
    ]
