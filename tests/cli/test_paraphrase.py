"""The `recrush paraphrase` commands."""

from pathlib import Path

import numpy as np

from tests.support.paraphrases import TEST_TABLE, TRAIN_TABLE, get_fitted_paraphrase


def test_fit_and_score_match_python_interface(run_cli):
    TRAIN_TABLE.rename(columns={"label": "same"}).to_csv("train.csv", index=False)
    Path("test.jsonl").write_text(TEST_TABLE.to_json(orient="records", lines=True))

    run_cli("paraphrase", "fit", "train.csv", "--label", "same", "--steps", 3, "-o", "model")
    records = run_cli("paraphrase", "score", "model", "test.jsonl").records

    probabilities = np.array([record["probability"] for record in records])
    expected = get_fitted_paraphrase().probability(TEST_TABLE)
    np.testing.assert_allclose(probabilities, expected, atol=1e-3)
    assert [record["paraphrase"] for record in records] == (probabilities >= 0.5).tolist()
    run_cli("score", "model", "test.jsonl", expected_error="paraphrase")
