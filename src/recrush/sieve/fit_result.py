"""The result that every trainer of a sieve returns, and the limits that they share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from recrush.errors import RecrushError
from recrush.inference.roles import Role

if TYPE_CHECKING:
    from recrush.inference.scorer import Scorer

MIN_POSITIVE_COUNT = 3
# Unlabeled items to train on. The rest of a sample only improves the estimates.
MAX_UNLABELED_COUNT = 20_000


@dataclass(frozen=True)
class ScoredItems:
    """The out-of-fold energies of distinct items, and their content keys."""

    energies: np.ndarray
    keys: np.ndarray


@dataclass(frozen=True)
class FitResult[S: Scorer]:
    """A fitted scorer, and the energies that calibrate it.

    Attributes:
        scorer: The fitted scorer.
        positives: The distinct positives.
        negatives: The distinct negatives.
        unlabeled: The distinct unlabeled items that duplicate no labeled item.
        unlabeled_counts: How often each item of `unlabeled` occurs in the unlabeled sample.
        positive_copy_count: Number of items of the unlabeled sample that duplicate a positive.
        used_positive_count: Number of distinct positives, if `positives` holds only some of them.
    """

    scorer: S
    positives: ScoredItems
    negatives: ScoredItems
    unlabeled: ScoredItems
    unlabeled_counts: np.ndarray
    positive_copy_count: int
    used_positive_count: int | None = None

    @staticmethod
    def from_roles[T: Scorer](
        scorer: T,
        roles: np.ndarray,
        energies: np.ndarray,
        keys: np.ndarray,
        *,
        unlabeled_counts: np.ndarray,
        positive_copy_count: int,
        used_positive_count: int | None = None,
    ) -> FitResult[T]:
        """Split `energies` and `keys` by the `Role` of each item."""

        def select_role(role: Role) -> ScoredItems:
            return ScoredItems(energies[roles == role], keys[roles == role])

        return FitResult(
            scorer=scorer,
            positives=select_role(Role.POSITIVE),
            negatives=select_role(Role.NEGATIVE),
            unlabeled=select_role(Role.UNLABELED),
            unlabeled_counts=unlabeled_counts,
            positive_copy_count=positive_copy_count,
            used_positive_count=used_positive_count,
        )


def check_positive_count(count: int, qualifier: str) -> None:
    """Raise an error if `count` is too small. `qualifier` says which positives were counted."""
    if count < MIN_POSITIVE_COUNT:
        raise RecrushError(
            f"A sieve requires at least {MIN_POSITIVE_COUNT} distinct positives {qualifier}, "
            f"got {count}. A few dozen give much better results."
        )
