"""Find the positives that are nearest to an item."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recrush.data.item_view import ItemView
from recrush.data.items import Items

NEIGHBOR_COUNT = 3
MAX_COPY_DISTANCE = 1e-6  # squared; a positive this close is the query itself


@dataclass(frozen=True)
class PositiveIndex:
    """Exact nearest-neighbor search over `items`, which are embedded at the first query."""

    items: Items
    embed: Callable[[Items], np.ndarray]

    @cached_property
    def _embeddings(self) -> np.ndarray:
        return self.embed(self.items)

    def get_view(self, index: int) -> ItemView:
        """Return the positive at `index`, for display."""
        return ItemView(self.items.take(np.array([index])), f"example {index + 1}")

    def find_nearest(self, item: Items) -> list[ItemView]:
        """Return the nearest distinct positives, other than `item` itself."""
        distances = np.square(self._embeddings - self.embed(item)).sum(1)
        _, order = np.unique(distances, return_index=True)
        indices = order[distances[order] > MAX_COPY_DISTANCE][:NEIGHBOR_COUNT]
        return [self.get_view(index) for index in indices.tolist()]
