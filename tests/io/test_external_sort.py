"""Sorting of outputs on disk."""

import json

import numpy as np

from recrush.io import external_sort
from tests.support.records import create_batch, write_batches


def test_sort_is_stable_for_data_larger_than_buffer(tmp_path, monkeypatch):
    monkeypatch.setattr(external_sort, "SORT_BUFFER_BYTES", 2000)
    ranks = np.random.default_rng(0).integers(50, size=(8, 60)).tolist()
    batches = [
        create_batch(
            [{"rank": rank, "index": [batch_index, index]} for index, rank in enumerate(row_ranks)]
        )
        for batch_index, row_ranks in enumerate(ranks)
    ]
    path = tmp_path / "a.jsonl"
    write_batches(path, batches, ranks)

    rows = [row for batch in batches for row in batch.to_rows()]
    expected = sorted(rows, key=lambda row: row["rank"])
    assert [json.loads(line) for line in path.read_text().splitlines()] == expected
