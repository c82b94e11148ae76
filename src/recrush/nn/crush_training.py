"""Train a sieve's custom network with the crush loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from recrush.nn.autoencoders.base import AutoencoderModule
from recrush.nn.collators.base import Collator
from recrush.nn.collators.vectors import VectorCollator
from recrush.nn.losses import compute_crush_loss
from recrush.nn.network import Network
from recrush.nn.network_factory import NetworkFactory
from recrush.training.config import TrainerConfig
from recrush.training.optimizer import OptimizerSpec
from recrush.training.trainer import Phase


@dataclass(frozen=True)
class CrushHyperparameters:
    """The training settings of a custom network. An autoencoder has its own optimizers and margin.

    Attributes:
        batch_size: The number of positives in a batch, and of negatives if there are any.
        learning_rate: For images and word sequences.
        vector_learning_rate: For vectors, whose networks are small and tolerate larger steps.
        weight_decay: For all trainable weights.
        margin_factor: The default margin, as a multiple of the network's baseline energy.
    """

    batch_size: int = 50
    learning_rate: float = 1e-3
    vector_learning_rate: float = 5e-3
    weight_decay: float = 0.1
    margin_factor: float = 8.0


HYPERPARAMETERS = CrushHyperparameters()


def train_fold_model(
    factory: NetworkFactory,
    dataset: object,
    *,
    positive_indices: np.ndarray,
    negative_indices: np.ndarray,
    margin: float | None,
    config: TrainerConfig,
) -> Network:
    """Build a network and train it on those items of `dataset`, which its collator encoded."""
    with config.seed_rng():
        network = factory.build_network(positive_indices)
    item_count = len(positive_indices) + len(negative_indices)
    step_count = config.steps or factory.step_range.clip_step_count(item_count)
    phase = build_crush_phase(
        network, factory.collator, dataset, positive_indices, negative_indices, step_count, margin
    )
    config.train_network(network, [phase])
    return network


def build_crush_phase(
    network: Network,
    collator: Collator,
    dataset: object,
    positive_indices: np.ndarray,
    negative_indices: np.ndarray,
    step_count: int,
    margin: float | None,
) -> Phase:
    """Return a phase whose batches have positives first, followed by negatives if there are any."""
    loss = _CrushLoss(network, margin, has_negatives=len(negative_indices) > 0)
    if isinstance(network, AutoencoderModule):
        optimizers = network.build_optimizers(partial(loss.compute_with_own_loss, network))
    else:
        learning_rate = HYPERPARAMETERS.learning_rate
        if isinstance(collator, VectorCollator):
            learning_rate = HYPERPARAMETERS.vector_learning_rate
        parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        optimizers = [
            OptimizerSpec(
                parameters, loss.compute_loss, learning_rate, HYPERPARAMETERS.weight_decay
            )
        ]
    batches = _iter_batches(collator, dataset, [positive_indices, negative_indices])
    return Phase("Training", step_count, batches, optimizers)


@dataclass(frozen=True)
class _CrushLoss:
    network: Network
    margin: float | None
    has_negatives: bool

    def compute_loss(self, batch: Tensor, progress: float) -> Tensor:
        """Return the crush loss, or the reconstruction loss if there are no negatives."""
        if not self.has_negatives:
            return self.network.compute_loss(batch)
        energies = self.network.compute_energy(batch)
        positive_energies, negative_energies = energies.split(HYPERPARAMETERS.batch_size)
        return compute_crush_loss(positive_energies, negative_energies, self._get_margin())

    def compute_with_own_loss(
        self, autoencoder: AutoencoderModule, batch: Tensor, progress: float
    ) -> Tensor:
        """Add the autoencoder's own loss on the positives, to retain its noise and penalties."""
        positives = batch[: HYPERPARAMETERS.batch_size]
        loss = autoencoder.compute_loss(positives, progress)
        loss = loss / autoencoder.count_loss_terms(positives)
        return loss + self.compute_loss(batch, progress) if self.has_negatives else loss

    def _get_margin(self) -> float:
        factor = HYPERPARAMETERS.margin_factor
        if isinstance(self.network, AutoencoderModule):
            factor = self.network.margin_factor
        return self.margin or factor * self.network.baseline_energy


def _iter_batches(
    collator: Collator, dataset: object, index_groups: list[np.ndarray]
) -> Iterator[Tensor]:
    """Yield batches indefinitely, with the same number of items from each nonempty group."""
    groups = [torch.from_numpy(indices) for indices in index_groups if len(indices)]
    shape = (HYPERPARAMETERS.batch_size,)
    while True:
        indices = torch.cat([group[torch.randint(len(group), shape)] for group in groups])
        yield collator.sample_batch(dataset, indices)
