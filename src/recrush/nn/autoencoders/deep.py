"""The deep autoencoder (Hinton and Salakhutdinov, 2006), deterministic and variational."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.base import DefaultHyperparameters, TrainingStage
from recrush.nn.autoencoders.gaussian import GaussianPosterior, compute_free_bits_kl
from recrush.nn.autoencoders.linear import LinearAutoencoder
from recrush.nn.autoencoders.vector_base import (
    VectorAutoencoderModule,
    apply_masking_noise,
    build_mlp,
)

TEACHER_DIMENSIONS = 32  # of the PCA that defines the target neighborhoods of bags of words
TEACHER_INVERSE_TEMPERATURE = 15.0
CAUCHY_KERNEL_SCALE = 0.02  # of the neighborhoods in the latent space, as a cosine distance
SELF_SIMILARITY_PENALTY = 1e4  # removes an item from its own neighborhood
LATENT_NOISE_STEP_FRACTION = 0.4
FINE_TUNING_STEP_FRACTION = 0.6
MIN_OUTPUT_VARIANCE = 1e-4


class DeepAutoencoder(VectorAutoencoderModule, tag="autoencoder.deep"):
    """Symmetric multilayer perceptrons around a linear bottleneck.

    For dense vectors, the perceptrons learn a residual over a linear autoencoder that is
    initialized by PCA, which replaces layer-wise pretraining.

    Bags of words are retrieved by the cosine similarity of their latent vectors, which the
    reconstruction loss does not constrain. For them, the linear autoencoder is a frozen teacher:
    it defines the target neighborhoods of a t-SNE-like loss with the weight `neighbours`.
    """

    DEFAULTS = DefaultHyperparameters(
        dimensions=32, epochs=40, batch_size=256, learning_rate=3e-3, weight_decay=0.1
    )

    def __init__(
        self,
        input_size: int,
        dimensions: int,
        is_bag_of_words: bool,
        *,
        hidden: int = 512,
        noise: float = 0.5,
        neighbours: float = 0.3,
    ) -> None:
        """`noise` is the input masking probability for bags of words, or else the latent noise."""
        super().__init__(
            input_size,
            dimensions,
            is_bag_of_words,
            hidden=hidden,
            noise=noise,
            neighbours=neighbours,
        )
        self.noise = noise
        self.neighborhood_weight = neighbours
        layer_sizes = [input_size, hidden, (hidden + 1) // 2, dimensions]
        self.encoder = build_mlp(layer_sizes)
        self.decoder = build_mlp(layer_sizes[::-1])
        linear_dimensions = TEACHER_DIMENSIONS if is_bag_of_words else dimensions
        self.linear = LinearAutoencoder(input_size, linear_dimensions, is_bag_of_words)
        self.linear.requires_grad_(not is_bag_of_words)

    @torch.no_grad()
    def initialize_from_batch(self, batch: Tensor) -> None:
        """Fit the linear autoencoder and, for dense vectors, set the residual to 0."""
        self.linear.initialize_from_batch(batch)
        if not self.is_bag_of_words:
            for parameter in (*self.encoder[-1].parameters(), *self.decoder[-1].parameters()):
                parameter.zero_()

    def encode(self, batch: Tensor) -> Tensor:
        """Return the latent vectors, shape (batch, dimensions)."""
        if self.is_bag_of_words:
            return self.encoder(batch)
        return self.encoder(batch) + self.linear.encode(batch)

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return vectors or word logits, shape (batch, input_size)."""
        if self.is_bag_of_words:
            return self.decoder(latents)
        return self.decoder(latents) + self.linear.decode(latents)

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the reconstruction loss, plus the neighborhood loss for bags of words."""
        if not self.is_bag_of_words:
            return super().compute_loss(batch)
        noise = self.noise if self.training else 0.0
        latents = self.encode(apply_masking_noise(batch, noise) / (1 - noise))
        with torch.autocast(batch.device.type, enabled=False):
            neighborhood_loss = self._compute_neighborhood_loss(latents, batch)
        reconstruction_loss = self.compute_errors(self.decode(latents), batch).mean()
        return reconstruction_loss + self.neighborhood_weight * neighborhood_loss

    def build_stages(self) -> list[TrainingStage]:
        """Return the stages. Fine-tuning is kept only as far as it lowers the validation loss."""
        if self.is_bag_of_words:
            return super().build_stages()
        noisy_optimizers = self.build_optimizers(self._compute_latent_noise_loss)
        clean_optimizers = self.build_optimizers(self.compute_loss)
        return [
            TrainingStage("Training", noisy_optimizers, LATENT_NOISE_STEP_FRACTION),
            TrainingStage("Fine-tuning", clean_optimizers, FINE_TUNING_STEP_FRACTION),
        ]

    def _compute_neighborhood_loss(self, latents: Tensor, batch: Tensor) -> Tensor:
        """Return the cross-entropy between the teacher's and the latent neighbor distributions."""
        diagonal = torch.eye(len(batch), device=batch.device) * SELF_SIMILARITY_PENALTY
        teacher_similarities = _compute_cosine_similarities(self.linear.encode(batch))
        targets = (TEACHER_INVERSE_TEMPERATURE * teacher_similarities - diagonal).softmax(1)
        distances = (1 - _compute_cosine_similarities(latents.float())).clamp(min=0)
        logits = -(distances / CAUCHY_KERNEL_SCALE).log1p() - diagonal  # (batch, batch)
        return functional.cross_entropy(logits, targets) * self.count_loss_terms(batch)

    def _compute_latent_noise_loss(self, batch: Tensor, progress: float) -> Tensor:
        """Return the loss with noise on the decoder's input, which prevents memorization."""
        latents = self.encode(batch).float()
        noise = self.noise * latents.detach().std(correction=0) * torch.randn_like(latents)
        reconstruction = self.decoder(latents + noise) + self.linear.decode(latents)
        return self.compute_errors(reconstruction, batch).mean()


class DeepVAE(VectorAutoencoderModule, tag="autoencoder.vae"):
    """A VAE whose output variance is the batch's mean error, so the KL weight needs no tuning."""

    DEFAULTS = DefaultHyperparameters(
        dimensions=16, epochs=100, batch_size=128, learning_rate=2e-3, weight_decay=0.1
    )
    SUPPORTS_SAMPLING = True

    def __init__(
        self,
        input_size: int,
        dimensions: int,
        is_bag_of_words: bool,
        *,
        hidden: int = 512,
        free_nats: float = 2.0,
    ) -> None:
        """Create perceptrons whose hidden layers have `hidden` and half as many units."""
        super().__init__(
            input_size, dimensions, is_bag_of_words, hidden=hidden, free_nats=free_nats
        )
        self.free_nats = free_nats
        feature_size = (hidden + 1) // 2
        self.encoder = nn.Sequential(build_mlp([input_size, hidden, feature_size]), nn.SiLU())
        self.posterior = GaussianPosterior(feature_size, dimensions)
        self.decoder = build_mlp([dimensions, feature_size, hidden, input_size])

    def encode(self, batch: Tensor) -> Tensor:
        """Return the posterior means, shape (batch, dimensions)."""
        return self.posterior.mean(self.encoder(batch))

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return vectors or word logits, shape (batch, input_size)."""
        return self.decoder(latents)

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the negative ELBO, up to a constant, with free bits."""
        latents, kl = self.posterior(self.encoder(batch))
        error = self.compute_errors(self.decode(latents), batch).mean()
        output_variance = error / self.input_size + MIN_OUTPUT_VARIANCE
        nll = self.input_size / 2 * output_variance.log()
        return nll + compute_free_bits_kl(kl, self.free_nats, progress)

    def compute_metrics(self, batch: Tensor) -> dict[str, Tensor]:
        """Return the KL divergence of each item."""
        _, kl = self.posterior(self.encoder(batch))
        return {"kl": kl.sum(1)}


def _compute_cosine_similarities(vectors: Tensor) -> Tensor:
    """Return the pairwise cosine similarities, shape (batch, batch)."""
    unit_vectors = functional.normalize(vectors)
    return unit_vectors @ unit_vectors.T
