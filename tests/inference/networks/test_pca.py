import numpy as np

from recrush.inference.networks.pca import compute_principal_axes
from tests.support.arrays import generate_normal_array


def test_randomized_axes_are_accurate_and_deterministic():
    batch = generate_normal_array(300, 200) * np.arange(1, 201, dtype=np.float32) ** -0.5

    _, exact_axes = compute_principal_axes(batch, 10, max_exact_size=1000)
    _, randomized_axes = compute_principal_axes(batch, 10, max_exact_size=50)
    _, repeated_axes = compute_principal_axes(batch, 10, max_exact_size=50)

    assert (batch @ randomized_axes.T).var(0).sum() > 0.999 * (batch @ exact_axes.T).var(0).sum()
    assert np.array_equal(repeated_axes, randomized_axes)
