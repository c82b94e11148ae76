from dataclasses import replace

import numpy as np
import pytest

from recrush.inference.networks.gate import STEP_THRESHOLDS, Gate
from recrush.inference.networks.gated import GatedAutoencoder
from recrush.inference.networks.prototypes import PrototypeAutoencoder
from recrush.inference.networks.subspace import SubspaceAutoencoder
from tests.support.arrays import generate_normal_array

NUMBER_COUNT = 9
COLUMN_SIZE = 21
EMBEDDING_SIZE = 70
INPUT_SIZE = COLUMN_SIZE + EMBEDDING_SIZE + 1
HIDDEN_SIZE = 64


def build_network(class_count):
    rows = generate_normal_array(class_count, 100, INPUT_SIZE)
    feature_size = INPUT_SIZE + NUMBER_COUNT * (len(STEP_THRESHOLDS) - 1)
    shapes = [(feature_size, HIDDEN_SIZE), (HIDDEN_SIZE, class_count)]
    return GatedAutoencoder(
        PrototypeAutoencoder.fit(rows[..., :COLUMN_SIZE], [1.0] * COLUMN_SIZE, NUMBER_COUNT, 90),
        SubspaceAutoencoder.fit(rows[..., COLUMN_SIZE:-1], rank=20),
        has_text=True,
        gate=Gate(
            NUMBER_COUNT,
            [generate_normal_array(*shape) / 8 for shape in shapes],
            [generate_normal_array(size) for _, size in shapes],
        ),
    )


@pytest.mark.parametrize("class_count", [1, 11])
@pytest.mark.parametrize("batch_size", [1, 7, 64])
def test_energy_is_bitwise_independent_of_batch(class_count, batch_size):
    network = build_network(class_count)
    rows = generate_normal_array(150, INPUT_SIZE, seed=1)

    expected = network.compute_energies(rows)
    actual = [
        network.compute_energies(rows[start : start + batch_size])
        for start in range(0, len(rows), batch_size)
    ]

    assert expected.dtype == np.float32
    np.testing.assert_array_equal(np.concatenate(actual), expected)
    assert network.compute_energies(rows[:0]).shape == expected[:0].shape


@pytest.mark.parametrize(
    ("part_name", "changes"),
    [
        ("column_autoencoder", {"distance_weights": [1.0]}),
        ("column_autoencoder", {"prototypes": np.zeros((10**9, 0, COLUMN_SIZE), np.float32)}),
        ("column_autoencoder", {"residual_projections": np.zeros((1, 2, 2), np.float32)}),
        ("embedding_autoencoder", {"centers": np.zeros((1, EMBEDDING_SIZE))}),
        ("embedding_autoencoder", {"variance": np.ones(3, np.float32)}),
        ("gate", {"number_count": 10**9}),
        ("gate", {"number_count": NUMBER_COUNT - 1}),
        ("gate", {"biases": [np.zeros(HIDDEN_SIZE, np.float32), np.zeros(2, np.float32)]}),
    ],
)
def test_constructor_rejects_inconsistent_weights(part_name, changes):
    network = build_network(class_count=1)

    with pytest.raises(ValueError, match=r"must|does not match"):
        replace(network, **{part_name: replace(getattr(network, part_name), **changes)})
