"""Writing of records in every output format."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.records import create_batch, read_records, write_batches

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=5)
VALUES = st.recursive(
    SCALARS,
    lambda children: st.lists(children) | st.dictionaries(st.sampled_from("xy"), children),
    max_leaves=4,
)
ROWS = st.lists(st.dictionaries(st.sampled_from("abc"), VALUES), min_size=1, max_size=4)


@pytest.mark.parametrize("extension", ["jsonl.gz", "json", "csv", "tsv.zst", "parquet", "xlsx"])
@given(row_groups=st.lists(ROWS, min_size=1, max_size=3))
def test_record_writer_keeps_every_field_of_arbitrary_records(
    tmp_path_factory, extension, row_groups
):
    batches = [create_batch([{"text": "some words", **row} for row in rows]) for rows in row_groups]
    path = tmp_path_factory.getbasetemp() / f"any.{extension}"
    write_batches(path, batches)

    result = read_records(path, encoding="utf-8")
    expected_rows = [row for batch in batches for row in batch.to_rows()]
    assert result.bad_records == []
    assert len(result.rows) == len(expected_rows)
    for expected_row, row in zip(expected_rows, result.rows, strict=True):
        assert expected_row.keys() <= row.keys()
        if extension.startswith("json"):
            assert row == expected_row
        for name, value in expected_row.items():
            if type(value) is int:
                assert Decimal(row[name]) == value
