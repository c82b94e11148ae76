import uuid
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import recrush
from recrush import Router
from recrush.base import get_fitted_state
from recrush.encoders import static_table
from recrush.features.text.corpus_features import TextEncoders
from recrush.inference.networks.losses import compute_multiclass_crush_loss
from recrush.inference.text.class_network import MIN_TERM_ERROR
from recrush.inference.text.class_weights import ClassPattern
from recrush.router import text_training
from recrush.router.text_dataset import TextTrainingSet
from recrush.router.text_gate_training import GateBatch, HeldOutTermErrors, compute_gate_gradients
from recrush.sieve.fit_config import FitConfig
from tests.support.corpus import generate_requests

TOPICS = ["bank", "food", "travel"]
OUT_OF_SCOPE_TEXTS = generate_requests("sport", 100)


def generate_labeled_requests(count_per_class, seed=0):
    texts = [text for topic in TOPICS for text in generate_requests(topic, count_per_class, seed)]
    return texts, np.repeat(TOPICS, count_per_class)


def append_identifiers(texts):
    rng = np.random.default_rng(0)
    return [f"{text} {uuid.UUID(bytes=rng.bytes(16))}" for text in texts]


def convert_to_dense(matrix):
    return (matrix.words @ matrix.terms_by_word + matrix.bigrams).toarray()


@pytest.fixture(scope="module")
def router():
    return Router().fit(*generate_labeled_requests(40))


@pytest.fixture
def without_table(monkeypatch):
    monkeypatch.setattr(static_table, "load_default_table", lambda: None)


def test_gate_gradients_equal_those_of_dense_matrices():
    texts, _ = generate_labeled_requests(4)
    class_indices = np.array([0] * 4 + [1] * 4 + [2] * 3 + [-1])
    data = TextTrainingSet.from_texts([text.encode() for text in texts], TextEncoders())
    rng = np.random.default_rng(0)
    is_entry = rng.random((data.values.bigrams.shape[1], 3)) < 0.5
    offsets = np.append(0, is_entry.sum(1).cumsum()).astype(np.uint32)
    pattern = ClassPattern(3, offsets, is_entry.nonzero()[1].astype(np.uint16))
    weights = rng.standard_normal(is_entry.shape, np.float32) * is_entry
    embeddings = rng.standard_normal((len(texts), 5), np.float32)
    parameters = {"terms": weights[is_entry], "embeddings": rng.random((5, 3), np.float32)}
    error_logits = rng.standard_normal((len(texts), 3), np.float32)
    batch = GateBatch(data.values, embeddings, error_logits, class_indices)

    loss, gradients = compute_gate_gradients(parameters, pattern, batch)

    terms = convert_to_dense(data.values)
    logits = terms @ weights + embeddings @ parameters["embeddings"] + error_logits
    expected_loss, gradient = compute_multiclass_crush_loss(logits, class_indices)
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    np.testing.assert_allclose(gradients["terms"], (terms.T @ gradient)[is_entry], atol=1e-6)
    np.testing.assert_allclose(gradients["embeddings"], embeddings.T @ gradient, atol=1e-6)


def test_training_errors_equal_those_of_scoring_without_the_text_in_its_class():
    texts = [text.encode() for text in generate_labeled_requests(4)[0]]
    texts[0] = texts[0] + b" x" * 99  # Its term frequencies are below 1.
    class_indices = np.array([0] * 4 + [1] * 4 + [2] * 3 + [-1])
    data = TextTrainingSet.from_texts(texts, TextEncoders())
    is_train = np.ones(len(texts), bool)
    config = FitConfig(seed=0, device="cpu", progress=False)
    model = text_training._train_model(data, class_indices, is_train, config).term_model
    errors = HeldOutTermErrors.from_counts(
        data.masses, model.pattern, model.text_counts, class_indices
    )

    actual = 1 + MIN_TERM_ERROR - np.exp(errors.compute_log_errors(np.arange(len(texts))))

    reduced_model = replace(model, text_counts=model.text_counts - 1)
    expected = np.where(
        class_indices[:, None] == np.arange(3),
        reduced_model.encode(texts).reconstructed_fractions,
        model.encode(texts).reconstructed_fractions,
    )
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_confidence_is_the_maximum_probability(router):
    texts = [*generate_requests("food", 10, 1), *OUT_OF_SCOPE_TEXTS[:10], ""]

    table = pd.DataFrame(router.score_table(texts))

    np.testing.assert_allclose(table.confidence, router.probability(texts).max(1), atol=1e-4)
    np.testing.assert_array_equal(table.energy, router.energy(texts).min(1))


def test_identifier_does_not_decide_a_sentence(router):
    texts, labels = generate_labeled_requests(50, seed=1)
    baseline_accuracy = (router.predict(texts) == labels).mean()

    assert (router.predict(append_identifiers(texts)) == labels).mean() > baseline_accuracy - 0.1
    assert set(router.predict(append_identifiers(OUT_OF_SCOPE_TEXTS))) == {None}


def test_copies_that_differ_in_an_identifier_count_once():
    texts, labels = generate_labeled_requests(10)
    random_labels = np.random.default_rng(0).permutation(labels)

    router = Router().fit(append_identifiers(texts * 4), np.tile(random_labels, 4))

    assert len(get_fitted_state(router).calibration.positive_energies) <= 36
    assert router.accuracy_ < 0.6


def test_default_threshold_rejects_out_of_scope_texts_after_three_examples(default_table):
    router = Router().fit(*generate_labeled_requests(3))
    texts, labels = generate_labeled_requests(50, seed=1)

    assert (router.predict(texts) == labels).mean() > 0.5
    # These texts share the templates of the examples, so they are harder than simulated ones.
    assert pd.notna(router.predict(OUT_OF_SCOPE_TEXTS)).mean() < 0.3
    assert "limits false accepts" in router.cut().meaning
    assert "of simulated out-of-scope items" in str(router)


def test_summary_estimates_false_accepts_from_negatives():
    router = Router().fit(*generate_labeled_requests(20), OUT_OF_SCOPE_TEXTS[:50])

    assert "of items like the negatives" in str(router)
    assert pd.notna(router.predict(OUT_OF_SCOPE_TEXTS[50:])).mean() < 0.1


@pytest.mark.usefixtures("without_table")
def test_estimate_from_negatives_does_not_understate_the_rate_after_few_examples():
    negatives = generate_requests("sport", 600)
    router = Router().fit(*generate_labeled_requests(3), negatives[:100])
    sample = get_fitted_state(router).calibration.out_of_scope
    threshold = float(np.median(sample.energies))

    actual = pd.notna(router.predict(negatives[100:], threshold=threshold)).mean()

    assert 0.1 < actual <= sample.estimate_false_accepts(threshold)


@pytest.mark.usefixtures("without_table")
def test_fit_works_without_the_table_and_without_spaces():
    rng = np.random.default_rng(0)
    shared, *vocabularies = np.array([chr(0x4E00 + index) for index in range(80)]).reshape(4, 20)

    def generate_texts(vocabulary, count):
        parts = [rng.choice(shared, (count, 4)), rng.choice(vocabulary, (count, 6))]
        return ["".join(characters) for characters in np.hstack(parts)]

    texts = generate_texts(vocabularies[0], 60) + generate_texts(vocabularies[1], 60)
    router = Router().fit(texts, [0] * 60 + [1] * 60)

    assert (router.predict(generate_texts(vocabularies[1], 100)) == 1).mean() > 0.85
    assert set(router.predict(generate_texts(vocabularies[2], 50))) == {None}


def test_typical_text_does_not_hide_an_outlier_in_another_column():
    texts, labels = generate_labeled_requests(40)
    amounts = np.random.default_rng(0).normal(size=len(texts))
    table = pd.DataFrame({"text": texts, "amount": amounts})

    router = Router().fit(table, labels)

    assert set(router.predict(table.assign(amount=8.0))) == {None}


@pytest.mark.usefixtures("without_table")
def test_summary_gives_no_false_accept_rate_without_the_table():
    summary = str(Router().fit(*generate_labeled_requests(5)))

    assert "False accepts cannot be estimated" in summary
    assert "without pretrained embeddings" in summary
    assert "15%" not in summary


def test_summary_gives_no_false_accept_rate_for_long_texts():
    texts, labels = generate_labeled_requests(5)

    router = Router().fit([" ".join([text] * 8) for text in texts], labels)

    assert "False accepts cannot be estimated" in str(router)


def test_weight_budget_drops_the_rarest_terms(monkeypatch):
    hyperparameters = replace(
        text_training.HYPERPARAMETERS, min_weight_budget=1000, weight_budget_per_class=0
    )
    monkeypatch.setattr(text_training, "HYPERPARAMETERS", hyperparameters)
    texts, labels = generate_labeled_requests(30, seed=1)

    router = Router().fit(*generate_labeled_requests(40))

    assert len(get_fitted_state(router).text_scorer.term_model.gate_weights) <= 1000
    assert (router.predict(texts, recall=1) == labels).mean() > 0.95


def test_class_may_depend_on_both_a_text_and_another_column(tmp_path):
    def generate_table(seed):
        texts, topics = generate_labeled_requests(40, seed)
        is_large = np.arange(len(texts)) % 2
        amounts = np.random.default_rng(seed).normal(10 * is_large)
        return pd.DataFrame({"text": texts, "amount": amounts}), topics + is_large.astype(str)

    Router().fit(*generate_table(0)).save(tmp_path)
    router = recrush.load(tmp_path)
    table, labels = generate_table(1)

    assert (router.predict(table, recall=1) == labels).mean() > 0.95
    assert set(router.predict(table.assign(amount=1e4))) == {None}
    out_of_scope = table[:100].assign(text=OUT_OF_SCOPE_TEXTS)
    assert pd.notna(router.predict(out_of_scope)).mean() < 0.05
    assert (router.predict(table) == labels).mean() > 0.85
    assert "False accepts cannot be estimated" in str(router)
    nearest = router.predict(table.assign(text=""), recall=1)
    assert [label[-1] for label in nearest] == [label[-1] for label in labels]
