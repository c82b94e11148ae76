"""The role of each item in training."""

from enum import IntEnum

import numpy as np


class Role(IntEnum):
    """Where a training item comes from."""

    POSITIVE = 0
    NEGATIVE = 1
    UNLABELED = 2
    SYNTHETIC = 3  # a generated negative


INPUT_ROLES = (Role.POSITIVE, Role.NEGATIVE, Role.UNLABELED)


def build_roles(positive_count: int, negative_count: int, unlabeled_count: int) -> np.ndarray:
    """Return the roles of the concatenated positives, negatives and unlabeled items."""
    return np.repeat(INPUT_ROLES, [positive_count, negative_count, unlabeled_count])
