"""A custom network's constructor, with the collator that prepares its inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from recrush.nn.collators.base import Collator
from recrush.nn.network import Network


@dataclass(frozen=True)
class StepRange:
    """The bounds on the default number of training steps, which is one for each item."""

    minimum: int
    maximum: int

    def clip_step_count(self, step_count: int) -> int:
        """Return the nearest step count within the bounds."""
        return min(max(step_count, self.minimum), self.maximum)


IMAGE_STEPS = StepRange(300, 3000)
WORD_STEPS = StepRange(150, 1000)
VECTOR_STEPS = StepRange(1000, 3000)


@dataclass(frozen=True)
class NetworkFactory:
    """Builds the fold models of one fit.

    Attributes:
        collator: Fitted on the training items.
        build_network: Takes the indices of the positives that may initialize the weights.
        step_range: The bounds on the default number of training steps.
    """

    collator: Collator
    build_network: Callable[[np.ndarray], Network]
    step_range: StepRange

    @classmethod
    def from_constructor(
        cls, collator: Collator, constructor: Callable[[], Network], step_range: StepRange
    ) -> Self:
        """Wrap the constructor of a network whose initial weights do not depend on the data."""
        return cls(collator, lambda _indices: constructor(), step_range)
