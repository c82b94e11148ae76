"""A convolutional autoencoder for small color images, trained from scratch."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.network import Network


class ConvolutionalNetwork(Network, tag="network.convolutional"):
    """Reconstructs standardized RGB images at half their resolution.

    A batch has the shape (batch, image_size * image_size * 3).
    """

    def __init__(self, image_size: int, channels: list[int], hidden_size: int) -> None:
        """Create one convolution with stride 2 for each entry of `channels`."""
        super().__init__(image_size=image_size, channels=channels, hidden_size=hidden_size)
        self.image_size = image_size
        layers: list[nn.Module] = []
        for in_channels, out_channels in pairwise([3, *channels]):
            convolution = nn.Conv2d(in_channels, out_channels, kernel_size=3, stride=2, padding=1)
            layers += [convolution, nn.BatchNorm2d(out_channels), nn.ReLU()]
        feature_size = channels[-1] * (image_size >> len(channels)) ** 2
        self.encoder = nn.Sequential(
            *layers, nn.Flatten(), nn.Linear(feature_size, hidden_size), nn.ReLU()
        )
        self.decoder = nn.Linear(hidden_size, 3 * (image_size // 2) ** 2)

    @property
    def baseline_energy(self) -> float:
        """The variance of the standardized pixels."""
        return 1.0

    @property
    def input_size(self) -> int:
        """The number of values in an image."""
        return 3 * self.image_size**2

    @torch.inference_mode()
    def compute_energies(self, batch: np.ndarray) -> np.ndarray:
        """Return `score_batch` for a NumPy array, as a `RowNetwork` does."""
        return self.score_batch(torch.from_numpy(batch)).numpy()

    def compute_energy(self, batch: Tensor) -> Tensor:
        """Return the mean squared error against the downsampled image, shape (batch,)."""
        images = batch.view(-1, self.image_size, self.image_size, 3).permute(0, 3, 1, 2)
        target = functional.avg_pool2d(images, 2).flatten(1)
        return (self.decoder(self.encoder(images)).float() - target).square().mean(1)
