"""The reconstruct-and-crush loss (Merdivan, Loghmani and Geist, 2017)."""

from torch import Tensor
from torch.nn import functional


def compute_crush_loss(
    positive_energies: Tensor, negative_energies: Tensor, margin: float
) -> Tensor:
    """Return the loss that lowers the energies of positives and raises those of negatives.

    Each class is averaged separately, so the class sizes do not matter.

    Args:
        positive_energies: Energies to minimize, of any shape.
        negative_energies: Energies to raise, of any shape.
        margin: The energy above which a negative has no loss. Choose it as a multiple of the
            network's `baseline_energy`.
    """
    return positive_energies.mean() + (margin - negative_energies).relu().mean()


def compute_multiclass_crush_loss(log_energies: Tensor, class_indices: Tensor) -> Tensor:
    """Return the loss that lowers an item's energy under its class and raises it under the others.

    The classes that reconstruct the item best get the largest gradient.

    Args:
        log_energies: Shape (item, class).
        class_indices: Shape (item,). An item with index -1 has no class, and is raised under all.
    """
    # The padding is the logit of "no class".
    return functional.cross_entropy(functional.pad(-log_energies, (1, 0)), class_indices + 1)
