from pathlib import Path

import numpy as np
import pytest

from recrush import Router, Sieve
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.tables import generate_embeddings, generate_orders


def collect_drift_warnings(run_cli, *filter_arguments):
    return [
        line for line in run_cli("filter", *filter_arguments).err.splitlines() if "Drift" in line
    ]


@pytest.mark.parametrize(
    ("texts", "expected_count"),
    [
        pytest.param(generate_corpus(100, 300, seed=7)[0], 0, id="same distribution"),
        pytest.param(generate_requests("food", 300, seed=7), 0, id="one training topic"),
        pytest.param(generate_requests("sport", 300), 1, id="new topic"),
        pytest.param(
            [" ".join(generate_corpus(4, 8, seed)[0]) for seed in range(50)], 1, id="longer texts"
        ),
        pytest.param(generate_requests("sport", 5), 0, id="too few records"),
    ],
)
def test_filter_warns_only_if_texts_have_drifted(run_cli, model_directory, texts, expected_count):
    Path("new.txt").write_text("\n".join(texts))

    assert len(collect_drift_warnings(run_cli, model_directory, "new.txt")) == expected_count


def test_drift_warning_names_the_columns_and_ignores_dates(run_cli):
    Router().fit(*generate_orders(400)).save("model")
    table, _ = generate_orders(300, seed=1)
    table.assign(day=table.day + np.timedelta64(900, "D")).to_csv("later.csv", index=False)
    table.assign(amount=table.amount * 1000, region="Mars").to_csv("drifted.csv", index=False)

    [warning] = collect_drift_warnings(run_cli, "model", "drifted.csv")

    assert "'amount'" in warning
    assert "100% of the values in 'region'" in warning
    assert "weight" not in warning
    assert not collect_drift_warnings(run_cli, "model", "later.csv")


def test_drift_of_vectors_is_accumulated_over_shards(run_cli):
    Sieve().fit(generate_embeddings(0, 200), generate_embeddings(1, 200)).save("model")
    for directory, cluster in (("seen", 1), ("unseen", 2)):
        Path(directory).mkdir()
        for shard in range(3):
            np.save(f"{directory}/{shard}.npy", generate_embeddings(cluster, 30, shard + 1))

    assert not collect_drift_warnings(run_cli, "model", "seen", "-o", "kept_seen/")
    assert collect_drift_warnings(run_cli, "model", "unseen", "-o", "kept_unseen/")
