import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

from recrush.io.readers import text as text_reader
from tests.support.corpus_files import LINES, TEXTS, select_lines, write_corpus_files


@pytest.fixture(autouse=True)
def _write_inputs(working_directory):
    write_corpus_files()


def test_score_preserves_order_and_input_columns(run_cli, fitted_sieve, model_directory):
    pd.DataFrame({"text": TEXTS, "Energy": "007"}).to_csv("corpus.csv", index=False, sep=";")

    run_cli("score", model_directory, "corpus.csv", "-o", "scored.csv", "--share", 0.5)

    scored = pd.read_csv("scored.csv", sep=";", dtype={"Energy": str})
    assert scored.text.tolist() == TEXTS
    assert set(scored.Energy) == {"007"}
    assert scored.recrush_energy.tolist() == fitted_sieve.energy(TEXTS).tolist()
    assert scored.probability.tolist() == fitted_sieve.probability(TEXTS, 0.5).tolist()
    assert scored.keep.tolist() == fitted_sieve.predict(TEXTS, share=0.5).tolist()
    assert TEXTS[scored.recrush_energy.argmin()] in run_cli("cut", "scored.csv", "--top", 1).out


@pytest.mark.parametrize(
    "rule",
    [{}, {"recall": 0.6}, {"precision": 0.7}, {"top": 9}, {"fraction": 0.5}, {"threshold": 0.9}],
    ids=str,
)
def test_filter_and_cut_match_predict(run_cli, fitted_sieve, model_directory, monkeypatch, rule):
    monkeypatch.setattr(text_reader, "BATCH_BYTES", 3000)
    keep_mask = fitted_sieve.predict(TEXTS, **rule)
    flags = [argument for name, value in rule.items() for argument in (f"--{name}", value)]
    arguments = ["filter", model_directory, "corpus.jsonl", *flags, "--rejects", "rejected.jsonl"]

    assert run_cli(*arguments).out == select_lines(keep_mask)
    assert Path("rejected.jsonl").read_text() == select_lines(~keep_mask)

    run_cli("score", model_directory, "corpus.jsonl", "-o", "scored.parquet", "--top", 1)
    records = run_cli("cut", "scored.parquet", "--model", model_directory, *flags).records
    assert [int(record["id"]) for record in records] == keep_mask.nonzero()[0].tolist()
    assert all(record["keep"] for record in records)


@pytest.mark.parametrize(
    ("name", "header", "row_template"),
    [
        ("a.csv", '"id";"text";"note"\r\n', '"007";"{}";"=1+1"\r\n'),
        ("a.tsv", "id\ttext\tnote\n", '007\t{}\tsays "hi"\n'),
    ],
)
def test_filter_copies_delimited_rows_verbatim(
    run_cli, fitted_sieve, model_directory, name, header, row_template
):
    rows = [row_template.format(text) for text in TEXTS]
    Path(name).write_bytes("".join([header, *rows]).encode())

    run_cli("filter", model_directory, name, "-o", f"kept-{name}")

    kept_rows = [row for row, keep in zip(rows, fitted_sieve.predict(TEXTS), strict=True) if keep]
    assert Path(f"kept-{name}").read_bytes().decode() == "".join([header, *kept_rows])


def test_filter_mirrors_shards_and_applies_top_across_them(run_cli, fitted_sieve, model_directory):
    Path("in/b").mkdir(parents=True)
    Path("in/a.jsonl").write_text("".join(LINES[:150]))
    Path("in/b/a.jsonl.gz").write_bytes(gzip.compress("".join(LINES[150:]).encode()))
    Path("in/empty.csv").write_text("id,text\n")

    run_cli("filter", model_directory, "in", "-o", "out/", "--top", 30)

    kept = Path("out/a.jsonl").read_bytes() + gzip.decompress(Path("out/b/a.jsonl.gz").read_bytes())
    assert kept.decode() == select_lines(fitted_sieve.predict(TEXTS, top=30))
    assert Path("out/empty.csv").read_text() == "id,text\n"
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert manifest["counts"] == {"read": 400, "kept": 30, "rejected": 370, "skipped": 0, "bad": 0}
    assert [shard["read"] for shard in manifest["shards"]] == [150, 250, 0]
    assert manifest["model"]["checksum"]
    assert manifest["prevalence"]["interval"] == list(fitted_sieve.share_interval_)
    for name in ("recall", "precision"):
        low, high = manifest["cut"][f"{name}_interval"]
        assert low <= manifest["cut"][name] <= high
    assert "30 of 400" in manifest["cut"]["meaning"]
    assert len(run_cli("score", model_directory, "out").records) == 30


def test_cut_preserves_an_input_column_named_keep(run_cli):
    Path("found.csv").write_text("text,keep,energy,probability\na,mine,2.5,0.1\nb,also,0.5,0.9\n")

    assert run_cli("cut", "found.csv", "--threshold", 1).out.split()[1:] == ["b,also,0.5,0.9"]


def test_cut_preserves_a_label_column_that_no_router_wrote(run_cli):
    Path("a.csv").write_text("text,energy,label\none,1,x\ntwo,2,y\n")

    assert run_cli("cut", "a.csv", "--top", 1).out.splitlines() == ["text,energy,label", "one,1,x"]


@pytest.mark.parametrize(
    ("command", "arguments", "message"),
    [
        ("score", ["-o", "a.txt"], "cannot hold score columns"),
        ("filter", ["-o", "a.docx"], "Unknown format for a.docx"),
        ("filter", ["--rejects", "-"], "cannot both be stdout"),
        ("filter", ["--recall", 0.999], "999 distinct positives"),
        ("filter", ["--encoding", "klingon"], "Unknown encoding 'klingon'"),
    ],
)
def test_scoring_commands_reject_invalid_options(
    run_cli, model_directory, command, arguments, message
):
    run_cli(command, model_directory, "corpus.jsonl", *arguments, expected_error=message)


def test_score_rejects_a_missing_model(run_cli):
    run_cli("score", "absent", "corpus.jsonl", expected_error="No model at absent")


def test_cut_requires_energies_and_a_rule_or_model(run_cli):
    run_cli("cut", "corpus.jsonl", "--top", 1, expected_error="line 1: has no energy")
    run_cli("cut", "corpus.jsonl", expected_error="--model")
