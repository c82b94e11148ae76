import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import torch

from recrush import RecrushError
from recrush.io.readers.in_memory import iter_item_batches


def test_dict_of_columns_reads_nan_as_missing():
    columns = {
        "text": ["a", float("nan")],
        "size": np.array([np.nan, 2]),
        "count": pa.array([1, 2]),
        "name": pl.Series(["x", "y"]),
        "vector": np.eye(2),
    }

    [batch] = iter_item_batches(columns)

    first, second = batch.to_rows()
    assert (first["text"], second["size"], second["count"], second["name"]) == ("a", 2, 2, "y")
    assert not second["text"]
    assert first["size"] is None
    assert list(second["vector"]) == [0, 1]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (pl.LazyFrame({"text": ["a"]}), r"\.collect\(\)"),
        ({"text": "a", "size": 1}, r"Pass \[row\]"),
        ({"size": float("nan")}, r"Pass \[row\]"),
        ({"text": ["a"], "size": [1, 2]}, "same length"),
    ],
    ids=["lazy frame", "one row", "one missing value", "ragged columns"],
)
def test_unreadable_table_raises_with_a_matching_hint(items, message):
    with pytest.raises(RecrushError, match=message):
        iter_item_batches(items)


def test_tensor_of_one_rgb_image_is_not_read_as_three():
    with pytest.raises(RecrushError, match="one RGB image"):
        iter_item_batches(torch.zeros(3, 8, 8))
