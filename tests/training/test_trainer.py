from itertools import repeat

import pytest
import torch
from torch import nn

from recrush import RecrushError
from recrush.nn.losses import compute_crush_loss
from recrush.nn.subwords.dense import DenseAutoencoder
from recrush.training import OptimizerSpec, Phase, train_network, trainer
from recrush.training.devices import resolve_device
from recrush.training.rng_state import fork_seeded_rng

CPU = torch.device("cpu")


def build_network(seed=0):
    with fork_seeded_rng(seed, CPU):
        return DenseAutoencoder([0.1] * 6, 16)


def flatten_parameters(network):
    return nn.utils.parameters_to_vector(network.parameters()).detach()


def test_crush_loss_matches_paper():
    loss = compute_crush_loss(torch.tensor([0.25, 0.75]), torch.tensor([0.5, 1.5, 9.0]), 2)

    assert float(loss) == pytest.approx(0.5 + (1.5 + 0.5 + 0) / 3)


@pytest.mark.parametrize("use_bfloat16", [False, True])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_crush_loss_raises_energy_of_negatives(device, use_bfloat16, monkeypatch):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("requires a GPU")
    monkeypatch.setattr(trainer, "has_fast_bfloat16", lambda device: use_bfloat16)
    positives = torch.randn(64, 6, generator=torch.Generator().manual_seed(0))
    negatives = positives + torch.tensor([5.0, 0, 0, 0, 0, 0])

    def train_and_score_negatives(margin, seed=0):
        network = build_network()

        def compute_loss(batch, progress):
            return compute_crush_loss(*map(network.compute_energy, batch), margin)

        optimizer = OptimizerSpec(list(network.parameters()), compute_loss, 0.02)
        phase = Phase("", 150, repeat((positives, negatives)), [optimizer])
        train_network(network, [phase], device=resolve_device(device), seed=seed)
        assert network.compute_loss(positives) < 0.2
        return network.compute_energy(negatives).median()

    # The median over seeds, since the result without a margin varies with the noise.
    baseline = sorted(train_and_score_negatives(0, seed) for seed in range(5))[2]
    assert baseline < 1 < 3 < train_and_score_negatives(3)


def test_optimizers_run_in_order_on_their_own_parameters():
    first, second, frozen = networks = nn.ModuleList(build_network(seed) for seed in range(3))
    initial = [flatten_parameters(network) for network in networks]
    calls = []

    def build_optimizer(network, name):
        def compute_loss(batch, progress):
            calls.append((name, progress))
            return sum(other.compute_loss(batch) for other in networks)

        return OptimizerSpec(list(network.parameters()), compute_loss, max_gradient_norm=1.0)

    batches = repeat(torch.ones(4, 6))
    phases = [
        Phase("", 1, batches, [build_optimizer(first, "a")]),
        Phase("", 2, batches, [build_optimizer(first, "b"), build_optimizer(second, "c")]),
    ]
    train_network(networks, phases, device=CPU, seed=0, progress=True)

    assert calls == [("a", 0.5), ("b", 0.25), ("c", 0.25), ("b", 0.75), ("c", 0.75)]
    is_unchanged = list(map(torch.equal, map(flatten_parameters, networks), initial, strict=True))
    assert is_unchanged == [False, False, True]
    assert not frozen.training


def test_train_network_raises_on_divergence():
    network = build_network()
    optimizer = OptimizerSpec(list(network.parameters()), lambda x, _: network.compute_loss(x))
    phase = Phase("", 1, [torch.full((2, 6), torch.nan)], [optimizer])

    with pytest.raises(RecrushError, match="diverged"):
        train_network(network, [phase], device=CPU, seed=0)
