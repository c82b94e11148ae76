import numpy as np
import pytest
import torch

from recrush import RecrushError
from recrush.inference import training
from recrush.inference.training import (
    OptimizerConfig,
    compute_learning_rate_factor,
    train_parameters,
)
from recrush.training.optimizer import AdamW, OptimizerSpec


def test_train_parameters_matches_torch_adamw(monkeypatch):
    monkeypatch.setattr(training, "UPDATE_BLOCK_SIZE", 4)
    rng = np.random.default_rng(0)
    targets = rng.normal(size=(30, 3, 5))
    weight = rng.normal(size=(3, 5))
    expected = torch.tensor(weight, requires_grad=True)
    optimizer = AdamW(OptimizerSpec([expected], None, learning_rate=0.1, weight_decay=0.3))
    expected_losses = []
    for step, target in enumerate(torch.tensor(targets)):
        loss = (expected - target).square().sum()
        expected_losses.append(loss.item())
        optimizer.step(loss, compute_learning_rate_factor((step + 0.5) / len(targets)))

    def compute_gradients(step):
        return np.square(weight - targets[step]).sum(), {"weight": 2 * (weight - targets[step])}

    config = OptimizerConfig(step_count=len(targets), learning_rate=0.1, weight_decay=0.3)
    losses = train_parameters({"weight": weight}, compute_gradients, config)

    np.testing.assert_allclose(weight, expected.detach(), atol=1e-6)
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-6)


def test_train_parameters_raises_when_training_diverges():
    config = OptimizerConfig(step_count=2, learning_rate=0.1)

    with pytest.raises(RecrushError, match="diverged"):
        train_parameters({"bias": np.zeros(2)}, lambda _: (0, {"bias": np.full(2, np.nan)}), config)
