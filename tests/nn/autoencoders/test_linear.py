import pytest
import torch

from recrush.nn.autoencoders.linear import LinearAutoencoder


def test_initialize_from_batch_finds_the_principal_subspace():
    points = torch.randn(300, 6) @ torch.randn(6, 6)
    module = LinearAutoencoder(6, 2, is_bag_of_words=False)
    eigenvalues, eigenvectors = torch.linalg.eigh(points.T.cov(correction=0))
    principal_axes = eigenvectors[:, -2:]

    module.initialize_from_batch(points)

    decoder_weight = module.decoder.weight.detach()
    projector = decoder_weight @ torch.linalg.pinv(decoder_weight)
    torch.testing.assert_close(projector, principal_axes @ principal_axes.T, atol=1e-3, rtol=0)
    discarded_variance = eigenvalues[:-2].sum().item()
    assert module.compute_loss(points).item() == pytest.approx(discarded_variance, rel=1e-3)
