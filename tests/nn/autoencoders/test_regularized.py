import pytest
import torch
from torch.autograd.functional import jacobian

from recrush.nn.autoencoders.regularized import (
    ContractiveAutoencoder,
    ReconstructionContractiveAutoencoder,
    SparseAutoencoder,
)


def compute_reconstruction_jacobian(module, point):
    return jacobian(lambda inputs: module.decode(module.encode(inputs)), point)


def test_sparse_penalty_is_zero_only_at_the_target_activation():
    module = SparseAutoencoder(3, 2, is_bag_of_words=False, activity=0.05)

    on_target = torch.tensor([[0.0, 0.05], [0.1, 0.05]])
    assert module.compute_penalty(on_target) == pytest.approx(0, abs=1e-6)
    assert module.compute_penalty(torch.tensor([[0.05, 0.06]])) > 0
    assert module.compute_penalty(torch.zeros(1, 2)).isfinite()


def test_contractive_penalty_equals_the_encoder_jacobian_norm():
    module = ContractiveAutoencoder(5, 7, is_bag_of_words=False, weight=2.0)
    point = torch.randn(1, 5)

    expected = 2.0 * jacobian(module.encode, point).square().sum()

    torch.testing.assert_close(module.compute_penalty(module.encode(point)), expected)


def test_reconstruction_contractive_penalty_equals_the_reconstruction_jacobian_norm():
    module = ReconstructionContractiveAutoencoder(5, 7, is_bag_of_words=False, noise=0.3)
    point = torch.randn(1, 5)

    expected = 0.3**2 * compute_reconstruction_jacobian(module, point).square().sum()

    torch.testing.assert_close(module.compute_penalty(module.encode(point)), expected)


def test_reconstruction_contractive_optimum_equals_the_gaussian_denoiser():
    # Logistic units are nearly linear on small inputs, where the optimal map is C / (C + noise²).
    noise = 0.01
    points = torch.randn(500, 2) * torch.tensor([0.02, 0.005])
    points -= points.mean(0)
    module = ReconstructionContractiveAutoencoder(2, 2, is_bag_of_words=False, noise=noise)
    module.encoder.bias.requires_grad_(False).zero_()
    del module.decoder_bias
    solver = torch.optim.LBFGS([module.encoder.weight], max_iter=100, line_search_fn="strong_wolfe")

    def compute_loss():
        solver.zero_grad()
        module.decoder_bias = -module.encoder.weight.sum(0) / 2  # maps 0 to 0
        loss = 1e4 * module.compute_loss(points)
        loss.backward()
        return loss

    solver.step(compute_loss)

    covariance = points.T.cov(correction=0)
    expected = covariance @ torch.linalg.inv(covariance + noise**2 * torch.eye(2))
    actual = compute_reconstruction_jacobian(module, torch.zeros(2))
    torch.testing.assert_close(actual, expected, atol=0.01, rtol=0)
