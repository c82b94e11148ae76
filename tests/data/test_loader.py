from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recrush import Sieve
from recrush.io.readers import delimited
from tests.support.corpus import generate_corpus
from tests.support.tables import generate_orders

ORDERS, IS_POSITIVE = generate_orders(1000)


def test_column_options_override_inference_and_unshared_columns_are_ignored(run_cli):
    labeled_orders, is_positive = generate_orders(400, seed=2)
    test_orders, _ = generate_orders(600, seed=1)
    ORDERS.to_csv("orders.csv", index=False)
    labeled_orders[is_positive].drop(columns="gift").to_csv("positives.csv", index=False)
    test_orders.drop(columns=["day", "gift"]).to_csv("test.csv", index=False)
    options = ["--column", "Order ID=number", "--drop", "day", "--save", "model"]

    summary = run_cli("find", "orders.csv", "-p", "positives.csv", *options).err

    assert "number (as requested): order_id" in summary
    assert "ignored (as requested): day" in summary
    assert "ignored (missing from positives.csv): gift" in summary
    assert "Using the whole row" in run_cli("score", "model", "test.csv").err
    run_cli("filter", "model", "test.csv", "-o", "kept.txt", expected_error="plain-text output")


def test_text_column_is_ignored_when_few_positives_have_text():
    texts, _ = generate_corpus(500, 500)
    comments = [text if index % 9 == 0 else None for index, text in enumerate(texts)]
    table = ORDERS.assign(comment=comments)

    sieve = Sieve().fit(table[IS_POSITIVE][:20], unlabeled=table)

    assert "ignored (too few training examples have text): comment" in str(sieve)


@pytest.mark.parametrize("header", [["0", "1", "2", "3"], ["size", "2021", "2022", "2023"]])
def test_numeric_column_names_are_read_as_a_header(run_cli, header):
    table = pd.DataFrame(np.random.default_rng(0).random((30, 4)), columns=header)
    table.to_csv("table.csv", index=False)

    lines = run_cli("anomalies", "table.csv").out.splitlines()

    assert lines[0].split(",")[:4] == header
    assert len(lines) == 31


@pytest.mark.parametrize("has_header", [True, False])
def test_table_with_unknown_extension_is_read_as_rows(run_cli, has_header):
    table = ORDERS[["amount", "weight"]].dropna()
    table.to_csv("table.dat", sep="\t", index=False, header=has_header)

    assert "Using the whole row" in run_cli("anomalies", "table.dat").err


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_output_is_identical_for_arrow_and_python_csv_batches(run_cli, monkeypatch, extension):
    table = ORDERS[:200].assign(note="=1+1, «so»", energy="old")
    content = table.to_csv(index=False, sep=";", decimal=",")
    Path("orders.csv").write_text(f"Orders\n{content}too;short\nTotal;;91234,5;3600;;;;;\n")

    outputs = []
    for min_arrow_cells in (10**9, 0):
        monkeypatch.setattr(delimited, "MIN_ARROW_CELLS", min_arrow_cells)
        output_path = Path(f"{min_arrow_cells}.{extension}")
        run_cli("anomalies", "orders.csv", "--skip-bad", "-o", output_path)
        outputs.append(output_path.read_bytes())

    assert outputs[0] == outputs[1]
