"""Every record that is read is kept, rejected, skipped or bad, and the run says which."""

import json
from pathlib import Path

import pytest

from recrush.data import extractors
from recrush.io.external_sort import ExternalSorter
from recrush.pipeline import partitions
from tests.support.corpus import generate_requests
from tests.support.corpus_files import write_corpus_files
from tests.support.shards import read_directory, write_shards

COUNT_ERROR = "record counts do not add up"


def append_text(path, text):
    with Path(path).open("a") as file:
        file.write(text)


def count_lines(*paths):
    return sum(len(Path(path).read_text().splitlines()) for path in paths)


@pytest.mark.parametrize("rule", [(), ("--top", 40)], ids=["one pass", "two passes"])
@pytest.mark.parametrize("mode", ["one file", "sharded", "resumed"])
def test_counts_equal_the_lines_of_the_files(run_cli, model_directory, mode, rule):
    write_shards("in", 1 if mode == "one file" else 3)
    inputs = sorted(Path("in").iterdir())
    append_text(inputs[0], "\n\n")
    append_text(inputs[-1], '\n{"text": \n[1]\n')
    Path("in/README.md").write_text("Three shards.")
    arguments = ["filter", model_directory, "in", *rule, "-o", "kept/", "--rejects", "rejected/"]
    if mode == "resumed":
        run_cli(*arguments, expected_error="2.jsonl, line 102")

    summary = run_cli(*arguments, "--skip-bad").err

    manifest = json.loads(Path("kept/manifest.json").read_text())
    expected = {
        "read": count_lines(*inputs),
        "kept": count_lines(*Path("kept").glob("*.jsonl")),
        "rejected": count_lines(*Path("rejected").glob("*.jsonl")),
        "skipped": 3,
        "bad": count_lines("kept.bad.jsonl"),
    }
    assert manifest["counts"] == expected
    assert expected["read"] == expected["kept"] + expected["rejected"] + 3 + 2
    assert [shard["read"] for shard in manifest["shards"]] == list(map(count_lines, inputs))
    assert manifest["skipped_rows"] == {"blank": 3}
    [skipped_file] = manifest["skipped_files"]
    assert skipped_file["path"] == "in/README.md"
    assert f"Skipped 1 file: {skipped_file['reason']} (in/README.md)." in summary
    assert "Skipped 3 rows: blank." in summary
    assert f"Read {expected['read']} records: {expected['kept']} kept" in summary
    assert ("2 shards that an earlier run" in summary) == (mode == "resumed")


def test_find_reports_each_skip_once(run_cli):
    write_corpus_files()
    append_text("corpus.jsonl", "\n")
    append_text("positives.txt", "\n\n\n")

    summary = run_cli("find", "corpus.jsonl", "-p", "positives.txt", "--top", 5).err

    assert summary.count("Skipped 1 row: blank.") == 1
    assert summary.count("Skipped 2 rows of the positives: blank.") == 1


def test_skips_before_the_first_record_are_counted(run_cli, model_directory, monkeypatch):
    monkeypatch.setattr("recrush.io.readers.text.BATCH_BYTES", 100)
    Path("corpus.txt").write_text("\n" * 350 + "what is my balance\n")

    assert "Skipped 350 rows: blank." in run_cli("score", model_directory, "corpus.txt").err


@pytest.mark.parametrize(
    "arguments",
    [
        ("score", "MODEL", "in/0.jsonl", "-o", "output.jsonl"),
        ("filter", "MODEL", "in", "--top", 3, "-o", "output.jsonl"),
        ("find", "in", "-p", "positives.txt", "-o", "output.jsonl"),
        ("fit", "-p", "positives.txt", "-n", "in", "-o", "model"),
        ("explain", "MODEL", "in"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_run_fails_when_every_record_is_bad(run_cli, model_directory, arguments):
    Path("in").mkdir()
    for name in ("0.jsonl", "1.jsonl"):
        Path("in", name).write_text("{not json\n" * 5)
    Path("positives.txt").write_text("\n".join(generate_requests("bank", 40)))
    Path("output.jsonl").write_text("earlier")
    expected = read_directory(".")
    arguments = [model_directory if argument == "MODEL" else argument for argument in arguments]

    result = run_cli(*arguments, "--skip-bad", expected_error="Every record is bad")

    assert "in/0.jsonl, line 1: is not valid JSON" in result.err
    assert read_directory(".") == expected


def test_sharded_run_needs_one_readable_record(run_cli, model_directory):
    Path("in").mkdir()
    for name in ("0.jsonl", "1.jsonl"):
        Path("in", name).write_text("{not json\n")
    arguments = ["filter", model_directory, "in", "-o", "kept/", "--skip-bad"]

    run_cli(*arguments, expected_error="Every record is bad (2 in total)")
    assert not Path("kept/manifest.json").exists()

    append_text("in/1.jsonl", '{"text": "what is my balance"}\n')
    result = run_cli(*arguments, "--encoding", "utf-8", "--quiet")
    assert result.err == "recrush: warning: Every record of in/0.jsonl is bad.\n"


def drop_record_in_extractor(monkeypatch):
    extract_texts = extractors.extract_texts
    monkeypatch.setattr(
        extractors,
        "extract_texts",
        lambda batch, paths: extract_texts(batch.take_first(len(batch) - 1), paths),
    )


def drop_record_in_encoder(monkeypatch):
    encode_batch = partitions.encode_batch
    monkeypatch.setattr(
        partitions,
        "encode_batch",
        lambda target, batch, *rest: encode_batch(target, batch.take_first(1), *rest),
    )


def drop_record_in_writer(monkeypatch):
    iter_tables = ExternalSorter.iter_tables
    monkeypatch.setattr(
        ExternalSorter,
        "iter_tables",
        lambda sorter: (table.slice(1) for table in iter_tables(sorter)),
    )


@pytest.mark.parametrize(
    "inject_fault", [drop_record_in_extractor, drop_record_in_encoder, drop_record_in_writer]
)
def test_lost_record_fails_the_run(run_cli, model_directory, monkeypatch, inject_fault):
    write_corpus_files()
    inject_fault(monkeypatch)

    run_cli("filter", model_directory, "corpus.jsonl", "-o", "kept.csv", expected_error=COUNT_ERROR)

    assert not Path("kept.csv").exists()
