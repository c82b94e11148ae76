import io
import json
from pathlib import Path

import recrush
from tests.support.corpus import generate_corpus, generate_requests


def read_annotations():
    path = Path("marks.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_review_saves_each_label_at_once_and_resumes(run_cli, monkeypatch):
    Path("positives.txt").write_text("\n".join(generate_requests("bank", 30)))
    texts, _ = generate_corpus(40, 160)
    Path("corpus.txt").write_text("\n".join(texts))
    arguments = ["review", "corpus.txt", "-p", "positives.txt", "--save", "model"]
    responses = iter(["y", "what", "s", "N", "u", "y", "q"])
    saved_counts = []

    def respond_to_prompt(prompt):
        saved_counts.append(len(read_annotations()))
        return next(responses)

    with monkeypatch.context() as patch:
        patch.setattr("builtins.input", respond_to_prompt)
        result = run_cli(*arguments)

    assert saved_counts == [0, 1, 1, 1, 2, 3, 4]
    annotations = read_annotations()
    assert [record["recrush_mark"] for record in annotations] == ["yes", "no", None, "yes"]
    first_text, second_text, _, relabeled_text = (record["text"] for record in annotations)
    assert second_text == relabeled_text != first_text
    assert "Saved 2 labels" in result.err
    assert "2 annotations" in str(recrush.load("model"))

    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert first_text not in run_cli(*arguments).out
    negative_text = read_annotations()[-1]["text"]
    records = run_cli("find", "corpus.txt", "-p", "positives.txt", "--marks", "marks.jsonl").records
    found_texts = {record["text"] for record in records}
    assert {first_text, second_text} <= found_texts
    assert negative_text not in found_texts


def write_text_pairs(name, texts):
    rows = [f"{first},{second}\n" for first, second in zip(texts[::2], texts[1::2], strict=True)]
    Path(name).write_text("".join(["subject,details\n", *rows]))


def test_review_labels_match_rows_with_two_text_columns(run_cli, monkeypatch):
    write_text_pairs("positives.csv", generate_requests("bank", 60))
    write_text_pairs(
        "corpus.csv", generate_requests("bank", 40, 1) + generate_requests("food", 160)
    )
    inputs = ["corpus.csv", "-p", "positives.csv"]
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))

    run_cli("review", *inputs)
    run_cli("find", *inputs, "--marks", "marks.jsonl", "--report", "r.html", "-o", "found.jsonl")

    assert Path("found.jsonl").read_text().count('"example":true') == 1
