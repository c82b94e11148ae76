"""Retrieval, scoring and mining of translations."""

import numpy as np
import pytest

from recrush import Autoencoder, RecrushError
from tests.support.autoencoders import CIPHER, WORDS
from tests.support.bitext import TEST_PAIRS, TRAIN_PAIRS, get_fitted_bivae

ENGLISH = TEST_PAIRS["en"]
RUSSIAN = TEST_PAIRS["ru"]


@pytest.fixture
def bivae():
    return get_fitted_bivae()


def compute_retrieval_accuracy(autoencoder):
    indices, _ = autoencoder.neighbours(ENGLISH, RUSSIAN, 1, language="en", into="ru")
    return (indices[:, 0] == np.arange(len(indices))).mean()


def test_bivae_retrieves_translations(bivae):
    assert compute_retrieval_accuracy(bivae) > 0.95
    assert bivae.measures_["found"] > 0.9


def test_bivae_decodes_into_other_language(bivae):
    [text] = bivae.decode(bivae.encode([WORDS[3]]), language="ru")

    assert CIPHER[WORDS[3]] in text.split()


def test_bivae_identifies_language_and_ignores_word_order(bivae):
    reversed_texts = [" ".join(text.split()[::-1]) for text in RUSSIAN]

    expected = bivae.encode(TEST_PAIRS, language="RU")

    np.testing.assert_allclose(bivae.encode(reversed_texts), expected, atol=1e-4)


def test_encode_rejects_unknown_language(bivae):
    with pytest.raises(RecrushError, match="must be 'en' or 'ru', got 'de'"):
        bivae.encode(RUSSIAN, language="de")


def test_in_language_supplies_language_without_changing_original(bivae):
    actual = bivae.in_language("ru").reconstruct(RUSSIAN)

    assert actual == bivae.reconstruct(RUSSIAN, language="ru")
    with pytest.raises(RecrushError, match="language="):
        bivae.reconstruct(RUSSIAN)


def test_bivae_fitted_on_misaligned_pairs_retrieves_few_translations():
    misaligned_pairs = {"en": TRAIN_PAIRS["en"], "ru": TRAIN_PAIRS["ru"][::-1]}

    autoencoder = Autoencoder("bivae", 32, steps=30).fit(misaligned_pairs)

    assert compute_retrieval_accuracy(autoencoder) < 0.15


@pytest.mark.parametrize(("joint", "min_accuracy"), [(False, 0.3), (True, 0.6)])
def test_bilingual_recursive_retrieves_sentences_and_phrases(joint, min_accuracy):
    autoencoder = Autoencoder("bilingual-recursive", 32, steps=80, settings={"joint": joint})

    autoencoder.fit(TRAIN_PAIRS, validation=0)

    assert compute_retrieval_accuracy(autoencoder) > min_accuracy
    [[(phrase, _)]] = autoencoder.nearest_phrases(ENGLISH[:1], RUSSIAN[:9], 1)
    assert phrase in RUSSIAN[0]
    assert phrase in autoencoder.phrases(RUSSIAN[:9]).texts


def test_threshold_separates_translations_from_mismatches(bivae):
    mismatched_pairs = {"en": ENGLISH, "ru": RUSSIAN[::-1]}

    assert (bivae.score_pairs(TEST_PAIRS) >= bivae.cut_).mean() > 0.95
    assert (bivae.score_pairs(mismatched_pairs) >= bivae.cut_).mean() < 0.05


def test_score_pairs_is_independent_of_column_order(bivae):
    swapped_pairs = list(zip(RUSSIAN, ENGLISH, strict=True))

    expected = bivae.score_pairs(TEST_PAIRS)

    np.testing.assert_allclose(bivae.score_pairs(swapped_pairs), expected, atol=1e-6)


def test_score_pairs_rejects_duplicate_untranslated_and_empty_texts(bivae):
    text = ENGLISH[0]
    pairs = {"en": [text, text, text, None], "ru": [text, text + " the", " ", RUSSIAN[0]]}

    assert bivae.score_pairs(pairs).tolist() == [-1] * 4


def test_rerank_puts_translation_first(bivae):
    (best_text, _), *_ = bivae.rerank(RUSSIAN[0], [ENGLISH[1], RUSSIAN[0], ENGLISH[0]])

    assert best_text == ENGLISH[0]


def test_mine_finds_translations_in_overlapping_corpora(bivae):
    mined = bivae.mine([*ENGLISH[:40], "", ENGLISH[25]], RUSSIAN[20:])

    correct_count = (mined.first - mined.second == 20).sum()
    assert correct_count > max(16, 0.9 * len(mined.first))
    assert 25 in mined.first
    assert (np.diff(mined.margins) <= 0).all()


def test_mine_accepts_corpora_of_one_text(bivae):
    assert len(bivae.mine(RUSSIAN[:1], ENGLISH[:1]).first) == 1
