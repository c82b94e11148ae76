import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from recrush.base import get_fitted_state
from recrush.features.text import word_cache
from recrush.inference.text import scorer as scorer_module
from tests.support.corpus import generate_requests

TEXTS = [
    f"{text} word{index} {'qzx'[index % 3] * (index % 9)}".encode()
    for index, text in enumerate(generate_requests("bank", 600, 7))
]


@pytest.fixture
def scorer(fitted_sieve):
    return pickle.loads(pickle.dumps(get_fitted_state(fitted_sieve).scorer))


def test_energies_do_not_depend_on_blocks_or_on_the_word_cache(scorer, monkeypatch):
    expected = scorer.score_cleaned_texts(TEXTS)
    monkeypatch.setattr(word_cache, "MAX_WORD_COUNT", 50)
    monkeypatch.setattr(word_cache, "WORD_BLOCK_SIZE", 7)
    monkeypatch.setattr(scorer_module, "BLOCK_TEXT_COUNT", 33)

    np.testing.assert_array_equal(scorer.score_cleaned_texts(TEXTS[::-1])[::-1], expected)


def test_threads_get_the_same_energies(scorer):
    batches = [TEXTS[start : start + 20] for start in range(0, len(TEXTS), 20)]

    with ThreadPoolExecutor(4) as pool:
        energies = np.concatenate(list(pool.map(scorer.score_cleaned_texts, batches)))

    np.testing.assert_array_equal(energies, scorer.score_cleaned_texts(TEXTS))


def test_word_cache_recovers_from_an_interrupted_call(scorer, fitted_sieve, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(scorer.term_model), "build_rows", interrupt)
        scorer.score_cleaned_texts(TEXTS)

    expected = get_fitted_state(fitted_sieve).scorer.score_cleaned_texts(TEXTS)
    np.testing.assert_array_equal(scorer.score_cleaned_texts(TEXTS), expected)


@pytest.mark.parametrize("field", ["center", "word_document_counts", "corpus_embeddings"])
def test_featurizer_rejects_an_array_of_the_wrong_shape(scorer, field):
    featurizer = scorer.term_model.featurizer

    with pytest.raises(ValueError, match="shapes"):
        replace(featurizer, **{field: getattr(featurizer, field)[1:]})
