from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from recrush.integrations.sklearn import RecrushClassifier, RecrushOutlierDetector
from recrush.router import training as router_training
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.outliers import IS_OUTLIER, ROWS
from tests.support.tables import generate_orders

TOPICS = ["bank", "food", "travel"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [RecrushClassifier(), RecrushOutlierDetector()], ids=repr)
def test_estimator_passes_check_estimator(estimator, monkeypatch):
    # The checks fit about a hundred tiny data sets.
    hyperparameters = replace(router_training.HYPERPARAMETERS, min_step_count=40)
    monkeypatch.setattr(router_training, "HYPERPARAMETERS", hyperparameters)

    results = check_estimator(estimator, on_fail=None)

    failures = {
        result["check_name"]: result["exception"]
        for result in results
        if result["status"] == "failed"
    }
    assert len(results) > 40
    assert failures == {}


@pytest.mark.parametrize(
    ("items", "labels"), [generate_corpus(60, 90), generate_orders(200)], ids=["texts", "table"]
)
def test_classifier_works_in_a_grid_search(items, labels):
    search = GridSearchCV(RecrushClassifier(), {"random_state": [0, 1]}, cv=2, scoring="roc_auc")

    search.fit(items, labels)

    assert search.best_score_ > 0.97
    classifier = search.best_estimator_
    assert classifier.router_.classes_ == [0, 1]
    np.testing.assert_array_equal(
        classifier.predict(items), classifier.decision_function(items) > 0
    )
    np.testing.assert_array_equal(
        classifier.predict(items), classifier.predict_proba(items)[:, 1] > 0.5
    )


def test_outlier_detector_gives_outliers_low_scores_and_label_minus_one():
    pipeline = make_pipeline(StandardScaler(), RecrushOutlierDetector())
    grid = {"recrushoutlierdetector__contamination": [0.05, 0.3]}
    splits = [(np.arange(0, 400, 2), np.arange(1, 400, 2))]
    expected = np.where(IS_OUTLIER, -1, 1)

    search = GridSearchCV(pipeline, grid, cv=splits, scoring="accuracy").fit(ROWS, expected)

    assert list(search.best_params_.values()) == [0.05]
    np.testing.assert_array_equal(clone(pipeline).fit_predict(ROWS), expected)
    np.testing.assert_array_equal(search.decision_function(ROWS) < 0, IS_OUTLIER)
    scores = search.score_samples(ROWS)
    assert scores[IS_OUTLIER].max() < scores[~IS_OUTLIER].min()


@pytest.fixture(scope="module")
def text_classifier():
    texts = [None, *(text for name in TOPICS for text in generate_requests(name, 15))]
    return RecrushClassifier().fit(pd.Series(texts), [TOPICS[0], *np.repeat(TOPICS, 15)])


@pytest.mark.parametrize(
    "create_column",
    [
        list,
        pd.Series,
        pl.Series,
        pa.array,
        lambda texts: pd.Series(texts, dtype="string"),
        lambda texts: np.array(texts, object),
        lambda texts: np.array(texts, object)[:, None],
    ],
)
def test_texts_may_start_with_missing_values(text_classifier, create_column):
    texts = [*[None] * 300, *generate_requests("food", 1)]

    scores = text_classifier.decision_function(create_column(texts))

    assert text_classifier.classes_[scores[-1].argmax()] == "food"
    np.testing.assert_array_equal(scores[0], -np.log(text_classifier.router_.cut().threshold))
    only_missing = text_classifier.decision_function(create_column(texts[:2]))
    np.testing.assert_array_equal(only_missing, scores[:2])


def test_object_array_may_mix_categories_and_numbers():
    rows = np.array([[None, 1.0], *[["a", 1.0], ["b", 9.0]] * 20], object)
    labels = rows[:, 0] == "b"

    classifier = RecrushClassifier().fit(rows, labels)

    np.testing.assert_array_equal(classifier.predict(rows), labels)
