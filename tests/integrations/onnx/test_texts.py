"""The graphs of the default text models. onnxruntime runs the sparse layers; nothing is traced."""

import zlib
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from recrush import Router, Sieve
from recrush.base import get_fitted_state
from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY
from recrush.data.items import Texts
from recrush.encoders import static_table
from recrush.features.distances import normalize_rows
from recrush.features.text.characters import MAX_WORD_LENGTH, NO_SCRIPT
from recrush.features.text.vocabulary import Vocabulary
from recrush.inference.text.class_network import CANDIDATE_COUNT
from recrush.integrations.onnx import export, tokenizer, verification_inputs
from recrush.integrations.onnx.graph import build_graph
from recrush.sieve.encoder_factory import EncoderFactory
from tests.support.corpus import SUBJECTS, generate_corpus, generate_requests
from tests.support.serving import VARIED_TEXTS

CORPUS, _ = generate_corpus(60, 240)
TEXTS = [
    *VARIED_TEXTS,
    *CORPUS[:10],
    " - ",
    "my loan&nbsp09:39 &amp fee&nbsp;due",
    "a",
    "don't pay, my loan's fee",
    "x-ray of the over-draft 😀𠀀 ½",
    "my loan 550e8400-e29b-41d4 1234",
    f"my {'loan' * 20} {'loan' * 20}s {'qzjx' * 8} fee",
    "my loanꙮꙮfees and the ꙮ deposit",
    "qzjxv kkwpq zzxqj",
    "how is the loan 贷款利率 ดอกเบี้ย",
    "проверьте баланс счёта",
    "loan " * 3000 + "soup",
]


@dataclass(frozen=True)
class HashingEncoder:
    """A sentence encoder that counts hashed words."""

    name = "hashing"

    def to(self, device):
        pass

    def embed(self, texts):
        counts = np.zeros((len(texts), 24), np.float32)
        for row, text in zip(counts, texts, strict=True):
            np.add.at(row, [zlib.crc32(word) % len(row) for word in text.split()], 1)
        return normalize_rows(counts + 0.1)


def score_with_graph(graph, state, texts):
    inputs = export._encode_texts(graph, Texts(texts), export._build_metadata(graph, state))
    with torch.no_grad():
        outputs = graph(export._compute_module_inputs(graph, inputs))
    return {name: values.numpy() for name, values in zip(graph.output_names, outputs, strict=True)}


@pytest.fixture(params=["table", "no_table", "sentence_encoder"])
def encoder_kind(request, monkeypatch):
    if request.param == "table":
        request.getfixturevalue("default_table")
    else:
        monkeypatch.setattr(static_table, "load_default_table", lambda: None)
    if request.param == "sentence_encoder":
        monkeypatch.setattr(EncoderFactory, "create_sentence_encoder", lambda *_: HashingEncoder())
    monkeypatch.setattr(tokenizer, "get_subword_tokenizer", None)  # it reads wordllama's files
    return request.param


def test_graph_matches_sieve(encoder_kind):
    suffix = "" if encoder_kind == "table" else ", it's due"
    positives = [text.replace(" the ", f"{suffix} the ") for text in generate_requests("bank", 60)]
    sieve = Sieve().fit(positives, unlabeled=CORPUS)
    state = get_fitted_state(sieve)
    featurizer = state.scorer.term_model.featurizer
    assert featurizer.ignored_punctuation == ("'," if suffix else "")
    assert (featurizer.subword_table is not None) == (encoder_kind == "table")
    assert (featurizer.sentence_encoder is not None) == (encoder_kind == "sentence_encoder")

    outputs = score_with_graph(build_graph(state), state, TEXTS)

    np.testing.assert_allclose(outputs["energy"], sieve.energy(TEXTS), rtol=1e-3)
    assert (outputs["keep"] == sieve.predict(TEXTS)).all()


def test_graph_matches_router(encoder_kind):
    texts = [text for topic in SUBJECTS for text in generate_requests(topic, 45)]
    labels = [f"{index // 45} {len(text) % 3}" for index, text in enumerate(texts)]
    router = Router().fit(texts, labels)
    state = get_fitted_state(router)
    assert len(state.classes) > CANDIDATE_COUNT

    outputs = score_with_graph(build_graph(state), state, TEXTS)

    expected = state.compute_scores(Texts(TEXTS))
    np.testing.assert_allclose(outputs["energy"], expected.energy, rtol=1e-3)
    np.testing.assert_allclose(outputs["confidence"], expected.confidence, atol=1e-3)
    assert [[*state.classes, None][index] for index in outputs["nearest"]] == list(expected.nearest)


@pytest.mark.parametrize("texts", [[""], ["", ""], ["a"], TEXTS[:1], TEXTS[::-7]])
def test_energy_is_independent_of_batch_and_padding(fitted_sieve, texts):
    state = get_fitted_state(fitted_sieve)
    graph = build_graph(state)

    expected = score_with_graph(graph, state, TEXTS + texts)["energy"][len(TEXTS) :]
    actual = score_with_graph(graph, state, texts)["energy"]

    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_verification_texts_cover_every_kind_of_word(fitted_sieve, monkeypatch):
    monkeypatch.setattr(verification_inputs, "_generate_subword_texts", None)
    state = get_fitted_state(fitted_sieve)
    featurizer = state.scorer.term_model.featurizer

    texts = verification_inputs.generate_texts(build_graph(state), np.random.default_rng(0))

    vocabulary = Vocabulary()
    counts = vocabulary.count_terms(texts.cleaned)
    words = featurizer.describe_words(vocabulary.get_words())
    assert 10 < (words.indices >= 0).sum() < len(words.indices) / 2
    assert words.parts.is_identifier.any()
    assert words.parts.lengths.max() == MAX_WORD_LENGTH
    assert set(words.parts.script_indices) == set(range(NO_SCRIPT + 1))
    assert np.diff(counts.bigram_offsets).max() > featurizer.effective_length
    energies = fitted_sieve.energy(texts.texts)
    assert (energies < GIBBERISH_ENERGY).mean() > 0.5
    assert ((energies > GIBBERISH_ENERGY) & (energies < EMPTY_ENERGY)).any()
    assert energies[-1] == EMPTY_ENERGY
