"""Word vectors, and search over the vocabulary."""

import numpy as np
import pytest

from recrush.nn.collators.word_vectors import WordVectors
from tests.support.autoencoders import CIPHER, WORDS, get_fitted_autoencoder
from tests.support.bitext import get_fitted_bivae


def test_nearest_words_finds_translations():
    rankings = get_fitted_bivae().nearest_words(WORDS, 1, language="en")

    is_correct = [
        nearest == CIPHER[word] for word, [(nearest, _)] in zip(WORDS, rankings, strict=True)
    ]
    assert np.mean(is_correct) > 0.9


@pytest.mark.parametrize(
    ("kind", "representation"), [("bivae", "pairs"), ("recursive", "trees"), ("vae", "words")]
)
def test_export_words_round_trips(kind, representation, working_directory):
    autoencoder = get_fitted_autoencoder(kind, representation)
    words, vectors = autoencoder.word_vectors()

    autoencoder.export_words("words.vec")
    loaded = WordVectors.load("words.vec")

    assert "loan" in words
    assert list(loaded.word_to_index) == words
    np.testing.assert_allclose(loaded.embeddings, vectors, atol=2e-3)
