"""Tests of sentence vectors and their cache."""

import numpy as np
import pytest

from recrush import ReuseIndex
from recrush.base import get_fitted_state
from recrush.reuse.config import RuntimeConfig
from recrush.reuse.embeddings import SentenceEmbedder, load_encoder
from tests.support.documents import ENGLISH
from tests.support.reuse import COPIED_PASSAGE


@pytest.fixture(scope="module")
def encoder(minilm):
    return load_encoder(minilm, "cpu")


def compute_index_vectors(encoder):
    index = ReuseIndex(encoder).add([ENGLISH, COPIED_PASSAGE])  # Each has 4 sentences.
    return get_fitted_state(index).vector_index.vectors


def test_only_the_document_with_a_corrupt_cache_file_is_encoded_again(
    encoder, cache_directory, monkeypatch
):
    expected = compute_index_vectors(encoder)
    next(cache_directory.iterdir()).write_bytes(b"corrupt")
    batch_sizes = []
    original_embed = encoder.embed

    def record_batch_size(texts):
        batch_sizes.append(len(texts))
        return original_embed(texts)

    monkeypatch.setattr(encoder, "embed", record_batch_size)

    np.testing.assert_allclose(compute_index_vectors(encoder), expected, atol=0.01)
    assert batch_sizes == [1, 4]  # The first call determines the dimension.


def test_english_encoder_does_not_support_translations(encoder):
    assert not SentenceEmbedder(encoder, RuntimeConfig()).supports_languages({"en", "de"})
