"""Initialization from word vectors and from a pretrained transformer."""

from pathlib import Path

import numpy as np
import pytest

import recrush
from recrush import Autoencoder
from tests.support.autoencoders import TEXTS, WORDS, create_small_autoencoder


def encode_with_word_vectors(kind):
    """Encode a training word, an unseen word with the same vector, and an unknown word."""
    vectors = dict(zip(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 10)), strict=True))
    vectors["lending"] = vectors["loan"]
    lines = [" ".join([word, *map(str, vector)]) for word, vector in vectors.items()]
    Path("vectors.txt").write_text("\n".join(lines))
    create_small_autoencoder(kind, "words", vectors="vectors.txt", steps=3).fit(TEXTS).save("model")
    return recrush.load("model").encode(["loan", "lending", "zzz"])


@pytest.mark.parametrize("kind", ["skip-thought", "tsdae"])
def test_vocabulary_expansion_encodes_unseen_word(kind, working_directory):
    loan, lending, unknown = encode_with_word_vectors(kind)

    assert np.linalg.norm(loan - lending) < np.linalg.norm(loan - unknown) / 5


def test_vae_treats_unseen_word_as_unknown(working_directory):
    _, lending, unknown = encode_with_word_vectors("vae")

    assert (lending == unknown).all()


def test_tsdae_saves_weights_of_pretrained_encoder(working_directory):
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = BertTokenizer({token: token_id for token_id, token in enumerate(tokens)})
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
    )
    bert = BertModel(config).eval()
    bert.save_pretrained("bert")
    tokenizer.save_pretrained("bert")
    expected = bert(**tokenizer(TEXTS[:1], return_tensors="pt"))[0].mean(1).detach()

    Autoencoder("tsdae", encoder="bert", steps=2).fit(TEXTS).save("model")
    Path("bert").rename("moved")
    autoencoder = recrush.load("model")

    np.testing.assert_allclose(autoencoder.encode(TEXTS[:1]), expected, atol=0.05)
    assert len(autoencoder.reconstruct(TEXTS[:2])) == 2
