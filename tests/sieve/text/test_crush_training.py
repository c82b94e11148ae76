import numpy as np
import torch
from torch.nn.functional import softplus

from recrush.sieve.text import crush_training
from recrush.sieve.text.crush_training import GateBatch, compute_gate_loss, train_gate

POSITIVE_COUNT = 40


def generate_batch(signal):
    rng = np.random.default_rng(0)
    signs = np.repeat([1, -1], [POSITIVE_COUNT, 200])
    return GateBatch(
        errors=rng.uniform(0.2, 2, len(signs)),
        inputs=rng.normal(0, 0.3, (len(signs), len(signal))) + np.outer(signs, signal),
        log_norm_ratios=rng.normal(0, 0.5, len(signs)),
        weights=rng.uniform(0.5, 1, len(signs)),
        positive_count=POSITIVE_COUNT,
    )


def test_compute_gate_loss_matches_torch_autograd():
    batch = generate_batch([0.3, 0.1, 0])
    initial_weights = np.array([0.5, 1.0, 2.0])
    rng = np.random.default_rng(1)
    names = [*crush_training.PRIOR_PRECISIONS, "bias"]
    parameters = {name: rng.normal(size=3 if name == "log_weights" else 1) for name in names}
    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in parameters.items()}
    weights = torch.tensor(initial_weights) * (tensors["log_weights"] + tensors["log_scale"]).exp()
    exponent = crush_training.LENGTH_EXPONENT_STEP * tensors["length_exponent"]
    scores = (
        torch.tensor(batch.inputs) @ weights * torch.tensor(batch.log_norm_ratios).exp() ** exponent
    )
    floor = crush_training.INITIAL_ERROR_FLOOR * tensors["log_floor"].exp()
    energies = (torch.tensor(batch.errors) + floor) * (-scores - tensors["bias"]).exp()
    positives, negatives = energies.tensor_split([POSITIVE_COUNT])
    positive_weights, negative_weights = torch.tensor(batch.weights).tensor_split([POSITIVE_COUNT])
    power = crush_training.INVERSE_TEMPERATURE
    positive_losses = softplus(power * positives.log(), threshold=500)
    negative_losses = softplus(power * (1.5 / negatives).log(), threshold=500)
    expected = (
        crush_training.POSITIVE_WEIGHT * positive_losses @ positive_weights / positive_weights.sum()
        + negative_losses @ negative_weights / negative_weights.sum()
    )
    for name, precision in crush_training.PRIOR_PRECISIONS.items():
        expected = expected + precision / POSITIVE_COUNT / 2 * tensors[name].square().sum()
    expected.backward()

    loss, gradients = compute_gate_loss(parameters, initial_weights, batch, margin=1.5)

    np.testing.assert_allclose(loss, expected.item())
    for name, tensor in tensors.items():
        np.testing.assert_allclose(gradients[name], tensor.grad, err_msg=name)


def test_train_gate_favors_the_informative_input():
    gate = train_gate(generate_batch([0.3, 0]), np.ones(2), margin=None)

    informative_weight, noise_weight = gate.weights
    assert informative_weight > 2 * noise_weight > 0
