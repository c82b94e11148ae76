"""Checks of the weights that a network is constructed or loaded with."""

import numpy as np


def validate_weights(name: str, weights: np.ndarray, expected_shape: tuple[int, ...]) -> None:
    """Raise `ValueError` unless `weights` is a float32 array of `expected_shape`."""
    if weights.shape != expected_shape or weights.dtype != np.float32:
        raise ValueError(
            f"{name} must be float32 with the shape {expected_shape}, "
            f"got {weights.dtype} with the shape {weights.shape}"
        )


def validate_nonempty(name: str, weights: np.ndarray, axis_count: int) -> None:
    """Raise `ValueError` unless `weights` has `axis_count` axes and at least one element.

    An empty array could declare axes of any length at no cost in the model's file.
    """
    if weights.ndim != axis_count or not weights.size:
        raise ValueError(
            f"{name} must have {axis_count} nonempty axes, got the shape {weights.shape}"
        )
