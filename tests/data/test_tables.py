import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from recrush.data.dataset import RecordDataset
from recrush.data.tables import append_columns, choose_column_names

INPUT_COLUMNS = {"text": ["a", "b"], "Energy": [7, 8]}
NEW_COLUMNS = {"energy": np.array([0.5, 1.5]), "label": np.array(["x", None], object)}
EXPECTED_COLUMNS = INPUT_COLUMNS | {"recrush_energy": [0.5, 1.5], "label": ["x", None]}


def test_choose_column_names_adds_prefix_until_unique():
    names = choose_column_names(["energy", "keep"], ["Energy", "recrush_energy"])

    assert names == {"energy": "recrush_recrush_energy", "keep": "keep"}


@pytest.mark.parametrize("create_table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_append_columns_preserves_table_type_and_input(create_table):
    table = create_table(INPUT_COLUMNS)

    result = append_columns(table, NEW_COLUMNS)

    assert type(result) is type(table)
    assert pa.table(result).to_pydict() == EXPECTED_COLUMNS
    assert pa.table(table).to_pydict() == INPUT_COLUMNS


def test_append_columns_preserves_duplicate_pandas_index():
    series = pd.Series(["a", "b"], index=[5, 5], name="text")

    result = append_columns(series, NEW_COLUMNS)

    assert result.index.tolist() == [5, 5]
    assert result.energy.tolist() == [0.5, 1.5]


def test_append_columns_returns_records_for_a_list():
    texts = ["a", "b"]
    batch = RecordDataset.from_items(texts).peek_batch()

    assert append_columns(texts, NEW_COLUMNS, [batch]) == [
        {"text": "a", "energy": 0.5, "label": "x"},
        {"text": "b", "energy": 1.5, "label": None},
    ]
