"""Conversion of records to text cells and typed columns."""

import csv
import json
from dataclasses import replace

import pytest
from pyarrow import parquet

from recrush.io import formats
from recrush.io.writers.encoding import encode_batch
from tests.support.records import create_batch, write_batches

FORMULAS = ["=1+1", "@SUM(A1)", "-2+3+cmd|' /C calc'!A0"]
NON_FORMULAS = ["-5 degrees", "@you hello", "+49 30"]


@pytest.mark.parametrize(("input_format", "prefix"), [(formats.JSON, "'"), (formats.CSV, "")])
def test_csv_output_escapes_formulas_only_from_other_formats(tmp_path, input_format, prefix):
    path = tmp_path / "a.csv"
    rows = [{"text": text} for text in FORMULAS + NON_FORMULAS]
    write_batches(path, [create_batch(rows, input_format)])
    with path.open(newline="") as file:
        cells = [row["text"] for row in csv.DictReader(file)]
    assert cells == [prefix + formula for formula in FORMULAS] + NON_FORMULAS


def test_parquet_output_stores_deeply_nested_value_as_json(tmp_path):
    path = tmp_path / "a.parquet"
    nested_json = "[" * 200 + "]" * 200
    write_batches(path, [create_batch([{"a": json.loads(nested_json)}])])
    assert parquet.read_table(path).to_pylist() == [{"a": nested_json}]


@pytest.mark.parametrize("input_format", [formats.JSON, formats.CSV])
def test_added_text_is_never_a_formula(input_format):
    formulas = ["=1+1", "+1+1", "-A1", "@home", "\t=1"]
    others = ["-1", "+2.5", -1e-9, "-", "a=b"]
    batch = create_batch([{"text": "a"}] * 10, input_format)

    table = encode_batch(formats.CSV, batch, [], {"=label": formulas + others})

    assert table["'=label"].to_pylist() == [f"'{text}" for text in formulas] + [*map(str, others)]


def test_json_numbers_keep_their_digits_in_csv():
    line = b'{"price":1.10,"ratios":[0.12345678901234567890123]}'
    batch = replace(create_batch([json.loads(line)], formats.JSONL), raw_records=[line])

    table = encode_batch(formats.CSV, batch, [], {})

    assert table.to_pylist() == [{"price": "1.10", "ratios": "[0.12345678901234567890123]"}]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (b"{}", b'{"energy":1}\n'),
        (b'{"a": 1.10} ', b'{"a": 1.10,"energy":1}\n'),
        (b'{"energy": 2, "a": 1.10}', b'{"energy":1,"a":1.10}\n'),
        (b'{"energy": 2, "a": [-Infinity, "\\ud83d"]}', b'{"energy":1,"a":[-1e999,"\\ud83d"]}\n'),
    ],
)
def test_added_field_leaves_other_json_values_intact(line, expected):
    batch = replace(create_batch([json.loads(line)], formats.JSONL), raw_records=[line])
    assert encode_batch(formats.JSONL, batch, [], {"energy": [1]}).data == expected
