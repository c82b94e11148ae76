import math
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

import recrush
from recrush import RecrushError, Sieve
from recrush.base import get_fitted_state
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.parcels import generate_parcels
from tests.support.tables import compute_f1

POSITIVES = generate_requests("bank", 120)
CORPUS, CORPUS_LABELS = generate_corpus(150, 850)
IS_POSITIVE = np.array(CORPUS_LABELS)
NEW_POSITIVES = generate_requests("bank", 300, 7)
SEEN_NEGATIVES = generate_requests("food", 300, 7)  # a topic that the training data can contain
UNSEEN_NEGATIVES = generate_requests("sport", 300, 7)
INVALID_TEXTS = [
    *("", "  \n", "<p></p>", "xqzt vbnm plkj wrtz", "asdkjh qwoieu zxmnb", "9081726354 0192837465"),
    *("Какой остаток на моём счёте?", "今天天气很好", "مرحبا بكم", "გამარჯობა როგორ ხარ"),
]
NEGATIVES = generate_requests("food", 200)
FIT_ARGUMENTS = {
    "positives only": {},
    "negatives": {"negatives": NEGATIVES},
    "unlabeled": {"unlabeled": CORPUS},
    "negatives and unlabeled": {"negatives": NEGATIVES, "unlabeled": CORPUS},
    "all unlabeled are positive": {"unlabeled": generate_requests("bank", 400, 3)},
}


@pytest.fixture(scope="module", params=FIT_ARGUMENTS)
def sieve_variant(request):
    return Sieve().fit(POSITIVES, **FIT_ARGUMENTS[request.param])


def test_predict_keeps_positives_and_rejects_seen_and_unseen_topics(sieve_variant):
    is_conservative = "cannot be estimated" in str(sieve_variant)
    recall = 0.95 if is_conservative else None
    assert sieve_variant.predict(NEW_POSITIVES, recall).mean() > 0.88
    assert sieve_variant.predict(SEEN_NEGATIVES).mean() < 0.05
    assert sieve_variant.predict(UNSEEN_NEGATIVES).mean() < 0.1


def test_predict_rejects_empty_text_gibberish_and_other_scripts(sieve_variant):
    assert not sieve_variant.predict(INVALID_TEXTS).any()
    assert not sieve_variant.predict(INVALID_TEXTS, recall=0.99).any()
    assert sieve_variant.probability(INVALID_TEXTS).max() < 0.1


def test_predict_separates_classes_at_any_length(sieve_variant):
    text_counts = (5, 50, 300)
    positives = [" ".join(NEW_POSITIVES[:count]) for count in text_counts]
    negatives = [" ".join(UNSEEN_NEGATIVES[:count]) for count in text_counts]

    assert sieve_variant.predict(positives, recall=0.95).all()
    assert not sieve_variant.predict(negatives, recall=0.95).any()


def test_predict_depends_on_the_end_of_a_long_document(sieve_variant):
    prefix = " ".join(NEW_POSITIVES)
    assert len(prefix) > 15_000

    is_kept = sieve_variant.predict([prefix, " ".join([prefix, *SEEN_NEGATIVES * 8])], 0.95)

    assert is_kept.tolist() == [True, False]


def test_energy_of_a_huge_document_equals_that_of_a_tenth(fitted_sieve):
    for texts in (NEW_POSITIVES, SEEN_NEGATIVES, ["loan"] * 3000):
        expected, actual = fitted_sieve.energy([" ".join(texts * 10), " ".join(texts * 100)])
        assert actual == pytest.approx(expected, rel=0.02)


def test_energy_is_independent_of_batch_and_index(sieve_variant):
    texts = [*NEW_POSITIVES[:40], *INVALID_TEXTS, " ".join(SEEN_NEGATIVES)]
    expected = sieve_variant.energy(texts)

    reversed_energies = sieve_variant.energy(texts[::-1])
    single_energies = [sieve_variant.energy([text])[0] for text in texts]

    np.testing.assert_array_equal(reversed_energies[::-1], expected)
    np.testing.assert_array_equal(single_energies, expected)


def test_probability_decreases_with_energy_and_increases_with_share(sieve_variant):
    texts = NEW_POSITIVES + SEEN_NEGATIVES + UNSEEN_NEGATIVES
    order = np.argsort(sieve_variant.energy(texts))

    low = sieve_variant.probability(texts, 0.05)[order]
    high = sieve_variant.probability(texts, 0.8)[order]

    assert (np.diff(low) <= 0).all()
    assert (low >= 0).all()
    assert (low <= high).all()
    assert (high <= 1).all()
    assert low.sum() < high.sum()


def test_load_restores_scores_and_summary(sieve_variant, tmp_path):
    texts = NEW_POSITIVES + SEEN_NEGATIVES + INVALID_TEXTS

    sieve_variant.save(tmp_path / "model")
    loaded = recrush.load(tmp_path / "model")

    np.testing.assert_array_equal(loaded.energy(texts), sieve_variant.energy(texts))
    np.testing.assert_array_equal(loaded.probability(texts), sieve_variant.probability(texts))
    assert str(loaded) == str(sieve_variant)
    assert loaded.share_interval_ == sieve_variant.share_interval_


def test_fit_estimates_prevalence(fitted_sieve):
    low, high = fitted_sieve.share_interval_
    assert low <= 0.15 <= high
    assert fitted_sieve.share_ == pytest.approx(0.15, abs=0.02)
    assert compute_f1(fitted_sieve.predict(CORPUS), IS_POSITIVE) > 0.97
    assert fitted_sieve.cut().precision > 0.9


def test_recall_threshold_is_an_order_statistic_of_the_positive_energies(fitted_sieve):
    energies = get_fitted_state(fitted_sieve).calibration.positive_energies
    rank = math.ceil((len(energies) + 1) * 0.9)

    assert np.isin(energies, fitted_sieve.energy(POSITIVES)).all()
    assert fitted_sieve.cut(recall=0.9).threshold == energies[rank - 1]


def test_recall_holds_on_average_for_corpus_texts_and_new_texts():
    recalls = []
    for seed in range(20, 25):
        sieve = Sieve().fit(generate_requests("bank", 120, seed), unlabeled=CORPUS)
        corpus_recall = sieve.predict(CORPUS, recall=0.7)[IS_POSITIVE].mean()
        recalls.append([corpus_recall, sieve.predict(NEW_POSITIVES, recall=0.7).mean()])

    assert np.mean(recalls, 0) == pytest.approx([0.7, 0.7], abs=0.1)


def test_predict_applies_top_fraction_and_threshold(fitted_sieve):
    energies = fitted_sieve.energy(CORPUS)

    top_indices = np.flatnonzero(fitted_sieve.predict(CORPUS, top=7))

    assert top_indices.tolist() == sorted(energies.argsort()[:7])
    assert fitted_sieve.predict(CORPUS, fraction=0.25).sum() == 250
    np.testing.assert_array_equal(fitted_sieve.predict(CORPUS, threshold=1.0), energies <= 1.0)


def test_energy_ignores_markup_case_and_spacing(fitted_sieve):
    texts = NEW_POSITIVES[:50]
    html = [f'<p class="a">\n **{text.upper().replace(" ", "&nbsp; ")}**</p>' for text in texts]

    np.testing.assert_array_equal(fitted_sieve.energy(html), fitted_sieve.energy(texts))


def test_predict_ignores_repetition(fitted_sieve):
    texts = NEW_POSITIVES[:50] + SEEN_NEGATIVES[:50]
    repeated_texts = [" ".join([text] * 30) for text in texts]

    assert (fitted_sieve.predict(repeated_texts) == fitted_sieve.predict(texts)).mean() > 0.95


def generate_long_corpus():
    return [
        " ".join(generate_requests("bank" if is_positive else "food", 8, seed))
        for seed, is_positive in enumerate(CORPUS_LABELS)
    ]


@pytest.mark.parametrize(
    ("positives", "corpus"),
    [
        pytest.param([f"Customer: {text}?" for text in POSITIVES], CORPUS, id="positive template"),
        pytest.param(
            POSITIVES,
            [f"New ticket, {text}. Sent from my phone" for text in CORPUS],
            id="corpus template",
        ),
        pytest.param(
            [" ".join(generate_requests("bank", 12, seed)) for seed in range(100, 140)],
            CORPUS,
            id="longer positives",
        ),
        pytest.param(POSITIVES, generate_long_corpus(), id="shorter positives"),
        pytest.param(POSITIVES[:10], CORPUS, id="ten positives"),
    ],
)
def test_fit_tolerates_positives_that_differ_from_the_corpus_in_style(positives, corpus):
    sieve = Sieve().fit(positives, unlabeled=corpus)

    assert compute_f1(sieve.predict(corpus), IS_POSITIVE) > 0.75


def test_prevalence_counts_duplicates_and_copies_of_positives():
    unlabeled = CORPUS + POSITIVES + [SEEN_NEGATIVES[0]] * 880

    sieve = Sieve().fit(POSITIVES * 3, unlabeled=unlabeled)

    assert sieve.share_ == pytest.approx(270 / 2000, abs=0.015)
    assert compute_f1(sieve.predict(CORPUS), IS_POSITIVE) > 0.97


def test_prevalence_interval_starts_at_zero_without_positives_in_the_corpus():
    corpus, _ = generate_corpus(0, 1000)

    sieve = Sieve().fit(POSITIVES, unlabeled=corpus)

    assert sieve.share_interval_[0] == 0
    assert sieve.share_ < 0.005
    assert sieve.predict(corpus).sum() <= 2
    assert "no new positives" in str(sieve)


def test_fit_learns_sentiment_in_another_script():
    rng = random.Random(0)
    nouns = "фильм отель ужин телефон роман концерт поезд магазин диван курс".split()
    fillers = "вчера сегодня опять вообще честно правда совсем очень".split()

    def generate_review(adjectives):
        return " ".join([*rng.sample(fillers, 3), rng.choice(nouns), rng.choice(adjectives)])

    positives = [generate_review(["отличный", "хороший"]) for _ in range(300)]
    negatives = [generate_review(["ужасный", "плохой"]) for _ in range(300)]

    sieve = Sieve().fit(positives[:100], unlabeled=positives[100:200] + negatives[:200])

    assert sieve.predict(positives[200:]).mean() > 0.9
    assert sieve.predict(negatives[200:]).mean() < 0.05
    assert not sieve.predict(NEW_POSITIVES).any()


def test_fit_is_deterministic_and_preserves_global_rng_state():
    expected = Sieve().fit(POSITIVES, unlabeled=CORPUS).energy(NEW_POSITIVES)
    torch_state = torch.get_rng_state()
    numpy_state = np.random.get_state()[1].copy()
    python_state = random.getstate()

    sieve = Sieve().fit(POSITIVES[::-1], unlabeled=CORPUS[::-1])

    np.testing.assert_array_equal(sieve.energy(NEW_POSITIVES), expected)
    assert torch.equal(torch.get_rng_state(), torch_state)
    np.testing.assert_array_equal(np.random.get_state()[1], numpy_state)
    assert random.getstate() == python_state


def test_failed_refit_leaves_the_earlier_model_intact(fitted_sieve, model_directory, tmp_path):
    sieve = recrush.load(model_directory)
    # These rows pass type inference, so the failure comes late, in the trainer.
    rows = generate_parcels(100)

    with pytest.raises(RecrushError, match="at least 3 distinct"):
        sieve.fit(rows[:2], unlabeled=rows)

    np.testing.assert_array_equal(sieve.energy(CORPUS), fitted_sieve.energy(CORPUS))
    assert sieve.columns_ == {}
    assert str(sieve) == str(fitted_sieve)
    sieve.save(tmp_path)
    assert (tmp_path / "model.json").read_text() == (model_directory / "model.json").read_text()


def test_sieve_fitted_on_iterators_is_picklable():
    sieve = Sieve().fit(iter(POSITIVES[:20]), (text for text in NEGATIVES[:20]))

    restored = pickle.loads(pickle.dumps(sieve))

    assert restored.explain("my loan", examples=POSITIVES[:20]) == sieve.explain("my loan")


@pytest.mark.parametrize(
    ("command", "parameter"), [("find", "marked_positives"), ("anomalies", "marked_negatives")]
)
def test_fit_with_marked_rows_equals_the_command(run_cli, command, parameter):
    rows = generate_parcels(120)
    rows["checked"] = np.where((rows.weight > 30) & (rows.floor > 2), "heavy", "")
    rows.to_csv("rows.csv", index=False)
    run_cli(command, "rows.csv", "--marked", "checked=heavy", "--save", "model")
    expected = recrush.load("model")

    sieve = Sieve().fit(unlabeled=Path("rows.csv"), **{parameter: "checked=heavy"})

    assert sieve.columns_["checked"] == "ignore"
    assert str(sieve) == str(expected)
    np.testing.assert_array_equal(sieve.energy(rows), expected.energy(rows))


def test_energy_accepts_every_container_type(fitted_sieve, tmp_path):
    texts = [*NEW_POSITIVES[:5], None]
    columns = {"id": list(range(6)), "Body": texts}
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    sequences = [texts, iter(texts), np.array(texts)]
    series = [pd.Series(texts, dtype="string"), pl.Series(texts), pa.array(texts)]
    tables = [columns, pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)]
    paths = [tmp_path / "a.csv", tmp_path / "*.csv"]
    expected = fitted_sieve.energy([*NEW_POSITIVES[:5], ""])

    for items in [*sequences, *series, *tables, pa.table(columns).to_pylist(), *paths]:
        np.testing.assert_array_equal(fitted_sieve.energy(items), expected)
    assert fitted_sieve.predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: Sieve().predict(NEW_POSITIVES), "Call fit"),
        (lambda _: Sieve().fit(), "Pass positives"),
        (lambda _: Sieve().fit(["a loan", "A  loan", ""]), "at least 3 distinct"),
        (lambda _: Sieve(device="tpu").fit(POSITIVES), "device.*'tpu'"),
        (lambda sieve: sieve.energy("corpus.txt"), "Path"),
        (lambda sieve: sieve.energy([1, 2]), "no text"),
        (lambda sieve: sieve.energy(["a loan", 2]), "type int"),
        (lambda sieve: sieve.energy({"a": NEW_POSITIVES, "b": SEEN_NEGATIVES}), "field=.*a, b"),
        (lambda sieve: sieve.predict(NEW_POSITIVES, recall=95), "recall must.*95"),
        (lambda sieve: sieve.predict(NEW_POSITIVES, recall=0.999), "999 distinct"),
        (lambda sieve: sieve.predict(NEW_POSITIVES, recall=0.9, top=3), "only one of recall"),
    ],
)
def test_invalid_call_raises_with_the_cause(fitted_sieve, call, message):
    with pytest.raises(RecrushError, match=message):
        call(fitted_sieve)


def test_sieve_exposes_only_documented_members(fitted_sieve):
    members = {name for name in dir(fitted_sieve) if not name.startswith("_")}

    assert members - fitted_sieve.get_params().keys() == {
        *("fit", "energy", "probability", "predict", "cut", "explain", "score_table", "evaluate"),
        *("save", "get_params", "set_params", "share_", "share_interval_", "columns_"),
    }


def test_html_summary_escapes_column_names():
    sieve = Sieve().fit(generate_parcels(50).rename(columns={"way": "<b>"}))

    assert "&lt;b&gt;" in sieve._repr_html_()


def test_pretrained_encoder_classifies_and_is_verified_on_load(minilm, tmp_path):
    sieve = Sieve(minilm).fit(POSITIVES[:40], generate_requests("food", 40))
    documents = [
        " ".join(NEW_POSITIVES[:30] + texts[30:200]) for texts in (NEW_POSITIVES, SEEN_NEGATIVES)
    ]
    assert sieve.predict(NEW_POSITIVES[:50]).mean() > 0.8
    assert sieve.predict(UNSEEN_NEGATIVES[:50] + INVALID_TEXTS).mean() < 0.05
    assert sieve.predict(documents).tolist() == [True, False]

    sieve.save(tmp_path / "model")
    loaded = recrush.load(tmp_path / "model")
    texts = SEEN_NEGATIVES[:9]
    np.testing.assert_allclose(loaded.energy(texts), sieve.energy(texts), rtol=1e-4)

    get_fitted_state(sieve).sentence_encoder.checksum = "another"
    sieve.save(tmp_path / "model")
    with pytest.raises(RecrushError, match="have changed"):
        recrush.load(tmp_path / "model")
