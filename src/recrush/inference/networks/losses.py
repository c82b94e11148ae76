"""The reconstruct-and-crush losses with their gradients. `nn.losses` has them in PyTorch."""

import numpy as np


def compute_crush_loss(
    energies: np.ndarray, positive_count: int, margin: float
) -> tuple[float, np.ndarray]:
    """Return the loss that lowers positives and raises negatives, and its gradient.

    Args:
        energies: Shape (fold, batch). Each class is averaged separately.
        positive_count: The number of leading items of each batch that are positives.
        margin: The energy above which a negative has no loss.
    """
    positives = energies[:, :positive_count]
    shortfalls = (margin - energies[:, positive_count:]).clip(min=0)
    gradient = np.empty_like(energies)
    gradient[:, :positive_count] = 1 / positives.size
    gradient[:, positive_count:] = (shortfalls > 0) / -shortfalls.size
    return float(positives.mean() + shortfalls.mean()), gradient


def compute_multiclass_crush_loss(
    log_energies: np.ndarray, class_indices: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the loss that lowers an item's energy under its class only, and its gradient.

    It is the cross-entropy of the negated log energies and a logit of 0 for "no class".

    Args:
        log_energies: Shape (..., class).
        class_indices: Shape (...). An item with index -1 has no class, and is raised under all.
    """
    rows = log_energies.reshape(class_indices.size, -1)
    shifts = rows.min(1, keepdims=True).clip(max=0)
    gradient = np.exp(shifts - rows)
    sums = gradient.sum(1, keepdims=True) + np.exp(shifts)
    gradient *= -1 / (sums * len(rows))
    [labeled_rows] = np.nonzero(class_indices.ravel() >= 0)
    targets = (labeled_rows, class_indices.ravel()[labeled_rows])
    gradient[targets] += 1 / len(rows)
    loss = ((np.log(sums) - shifts).sum() + rows[targets].sum()) / len(rows)
    return float(loss), gradient.reshape(log_energies.shape)
