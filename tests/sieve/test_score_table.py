from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from recrush import Sieve
from recrush.calibration.thresholds import EMPTY_ENERGY
from tests.support.corpus import generate_corpus
from tests.support.options import format_options

TEXTS, _ = generate_corpus(20, 30, seed=9)
COLUMNS = {"id": list(range(50)), "text": TEXTS, "keep": ["original"] * 50}
ROWS = pa.table(COLUMNS).to_pylist()


def score_with_command(run_cli, model_directory, arguments):
    pd.DataFrame(COLUMNS).to_json("input.jsonl", orient="records", lines=True)
    return run_cli("score", model_directory, "input.jsonl", *format_options(arguments)).records


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"recall": 0.5},
        {"precision": 0.7},
        {"share": 0.001},
        {"top": 3},
        {"fraction": 0.9},
        {"threshold": 0.2},
    ],
    ids=str,
)
def test_score_table_equals_score_command(run_cli, fitted_sieve, model_directory, arguments):
    expected = score_with_command(run_cli, model_directory, arguments)

    actual = fitted_sieve.score_table(Path("input.jsonl"), **arguments)

    assert actual == expected
    assert list(actual[0]) == ["id", "text", "keep", "energy", "probability", "recrush_keep"]
    assert list(expected[0]) == list(actual[0])


@pytest.mark.parametrize(
    ("table", "convert_to_rows"),
    [
        pytest.param(pd.DataFrame(COLUMNS), lambda table: table.to_dict("records"), id="pandas"),
        pytest.param(pl.DataFrame(COLUMNS), pl.DataFrame.to_dicts, id="polars"),
        pytest.param(pa.table(COLUMNS), pa.Table.to_pylist, id="arrow"),
        pytest.param(COLUMNS, lambda table: pa.table(table).to_pylist(), id="dict of columns"),
        pytest.param(ROWS, list, id="list of dicts"),
    ],
)
def test_score_table_returns_the_input_type(
    run_cli, fitted_sieve, model_directory, table, convert_to_rows
):
    expected = score_with_command(run_cli, model_directory, {})

    actual = fitted_sieve.score_table(table)

    assert type(actual) is type(table)
    assert convert_to_rows(actual) == expected
    assert list(convert_to_rows(table)[0]) == ["id", "text", "keep"]


def test_score_table_preserves_the_pandas_index(fitted_sieve):
    table = pd.DataFrame({"text": TEXTS}, index=[7, 3] * 25)

    for items in (table, table["text"]):
        scored = fitted_sieve.score_table(items)

        assert scored.index.equals(table.index)
        np.testing.assert_array_equal(scored["energy"], fitted_sieve.energy(TEXTS))


@pytest.mark.parametrize("container", [list, iter, np.array])
def test_score_table_of_texts_equals_score_command(
    run_cli, fitted_sieve, model_directory, container
):
    Path("input.txt").write_text("\n".join(TEXTS))
    expected = run_cli("score", model_directory, "input.txt").records

    assert fitted_sieve.score_table(container(TEXTS)) == expected


def test_score_table_of_an_array_equals_score_command(run_cli):
    rows = np.random.default_rng(0).normal(size=(80, 3))
    sieve = Sieve().fit(rows)
    sieve.save("model")
    np.save("input.npy", rows)

    assert sieve.score_table(rows) == run_cli("score", "model", "input.npy").records


@pytest.mark.parametrize("create_table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_score_table_retains_and_rejects_rows_with_a_missing_text(fitted_sieve, create_table):
    scored = fitted_sieve.score_table(create_table({"text": [None, TEXTS[0], None]}))

    expected = [EMPTY_ENERGY, *fitted_sieve.energy(TEXTS[:1]), EMPTY_ENERGY]
    np.testing.assert_array_equal(scored["energy"], expected)
    assert not np.asarray(scored["keep"])[::2].any()


def test_score_table_reads_the_given_field(fitted_sieve):
    table = pd.DataFrame({"first": TEXTS[::-1], "second": TEXTS})

    scored = fitted_sieve.score_table(table, field="second")

    np.testing.assert_array_equal(scored["energy"], fitted_sieve.energy(TEXTS))


def test_score_table_of_no_items_is_empty(fitted_sieve):
    scored = fitted_sieve.score_table(pd.DataFrame({"text": TEXTS})[:0])

    assert list(scored) == ["text", "energy", "probability", "keep"]
    assert scored.empty
    assert fitted_sieve.score_table([]) == []
