import json
from pathlib import Path

import pytest
from sklearn.metrics import f1_score, roc_auc_score

from tests.support.corpus import generate_corpus, generate_requests


@pytest.mark.parametrize("arguments", [["explain"], ["eval", "--marked", "good"]])
def test_skip_bad_applies_to_commands_without_an_output(run_cli, model_directory, arguments):
    Path("a.jsonl").write_text('{"text": "my bank balance", "good": 1}\n{\n')

    run_cli(*arguments, model_directory, "a.jsonl", expected_error="--skip-bad")
    result = run_cli(*arguments, model_directory, "a.jsonl", "--skip-bad")

    assert "Wrote 1 bad record" in result.err
    assert "line 2" in Path("recrush.bad.jsonl").read_text()


def test_eval_matches_scikit_learn(run_cli, fitted_sieve, model_directory):
    texts, labels = generate_corpus(60, 200, 4)
    texts = [*texts, "", "", texts[0]]
    labels = [*labels, True, False, not labels[0]]
    lines = [
        json.dumps({"text": text, "topic": "bank" if is_positive else "other"})
        for text, is_positive in zip(texts, labels, strict=True)
    ]
    Path("labeled.jsonl").write_text("\n".join(lines))
    arguments = ["eval", model_directory, "labeled.jsonl"]

    metrics = json.loads(run_cli(*arguments, "--marked", "topic=bank", "--recall", 0.8).out)

    assert metrics["f1"] == round(f1_score(labels, fitted_sieve.predict(texts, 0.8)), 4)
    assert metrics["auroc"] == round(roc_auc_score(labels, -fitted_sieve.energy(texts)), 4)
    run_cli(*arguments, expected_error="Give the true labels")
    run_cli(*arguments, "--marked", "topic=x", expected_error="No row has x")


def test_eval_gives_no_auroc_without_negatives(run_cli, model_directory):
    Path("positives.txt").write_text("\n".join(generate_requests("bank", 20, 8)))

    metrics = json.loads(run_cli("eval", model_directory, "-p", "positives.txt").out)

    assert metrics["auroc"] is None


def write_intents(name, topics, seed):
    rows = [
        f"{text},{topic}\n"
        for topic in topics
        for text in generate_requests(topic.lower(), 40, seed)
    ]
    Path(name).write_text("".join(["text,intent\n", *rows]))


def test_eval_reports_a_routers_accuracy(run_cli):
    write_intents("train.csv", ["bank", "food"], seed=0)
    write_intents("test.csv", ["Bank", "food", "sport"], seed=1)
    run_cli("fit", "train.csv", "--label", "intent", "-o", "router")

    metrics = json.loads(run_cli("eval", "router", "test.csv", "--label", "intent").out)

    assert metrics["wanted"] == 80
    assert metrics["nearest_accuracy"] == 1
    assert metrics["accuracy"] == metrics["recall"] > 0.8 > metrics["leak"]
    run_cli("explain", "router", "--text", "hi", expected_error="is a router")
