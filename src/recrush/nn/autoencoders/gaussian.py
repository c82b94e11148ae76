"""The diagonal Gaussian posterior of a VAE, and the KL term that prevents posterior collapse."""

import torch
from torch import Tensor, nn

KL_ANNEALING_FRACTION = 0.3  # of training, over which the KL weight rises from 0 to 1
MIN_LOG_VARIANCE = -20
MAX_LOG_VARIANCE = 10


class GaussianPosterior(nn.Module):
    """Maps encoder features to a diagonal Gaussian distribution over latent vectors."""

    def __init__(self, feature_size: int, dimensions: int) -> None:
        """Create the projections to the mean and to the log-variance."""
        super().__init__()
        self.mean = nn.Linear(feature_size, dimensions)
        self.log_variance = nn.Linear(feature_size, dimensions)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return a sample and its KL divergence from N(0, I), both (batch, dimensions)."""
        mean = self.mean(features).float()
        log_variance = self.log_variance(features).float().clamp(MIN_LOG_VARIANCE, MAX_LOG_VARIANCE)
        latents = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        kl = (mean.square() + log_variance.exp() - 1 - log_variance) / 2
        return latents, kl


def compute_free_bits_kl(kl: Tensor, free_nats: float, progress: float) -> Tensor:
    """Return the annealed KL loss with free bits.

    Args:
        kl: KL divergences, shape (batch, dimensions).
        free_nats: Total divergence that is not penalized, divided equally among the dimensions.
        progress: Fraction of training completed.
    """
    kl_per_dimension = kl.mean(0).clamp(min=free_nats / kl.shape[1])
    kl_weight = min(1.0, progress / KL_ANNEALING_FRACTION)
    return kl_weight * kl_per_dimension.sum()
