import numpy as np
import pytest

from recrush.sieve.text.style_shift import estimate_style_factor


def generate_energies(hidden_mean, hidden_count):
    rng = np.random.default_rng(0)
    hidden = rng.normal(hidden_mean, 0.1, hidden_count)
    unlabeled = np.concatenate([hidden, rng.normal(2, 0.2, 1500)])
    return np.exp(rng.normal(0, 0.4, 200)), np.exp(unlabeled)


def test_estimate_style_factor_aligns_a_shifted_cluster(caplog):
    factor = estimate_style_factor(*generate_energies(0.4, 200))

    assert np.log(factor) == pytest.approx(0.4, abs=0.15)
    assert "much longer" in caplog.text


@pytest.mark.parametrize(("hidden_mean", "hidden_count"), [(0, 0), (0.8, 200), (1.6, 200)])
def test_estimate_style_factor_is_1_without_such_a_cluster(hidden_mean, hidden_count):
    assert estimate_style_factor(*generate_energies(hidden_mean, hidden_count)) == 1
