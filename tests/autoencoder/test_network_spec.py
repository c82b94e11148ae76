"""An autoencoder as the network of a sieve."""

import pytest

import recrush
from recrush import RecrushError, Sieve
from tests.support.autoencoders import CASES, TEXTS, create_small_autoencoder
from tests.support.corpus import generate_requests
from tests.support.tables import generate_embeddings

SIEVE_CASES = [
    (kind, representation)
    for kind, representation in CASES
    if kind != "skip-thought" and representation != "pairs"
]


@pytest.mark.parametrize(("kind", "representation"), SIEVE_CASES)
def test_sieve_with_autoencoder_network_ranks_positives_first(kind, representation, tmp_path):
    if representation == "flat":
        positives = generate_embeddings(0, 300, dimension=12)
        negatives = generate_embeddings(1, 300, dimension=12)
        network = kind
    else:
        positives = generate_requests("bank", 300)
        negatives = generate_requests("food", 300)
        # These two kinds pad every text to `length`, by default far beyond these short texts.
        settings = {"length": 23} if kind in ("hybrid-vae", "deconv") else {}
        network = create_small_autoencoder(kind, representation, settings=settings)

    Sieve(network=network, steps=50).fit(positives[30:], negatives[30:]).save(tmp_path)
    sieve = recrush.load(tmp_path)

    auroc = (sieve.energy(positives[:30])[:, None] < sieve.energy(negatives[:30])).mean()
    assert auroc > 0.8


@pytest.mark.parametrize(
    ("kind", "message"),
    [("skip-thought", "does not reconstruct its input"), ("bivae", "trains on pairs")],
)
def test_sieve_rejects_unsupported_kind(kind, message):
    with pytest.raises(RecrushError, match=message):
        Sieve(network=kind).fit(TEXTS)
