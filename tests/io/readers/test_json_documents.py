"""The layouts of a table in one JSON document."""

import json

import pandas as pd
import pytest

from tests.support.records import TEXTS, read_rows

pytestmark = pytest.mark.usefixtures("working_directory")

FRAME = pd.DataFrame({"Anliegen": TEXTS, "amount": [1, 2, 3]})


@pytest.mark.parametrize("orient", [None, "index", "split", "records"])
@pytest.mark.parametrize("row_count", [1, 3])
@pytest.mark.parametrize("indent", [0, 2])
def test_pandas_layouts_give_the_rows_of_the_frame(orient, row_count, indent):
    frame = FRAME.head(row_count)
    rows = read_rows("a.json", frame.to_json(orient=orient, indent=indent))
    assert rows == frame.to_dict("records")


@pytest.mark.parametrize("orient", [None, "index", "split"])
def test_index_of_names_becomes_a_column(orient):
    frame = FRAME.set_axis(["x", "y", "z"])
    assert read_rows("a.json", frame.to_json(orient=orient)) == frame.reset_index().to_dict(
        "records"
    )


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"0": "a", "1": None}, [{"text": "a"}, {"text": None}]),
        ({"text": ["a", "b"], "id": [1, 2]}, [{"text": "a", "id": 1}, {"text": "b", "id": 2}]),
        ({"meta": {"id": 1}, "post": {"body": "a"}}, [{"meta": {"id": 1}, "post": {"body": "a"}}]),
    ],
    ids=["series", "lists", "one record"],
)
def test_other_objects(document, expected):
    assert read_rows("a.json", json.dumps(document)) == expected
