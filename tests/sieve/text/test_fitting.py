import random
from uuid import UUID

import numpy as np
import pytest

import recrush
from recrush import Sieve
from recrush.base import get_fitted_state
from recrush.encoders import static_table
from recrush.inference.roles import Role
from recrush.sieve.text import fitting, network_fitting
from recrush.sieve.text.soft_targets import compute_soft_targets
from tests.support.corpus import SUBJECTS, generate_corpus, generate_requests
from tests.support.tables import compute_f1

POSITIVES = generate_requests("bank", 30)
NEW_POSITIVES = generate_requests("bank", 200, 7)
CORPUS, LABELS = generate_corpus(100, 700)


@pytest.fixture
def without_table(monkeypatch):
    monkeypatch.setattr(static_table, "load_default_table", lambda: None)


def test_scorer_reproduces_the_log_energies_of_the_fit(monkeypatch):
    fits = []
    fit_text_network = fitting.fit_text_network

    def record_fit(training_set, *arguments):
        fits.append((training_set, fit_text_network(training_set, *arguments)))
        return fits[-1][1]

    monkeypatch.setattr(fitting, "fit_text_network", record_fit)
    scorer = get_fitted_state(Sieve().fit(POSITIVES, unlabeled=CORPUS)).scorer
    [(training_set, fitted)] = fits

    pooled, _ = scorer.term_model.encode(training_set.texts)

    log_energies = scorer.network.compute_log_energies(pooled)
    np.testing.assert_allclose(log_energies, fitted.log_energies[:, -1], atol=0.01)


def test_near_duplicates_of_positives_count_once():
    expected = Sieve().fit(POSITIVES, unlabeled=CORPUS)
    variants = [f"{text} {suffix}" for text in POSITIVES for suffix in ("thanks", "again")]

    sieve = Sieve().fit(POSITIVES + variants, unlabeled=CORPUS)

    assert get_fitted_state(sieve).counts.used_positive_count <= len(POSITIVES) + 3
    assert sieve.share_ == pytest.approx(expected.share_, abs=0.03)
    assert sieve.predict(NEW_POSITIVES, recall=0.9).mean() > 0.8


@pytest.mark.parametrize(
    "generate_identifier",
    [lambda rng: UUID(bytes=rng.randbytes(16)), lambda rng: f"DE{rng.randrange(10**20):020}"],
    ids=["UUID", "IBAN"],
)
def test_identifier_does_not_decide_a_sentence(fitted_sieve, generate_identifier):
    rng = random.Random(0)
    texts = NEW_POSITIVES + generate_requests("food", 200, 7)

    is_kept = fitted_sieve.predict([f"{text} {generate_identifier(rng)}" for text in texts])

    assert (is_kept == fitted_sieve.predict(texts)).mean() > 0.97


def test_one_word_changes_the_energy_of_a_long_text_little(fitted_sieve):
    texts = [" ".join(NEW_POSITIVES[start : start + 15]) for start in range(0, 180, 3)]

    ratios = fitted_sieve.energy([f"{text} today" for text in texts]) / fitted_sieve.energy(texts)

    assert np.abs(ratios - 1).max() < 0.1


@pytest.mark.usefixtures("without_table")
def test_fit_without_the_table_works_and_records_it(tmp_path):
    Sieve().fit(POSITIVES, unlabeled=CORPUS).save(tmp_path)

    sieve = recrush.load(tmp_path)

    assert compute_f1(sieve.predict(CORPUS), np.array(LABELS)) > 0.9
    assert "without pretrained embeddings" in str(sieve)


@pytest.mark.usefixtures("without_table")
def test_fit_on_positives_alone_works_without_the_table():
    sieve = Sieve().fit(generate_requests("bank", 60))

    assert sieve.predict(NEW_POSITIVES).mean() > 0.85
    assert sieve.predict(generate_requests("sport", 200)).mean() < 0.05


def test_loaded_sieve_does_not_need_the_table(fitted_sieve, model_directory, monkeypatch):
    monkeypatch.delattr(static_table, "load_default_table")

    energies = recrush.load(model_directory).energy(NEW_POSITIVES)

    np.testing.assert_array_equal(energies, fitted_sieve.energy(NEW_POSITIVES))


def test_fit_learns_a_script_without_spaces():
    rng = random.Random(0)
    words = {word for subject in SUBJECTS.values() for word in subject.split()}
    words.update(" ".join(CORPUS + POSITIVES).split())
    # The words share a small set of characters, so only pairs of characters identify them.
    characters = [chr(0x4E00 + index) for index in range(25)]
    spellings = {word: "".join(rng.sample(characters, 2)) for word in sorted(words)}

    def transliterate(texts):
        return ["".join(spellings[word] for word in text.split()) for text in texts]

    positives = generate_requests("bank", 80)
    sieve = Sieve().fit(transliterate(positives), unlabeled=transliterate(CORPUS))

    is_kept = sieve.predict(transliterate(CORPUS), top=sum(LABELS))
    assert compute_f1(is_kept, np.array(LABELS)) > 0.8


def test_summary_names_a_script_with_too_few_positives(fitted_sieve):
    sieve = Sieve().fit([*POSITIVES, "какой остаток на моём счёте"], unlabeled=CORPUS)

    assert "Too few positives in Cyrillic script (1)" in str(sieve)
    assert "script" not in str(fitted_sieve)


def test_soft_targets_separate_the_classes_of_a_corpus_with_many_positives(monkeypatch):
    results = []

    def record_targets(scores, training_set, plan):
        results.append((training_set, compute_soft_targets(scores, training_set, plan)))
        return results[-1][1]

    monkeypatch.setattr(network_fitting, "compute_soft_targets", record_targets)
    corpus, _ = generate_corpus(400, 400)

    sieve = Sieve().fit(generate_requests("bank", 900, 5), unlabeled=corpus)

    training_set, problem = results[0]
    is_unlabeled = training_set.roles == Role.UNLABELED
    bank_words = set(SUBJECTS["bank"].encode().split())
    is_bank = np.array([not bank_words.isdisjoint(text.split()) for text in training_set.texts])
    assert problem.targets[is_unlabeled & is_bank, -1].mean() > 0.7
    assert problem.targets[is_unlabeled & ~is_bank, -1].mean() < -0.7
    assert sieve.share_ == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "positives",
    [["!!!", "???", "!?", "?!!"], [*(f"{text}?" for text in POSITIVES), "??"]],
    ids=["all", "one"],
)
def test_fit_accepts_positives_of_only_punctuation_that_the_corpus_lacks(positives):
    sieve = Sieve().fit(positives, unlabeled=CORPUS)

    negatives = generate_requests("food", 20, 7)
    assert sieve.energy(positives[:3]).max() < sieve.energy(negatives).min()
