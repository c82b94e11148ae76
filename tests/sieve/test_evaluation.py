import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from recrush import RecrushError
from tests.support.corpus import generate_corpus
from tests.support.options import format_options

TEXTS, TRUE_LABELS = generate_corpus(30, 70, seed=9)
# Label noise keeps every metric away from 0 and 1.
LABELS = np.array(TRUE_LABELS) ^ (np.arange(100) % 7 == 0)
TABLE = pd.DataFrame({"text": TEXTS, "topic": np.where(LABELS, "bank", "other"), "flag": LABELS})


@pytest.mark.parametrize(
    "arguments",
    [{}, {"recall": 0.5}, {"share": 0.001}, {"top": 10}, {"fraction": 0.9}, {"threshold": 0.2}],
    ids=str,
)
def test_evaluate_equals_eval_command(run_cli, fitted_sieve, model_directory, arguments):
    TABLE.to_csv("labeled.csv", index=False)
    options = ["--marked", "topic=bank", *format_options(arguments)]
    expected = json.loads(run_cli("eval", model_directory, "labeled.csv", *options).out)

    assert fitted_sieve.evaluate(Path("labeled.csv"), "topic=bank", **arguments) == expected
    assert fitted_sieve.evaluate(TEXTS, LABELS, **arguments) == expected


def test_evaluate_agrees_with_scikit_learn(fitted_sieve):
    keep = fitted_sieve.predict(TEXTS)
    expected = {
        "records": 100,
        "wanted": LABELS.sum(),
        "kept": keep.sum(),
        "precision": metrics.precision_score(LABELS, keep),
        "recall": metrics.recall_score(LABELS, keep),
        "f1": metrics.f1_score(LABELS, keep),
        "leak": keep[~LABELS].mean(),
        "auroc": metrics.roc_auc_score(LABELS, -fitted_sieve.energy(TEXTS)),
    }

    assert fitted_sieve.evaluate(TEXTS, LABELS) == pytest.approx(expected, abs=1e-4)


def test_evaluate_accepts_every_form_of_labels(fitted_sieve):
    expected = fitted_sieve.evaluate(TEXTS, LABELS)
    positives = TABLE.text[LABELS]
    negatives = TABLE.text[~LABELS]

    assert fitted_sieve.evaluate(TABLE, "flag") == expected
    assert fitted_sieve.evaluate(TABLE, TABLE.flag) == expected
    assert fitted_sieve.evaluate(TEXTS, LABELS.astype(int).tolist()) == expected
    assert fitted_sieve.evaluate(positives=positives, negatives=negatives) == expected


def test_evaluate_counts_missing_labels_as_negatives(fitted_sieve):
    flags = pd.array([flag or None for flag in LABELS], dtype="boolean")
    table = TABLE.assign(flag=flags).set_axis([7, 3] * 50)
    expected = fitted_sieve.evaluate(TEXTS, LABELS)

    for labels in ("flag", table.flag, table.flag.fillna(False)):
        assert fitted_sieve.evaluate(table, labels) == expected


def test_evaluate_returns_none_for_undefined_metrics(fitted_sieve):
    result = fitted_sieve.evaluate(TEXTS, [False] * len(TEXTS))

    assert result["recall"] is None
    assert result["auroc"] is None


@pytest.mark.parametrize(
    ("items", "labels", "message"),
    [
        (TEXTS, None, "both items and labels"),
        (None, LABELS, "both items and labels"),
        (None, None, "no records"),
        ([], [], "no records"),
        (TEXTS, LABELS[1:], "more items than labels"),
        (TEXTS[1:], LABELS, "more labels than items"),
        (TEXTS, TABLE.topic, "labels must be booleans"),
        (TABLE, "topic=sport", "sport"),
    ],
)
def test_evaluate_raises_for_invalid_labels(fitted_sieve, items, labels, message):
    with pytest.raises(RecrushError, match=message):
        fitted_sieve.evaluate(items, labels)
