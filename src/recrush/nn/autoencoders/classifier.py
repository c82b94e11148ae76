"""An autoencoder with a linear classifier on its latent vector (Zhang et al., 2017)."""

from typing import Any, Self

from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.base import AutoencoderModule
from recrush.nn.autoencoders.registry import AUTOENCODER_CLASSES, get_autoencoder_kind
from recrush.nn.network import Network
from recrush.training.optimizer import OptimizerSpec

MIN_RECONSTRUCTION_WEIGHT = 0.1  # the weight starts at 1
RECONSTRUCTION_WEIGHT_DECAY_RATE = 3  # per unit of training progress


class AutoencoderClassifier(Network, tag="network.classifier"):
    """A semi-supervised classifier that shares its encoder with an autoencoder of any kind."""

    def __init__(self, kind: str, autoencoder_config: dict[str, Any], class_count: int) -> None:
        """Create the autoencoder `AUTOENCODER_CLASSES[kind]` and the classification head."""
        super().__init__(kind=kind, autoencoder_config=autoencoder_config, class_count=class_count)
        self.autoencoder = AUTOENCODER_CLASSES[kind](**autoencoder_config)
        self.head = nn.Linear(self.autoencoder.dimensions, class_count)

    @classmethod
    def from_autoencoder(cls, autoencoder: AutoencoderModule, class_count: int) -> Self:
        """Return a classifier that contains `autoencoder` itself, not a copy."""
        classifier = cls(get_autoencoder_kind(autoencoder), autoencoder.config, class_count)
        classifier.autoencoder = autoencoder
        return classifier

    @property
    def baseline_energy(self) -> float:
        """The autoencoder's baseline energy."""
        return self.autoencoder.baseline_energy

    def compute_energy(self, batch: Tensor) -> Tensor:
        """Return the autoencoder's energy, shape (batch,)."""
        return self.autoencoder.compute_energy(batch)

    def compute_classification_loss(self, batch: Tensor, class_indices: Tensor) -> Tensor:
        """Return the mean cross-entropy of the classifier."""
        return functional.cross_entropy(self.head(self.autoencoder.encode(batch)), class_indices)

    def build_optimizers(self) -> list[OptimizerSpec]:
        """Return the optimizers for batches of [unlabeled items, labeled items, class indices]."""
        return self.autoencoder.build_optimizers(self._compute_joint_loss, *self.head.parameters())

    def _compute_joint_loss(self, batch: list[Tensor], progress: float) -> Tensor:
        """Return a mixture that anneals from the reconstruction to the classification loss."""
        unlabeled_batch, labeled_batch, class_indices = batch
        weight = max(MIN_RECONSTRUCTION_WEIGHT, 1 - RECONSTRUCTION_WEIGHT_DECAY_RATE * progress)
        reconstruction_loss = (
            self.autoencoder.compute_loss(unlabeled_batch)
            / self.autoencoder.count_loss_terms(unlabeled_batch)
            / self.baseline_energy
        )
        classification_loss = self.compute_classification_loss(labeled_batch, class_indices)
        return weight * reconstruction_loss + (1 - weight) * classification_loss
