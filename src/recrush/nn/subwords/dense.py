"""A denoising autoencoder for standardized vectors, and the layers that it is made of."""

from typing import Self

import torch
from torch import Tensor, nn

from recrush.nn.network import Network

NOISE_POOL_ROWS = 4096


class Affine(nn.Module):
    """`nn.Linear` with a transposed weight matrix, as format 1 stores it."""

    def __init__(self, input_size: int, output_size: int) -> None:
        """Initialize the weights uniformly, and the bias to zero."""
        super().__init__()
        weight = torch.empty(input_size, output_size).uniform_(-1, 1) / input_size**0.5
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(output_size))

    def forward(self, batch: Tensor) -> Tensor:
        """Return `batch @ weight + bias`."""
        product = batch @ self.weight
        return product.add_(self.bias.to(product.dtype))


class GaussianNoise(nn.Module):
    """Additive noise that applies only in training mode."""

    def __init__(self, stds: list[float]) -> None:
        """Store the standard deviation of the noise on each input dimension."""
        super().__init__()
        self.stds = stds
        self._pool: Tensor | None = None

    def forward(self, batch: Tensor) -> Tensor:
        """Return `batch` with noise in training mode, and unchanged otherwise."""
        if not self.training:
            return batch
        # New samples would cost as much as the training step. A random slice of a pool works
        # equally well.
        pool_rows = NOISE_POOL_ROWS + len(batch)
        if self._pool is None or len(self._pool) < pool_rows:
            noise = torch.randn(pool_rows, batch.shape[1], device=batch.device)
            self._pool = noise * batch.new_tensor(self.stds)
        start = int(torch.randint(NOISE_POOL_ROWS, ()))
        return batch + self._pool.narrow(0, start, len(batch))

    def train(self, mode: bool = True) -> Self:
        """Set the mode, and release the noise pool."""
        self._pool = None
        return super().train(mode)


class DenseAutoencoder(Network, tag="network.subword_dense"):
    """A denoising autoencoder with one hidden layer."""

    def __init__(self, noise_stds: list[float], hidden_size: int = 64) -> None:
        """Build the layers. `noise_stds` has the training noise of each input dimension."""
        super().__init__(noise_stds=noise_stds, hidden_size=hidden_size)
        self.noise = GaussianNoise(noise_stds)
        self.encoder = Affine(len(noise_stds), hidden_size)
        self.decoder = Affine(hidden_size, len(noise_stds))

    @property
    def baseline_energy(self) -> float:
        """The variance of a standardized input."""
        return 1.0

    def compute_energy(self, batch: Tensor) -> Tensor:
        """Return the mean squared reconstruction error, shape (batch,)."""
        reconstruction = self.decoder(self.encoder(self.noise(batch)).relu_()).float()
        return torch.linalg.vector_norm(reconstruction - batch, dim=1) ** 2 / batch.shape[1]
