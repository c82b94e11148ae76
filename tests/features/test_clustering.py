import numpy as np
import pytest

from recrush.features import clustering
from recrush.features.clustering import IvfIndex
from recrush.features.distances import normalize_rows
from tests.support.arrays import generate_normal_array


@pytest.mark.parametrize("max_exact_size", [50, 5000])
def test_search_finds_each_vector_from_a_noisy_copy(monkeypatch, max_exact_size):
    monkeypatch.setattr(clustering, "MAX_EXACT_SEARCH_SIZE", max_exact_size)
    vectors = normalize_rows(generate_normal_array(900, 16))
    queries = normalize_rows(vectors + generate_normal_array(900, 16, seed=1) / 50)
    index = IvfIndex.from_vectors(vectors.astype(np.float16))

    similarities, indices = index.search(queries, 3)

    assert indices[:, 0].tolist() == list(range(900))
    expected_similarities = (vectors[indices] * queries[:, None]).sum(2)
    np.testing.assert_allclose(similarities, expected_similarities, atol=2e-3)
    assert (np.diff(similarities) <= 0).all()


@pytest.mark.parametrize("vector_count", [0, 2])
def test_search_pads_missing_neighbors_with_negative_index(vector_count):
    index = IvfIndex.from_vectors(np.eye(4, dtype=np.float16)[:vector_count])

    _, indices = index.search(np.ones((3, 4)), 5)
    _, empty_indices = index.search(np.ones((0, 4)), 5)

    assert (indices < 0).sum(1).tolist() == [5 - vector_count] * 3
    assert empty_indices.shape == (0, 5)
