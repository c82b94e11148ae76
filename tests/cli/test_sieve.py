import re
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

import recrush
from recrush.sieve.training import SieveTrainer
from tests.support.corpus import generate_requests
from tests.support.corpus_files import IS_POSITIVE, TEXTS, write_corpus_files


@pytest.fixture(autouse=True)
def _write_inputs(working_directory):
    write_corpus_files()


def test_find_ranks_records_and_adds_their_source_rows(run_cli):
    known_text = TEXTS[IS_POSITIVE.index(True)]
    [new_text] = generate_requests("bank", 1, 4)
    Path("more.csv").write_text(f"nr,Frage\n1,{known_text.upper()}\n2,{new_text}\n")

    result = run_cli("find", "corpus.jsonl", "-p", "positives.txt", "-p", "more.csv", "--save", "m")

    records = result.records
    true_positive_count = sum(IS_POSITIVE[record["source_row"] - 1] for record in records)
    assert true_positive_count >= max(56, 0.95 * len(records))
    assert all(record["text"] == TEXTS[record["source_row"] - 1] for record in records)
    energies = [record["energy"] for record in records]
    assert energies == sorted(energies)
    examples = [(record["text"], record["probability"]) for record in records if record["example"]]
    assert examples == [(known_text, 1)]
    assert result.out.count('"price": 1.10,') == len(records)
    assert re.search(
        r"recall is \d+% \(95% interval.*\n.*precision is \d+% \(95% interval", result.err
    )
    assert recrush.load("m").energy([records[0]["text"]]) == pytest.approx(energies[0])


def test_find_fits_the_same_model_as_python(run_cli):
    records = run_cli("find", "corpus.jsonl", "-p", "positives.txt", "--top", 20).records

    sieve = recrush.Sieve().fit(Path("positives.txt"), unlabeled=Path("corpus.jsonl"))

    expected = sorted(sieve.energy(TEXTS))[:20]
    assert [record["energy"] for record in records] == expected


def write_marked_workbook():
    marks = [
        "X" if is_positive and index < 200 else None
        for index, is_positive in enumerate(IS_POSITIVE)
    ]
    table = pd.DataFrame(
        {"zip": "00123", "day": pd.Timestamp(2024, 2, 1), "Note": TEXTS, "pick": marks}
    )
    table.to_excel("corpus.xlsx", index=False)
    return table


def test_find_takes_positives_from_a_marked_column(run_cli):
    table = write_marked_workbook()

    run_cli("find", "corpus.xlsx", "--marked", "Pick", "-o", "found.xlsx", "--rejects", "rest.csv")

    found = pd.read_excel("found.xlsx", dtype={"zip": str})
    assert found.example.tolist() == found.pick.notna().tolist()
    assert found.example.sum() == table.pick.notna().sum()
    assert sum(IS_POSITIVE[row - 2] for row in found.source_row) >= max(55, 0.95 * len(found))
    assert (found.zip[0], found.day[0]) == ("00123", table.day[0])
    assert len(found) + len(pd.read_csv("rest.csv")) == len(TEXTS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--marked", "pick=y"], "No row has y"),
        (["--marked", "label"], "It has: zip, day, Note, pick"),
        (["--marked", "zip"], "--marked zip=VALUE"),
        (["--marked", "pick", "--field", "pick"], "holds the labels"),
    ],
)
def test_find_rejects_an_unusable_marked_column(run_cli, arguments, message):
    write_marked_workbook()

    run_cli("find", "corpus.xlsx", *arguments, expected_error=message)


def test_find_requires_positives(run_cli):
    run_cli("find", "corpus.jsonl", expected_error="--positives")


def test_find_rejects_stdin_for_two_inputs(run_cli):
    run_cli("find", "-", "-p", "-", expected_error="Only one input can be stdin")


def test_fit_saves_the_field_and_info_describes_the_model(run_cli):
    pd.DataFrame({"ask": TEXTS, "reply": TEXTS[::-1]}).to_parquet("two.parquet")
    arguments = ["fit", "-p", "positives.txt", "-u", "two.parquet", "-o", "m"]

    run_cli(*arguments, expected_error="--field from: ask, reply")
    run_cli(*arguments, "--field", "ask")

    keep_flags = [record["keep"] for record in run_cli("score", "m", "two.parquet").records]
    assert keep_flags == recrush.load("m").predict(TEXTS).tolist()
    description = run_cli("info", "m").out
    assert "40 positives and 400 unlabeled" in description
    assert "requires 99 positives" in description


def test_find_rejects_an_unattainable_recall_before_fitting(run_cli):
    with mock.patch.object(SieveTrainer, "fit", pytest.fail):
        arguments = ["corpus.jsonl", "-p", "positives.txt", "--recall", 0.99]
        run_cli("find", *arguments, expected_error="at least 99 distinct positives, got 40")
