"""The public interface of `Paraphrase`."""

import numpy as np
import pytest

import recrush
from recrush import Paraphrase, RecrushError
from recrush.base import get_fitted_state
from tests.support.autoencoders import get_fitted_autoencoder
from tests.support.paraphrases import TEST_TABLE, TRAIN_TABLE, get_fitted_paraphrase


@pytest.fixture
def model():
    return get_fitted_paraphrase()


def test_probability_is_close_to_label(model):
    errors = np.sort(abs(model.probability(TEST_TABLE) - TEST_TABLE["label"]))

    assert errors[-2] < 0.2
    assert model.accuracy_ > 0.95


def test_probability_is_independent_of_sentence_order_and_batch(model):
    swapped_pairs = zip(TEST_TABLE["second"][:5], TEST_TABLE["first"][:5], strict=True)

    actual = [model.probability([pair])[0] for pair in swapped_pairs]

    np.testing.assert_allclose(actual, model.probability(TEST_TABLE)[:5], atol=1e-4)


def test_fit_is_independent_of_column_order(model):
    swapped_model = Paraphrase(steps=3).fit(TRAIN_TABLE[["second", "first", "label"]])

    expected = model.probability(TEST_TABLE)

    np.testing.assert_allclose(swapped_model.probability(TEST_TABLE), expected, atol=2e-3)


def test_probability_is_exact_for_identical_or_empty_sentences(model):
    pairs = [
        ("So it is.", "so  it is ."),
        ("", ""),
        ("a", None),
        ("(X (X so) (X be))", "so be"),
        ("?", "字"),
    ]

    *exact_probabilities, unrelated_probability = model.probability(pairs)

    assert exact_probabilities == [1, 0, 0, 1]
    assert 0 < unrelated_probability < 0.5


def test_predict_accepts_empty_input(model):
    assert model.predict([]).shape == (0,)


def test_probability_rejects_long_sentence(model):
    with pytest.raises(RecrushError, match="over 1,000 words"):
        model.probability([("a " * 1001, "b")])


def test_fit_parses_textual_labels_and_skips_missing_ones(model):
    table = TRAIN_TABLE.assign(label=TRAIN_TABLE["label"].map({1: "Yes", 0: " no"}))
    table.loc[len(table)] = ["no label", "at all", None]
    pairs = table[["first", "second"]].to_numpy().tolist()

    actual = Paraphrase(steps=3).fit(pairs, table["label"]).probability(TEST_TABLE)

    np.testing.assert_allclose(actual, model.probability(TEST_TABLE))


@pytest.mark.parametrize(
    ("pairs", "labels", "message"),
    [
        (TRAIN_TABLE, TRAIN_TABLE["label"] * 2, "got '2'"),
        (TRAIN_TABLE, TRAIN_TABLE["label"] * 0, "got 0 and 80"),
        (TRAIN_TABLE[["first", "second"]], None, "Cannot identify the label column"),
    ],
)
def test_fit_rejects_invalid_labels(pairs, labels, message):
    with pytest.raises(RecrushError, match=message):
        Paraphrase().fit(pairs, labels)


@pytest.mark.parametrize(
    ("kind", "representation", "replaces_tree_encoder"),
    [("recursive", "trees", True), ("vae", "words", False)],
)
def test_model_with_autoencoder_round_trips(kind, representation, replaces_tree_encoder, tmp_path):
    model = Paraphrase(get_fitted_autoencoder(kind, representation), steps=1).fit(TRAIN_TABLE)

    model.save(tmp_path)

    assert (get_fitted_state(model).encoder is None) == replaces_tree_encoder
    assert (recrush.load(tmp_path).probability(TEST_TABLE) == model.probability(TEST_TABLE)).all()


def test_pretrained_encoder_recognizes_synonyms(minilm, working_directory):
    positives = [
        ("a doctor arrived", "the physician came"),
        ("cheap cars", "inexpensive automobiles"),
        *((f"{count} kids smile", f"{count} children grin") for count in range(8)),
    ]
    negatives = [
        (first, second.replace("children grin", "taxes rise"))
        for (first, _), (_, second) in zip(positives, positives[::-1], strict=True)
    ]
    Paraphrase(minilm, steps=1).fit(positives + negatives, [1] * 10 + [0] * 10).save("model")
    model = recrush.load("model")

    synonym_probability, unrelated_probability = model.probability(
        [("a huge rock", "the enormous stone"), ("a huge rock", "the sleepy lawyer " * 99)]
    )

    assert synonym_probability > unrelated_probability
    assert minilm in str(model)
