import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from recrush import Router, Sieve
from recrush.pipeline.journal import Journal
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.shards import read_directory, write_shards

OUTPUTS = ("-o", "kept/", "--rejects", "rejected/")


@pytest.fixture
def interrupt_filter(run_cli, model_directory):
    """Return a function that runs `filter` until a bad line in the fourth shard, then fixes it."""
    write_shards("in")

    def run_until_bad_line(*flags):
        shard = Path("in/3.jsonl")
        valid_content = shard.read_text()
        shard.write_text(valid_content + "{\n")
        arguments = ["filter", model_directory, "in", *OUTPUTS, "--workers", 1, *flags]
        run_cli(*arguments, expected_error="3.jsonl, line 101")
        shard.write_text(valid_content)

    return run_until_bad_line


def concatenate_shards(directory, count):
    return "".join(Path(directory, f"{index}.jsonl").read_text() for index in range(count))


@pytest.mark.parametrize("flags", [(), ("--top", 100)])
def test_resumed_run_equals_uninterrupted_run(run_cli, model_directory, interrupt_filter, flags):
    arguments = ["filter", model_directory, "in", *flags]
    interrupt_filter(*flags)
    assert sorted(read_directory("rejected")) == ["0.jsonl", "1.jsonl", "2.jsonl"]
    first_inode = Path("kept/0.jsonl").stat().st_ino

    result = run_cli(*arguments, *OUTPUTS)

    assert "3 shards that an earlier run" in result.err
    assert Path("kept/0.jsonl").stat().st_ino == first_inode
    run_cli(*arguments, "-o", "expected-kept/", "--rejects", "expected-rejected/")
    assert read_directory("kept") == read_directory("expected-kept")
    assert read_directory("rejected") == read_directory("expected-rejected")
    assert concatenate_shards("kept", 6) == run_cli(*arguments).out


def test_worker_processes_write_the_same_shards(run_cli, model_directory, monkeypatch):
    write_shards("in")
    run_cli("score", model_directory, "in", "-o", "expected/", "--workers", 1)
    monkeypatch.setattr("recrush.pipeline.shards.MAX_SHORT_TASK_BYTES", 0)
    monkeypatch.setattr(
        "recrush.pipeline.shard_worker.write_outputs", None
    )  # Only in this process.

    run_cli("score", model_directory, "in", "-o", "scored/", "--workers", 2)

    assert read_directory("scored") == read_directory("expected")


def test_router_scores_shards_of_which_one_is_empty(run_cli):
    write_shards("in", 2)
    Path("in/2.jsonl").touch()
    Router().fit(*generate_corpus(30, 30)).save("router")
    arguments = ["score", "router", "in", "--fraction", 0.5]

    run_cli(*arguments, "-o", "out/")

    assert concatenate_shards("out", 3) == run_cli(*arguments).out


def test_resuming_rejects_different_settings(run_cli, model_directory, interrupt_filter):
    interrupt_filter()
    Sieve().fit(generate_requests("food", 30)).save("other")
    expected = read_directory("kept")
    arguments = ["filter", model_directory, "in", *OUTPUTS]

    run_cli("filter", "other", "in", *OUTPUTS, expected_error="run with a different model")
    run_cli(*arguments, "--recall", 0.9, expected_error="different selection rule")
    run_cli(*arguments, "--field", "id", expected_error="different set of input options")
    run_cli("score", model_directory, "in", "-o", "kept/", expected_error="set of outputs")

    assert read_directory("kept") == expected


def test_resuming_redoes_shards_whose_files_changed(run_cli, model_directory, interrupt_filter):
    interrupt_filter()
    Path("in/0.jsonl").write_text('{"text": "what about the loan interest or my mortgage"}\n')
    Path("rejected/1.jsonl").unlink()

    result = run_cli("filter", model_directory, "in", *OUTPUTS)

    assert "1 shard that" in result.err
    assert Path("kept/0.jsonl").read_text() == Path("in/0.jsonl").read_text()
    assert Path("rejected/1.jsonl").exists()


def test_resuming_keeps_the_bad_records_of_finished_shards(run_cli, model_directory):
    write_shards("in")
    for shard in (Path("in/0.jsonl"), Path("in/5.jsonl")):
        shard.write_text(shard.read_text() + "{\n")
    Path("kept/4.jsonl").mkdir(parents=True)
    arguments = ["filter", model_directory, "in", "-o", "kept/", "--skip-bad", "--workers", 1]
    run_cli(*arguments, expected_error="Is a directory")
    Path("kept/4.jsonl").rmdir()

    run_cli(*arguments)

    bad_records = map(json.loads, Path("kept.bad.jsonl").read_text().splitlines())
    assert [record["source"] for record in bad_records] == ["in/0.jsonl", "in/5.jsonl"]


def test_killed_run_leaves_only_complete_outputs_and_resumes(run_cli, model_directory):
    write_shards("in", 12, copies=80)
    run_cli("filter", model_directory, "in", "-o", "expected/")
    expected = read_directory("expected")
    arguments = ["filter", model_directory, "in", "-o", "kept/", "--workers", "2"]
    command = [sys.executable, "-m", "recrush", *arguments]
    process = subprocess.Popen(command, start_new_session=True)
    while len(list(Path("kept").glob("*.jsonl"))) < 4:
        time.sleep(0.002)

    os.killpg(process.pid, signal.SIGKILL)
    process.wait()

    for name, content in read_directory("kept").items():
        assert name.startswith(".") or content == expected[name]
    run_cli(*arguments)
    assert read_directory("kept") == expected


def test_finished_run_is_intact_until_it_is_replaced(run_cli, model_directory, interrupt_filter):
    run_cli("filter", model_directory, "in", *OUTPUTS, "--top", 7)
    earlier_files = read_directory("kept")

    interrupt_filter()

    assert read_directory("kept").items() >= earlier_files.items()
    result = run_cli("filter", model_directory, "in", *OUTPUTS)
    assert "3 shards that an earlier run" in result.err
    run_cli("filter", model_directory, "in", "-o", "expected/")
    assert read_directory("kept") == read_directory("expected")


def test_shard_that_another_run_replaces_gets_no_manifest(run_cli, model_directory, monkeypatch):
    write_shards("in", 3)
    write_entry = Journal.write_entry

    def replace_first_shard(*arguments):
        write_entry(*arguments)
        if Path("kept/2.jsonl").exists():
            Path("kept/0.jsonl").write_text("{}\n")

    monkeypatch.setattr(Journal, "write_entry", replace_first_shard)
    arguments = ["filter", model_directory, "in", "-o", "kept/", "--workers", 1]

    run_cli(*arguments, expected_error="kept/0.jsonl changed during the run")

    assert not Path("kept/manifest.json").exists()
