"""The estimates of a sieve, and the arguments that depend on them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import recrush
from recrush import RecrushError, Sieve
from tests.support.corpus import generate_corpus, generate_requests


def test_predict_with_precision_applies_the_threshold_of_cut(fitted_sieve):
    texts, labels = generate_corpus(150, 850, seed=5)
    cut = fitted_sieve.cut(precision=0.6)

    keep_mask = fitted_sieve.predict(texts, precision=0.6)

    np.testing.assert_array_equal(keep_mask, fitted_sieve.energy(texts) <= cut.threshold)
    assert cut.threshold >= fitted_sieve.cut().threshold
    metrics = fitted_sieve.evaluate(texts, labels, precision=0.6)
    assert metrics["kept"] == keep_mask.sum()
    assert metrics["precision"] > 0.55


def test_sieve_gives_no_estimate_if_positives_do_not_separate(tmp_path):
    rows = np.random.default_rng(0).normal(size=(800, 4))
    Sieve().fit(rows[:200], unlabeled=rows[200:]).save(tmp_path)
    sieve = recrush.load(tmp_path)

    assert (sieve.share_, sieve.share_interval_, sieve.cut().precision) == (None, None, None)
    assert "cannot be estimated: the positives barely separate" in str(sieve)
    assert 0.3 < sieve.predict(rows[200:]).mean() < 0.7
    with pytest.raises(RecrushError, match="barely separate"):
        sieve.predict(rows, precision=0.9)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("labels", [["ham", "spam"], [0, 1], [True, False]], ids=str)
def test_fit_rejects_class_labels_as_negatives(container, labels):
    texts = generate_requests("bank", 20)

    with pytest.raises(RecrushError, match=r"Router\(\)\.fit.*negatives="):
        Sieve().fit(texts, container(labels * 10))
