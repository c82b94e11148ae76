from pathlib import Path

import pandas as pd
import pytest

import recrush
from recrush import Sieve
from tests.support.corpus import generate_requests
from tests.support.tables import generate_orders

OUTLIER_INDICES = {3, 50}
FIRST_DATA_ROW = 2  # `source_row` starts at 1 and includes the header.


@pytest.fixture
def fraud_indices(working_directory):
    """Write orders.xlsx with two outliers and a partly labeled cluster, and return the cluster."""
    orders, is_large = generate_orders(1000)
    table = orders[~is_large].reset_index(drop=True).assign(fraud="")
    table.loc[3, "amount"] = 5e6
    table.loc[50, "weight"] = -400
    indices = table.index[table.index % 40 == 7]
    table.loc[indices, ["weight", "gift", "region"]] = 31.0, True, "West"
    table.loc[indices[:6], "fraud"] = "yes"
    table.to_excel("orders.xlsx", index=False)
    return set(indices)


@pytest.mark.usefixtures("fraud_indices")
def test_anomalies_ranks_all_rows_by_descending_energy(run_cli):
    _, is_large = generate_orders(1000)

    ranking = pd.DataFrame(run_cli("anomalies", "orders.xlsx", "--drop", "fraud").records)

    assert len(ranking) == (~is_large).sum()
    assert ranking.energy.is_monotonic_decreasing
    assert set(ranking.source_row[:2] - FIRST_DATA_ROW) == OUTLIER_INDICES


def test_anomalies_ranks_rows_similar_to_marked_rows_first(run_cli, fraud_indices):
    command = ["anomalies", "orders.xlsx", "--marked", "fraud"]
    test_orders, is_large = generate_orders(600, seed=1)

    top = pd.DataFrame(run_cli(*command, "--top", 40, "--save", "model").records)

    assert len(top) == 40
    assert top.known.sum() == 6
    assert OUTLIER_INDICES | fraud_indices <= set(top.source_row - FIRST_DATA_ROW)
    keep_mask = recrush.load("model").predict(test_orders[~is_large])
    assert keep_mask.mean() == pytest.approx(0.96, abs=0.04)
    assert len(run_cli(*command, "--threshold", top.energy[9]).records) == 9


def test_anomalies_ranks_off_topic_text_first(run_cli):
    outlier = "my grandmother knits purple scarves for penguins"
    Path("texts.txt").write_text("\n".join([*generate_requests("bank", 150), outlier]))

    assert run_cli("anomalies", "texts.txt", "--top", 1).records[0]["text"] == outlier


def test_rare_category_combination_has_highest_energy():
    rows = [{"a": "p", "b": "q"}] * 300 + [{"a": "r", "b": "s"}] * 200 + [{"a": "p", "b": "s"}]

    energies = Sieve().fit(unlabeled=rows).energy(rows)

    assert energies[-1] > 2 * energies[:-1].max()
