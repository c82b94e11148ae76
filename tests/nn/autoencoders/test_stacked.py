import pytest
import torch

from recrush.nn.autoencoders.stacked import StackedAutoencoder
from tests.support.autoencoders import generate_curve_points, train_on_batch


@pytest.fixture
def module():
    return StackedAutoencoder(12, 2, is_bag_of_words=False, hidden=8)


@pytest.fixture
def points():
    return torch.tensor(generate_curve_points(20))


def test_pretraining_stage_updates_only_its_layer(module, points):
    initial_weights = {name: weight.clone() for name, weight in module.state_dict().items()}

    train_on_batch(module, module.build_stages()[1].optimizers, points, step_count=3)

    for name, weight in module.state_dict().items():
        is_updated = not torch.equal(weight, initial_weights[name])
        assert is_updated == name.startswith(("encoder.1.", "decoder.1."))


def test_encode_composes_the_layers(module, points):
    first, second, third = module.encoder

    assert torch.equal(module.encode(points), third(second(first(points).tanh()).tanh()))
