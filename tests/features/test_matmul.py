import numpy as np
import pytest

from recrush.features.matmul import ExactMatrix
from tests.support.arrays import generate_normal_array


@pytest.mark.parametrize(("input_size", "output_size"), [(1, 3), (37, 1), (60, 64), (1280, 70)])
def test_product_is_accurate_and_independent_of_summation_order(input_size, output_size):
    values = generate_normal_array(input_size, output_size)
    batch = generate_normal_array(50, input_size, seed=1)
    batch *= np.logspace(-6, 6, len(batch), dtype=np.float32)[:, None]
    batch[0] = 0
    order = np.random.default_rng(0).permutation(input_size)

    actual = batch @ ExactMatrix(values)

    errors = np.abs(actual - batch.astype(np.float64) @ values)
    assert actual.dtype == np.float32
    assert (errors <= 1e-5 * np.linalg.norm(batch, axis=1, keepdims=True)).all()
    np.testing.assert_array_equal(batch[:, order] @ ExactMatrix(values[order]), actual)
    np.testing.assert_array_equal(batch[7:8] @ ExactMatrix(values), actual[7:8])
