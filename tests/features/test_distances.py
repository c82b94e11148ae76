import numpy as np
from scipy.spatial.distance import cdist

from recrush.features import distances
from recrush.features.distances import compute_mean_nearest_distances
from tests.support.arrays import generate_normal_array


def test_mean_nearest_distances_match_cdist_and_are_equal_with_the_kernel(monkeypatch):
    points = generate_normal_array(2, 23, 6)
    batch = generate_normal_array(50, 6, seed=1) * 30
    expected = [np.sort(cdist(batch, group, "cityblock"))[:, :3].mean(1) for group in points]

    actual = compute_mean_nearest_distances(batch, points, 3)
    monkeypatch.setattr(distances, "MIN_KERNEL_TERM_COUNT", 0)
    monkeypatch.setattr(distances, "BLOCK_SIZE", 1000)
    actual_with_kernel = compute_mean_nearest_distances(batch, points, 3)

    np.testing.assert_allclose(actual.T, expected, rtol=1e-6)
    np.testing.assert_array_equal(actual_with_kernel, actual)
