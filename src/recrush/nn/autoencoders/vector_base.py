"""The base class and the layers of autoencoders for fixed-size vectors."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from recrush.nn.autoencoders.base import AutoencoderModule
from recrush.nn.collators.base import INPUT_VARIANCE
from recrush.nn.matmul import matmul_transposed

NOMINAL_WORD_COUNT = 30  # the error of a bag of words is scaled to a text of this length
BAG_OF_WORDS_MARGIN_FACTOR = 1.5
DENSE_VECTOR_MARGIN_FACTOR = 4.0


class VectorAutoencoderModule(AutoencoderModule):
    """An autoencoder for batches of shape (batch, input_size).

    The reconstruction error is the squared error, or the softmax cross-entropy for bags of words.
    """

    def __init__(
        self, input_size: int, dimensions: int, is_bag_of_words: bool, **settings: float
    ) -> None:
        """Record the configuration, and select the margin for the type of input."""
        super().__init__(
            input_size=input_size,
            dimensions=dimensions,
            is_bag_of_words=is_bag_of_words,
            **settings,
        )
        self.input_size = input_size
        self.is_bag_of_words = is_bag_of_words
        self.margin_factor = (
            BAG_OF_WORDS_MARGIN_FACTOR if is_bag_of_words else DENSE_VECTOR_MARGIN_FACTOR
        )

    @property
    def baseline_energy(self) -> float:
        """The energy of predicting the uniform distribution or the mean vector."""
        return float(np.log(self.input_size + 1)) if self.is_bag_of_words else INPUT_VARIANCE

    def count_loss_terms(self, batch: Tensor) -> float:
        """Return the nominal word count or the vector size."""
        return NOMINAL_WORD_COUNT if self.is_bag_of_words else self.input_size

    def compute_errors(self, reconstruction: Tensor, batch: Tensor) -> Tensor:
        """Return the reconstruction error summed over each item, shape (batch,)."""
        if not self.is_bag_of_words:
            return (reconstruction.float() - batch).square().sum(1)
        target_probabilities = batch / batch.sum(1, keepdim=True).clamp(min=1e-9)
        log_probabilities = reconstruction.float().log_softmax(1)
        return -NOMINAL_WORD_COUNT * (target_probabilities * log_probabilities).sum(1)

    def compute_energy(self, batch: Tensor) -> Tensor:
        """Return the reconstruction error per element, shape (batch,)."""
        reconstruction = self.decode(self.encode(batch))
        return self.compute_errors(reconstruction, batch) / self.count_loss_terms(batch)

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the mean reconstruction error per item."""
        return self.compute_energy(batch).mean() * self.count_loss_terms(batch)


class _FastInferenceLinear(nn.Linear):
    """A linear layer that uses `matmul_transposed` in eval mode."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training:
            return super().forward(input)
        return matmul_transposed(input, self.weight) + self.bias


def build_mlp(layer_sizes: list[int]) -> nn.Sequential:
    """Return a multilayer perceptron with SiLU activations and a linear output layer."""
    layers: list[nn.Module] = []
    for input_size, output_size in pairwise(layer_sizes):
        layers += [_FastInferenceLinear(input_size, output_size), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


def apply_masking_noise(batch: Tensor, probability: float) -> Tensor:
    """Set each element to 0 with `probability`. Unlike dropout, do not rescale the others."""
    return batch * (torch.rand_like(batch) >= probability)
