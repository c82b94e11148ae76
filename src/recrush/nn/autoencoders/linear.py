"""The linear autoencoder, whose optimal weights span the principal subspace."""

import torch
from torch import Tensor, nn

from recrush.inference.networks.pca import compute_principal_axes
from recrush.nn.autoencoders.base import DefaultHyperparameters, TrainingStage
from recrush.nn.autoencoders.vector_base import VectorAutoencoderModule


class LinearAutoencoder(VectorAutoencoderModule, tag="autoencoder.linear"):
    """PCA as an autoencoder."""

    DEFAULTS = DefaultHyperparameters(dimensions=32, epochs=0, batch_size=128, learning_rate=1e-3)

    def __init__(self, input_size: int, dimensions: int, is_bag_of_words: bool) -> None:
        """Create the layers, whose weights `initialize_from_batch` then sets."""
        # Bags of words also get the squared error, because a softmax output is not linear.
        super().__init__(input_size, dimensions, is_bag_of_words=False)
        self.encoder = nn.Linear(input_size, dimensions)
        self.decoder = nn.Linear(dimensions, input_size)

    @torch.no_grad()
    def initialize_from_batch(self, batch: Tensor) -> None:
        """Set the weights to the principal axes of `batch`."""
        _, principal_axes = compute_principal_axes(batch.cpu().numpy(), self.dimensions)
        axes = batch.new_tensor(principal_axes)  # (dimensions, input_size)
        mean = batch.mean(0)
        self.encoder.weight.copy_(axes)
        self.encoder.bias.copy_(-axes @ mean)
        self.decoder.weight.copy_(axes.T)
        self.decoder.bias.copy_(mean)

    def build_stages(self) -> list[TrainingStage]:
        """Return no stages: the initial weights are optimal."""
        return []

    def encode(self, batch: Tensor) -> Tensor:
        """Return the coordinates on the principal axes."""
        return self.encoder(batch)

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return the points of the principal subspace with these coordinates."""
        return self.decoder(latents)
