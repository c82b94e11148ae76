"""Train each fold's convolutional autoencoder on raw pixels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recrush.data.image_embedding import SCRATCH_IMAGE_SIZE
from recrush.inference.batch_sampling import ClassWeights
from recrush.nn.convolutional import ConvolutionalNetwork
from recrush.nn.losses import compute_crush_loss
from recrush.training.config import TrainerConfig
from recrush.training.optimizer import OptimizerSpec
from recrush.training.trainer import Phase


@dataclass(frozen=True)
class PixelHyperparameters:
    """The hyperparameters of the convolutional autoencoders."""

    step_count: int = 700
    batch_size: int = 32  # per class
    learning_rate: float = 3e-3
    weight_decay: float = 0.1
    channels: tuple[int, ...] = (32, 64, 64)
    hidden_size: int = 128
    margin: float = 2.0  # times the baseline energy
    max_shift: int = 3  # in pixels, for augmentation


HYPERPARAMETERS = PixelHyperparameters()


def train_pixel_models(
    inputs: np.ndarray, weights: ClassWeights, margin: float | None, config: TrainerConfig
) -> list[ConvolutionalNetwork]:
    """Train one network per fold on flattened RGB images, shape (image, height * width * 3).

    A `margin` of None selects the default.
    """
    images = torch.from_numpy(inputs).view(-1, SCRATCH_IMAGE_SIZE, SCRATCH_IMAGE_SIZE, 3)
    return [
        _train_pixel_model(images, torch.tensor(positive), torch.tensor(negative), margin, config)
        for positive, negative in zip(weights.positive.T, weights.negative.T, strict=True)
    ]


def _train_pixel_model(
    images: Tensor,
    positive_weights: Tensor,
    negative_weights: Tensor,
    margin: float | None,
    config: TrainerConfig,
) -> ConvolutionalNetwork:
    params = HYPERPARAMETERS
    with config.seed_rng():
        network = ConvolutionalNetwork(
            SCRATCH_IMAGE_SIZE, list(params.channels), params.hidden_size
        )
    class_weights = [weights for weights in (positive_weights, negative_weights) if weights.any()]
    margin = margin or params.margin * network.baseline_energy

    def iter_batches() -> Iterator[Tensor]:
        while True:
            indices = [
                weights.multinomial(params.batch_size, replacement=True)
                for weights in class_weights
            ]
            shifts = torch.randint(-params.max_shift, params.max_shift + 1, (2,)).tolist()
            batch = images[torch.cat(indices)].roll(shifts, (1, 2))
            if torch.rand(()) < 0.5:
                batch = batch.flip(2)
            yield batch.flatten(1)

    def compute_loss(batch: Tensor, progress: float) -> Tensor:
        if len(class_weights) == 1:
            return network.compute_loss(batch)
        positive_energies, negative_energies = network.compute_energy(batch).split(
            params.batch_size
        )
        return compute_crush_loss(positive_energies, negative_energies, margin)

    optimizer = OptimizerSpec(
        list(network.parameters()), compute_loss, params.learning_rate, params.weight_decay
    )
    phase = Phase("Training", params.step_count, iter_batches(), [optimizer])
    config.train_network(network, [phase])
    return network
