"""The denoising adversarial autoencoder (Shen et al., 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.base import DefaultHyperparameters, LossFunction
from recrush.nn.autoencoders.gaussian import GaussianPosterior
from recrush.nn.autoencoders.recurrent import LstmAutoencoderModule
from recrush.nn.autoencoders.sequence_base import delete_tokens
from recrush.training.optimizer import OptimizerSpec

DISCRIMINATOR_HIDDEN_SIZE = 512
# The discriminator shapes the aggregate posterior, so the KL term only has to widen each posterior.
KL_WEIGHT = 0.1


class AdversarialAutoencoder(LstmAutoencoderModule, tag="autoencoder.adversarial"):
    """An autoencoder whose latent vectors must fool a discriminator against N(0, I).

    With `variational`, the encoder is stochastic, which combines the VAE with the GAN.
    """

    DEFAULTS = DefaultHyperparameters(
        dimensions=32,
        epochs=20,
        batch_size=64,
        learning_rate=4e-3,
        max_gradient_norm=5,
        betas=(0.5, 0.999),
    )
    SUPPORTS_SAMPLING = True

    def __init__(
        self,
        vocabulary_size: int,
        length: int,
        dimensions: int,
        *,
        embedding: int = 128,
        hidden: int = 256,
        dropout: float = 0.1,
        noise: float = 0.3,
        weight: float = 10.0,
        variational: bool = False,
    ) -> None:
        """`noise` is the token deletion probability, and `weight` scales the generator loss."""
        super().__init__(
            vocabulary_size,
            length,
            dimensions,
            embedding=embedding,
            hidden=hidden,
            dropout=dropout,
            noise=noise,
            weight=weight,
            variational=variational,
        )
        self.deletion_probability = noise
        self.adversarial_weight = weight
        self.is_variational = variational
        self.posterior = GaussianPosterior(self.feature_size, dimensions)
        self.discriminator = nn.Sequential(
            nn.Linear(dimensions, DISCRIMINATOR_HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(DISCRIMINATOR_HIDDEN_SIZE, 1),
        )
        # The discriminator's step reuses the latent vectors of the autoencoder's step.
        self._last_latents = torch.empty(0, dimensions)

    def encode(self, batch: Tensor) -> Tensor:
        """Return the posterior means, shape (batch, dimensions)."""
        return self.posterior.mean(self._extract_features(batch))

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the denoising loss plus the non-saturating generator loss."""
        latents, denoising_loss = self._denoise_batch(batch)
        self._last_latents = latents.detach()
        generator_loss = functional.softplus(-self.discriminator(latents)).mean()
        return denoising_loss + self.adversarial_weight * generator_loss

    def compute_validation_loss(self, batch: Tensor) -> Tensor:
        """Return the denoising loss only: generator losses are not comparable across steps."""
        _, denoising_loss = self._denoise_batch(batch)
        return denoising_loss

    def compute_discriminator_loss(self, batch: object, progress: float) -> Tensor:
        """Return the loss of separating prior samples from the latest batch's latent vectors."""
        prior_logits = self.discriminator(torch.randn_like(self._last_latents))
        latent_logits = self.discriminator(self._last_latents)
        return functional.softplus(-prior_logits).mean() + functional.softplus(latent_logits).mean()

    def build_optimizers(
        self, loss_function: LossFunction, *extra_parameters: Tensor
    ) -> list[OptimizerSpec]:
        """Return the autoencoder's optimizer and then the discriminator's."""
        autoencoder_parameters = [
            parameter
            for name, parameter in self.named_parameters()
            if not name.startswith("discriminator.")
        ]
        discriminator_parameters = list(self.discriminator.parameters())
        return [
            self.build_optimizer(loss_function, [*autoencoder_parameters, *extra_parameters]),
            self.build_optimizer(self.compute_discriminator_loss, discriminator_parameters),
        ]

    def compute_metrics(self, batch: Tensor) -> dict[str, Tensor]:
        """Return the KL divergence of each text if the encoder is variational."""
        if not self.is_variational:
            return {}
        _, kl = self.posterior(self._extract_features(batch))
        return {"kl": kl.sum(1)}

    def _denoise_batch(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Return the latent vectors of the corrupted batch, and the loss of reconstructing it."""
        features = self._extract_features(delete_tokens(batch, self.deletion_probability))
        if not self.is_variational:
            latents = self.posterior.mean(features).float()
            return latents, self.compute_nll(latents, batch).mean()
        latents, kl = self.posterior(features)
        return latents, (self.compute_nll(latents, batch) + KL_WEIGHT * kl.sum(1)).mean()
