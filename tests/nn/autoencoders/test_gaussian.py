import torch
from torch.distributions import Normal, kl_divergence

from recrush.nn.autoencoders.gaussian import GaussianPosterior, compute_free_bits_kl


def test_posterior_kl_equals_the_divergence_from_the_standard_normal():
    posterior = GaussianPosterior(feature_size=4, dimensions=3)
    features = torch.randn(5, 4)
    distribution = Normal(posterior.mean(features), (posterior.log_variance(features) / 2).exp())

    _, kl = posterior(features)

    torch.testing.assert_close(kl, kl_divergence(distribution, Normal(0, 1)))


def test_free_bits_kl_is_at_least_free_nats_after_annealing():
    assert compute_free_bits_kl(torch.zeros(5, 3), free_nats=6, progress=1) == 6


def test_free_bits_kl_is_zero_before_annealing():
    assert compute_free_bits_kl(torch.rand(5, 3), free_nats=0, progress=0) == 0
