import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import recrush
from recrush import RecrushError, Router
from recrush.base import get_fitted_state
from tests.support.corpus import generate_requests
from tests.support.options import format_options
from tests.support.tables import generate_embeddings, generate_orders

CLASSES = ["bank", "food", "travel"]
MIXED_TEXTS = generate_requests("food", 20, 5) + generate_requests("sport", 5)
RULE_ARGUMENTS = [{}, {"recall": 0.5}, {"share": 0.01}, {"top": 7}, {"threshold": 0.3}]


def generate_labeled_requests(count_per_class, seed):
    texts = [text for topic in CLASSES for text in generate_requests(topic, count_per_class, seed)]
    return texts, np.repeat(CLASSES, count_per_class)


def compute_labeled_fraction(labels):
    return np.not_equal(labels, None).mean()


@pytest.fixture(scope="module")
def router():
    return Router().fit(*generate_labeled_requests(100, 0))


def test_predict_labels_only_items_that_fit_a_class(router):
    texts, labels = generate_labeled_requests(200, 1)
    outliers = [*generate_requests("sport", 100), "", None, "qzx vvk 0x1f"]

    assert router.predict(texts, recall=1).tolist() == labels.tolist()
    assert (router.predict(texts) == labels).mean() > 0.93
    assert set(router.predict(outliers)) == {None}
    assert router.predict([""], recall=1).tolist() == [None]
    assert router.probability(texts).max(1).mean() > 0.95
    assert router.accuracy_ > 0.95
    assert router.energy([]).shape == (0, 3)


def test_load_restores_energies(router, tmp_path):
    texts, _ = generate_labeled_requests(200, 1)

    router.save(tmp_path)

    np.testing.assert_array_equal(recrush.load(tmp_path).energy(texts), router.energy(texts))


def test_cut_returns_the_threshold_of_predict(router):
    threshold = router.cut(recall=0.5).threshold

    labels = router.predict(MIXED_TEXTS, recall=0.5)

    is_within_threshold = router.energy(MIXED_TEXTS).min(1) <= threshold
    np.testing.assert_array_equal(np.not_equal(labels, None), is_within_threshold)
    assert threshold < router.cut().threshold < router.cut(recall=1).threshold


def test_predict_reaches_the_expected_recall(router):
    vectors = np.vstack([generate_embeddings(cluster, 300, 0) for cluster in range(3)])
    new_vectors = np.vstack([generate_embeddings(cluster, 300, 1) for cluster in range(3)])
    new_texts, _ = generate_labeled_requests(300, 2)

    vector_router = Router().fit(vectors, np.arange(3).repeat(300))

    for recall in (0.7, 0.9):
        fraction = compute_labeled_fraction(vector_router.predict(new_vectors, recall))
        assert recall - 0.03 < fraction < recall + 0.1
        # These texts are all paraphrases of each other, which makes the threshold conservative.
        assert compute_labeled_fraction(router.predict(new_texts, recall)) >= recall


def test_negatives_halve_the_false_positive_rate():
    def generate_hard_negatives(count, seed):
        return generate_embeddings(0, count, seed) + 0.35 * generate_embeddings(9, 1)

    items = np.vstack([generate_embeddings(0, 100), generate_embeddings(1, 100)])
    labels = [7] * 100 + [3] * 100
    test_negatives = generate_hard_negatives(300, 2)

    baseline = Router().fit(items, labels)
    router = Router().fit(items, labels, generate_hard_negatives(100, 1))

    baseline_rate = (baseline.predict(test_negatives) == 7).mean()
    assert (router.predict(test_negatives) == 7).mean() < baseline_rate / 2
    assert (router.predict(generate_embeddings(1, 100, 3)) == 3).mean() > 0.8


def test_default_threshold_rejects_unknown_clusters_after_three_examples():
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(40, 128))

    def sample_vectors(cluster_ids):
        return centers[cluster_ids] + 0.9 * rng.normal(size=(len(cluster_ids), 128))

    labels = np.arange(5).repeat(3)
    router = Router().fit(sample_vectors(labels), labels)

    assert compute_labeled_fraction(router.predict(sample_vectors(labels.repeat(10)))) > 0.85
    assert compute_labeled_fraction(router.predict(sample_vectors(np.arange(5, 40)))) < 0.15
    assert get_fitted_state(router).calibration.out_of_scope.source == "unknown_classes"
    assert "False accepts cannot be estimated" in str(router)


def test_overlapping_classes_of_rows_do_not_lower_the_default_recall():
    rows = np.random.default_rng(0).normal(size=(300, 2))

    router = Router().fit(rows, np.arange(300) % 3)

    assert router.cut().threshold == router.cut(recall=0.95).threshold
    assert "False accepts cannot be estimated" in str(router)


def test_fit_excludes_the_label_column_from_the_features():
    table, is_large = generate_orders(600)
    table["large"] = is_large
    new_table, expected = generate_orders(300, seed=1)

    for labels in ("Large", table.large):
        router = Router().fit(table, labels)

        assert router.classes_ == [False, True]
        assert router.columns_["large"] == "ignore"
        assert (router.predict(new_table, recall=1) == expected).mean() > 0.96
        assert set(router.predict(new_table.assign(weight=200))) == {None}


def test_fit_learns_a_class_that_only_a_column_beside_the_text_determines():
    texts, _ = generate_labeled_requests(30, 0)
    is_odd = np.arange(len(texts)) % 2 == 1
    table = pd.DataFrame({"text": texts, "parity": np.where(is_odd, "odd", "even")})

    router = Router().fit(table, is_odd)

    assert (router.predict(table, recall=1) == is_odd).mean() > 0.95


def test_fit_keeps_rare_labels_skips_missing_ones_and_ignores_case():
    texts, labels = generate_labeled_requests(20, 0)
    texts = [*texts, "who won the rugby league trophy"]
    labels = [*labels[:-3], "TRAVEL ", None, float("nan"), "sport"]

    router = Router().fit(texts, labels)

    assert router.classes_ == ["bank", "food", "sport", "travel"]
    assert "skipped 2 with no label" in str(router)
    assert router.predict(["who won the rugby trophy"], recall=1) == "sport"


@pytest.mark.parametrize(
    ("items", "labels", "message"),
    [
        (["a b", "c d"], ["x"], "more items than labels"),
        (["a b"], ["x", "y"], "more labels than items"),
        (["a b", "c d"], ["x", "x"], "(two|2) classes"),
        (["a b", "c d"], ["x", "y"], "at least 3 items"),
        (["a b", ""], ["x", "y"], "class 'y' is empty"),
        (["a b", "c d"], [["x"], ["x", "y"]], "one label"),
        ({"text": ["a b", "c d"]}, "topic", "no column 'topic'"),
    ],
)
def test_fit_raises_for_invalid_labels(items, labels, message):
    with pytest.raises(RecrushError, match=message):
        Router().fit(items, labels)


def test_failed_refit_leaves_the_earlier_model_intact(router, tmp_path):
    router.save(tmp_path)
    loaded = recrush.load(tmp_path)

    with pytest.raises(RecrushError, match="class 'y' is empty"):
        loaded.fit(["a b", ""], ["x", "y"])

    np.testing.assert_array_equal(loaded.energy(MIXED_TEXTS), router.energy(MIXED_TEXTS))
    assert str(loaded) == str(router)


def test_router_exposes_only_documented_members(router):
    members = {name for name in dir(router) if not name.startswith("_")}

    assert members - router.get_params().keys() == {
        *("fit", "energy", "probability", "predict", "cut", "score_table", "evaluate"),
        *("save", "get_params", "set_params", "classes_", "accuracy_", "columns_"),
    }


@pytest.mark.parametrize("arguments", RULE_ARGUMENTS, ids=str)
def test_score_table_equals_score_command(run_cli, router, arguments):
    router.save("model")
    Path("new.txt").write_text("\n".join(MIXED_TEXTS))
    expected = run_cli("score", "model", "new.txt", *format_options(arguments)).records
    columns = {"text": MIXED_TEXTS}

    actual = router.score_table(MIXED_TEXTS, **arguments)

    assert actual == expected
    assert list(actual[0]) == list(expected[0])
    assert router.score_table(pa.table(columns), **arguments).to_pylist() == expected
    assert router.score_table(pl.DataFrame(columns), **arguments).to_dicts() == expected


def test_score_table_with_full_recall_labels_every_nonempty_item(router):
    table = pd.DataFrame({"text": [*MIXED_TEXTS, ""]}, index=range(100, 126))

    scored = router.score_table(table, recall=1)

    assert scored.index.equals(table.index)
    assert scored["label"].notna().tolist() == [True] * 25 + [False]
    assert router.score_table([]) == []


@pytest.mark.parametrize("arguments", RULE_ARGUMENTS, ids=str)
def test_evaluate_equals_eval_command(run_cli, router, arguments):
    labels = ["FOOD"] * 16 + ["bank"] * 4 + ["sport"] * 4 + [None]
    router.save("model")
    pd.DataFrame({"text": MIXED_TEXTS, "intent": labels}).to_csv("labeled.csv", index=False)
    options = ["--label", "intent", *format_options(arguments)]
    expected = json.loads(run_cli("eval", "model", "labeled.csv", *options).out)

    assert router.evaluate(Path("labeled.csv"), "intent", **arguments) == expected
    assert router.evaluate(MIXED_TEXTS, labels, **arguments) == expected
    assert expected["wanted"] == 20
    assert expected["nearest_accuracy"] == 0.8


def test_evaluate_counts_negatives_as_items_without_a_class(router):
    expected = router.evaluate(MIXED_TEXTS, ["food"] * 20 + [None] * 5)

    assert router.evaluate(MIXED_TEXTS[:20], ["food"] * 20, negatives=MIXED_TEXTS[20:]) == expected


def test_fit_command_with_label_equals_router_fit(run_cli, router):
    texts, labels = generate_labeled_requests(100, 0)
    pd.DataFrame({"id": range(300), "ask": texts, "Label": labels}).to_csv("a.csv", index=False)
    Path("new.txt").write_text("\n".join(MIXED_TEXTS))

    run_cli("fit", "a.csv", "--label", "label", "-o", "model")

    records = run_cli("score", "model", "new.txt").records
    assert [record["label"] for record in records] == router.predict(MIXED_TEXTS).tolist()
    assert all(record["keep"] == (record["label"] == record["nearest"]) for record in records)
    assert set(run_cli("filter", "model", "new.txt").out.splitlines()) <= set(MIXED_TEXTS[:20])
    assert "recrush_label" in run_cli("score", "model", "a.csv", "--top", 5).out.splitlines()[0]
    assert "bank, food, travel." in run_cli("info", "model").out
    assert "3 classes" in run_cli("fit", "-p", "a.csv", "--label", "label", "-o", "other").err
    run_cli("fit", "--label", "label", "-o", "other", expected_error="fit FILE --label")


@pytest.mark.parametrize("file_name", ["scored.csv", "scored.jsonl", "scored.parquet"])
def test_cut_command_updates_labels(run_cli, router, file_name):
    router.save("model")
    Path("new.txt").write_text("\n".join(MIXED_TEXTS))
    run_cli("score", "model", "new.txt", "--top", 10, "-o", file_name)

    for top in (3, 22):
        run_cli("cut", file_name, "--top", top, "-o", "kept.csv", "--rejects", "rejected.csv")

        kept = pd.read_csv("kept.csv")
        assert len(kept) == top
        assert (kept.label == kept.nearest).all()
        assert pd.read_csv("rejected.csv").label.isna().all()


def test_score_command_accepts_full_recall(run_cli, router):
    router.save("model")
    Path("texts.txt").write_text("\n".join(MIXED_TEXTS))

    records = run_cli("score", "model", "texts.txt", "--recall", 1).records

    assert [record["label"] for record in records] == router.predict(MIXED_TEXTS, 1).tolist()
    assert all(record["keep"] for record in records)


def test_label_column_has_the_type_of_the_classes_if_no_item_gets_a_label(run_cli, router):
    columns = {"text": MIXED_TEXTS}
    router.save("model")
    pl.DataFrame(columns).write_parquet("texts.parquet")

    run_cli("score", "model", "texts.parquet", "--top", 0, "-o", "scored.parquet")

    assert pl.read_parquet("scored.parquet")["label"].dtype == pl.String
    assert router.score_table(pl.DataFrame(columns), top=0)["label"].dtype == pl.String
    assert router.score_table(pa.table(columns), top=0)["label"].type == pa.string()


def test_commands_reject_precision_for_a_router(run_cli, router):
    router.save("model")
    Path("a.csv").write_text("text,topic\nmy loan,bank\n")

    for command in (["score"], ["eval", "--label", "topic"]):
        run_cli(*command, "model", "a.csv", "--precision", 0.9, expected_error="only to a sieve")
