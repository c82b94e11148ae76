"""Small autoencoders of every kind, and synthetic training data for them."""

from functools import cache
from itertools import repeat

import numpy as np
import pandas as pd
import torch

from recrush import Autoencoder
from recrush.base import get_fitted_state
from recrush.data.items import Texts
from recrush.nn.autoencoders.registry import AUTOENCODER_CLASSES
from recrush.training.trainer import Phase, train_network
from tests.support.corpus import generate_requests

TEXTS = [text for topic in ("bank", "food") for text in generate_requests(topic, 60)]
NEW_TEXTS = [*generate_requests("bank", 6, seed=3), "soup", "the loan " * 9]
# Every (kind, input representation) that trains from scratch.
CASES = [tuple(key.split("/")) for key in AUTOENCODER_CLASSES if not key.endswith("/pretrained")]
WORDS = sorted({word for text in TEXTS for word in text.split()})
# A word-for-word translation into a language that shares no character with English.
CIPHER = {
    word: "".join(np.random.default_rng(index).choice(list("бвгджзклмнпрстаоуиэ"), 6))
    for index, word in enumerate(WORDS)
}


def generate_translations(count, seed=0):
    """Return random sentences under "en", and their translations by `CIPHER` under "ru"."""
    rng = np.random.default_rng(seed)
    sentences = [rng.choice(WORDS, rng.integers(3, 8)).tolist() for _ in range(count)]
    return {
        "en": [" ".join(words) for words in sentences],
        "ru": [" ".join(CIPHER[word] for word in words) for words in sentences],
    }


def generate_paraphrase_pairs(count, seed=0):
    """Return labeled pairs. A paraphrase has the same words, shuffled, and one extra word."""
    rng = np.random.default_rng(seed)
    texts = generate_translations(count, seed)["en"]
    labels = np.arange(count) % 2
    sources = [texts[index if label else index - 1] for index, label in enumerate(labels)]
    rewordings = [" ".join([*rng.permutation(text.split()), "indeed"]) for text in sources]
    return pd.DataFrame({"first": texts, "second": rewordings, "label": labels})


def generate_curve_points(count, seed=0):
    """Return noisy points on a curve in 12 dimensions."""
    rng = np.random.default_rng(seed)
    positions = rng.uniform(-2, 2, (count, 1))
    points = np.sin(positions * np.arange(1, 13) / 4) + rng.normal(0, 0.05, (count, 12))
    return points.astype(np.float32)


def get_train_and_test_items(representation):
    if representation == "flat":
        return generate_curve_points(150), generate_curve_points(8, seed=1)
    if representation == "pairs":
        return generate_translations(150), NEW_TEXTS
    return TEXTS, NEW_TEXTS


def create_small_autoencoder(kind, representation, *, settings=None, **arguments):
    """Return an unfitted autoencoder that trains in a fraction of a second."""
    small_settings = {}
    if representation == "words":
        size_settings = {"layers": 1} if kind == "tsdae" else {"hidden": 32}
        small_settings = {"embedding": 16} | size_settings
    # For trees and pairs, `dimensions` is also the size of a word vector.
    dimensions = 8 if representation in ("flat", "words") else 32
    defaults = {"dimensions": dimensions, "steps": 30}
    return Autoencoder(kind, settings=small_settings | (settings or {}), **defaults | arguments)


def get_fitted_autoencoder(kind, representation, device="auto"):
    """Return a cached, shared autoencoder. Tests that call its module pass `device="cpu"`."""
    return _fit_autoencoder(kind, representation, device if torch.cuda.is_available() else "auto")


@cache
def _fit_autoencoder(kind, representation, device):
    train_items, _ = get_train_and_test_items(representation)
    autoencoder = create_small_autoencoder(kind, representation, device=device).fit(train_items)
    return autoencoder.in_language("en" if representation == "pairs" else None)


def get_module(autoencoder):
    """Return the torch module of a fitted autoencoder."""
    return get_fitted_state(autoencoder).codec.module


def collate_texts(autoencoder, texts):
    """Return the first chunk of each text as a batch for the autoencoder's module."""
    collator = get_fitted_state(autoencoder).codec.collator
    indices = torch.arange(len(texts))
    dataset = collator.encode_items(Texts(texts))
    return collator.collate_chunks(dataset, indices, torch.zeros_like(indices))


def train_on_batch(module, optimizers, batch, step_count):
    phase = Phase("Training", step_count, repeat(batch), optimizers)
    train_network(module, [phase], device=torch.device("cpu"), seed=0, use_mixed_precision=False)
