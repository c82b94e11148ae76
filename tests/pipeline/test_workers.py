"""A run in worker processes writes what a run in one process does."""

from functools import partial
from pathlib import Path

import pytest

from recrush.io.readers import text as text_reader
from recrush.parallel.local import LocalExecutor
from tests.support.shards import write_shards


@pytest.mark.parametrize(
    "arguments",
    [("filter", "MODEL", "in/0.jsonl", "--top", 30), ("anomalies", "table.jsonl")],
    ids=["two passes over texts", "rows after a fit"],
)
def test_output_is_independent_of_the_workers(run_cli, model_directory, monkeypatch, arguments):
    write_shards("in", 1)
    rows = (f'{{"size": {index % 7}, "weight": {index * 37 % 11}}}\n' for index in range(200))
    Path("table.jsonl").write_text("".join(rows))
    arguments = [model_directory if argument == "MODEL" else argument for argument in arguments]
    monkeypatch.setattr(text_reader, "BATCH_BYTES", 2000)
    expected = run_cli(*arguments, "--workers", 1)
    create_executor = partial(LocalExecutor, has_long_tasks=True)
    monkeypatch.setattr("recrush.pipeline.filtering.LocalExecutor", create_executor)
    monkeypatch.setattr("recrush.pipeline.partitions.encode_batch", None)  # Only in this process.

    assert run_cli(*arguments, "--workers", 2) == expected
