"""An autoencoder as the encoder of a sieve or a router."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import recrush
from recrush import Autoencoder, RecrushError, Router, Sieve
from tests.support.autoencoders import generate_curve_points, get_fitted_autoencoder
from tests.support.corpus import generate_requests
from tests.support.tables import generate_embeddings, generate_images, generate_orders


def generate_class_texts(class_index, count, seed):
    return generate_requests(["bank", "food"][class_index], count, seed)


def generate_class_vectors(class_index, count, seed):
    return list(generate_embeddings(class_index, count, seed, 20))


def generate_class_images(class_index, count, seed):
    return generate_images(["disc", "box"][class_index], count, seed)


def test_sieve_detects_anomalous_rows_from_latents():
    table, _ = generate_orders(300)
    test_table, _ = generate_orders(20, seed=1)

    sieve = Sieve(Autoencoder("linear", 5).fit(table)).fit(table)

    assert sieve.energy(test_table.assign(weight=90)).min() > sieve.energy(test_table).max()


@pytest.mark.parametrize(
    ("template", "generate_items"),
    [
        (Autoencoder("linear", 12), generate_class_texts),
        (Autoencoder("sparse", steps=20), generate_class_vectors),
        (Autoencoder("linear", 8), generate_class_images),
    ],
)
def test_sieve_and_router_keep_copy_of_encoder(template, generate_items, working_directory):
    positives = generate_items(0, 40, 0)
    negatives = generate_items(1, 40, 0)
    test_items = generate_items(0, 15, 1) + generate_items(1, 15, 1)
    autoencoder = clone(template).fit(positives + negatives)
    autoencoder.save("autoencoder")

    sieve = Sieve(autoencoder).fit(positives, negatives)
    router = Router("autoencoder").fit(positives + negatives, [1] * 40 + [0] * 40)

    energies = sieve.energy(test_items)
    assert np.median(energies[:15]) < energies[15:].min()
    assert (router.predict(test_items, 1) == [1] * 15 + [0] * 15).mean() > 0.9

    autoencoder.fit(negatives)
    sieve.save("sieve")
    Path("autoencoder").rename("moved")
    loaded_sieve = recrush.load("sieve")

    assert (loaded_sieve.energy(test_items) == energies).all()
    assert loaded_sieve.encoder.kind == autoencoder.kind
    assert sieve.explain(test_items[0]).energy == energies[0]


def test_sieve_rejects_row_encoder_with_network():
    sieve = Sieve(get_fitted_autoencoder("vae", "flat"), network="deep")

    with pytest.raises(RecrushError, match="raw items"):
        sieve.fit(generate_curve_points(30))


def test_sieve_rejects_text_encoder_for_vectors():
    with pytest.raises(RecrushError, match="no texts"):
        Sieve(get_fitted_autoencoder("vae", "words")).fit(generate_curve_points(30))
