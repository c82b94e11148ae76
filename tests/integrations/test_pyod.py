import pickle

import numpy as np
import pytest
from sklearn.base import clone

from recrush.base import get_fitted_state
from recrush.integrations.pyod import RCN
from tests.support.corpus import generate_requests
from tests.support.outliers import IS_OUTLIER, ROWS


def test_rcn_gives_outliers_high_scores_and_label_one():
    is_known_outlier = np.arange(len(ROWS)) < 3

    detector = clone(RCN(contamination=0.05)).fit(ROWS, is_known_outlier)

    np.testing.assert_array_equal(detector.labels_, IS_OUTLIER)
    np.testing.assert_array_equal(detector.predict(ROWS), IS_OUTLIER)
    np.testing.assert_array_equal(detector.decision_function(ROWS), detector.decision_scores_)
    np.testing.assert_array_equal(detector.decision_scores_ > detector.threshold_, IS_OUTLIER)
    probabilities = detector.predict_proba(ROWS)[:, 1]
    assert probabilities[IS_OUTLIER].min() > probabilities[~IS_OUTLIER].max()
    assert get_fitted_state(detector.detector_.sieve_).counts.negative_count == 3


@pytest.mark.parametrize("empty_count", [1, 80])
def test_empty_rows_get_a_typical_score(empty_count):
    rows = np.random.default_rng(0).normal(size=(300, 5))
    rows[:empty_count] = np.nan

    detector = RCN().fit(rows)

    assert detector.predict_proba(np.full((1, 5), 8.0))[0, 1] > 0.9
    assert detector.labels_.sum() == 30
    assert not detector.labels_[:empty_count].any()
    median = np.median(detector.decision_scores_[empty_count:])
    assert detector.decision_function(rows[:1]) == pytest.approx([median])


def test_gibberish_is_an_outlier_within_the_scale_of_the_scores():
    texts = ["xqzj wvkp qqzx jjvw", ""]

    detector = pickle.loads(pickle.dumps(RCN().fit(generate_requests("bank", 100))))

    assert (detector.detector_.sieve_.energy(texts) >= 1000).all()
    max_score = detector.decision_scores_.max()
    assert max_score < detector.decision_function(texts)[0] < 1.2 * max_score
    assert detector.predict(texts).tolist() == [1, 0]
