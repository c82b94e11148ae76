import pickle
from dataclasses import replace

import numpy as np
import pytest

from recrush import Router
from recrush.base import get_fitted_state
from recrush.features.text import word_cache
from recrush.features.text.pooling import TOPIC_SIZE
from recrush.inference.networks.gated import INVERSE_TEMPERATURE
from recrush.inference.text.class_network import CANDIDATE_COUNT, _add_dense_product
from tests.support.corpus import SUBJECTS, generate_requests

TEXTS = [text.encode() for topic in SUBJECTS for text in generate_requests(topic, 10, seed=1)]


@pytest.fixture(scope="module")
def scorer():
    texts = [text for topic in SUBJECTS for text in generate_requests(topic, 30)]
    return get_fitted_state(Router().fit(texts, np.arange(len(texts)) // 10)).text_scorer


def compute_log_energies(scorer, texts):
    return np.concatenate([block for block, _ in scorer.iter_log_energies(texts)])


def test_candidates_get_their_own_embedding_error_and_other_classes_the_highest(scorer):
    features = scorer.term_model.encode(TEXTS)
    gate_logits = scorer.network.compute_gate_logits(features)
    errors = scorer.network.autoencoder.compute_errors(features.embeddings[:, :-TOPIC_SIZE])

    without_errors, with_errors = (
        replace(scorer.network, embedding_logit_scale=scale).compute_log_energies(
            features, gate_logits
        )
        for scale in (0, INVERSE_TEMPERATURE)
    )

    is_candidate = without_errors.argsort(1).argsort(1) < CANDIDATE_COUNT
    max_errors = (errors * is_candidate).max(1, keepdims=True)
    assert not is_candidate.all()
    expected = np.where(is_candidate, errors, max_errors)
    np.testing.assert_allclose(np.exp(with_errors - without_errors), expected, rtol=1e-3)


@pytest.mark.parametrize(("text_count", "size"), [(0, 96), (1, 96), (7, 96), (8, 41)])
def test_gate_logits_equal_a_matrix_product(text_count, size):
    rng = np.random.default_rng(0)
    addends, batch, weights = (
        rng.standard_normal(shape, np.float32)
        for shape in [(text_count, 21), (text_count, size), (size, 21)]
    )

    actual = _add_dense_product(addends, batch, weights)

    np.testing.assert_allclose(actual, addends + batch @ weights, atol=1e-4)


def test_energies_are_independent_of_the_batch_and_of_the_cache(scorer, monkeypatch):
    texts = [*TEXTS, b"", b"unseen vocabulary 12345", b" ".join(TEXTS * 30)]
    expected = compute_log_energies(scorer, texts)
    monkeypatch.setattr(word_cache, "MAX_CACHE_BYTES", 3000)
    copy = pickle.loads(pickle.dumps(scorer))

    actual = np.concatenate([compute_log_energies(copy, [text]) for text in texts[::-1]])

    np.testing.assert_array_equal(actual[::-1], expected)


def test_layers_reject_inconsistent_shapes(scorer):
    term_model = scorer.term_model
    buckets = term_model.bigram_buckets
    wider_pattern = replace(term_model.pattern, class_count=scorer.class_count + 1)

    for changes in (
        {"gate_weights": term_model.gate_weights[1:]},
        {"text_counts": term_model.text_counts[1:]},
        {"bigram_buckets": np.append(buckets, buckets[:1])},
        {"bigram_buckets": buckets + (1 << 30)},
    ):
        with pytest.raises(ValueError, match="differ in number"):
            replace(term_model, **changes)
    with pytest.raises(ValueError, match="inconsistent shapes"):
        replace(scorer, term_model=replace(term_model, pattern=wider_pattern))
    with pytest.raises(ValueError, match="embedding_weights"):
        replace(scorer.network, embedding_weights=scorer.network.embedding_weights[1:])
