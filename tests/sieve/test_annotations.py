import json

import numpy as np
import pytest

from recrush import RecrushError, Sieve
from recrush.base import get_fitted_state
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.parcels import generate_parcels


def create_annotations(items, label):
    records = [item if isinstance(item, dict) else {"text": item} for item in items]
    return [record | {"recrush_mark": label} for record in records]


def convert_to_records(table):
    return json.loads(table.to_json(orient="records", date_format="iso"))


def test_text_annotations_train_but_do_not_calibrate():
    positives = generate_requests("bank", 40)
    corpus = generate_corpus(60, 300)[0] + generate_requests("sport", 60)
    annotations = create_annotations(generate_requests("sport", 25), "yes")
    annotations += create_annotations(positives[:2], "no")

    baseline = Sieve().fit(positives, unlabeled=corpus)
    annotated = Sieve().fit(positives, unlabeled=corpus, marks=annotations)

    new_texts = generate_requests("sport", 50, 9)
    assert baseline.predict(new_texts).mean() < 0.2
    assert annotated.predict(new_texts).mean() > 0.6
    energies = get_fitted_state(annotated).calibration.positive_energies
    assert np.isin(energies, annotated.energy(positives[2:])).all()
    assert len(energies) == len(positives[2:]) - 1  # two of them are near-duplicates
    assert "27 annotations" in str(annotated)


def test_row_annotations_do_not_calibrate_and_the_last_label_counts():
    positives = generate_parcels(60)
    corpus = generate_parcels(200, 1)
    records = convert_to_records(corpus[:9])
    annotations = create_annotations(records, "no")
    annotations += create_annotations(records[:5], "yes")
    annotations += create_annotations(records[8:], None)

    sieve = Sieve().fit(positives, unlabeled=corpus, marks=annotations)

    assert "8 annotations" in str(sieve)
    np.testing.assert_allclose(
        get_fitted_state(sieve).calibration.positive_energies, np.sort(sieve.energy(positives))
    )


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        (create_annotations(["a text"], "yes"), "on texts"),
        (create_annotations([{"color": "red"}], "yes"), "other items"),
        (convert_to_records(generate_parcels(9, 1)), "recrush_mark"),
    ],
    ids=["texts", "other columns", "no labels"],
)
def test_fit_on_rows_rejects_mismatched_annotations(annotations, message):
    with pytest.raises(RecrushError, match=message):
        Sieve().fit(generate_parcels(60), marks=annotations)
