"""Control characters in the input never reach a terminal or a model card."""

import sys
from pathlib import Path

import pytest

from recrush import RecrushError, Sieve, find_reuse
from recrush.cli import run_command
from tests.support.reuse import COPIED_PASSAGE
from tests.support.tables import generate_orders

CONTROLS = "\x1b[2J\x9b\x07\u202e"
ESCAPED = r"\x1b[2J\x9b\x07\u202e"


def assert_no_controls(text):
    assert set(text) & set("\x1b\x9b\x07\u202e") == set()


def test_summaries_errors_and_model_card_escape_names(run_cli):
    table, _ = generate_orders(60)
    table = table.rename(columns={"amount": f"amount{CONTROLS}"})
    table.to_csv(f"orders{CONTROLS}.csv", index=False)
    Sieve().fit(table).save("model")

    texts = [
        run_cli("anomalies", f"orders{CONTROLS}.csv", "-o", "ranked.csv").err,
        run_cli("info", "model").out,
        run_cli("score", "model", f"missing{CONTROLS}.csv", expected_error="missing").err,
        Path("model/README.md").read_text(),
        str(RecrushError(CONTROLS)),
    ]

    for text in texts:
        assert ESCAPED in text
        assert_no_controls(text)


@pytest.mark.parametrize("argument", ["\x1b[2J", "--\x1b[2J"])
def test_usage_error_escapes_arguments(capfd, argument):
    assert run_command(["info", "model", argument]) == 2

    assert_no_controls(capfd.readouterr().err)


def test_warning_escapes_document_names(working_directory):
    Path(f"essay{CONTROLS}.pdf").write_bytes(b"%PDF-1.4 truncated")
    Path("essay.txt").write_text(COPIED_PASSAGE)

    with pytest.warns(UserWarning, match="essay") as warnings:
        find_reuse(working_directory, {"a": COPIED_PASSAGE}, cache=False)

    assert ESCAPED in str(warnings[0].message)


def test_records_are_escaped_only_on_a_terminal(run_cli, model_directory, monkeypatch):
    Path("corpus.txt").write_text(f"my loan, déjà {CONTROLS}\n")
    command = ["filter", model_directory, "corpus.txt", "--top", 1]

    assert run_cli(*command).out == f"my loan, déjà {CONTROLS}\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run_cli(*command).out == f"my loan, déjà {ESCAPED}\n"
