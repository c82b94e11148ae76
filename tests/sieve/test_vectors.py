"""A sieve on embeddings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from recrush import RecrushError, Router, Sieve
from tests.support.tables import compute_f1, generate_embeddings

CORPUS = np.vstack(
    [generate_embeddings(0, 100, 1), generate_embeddings(1, 400), generate_embeddings(2, 400)]
)
IS_POSITIVE = np.arange(len(CORPUS)) < 100


@pytest.fixture(scope="module")
def vector_sieve():
    return Sieve().fit(generate_embeddings(0, 60), unlabeled=CORPUS)


def test_predict_keeps_positive_cluster_and_rejects_unseen_vectors(vector_sieve):
    unseen = np.vstack([generate_embeddings(3, 200), np.zeros((1, 128)), 9 * CORPUS[:50]])

    assert compute_f1(vector_sieve.predict(CORPUS), IS_POSITIVE) > 0.95
    assert vector_sieve.predict(generate_embeddings(0, 200, 2)).mean() > 0.9
    assert not vector_sieve.predict(unseen).any()


@pytest.mark.parametrize("dimension", [8, 128])
def test_energy_is_independent_of_container(working_directory, dimension):
    vectors = CORPUS[90:110, :dimension]  # ten positives, then ten negatives
    table = pd.DataFrame({"id": range(20), "embedding": list(vectors)})
    np.save("a.npy", np.asfortranarray(vectors.astype(">f8")))
    table.to_parquet("a.parquet")
    table.assign(embedding=vectors.tolist()).to_csv("a.csv", index=False)
    containers = [
        vectors,
        vectors.tolist(),
        list(vectors),
        torch.tensor(vectors),
        pd.DataFrame(vectors),
        table.embedding,
        table,
        Path("a.npy"),
        Path("a.parquet"),
        Path("a.csv"),
    ]
    positive_array = generate_embeddings(0, 60)[:, :dimension]

    for positives in (positive_array, pd.DataFrame({"embedding": list(positive_array)})):
        sieve = Sieve().fit(positives)
        expected = sieve.energy(vectors)
        assert expected[:10].mean() < expected[10:].mean()
        for items in containers:
            np.testing.assert_array_equal(sieve.energy(items), expected)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (CORPUS[:, :100], "128"),
        (CORPUS[:, :5], "128"),
        ([[1, 2], [3]], "differ in length"),
        ([{"v": [0.5] * 128}, {"v": [0.5] * 128}, {"v": [1, 2]}], "row 3: .* 128"),
        (np.zeros((2,) * 5), "shape"),
    ],
)
def test_energy_rejects_other_shapes(vector_sieve, items, message):
    with pytest.raises(RecrushError, match=message):
        vector_sieve.energy(items)


def test_filter_and_score_read_and_write_npy(run_cli, vector_sieve):
    vector_sieve.save("model")
    np.save("corpus.npy", CORPUS)
    keep = vector_sieve.predict(CORPUS)

    run_cli("filter", "model", "corpus.npy", "-o", "kept.npy", "--rejects", "rejects/")
    records = run_cli("score", "model", "corpus.npy").records

    np.testing.assert_array_equal(np.load("kept.npy"), CORPUS[keep], strict=True)
    np.testing.assert_array_equal(np.load("rejects/corpus.npy"), CORPUS[~keep], strict=True)
    assert [record["keep"] for record in records] == keep.tolist()
    run_cli("score", "model", "corpus.npy", "-o", "scored.npy", expected_error="Parquet")


def test_score_rejects_pickled_and_truncated_npy(run_cli, vector_sieve):
    vector_sieve.save("model")
    np.save("objects.npy", np.array([{}, []], object))
    np.save("corpus.npy", CORPUS)
    Path("truncated.npy").write_bytes(Path("corpus.npy").read_bytes()[:5000])

    run_cli("score", "model", "objects.npy", expected_error="pickled")
    run_cli("score", "model", "truncated.npy", expected_error="not a readable NumPy file")


@pytest.mark.parametrize("estimator_type", [Sieve, Router])
def test_default_network_ignores_device_but_validates_it(estimator_type):
    vectors = CORPUS[80:120, :8]
    arguments = [vectors] if estimator_type is Sieve else [vectors, IS_POSITIVE[80:120]]

    expected = estimator_type(device="cpu").fit(*arguments).energy(vectors)
    actual = estimator_type(device="cuda:7").fit(*arguments).energy(vectors)

    np.testing.assert_array_equal(actual, expected)
    with pytest.raises(RecrushError, match="Unknown device 'tpu'"):
        estimator_type(device="tpu").fit(*arguments)
