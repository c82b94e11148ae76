"""The hand-written gradients of the gate and of its losses, against PyTorch's autograd."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional

from recrush.inference.networks.gate import STEP_SLOPE, STEP_THRESHOLDS, GateStack
from recrush.inference.networks.losses import compute_multiclass_crush_loss
from recrush.nn import losses as torch_losses
from recrush.sieve.rows.crush_training import EnergyTransform, compute_gate_loss
from tests.support.arrays import generate_normal_array

COPY_COUNT = 3
BATCH_SIZE = 12
INPUT_SIZE = 7
NUMBER_COUNT = 2
BATCHES = generate_normal_array(COPY_COUNT, BATCH_SIZE, INPUT_SIZE)


def build_stack(hidden_size, class_count):
    rng = np.random.default_rng(1)
    stack = GateStack(
        input_size=INPUT_SIZE,
        number_count=NUMBER_COUNT,
        hidden_size=hidden_size,
        class_count=class_count,
        copy_count=COPY_COUNT,
        rng=rng,
    )
    for parameter in stack.parameters.values():
        parameter[:] = rng.normal(size=parameter.shape) / 2
    return stack


def compute_torch_logits(parameters):
    batches = torch.from_numpy(BATCHES)
    steps = [
        (STEP_SLOPE * (batches[..., :NUMBER_COUNT] - threshold)).sigmoid() - 0.5
        for threshold in STEP_THRESHOLDS
    ]
    outputs = torch.cat([batches, *steps], 2) @ parameters["weights.0"] + parameters["biases.0"]
    if "weights.1" in parameters:
        outputs = outputs.relu() @ parameters["weights.1"] + parameters["biases.1"]
    return outputs


def assert_gradients_match(stack, loss_function, torch_loss_function):
    parameters = {
        name: torch.tensor(array, requires_grad=True) for name, array in stack.parameters.items()
    }
    expected_loss = torch_loss_function(compute_torch_logits(parameters))
    expected_loss.backward()

    loss, gradients = stack.compute_gradients(BATCHES, loss_function)

    assert loss == pytest.approx(expected_loss.item(), rel=1e-5)
    assert gradients.keys() == parameters.keys()
    for name, parameter in parameters.items():
        assert parameter.grad.any()
        np.testing.assert_allclose(gradients[name], parameter.grad.numpy(), atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("transform", "torch_transform", "margin"),
    [
        (EnergyTransform.SIGMOID, torch.sigmoid, 0.6),
        (EnergyTransform.SOFTPLUS, functional.softplus, 1.0),
    ],
)
def test_sieve_gradients_match_autograd(transform, torch_transform, margin):
    error_logits = generate_normal_array(COPY_COUNT, BATCH_SIZE, seed=2)

    def compute_torch_loss(logits):
        energies = torch_transform(logits[..., 0] + torch.from_numpy(error_logits))
        return torch_losses.compute_crush_loss(*energies.chunk(2, 1), margin)

    assert_gradients_match(
        build_stack(hidden_size=5, class_count=1),
        partial(compute_gate_loss, error_logits=error_logits, transform=transform, margin=margin),
        compute_torch_loss,
    )


@pytest.mark.parametrize("hidden_size", [0, 5])
def test_router_gradients_match_autograd(hidden_size):
    class_indices = np.random.default_rng(2).integers(-1, 4, (COPY_COUNT, BATCH_SIZE))

    def compute_torch_loss(logits):
        targets = torch.from_numpy(class_indices).flatten()
        return torch_losses.compute_multiclass_crush_loss(logits.flatten(0, 1), targets)

    assert_gradients_match(
        build_stack(hidden_size, class_count=4),
        partial(compute_multiclass_crush_loss, class_indices=class_indices),
        compute_torch_loss,
    )


def test_unstacked_gates_compute_the_logits_of_training():
    stack = build_stack(hidden_size=5, class_count=4)
    parameters = {name: torch.from_numpy(array) for name, array in stack.parameters.items()}

    logits = [
        gate.compute_logits(batch) for gate, batch in zip(stack.unstack(), BATCHES, strict=True)
    ]

    np.testing.assert_allclose(logits, compute_torch_logits(parameters), atol=1e-5)
