import numpy as np
import pytest

from recrush.features import neighbors
from recrush.features.distances import normalize_rows
from recrush.features.neighbors import (
    build_knn_indices,
    compute_hubness,
    find_mutual_neighbors,
    select_top_k,
)
from tests.support.arrays import generate_normal_array


@pytest.mark.parametrize("column_count", [5, 320, 335, 1001])
@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_select_top_k_matches_sort(column_count, is_transposed, k):
    if is_transposed:
        values = generate_normal_array(column_count, 40).T
    else:
        values = generate_normal_array(40, column_count)
    values[0, -1] = 9

    similarities, indices = select_top_k(values, k)

    np.testing.assert_array_equal(indices, np.argsort(-values)[:, :k])
    np.testing.assert_array_equal(similarities, -np.sort(-values)[:, :k])


def test_build_knn_indices_is_exact_and_excludes_self():
    vectors = normalize_rows(generate_normal_array(300, 256))
    expected = np.argsort(-vectors @ vectors.T)[:, 1:4]

    assert build_knn_indices(vectors, None, 3).tolist() == expected.tolist()


@pytest.mark.parametrize(("first_count", "second_count"), [(70, 45), (2, 33), (1, 1)])
def test_find_mutual_neighbors_is_independent_of_tile_size(monkeypatch, first_count, second_count):
    first = normalize_rows(generate_normal_array(first_count, 8, seed=first_count) + 1)
    second = normalize_rows(generate_normal_array(second_count, 8, seed=second_count) + 1)
    monkeypatch.setattr(neighbors, "TILE_SIZE", 16)

    pairs = find_mutual_neighbors(first, second)

    similarities = (first[pairs.first_indices] * second[pairs.second_indices]).sum(1)
    first_hubness = compute_hubness(first, second)[pairs.first_indices]
    second_hubness = compute_hubness(second, first)[pairs.second_indices]
    assert len(pairs.first_indices) == len(set(pairs.second_indices)) > 0
    np.testing.assert_allclose(pairs.similarities, similarities, rtol=1e-5)
    expected_margins = 2 * similarities / (first_hubness + second_hubness)
    np.testing.assert_allclose(pairs.margins, expected_margins, rtol=1e-5)
