import errno
import json
import os
from pathlib import Path
from unittest import mock

import pytest

from recrush.pipeline.transaction import open_transaction
from tests.support.corpus_files import LINES, TEXTS, select_lines, write_corpus_files
from tests.support.shards import read_directory


@pytest.fixture(autouse=True)
def _write_inputs(working_directory):
    write_corpus_files()


def insert_bad_line():
    Path("corpus.jsonl").write_text("".join([*LINES[:300], "{oops\n", *LINES[300:]]))


def test_bad_record_leaves_all_outputs_unchanged(run_cli, working_directory, model_directory):
    insert_bad_line()
    Path("kept.jsonl").write_text("earlier")
    initial_paths = set(working_directory.iterdir())
    outputs = ["-o", "kept.jsonl", "--rejects", "new/"]

    run_cli(
        "filter", model_directory, "corpus.jsonl", *outputs, expected_error="corpus.jsonl, line 301"
    )

    assert set(working_directory.iterdir()) == initial_paths
    assert Path("kept.jsonl").read_text() == "earlier"


def test_skip_bad_writes_each_bad_record_once(run_cli, fitted_sieve, model_directory):
    insert_bad_line()

    for command in (["find", "-p", "positives.txt"], ["filter", model_directory]):
        result = run_cli(*command, "corpus.jsonl", "-o", "kept.jsonl", "--skip-bad", "--top", 5)

        bad_record = json.loads(Path("kept.jsonl.bad.jsonl").read_text())
        assert (bad_record["place"], bad_record["content"]) == ("line 301", "{oops")
        assert "Wrote 1 bad record" in result.err
    assert Path("kept.jsonl").read_text() == select_lines(fitted_sieve.predict(TEXTS, top=5))


def test_output_cannot_replace_an_input_or_another_output(run_cli, model_directory):
    Path("link.jsonl").symlink_to("corpus.jsonl")
    filter_command = ["filter", model_directory, "corpus.jsonl"]
    find_command = ["find", "corpus.jsonl", "-p", "positives.txt"]

    for output in ("corpus.jsonl", "link.jsonl", "./", model_directory / "model.json"):
        run_cli(*filter_command, "-o", output, expected_error="would replace the input")
    run_cli(*find_command, "-o", "positives.txt", expected_error="would replace the input")
    run_cli(*filter_command, "-o", "a.csv", "--rejects", "a.csv", expected_error="another output")
    run_cli("fit", "-p", "positives.txt", "-o", ".", expected_error="not a recrush model")

    assert Path("corpus.jsonl").read_text() == "".join(LINES)


def test_failed_find_saves_no_model(run_cli):
    arguments = ["corpus.jsonl", "-p", "positives.txt", "--save", "model", "-o", "found.jsonl"]
    Path("found.jsonl").write_text("earlier")

    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with mock.patch("recrush.pipeline.filtering.write_manifest", raise_disk_full):
        run_cli("find", *arguments, expected_error="No space left")

    assert not Path("model").exists()
    assert Path("found.jsonl").read_text() == "earlier"


@pytest.mark.parametrize("stale_name", ["old.jsonl", "old.jsonl.gz", "day=1/old.parquet"])
def test_output_directory_with_other_records_is_rejected(run_cli, model_directory, stale_name):
    arguments = ["filter", model_directory, "corpus.jsonl", "-o", "out/", "--rejects", "out/no/"]
    run_cli(*arguments)
    Path("out/notes.txt").write_text("mine")
    run_cli(*arguments)
    Path("out", stale_name).parent.mkdir(exist_ok=True)
    Path("out", stale_name).write_text("earlier")
    expected = read_directory("out")

    run_cli(*arguments, expected_error=f"read as its results: {stale_name}.")

    assert read_directory("out") == expected


def test_output_directory_with_a_manifest_of_the_user_is_rejected(run_cli, model_directory):
    Path("out").mkdir()
    Path("out/manifest.json").write_text("{}")
    arguments = ["filter", model_directory, "corpus.jsonl", "-o"]
    run_cli(*arguments, "out/", expected_error="which recrush did not write")
    run_cli(*arguments, "out/manifest.json")


@pytest.mark.parametrize("output", ["corpus.jsonl/model", "corpus.jsonl/a/b"])
def test_unwritable_output_is_reported_before_the_fit(run_cli, output):
    with mock.patch("recrush.sieve.estimator.fit_on_data", side_effect=AssertionError):
        run_cli("fit", "-p", "positives.txt", "-o", output, expected_error=output)


def test_pipe_is_written_to_and_not_replaced(working_directory):
    os.mkfifo("page.html")
    reader = os.open("page.html", os.O_RDONLY | os.O_NONBLOCK)

    with open_transaction(outputs=["page.html"]) as transaction:
        transaction.write_page("page.html", "content")

    assert os.read(reader, 100) == b"content"
    os.close(reader)
