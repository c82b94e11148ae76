import json
from pathlib import Path

import pytest

from recrush import RecrushError
from recrush.data.item_view import ItemView
from recrush.data.items import Texts
from recrush.labeling.annotation_file import AnnotationFile


def test_append_label_adds_a_missing_final_newline(tmp_path):
    path = tmp_path / "marks.jsonl"
    path.write_text('{"text": "first", "recrush_mark": "no"}')

    AnnotationFile(path).append_label(ItemView(Texts(["second"])), "yes")

    assert [json.loads(line) for line in path.read_text().splitlines()] == [
        {"text": "first", "recrush_mark": "no"},
        {"text": "second", "recrush_mark": "yes"},
    ]


@pytest.mark.parametrize(
    ("name", "message"), [("marks.csv", "must end in .jsonl"), ("s3://b/marks.jsonl", "local")]
)
def test_annotation_file_rejects_a_path_that_it_cannot_append_to(name, message):
    with pytest.raises(RecrushError, match=message):
        AnnotationFile(Path(name))
