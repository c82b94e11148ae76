"""Single-layer autoencoders with logistic units and tied weights, under four regularizers."""

import torch
from torch import Tensor, nn

from recrush.nn.autoencoders.base import DefaultHyperparameters
from recrush.nn.autoencoders.vector_base import VectorAutoencoderModule, apply_masking_noise

ACTIVATION_EPSILON = 1e-6


class TiedAutoencoderModule(VectorAutoencoderModule):
    """Computes h = sigmoid(Wx + b) and reconstructs x as Wᵀh + c."""

    DEFAULTS = DefaultHyperparameters(dimensions=256, epochs=60, batch_size=128, learning_rate=5e-3)

    def __init__(
        self, input_size: int, dimensions: int, is_bag_of_words: bool, **settings: float
    ) -> None:
        """Create W and b, which are the encoder's, and the decoder's bias c."""
        super().__init__(input_size, dimensions, is_bag_of_words, **settings)
        self.encoder = nn.Linear(input_size, dimensions)
        self.decoder_bias = nn.Parameter(torch.zeros(input_size))

    def encode(self, batch: Tensor) -> Tensor:
        """Return the hidden activations, in (0, 1), shape (batch, dimensions)."""
        return self.encoder(batch).float().sigmoid()

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return vectors or word logits, shape (batch, input_size)."""
        return latents @ self.encoder.weight + self.decoder_bias

    def compute_penalty(self, latents: Tensor) -> Tensor:
        """Return the weighted regularization term, a scalar."""
        return latents.new_zeros(())

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the reconstruction loss plus the penalty."""
        latents = self.encode(batch)
        reconstruction_loss = self.compute_errors(self.decode(latents), batch).mean()
        return reconstruction_loss + self.compute_penalty(latents)


class SparseAutoencoder(TiedAutoencoderModule, tag="autoencoder.sparse"):
    """Keeps the mean activation of each hidden unit near `activity`."""

    def __init__(
        self,
        input_size: int,
        dimensions: int,
        is_bag_of_words: bool,
        *,
        activity: float = 0.05,
        weight: float = 3.0,
    ) -> None:
        """`activity` is the target mean activation, and `weight` scales the penalty."""
        super().__init__(input_size, dimensions, is_bag_of_words, activity=activity, weight=weight)
        self.target_activation = activity
        self.penalty_weight = weight

    @torch.no_grad()
    def initialize_from_batch(self, batch: Tensor) -> None:
        """Set the encoder's bias so that the units start near the target activation."""
        target_logit = torch.tensor(self.target_activation).logit(ACTIVATION_EPSILON)
        self.encoder.bias.fill_(float(target_logit))

    def compute_penalty(self, latents: Tensor) -> Tensor:
        """Return the Bernoulli KL divergence between the target and the mean activations."""
        actual = latents.mean(0).clamp(ACTIVATION_EPSILON, 1 - ACTIVATION_EPSILON)  # (dimensions,)
        target = torch.full_like(actual, self.target_activation)
        kl = target.xlogy(target / actual) + (1 - target).xlogy((1 - target) / (1 - actual))
        return self.penalty_weight * kl.sum()


class DenoisingAutoencoder(TiedAutoencoderModule, tag="autoencoder.denoising"):
    """Reconstructs an input of which a fraction `noise` is masked."""

    def __init__(
        self, input_size: int, dimensions: int, is_bag_of_words: bool, *, noise: float = 0.3
    ) -> None:
        """`noise` is the probability that an input element is set to 0."""
        super().__init__(input_size, dimensions, is_bag_of_words, noise=noise)
        self.mask_probability = noise

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the loss of reconstructing the clean batch from a corrupted one."""
        latents = self.encode(apply_masking_noise(batch, self.mask_probability))
        return self.compute_errors(self.decode(latents), batch).mean()


class ContractiveAutoencoder(TiedAutoencoderModule, tag="autoencoder.contractive"):
    """Penalizes the sensitivity of the encoder to its input (Rifai et al., 2011)."""

    def __init__(
        self, input_size: int, dimensions: int, is_bag_of_words: bool, *, weight: float = 1.0
    ) -> None:
        """`weight` scales the penalty."""
        super().__init__(input_size, dimensions, is_bag_of_words, weight=weight)
        self.penalty_weight = weight

    def compute_penalty(self, latents: Tensor) -> Tensor:
        """Return the squared Frobenius norm of the encoder's Jacobian, in closed form."""
        squared_derivatives = (latents * (1 - latents)).square()  # (batch, dimensions)
        squared_row_norms = self.encoder.weight.square().sum(1)  # (dimensions,)
        return self.penalty_weight * (squared_derivatives * squared_row_norms).sum(1).mean()


class ReconstructionContractiveAutoencoder(
    TiedAutoencoderModule, tag="autoencoder.reconstruction_contractive"
):
    """Penalizes the sensitivity of the reconstruction to the input (Alain and Bengio, 2014).

    The penalty approximates Gaussian input noise with the standard deviation `noise`.
    """

    def __init__(
        self, input_size: int, dimensions: int, is_bag_of_words: bool, *, noise: float = 0.3
    ) -> None:
        """The square of `noise` scales the penalty."""
        super().__init__(input_size, dimensions, is_bag_of_words, noise=noise)
        self.noise_std = noise

    def compute_penalty(self, latents: Tensor) -> Tensor:
        """Return the squared Frobenius norm of the reconstruction's Jacobian, in closed form."""
        derivatives = latents * (1 - latents)  # (batch, dimensions)
        gram_matrix = self.encoder.weight @ self.encoder.weight.T  # (dimensions, dimensions)
        squared_norms = (derivatives @ gram_matrix.square() * derivatives).sum(1)  # (batch,)
        return self.noise_std**2 * squared_norms.mean()
