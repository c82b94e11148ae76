"""An input that changes during a run gives one error line, and no output."""

import os
from pathlib import Path

import pytest

from recrush.cli import sieve as sieve_commands
from recrush.pipeline import filtering, partitions, shards
from tests.support.corpus import generate_requests
from tests.support.s3_server import S3Server
from tests.support.shards import write_shards

EXPECTED_ERROR = "The input changed during the run: in/1.jsonl"
PATH = Path("in/1.jsonl")


def reverse_lines(content):
    return b"".join(reversed(content.splitlines(keepends=True)))


def replace_with_same_size_and_time():
    status = PATH.stat()
    replacement = Path("replacement")
    replacement.write_bytes(reverse_lines(PATH.read_bytes()))
    os.utime(replacement, ns=(status.st_atime_ns, status.st_mtime_ns))
    replacement.replace(PATH)


def overwrite_same_file():
    PATH.write_bytes(reverse_lines(PATH.read_bytes()))


def append_record():
    with PATH.open("a") as file:
        file.write('{"text": "what is my balance"}\n')


def truncate_within_a_record():
    os.truncate(PATH, 1000)


def call_before(monkeypatch, module, function_name, callback):
    """Call `callback` before the first call of a function."""
    function = getattr(module, function_name)

    def wrapper(*arguments, **options):
        monkeypatch.setattr(module, function_name, function)
        callback()
        return function(*arguments, **options)

    monkeypatch.setattr(module, function_name, wrapper)


@pytest.fixture
def s3(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with S3Server() as server:
        for name, value in server.get_environment().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(autouse=True)
def write_inputs(working_directory):
    write_shards("in", 2)


@pytest.mark.parametrize(
    "change",
    [
        replace_with_same_size_and_time,
        overwrite_same_file,
        append_record,
        truncate_within_a_record,
        PATH.unlink,
    ],
    ids=lambda change: change.__name__,
)
@pytest.mark.parametrize(("module", "output"), [(filtering, "-"), (shards, "kept/")])
def test_change_between_passes_fails(run_cli, model_directory, monkeypatch, change, module, output):
    call_before(monkeypatch, module, "select_records", change)
    arguments = ["filter", model_directory, "in", "--top", 20, "-o", output]

    assert run_cli(*arguments, expected_error=EXPECTED_ERROR).out == ""

    assert not Path("kept/1.jsonl").exists()
    assert not Path("kept/manifest.json").exists()


@pytest.mark.parametrize("change", [replace_with_same_size_and_time, truncate_within_a_record])
@pytest.mark.parametrize("rule", [(), ("--top", 20)], ids=["only pass", "second pass"])
def test_change_during_a_pass_fails(run_cli, model_directory, monkeypatch, change, rule):
    call_before(monkeypatch, partitions, "encode_batch", change)
    arguments = ["filter", model_directory, "in", *rule, "-o", "kept.jsonl"]

    run_cli(*arguments, expected_error=EXPECTED_ERROR)

    assert not Path("kept.jsonl").exists()


def test_single_pass_allows_a_file_to_grow(run_cli, model_directory, monkeypatch):
    call_before(monkeypatch, partitions, "encode_batch", append_record)

    assert len(run_cli("score", model_directory, "in").records) == 201


@pytest.mark.parametrize("arguments", [("find", "-p", "positives.txt"), ("anomalies",)])
def test_change_after_the_fit_fails(run_cli, monkeypatch, arguments):
    Path("positives.txt").write_text("\n".join(generate_requests("bank", 40)))
    call_before(monkeypatch, sieve_commands, "log_fit", append_record)

    result = run_cli(*arguments, "in", "--save", "model", expected_error=EXPECTED_ERROR)

    assert result.out == ""
    assert not Path("model").exists()


def test_changed_document_of_a_directory_fails(run_cli, model_directory, monkeypatch):
    Path("documents").mkdir()
    for index, text in enumerate(generate_requests("bank", 3)):
        Path(f"documents/{index}.txt").write_text(text)
    call_before(
        monkeypatch, filtering, "select_records", lambda: Path("documents/1.txt").write_text("a")
    )

    run_cli("filter", model_directory, "documents", "--top", 1, expected_error="documents/1.txt")


@pytest.mark.parametrize(("module", "output"), [(filtering, "kept.jsonl"), (shards, "kept/")])
def test_object_replaced_between_passes_fails(
    run_cli, model_directory, monkeypatch, s3, module, output
):
    for path in Path("in").iterdir():
        s3.objects[str(path)] = path.read_bytes()
    replacement = {str(PATH): reverse_lines(PATH.read_bytes())}
    call_before(monkeypatch, module, "select_records", lambda: s3.objects.update(replacement))
    arguments = ["filter", model_directory, "s3://data/in", "--top", 20, "-o", output]

    run_cli(*arguments, expected_error="The input changed during the run: s3://data/in/1.jsonl")

    assert not Path("kept.jsonl").exists()
    assert not Path("kept/1.jsonl").exists()
