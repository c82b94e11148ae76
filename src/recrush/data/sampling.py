"""Uniform sampling of a stream of items in bounded memory."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from recrush.data.items import ItemCollection, concatenate_items

MAX_EXAMPLE_SAMPLE_SIZE = 20_000
MAX_CORPUS_SAMPLE_SIZE = 100_000
MAX_SAMPLE_CHARACTERS = 128 << 20
# A row that occurs this often is a pattern of the table, not a duplicate of one record.
MIN_COMMON_ROW_COUNT = 10
_EVICTION_FACTOR = 1.5  # Eviction runs when the buffer exceeds a limit by this factor.


class SampleRole(IntEnum):
    """What a sample holds. The value selects the random stream, so it must not change."""

    CORPUS = 0
    EXAMPLES = 1  # a smaller sample, with the fingerprints of all items, sampled or not


@dataclass(frozen=True)
class _Chunk[T]:
    """Buffered items, with the priority and the size of each."""

    items: T
    priorities: np.ndarray
    sizes: np.ndarray


class ReservoirSample[T: ItemCollection]:
    """Keeps the items with the lowest random priorities, so their input order has no effect.

    Attributes:
        total_count: The number of items that were added, sampled or not.
    """

    def __init__(
        self,
        seed: int,
        empty: T,
        role: SampleRole = SampleRole.CORPUS,
        capacity_scale: float = 1.0,
    ) -> None:
        """Start with the collection `empty`. `capacity_scale` multiplies both size limits."""
        self.total_count = 0
        self._role = role
        self._capacity_scale = capacity_scale
        self._rng = np.random.default_rng([seed, role.value])
        self._chunks = [_Chunk(empty, np.empty(0), np.empty(0))]
        self._buffered_count = 0
        self._buffered_characters = 0
        self._priority_cutoff = 1.0
        self._fingerprints = [np.empty(0, np.uint64)]

    def set_capacity_scale(self, capacity_scale: float) -> None:
        """Change the factor of both size limits. Evicted items do not return."""
        self._capacity_scale = capacity_scale

    def add(self, items: T) -> None:
        """Offer `items` to the sample."""
        self.total_count += len(items)
        if self._role is SampleRole.EXAMPLES:
            self._fingerprints.append(items.compute_fingerprints())
        priorities = self._rng.random(len(items))
        indices = np.flatnonzero(priorities < self._priority_cutoff)
        candidates = items if len(indices) == len(items) else items.take(indices)
        sizes = candidates.compute_sizes()
        self._chunks.append(_Chunk(candidates, priorities[indices], sizes))
        self._buffered_count += len(candidates)
        self._buffered_characters += int(sizes.sum())
        buffer_scale = _EVICTION_FACTOR * self._capacity_scale
        if (
            self._buffered_count > buffer_scale * self._max_size
            or self._buffered_characters > buffer_scale * MAX_SAMPLE_CHARACTERS
        ):
            self._evict_excess()

    def get_items(self) -> T:
        """Return the sample, in input order."""
        self._evict_excess()
        return self._chunks[0].items

    def get_fingerprints(self) -> np.ndarray:
        """Return the sorted, distinct fingerprints of all non-empty examples that were added."""
        return np.setdiff1d(np.concatenate(self._fingerprints), np.uint64(0))

    @property
    def _max_size(self) -> int:
        if self._role is SampleRole.EXAMPLES:
            return MAX_EXAMPLE_SAMPLE_SIZE
        return MAX_CORPUS_SAMPLE_SIZE

    def _evict_excess(self) -> None:
        """Merge the chunks into one that is within both size limits."""
        parts = [chunk.items for chunk in self._chunks]
        items = concatenate_items(parts) if len(parts) > 1 else parts[0]
        priorities = np.concatenate([chunk.priorities for chunk in self._chunks])
        sizes = np.concatenate([chunk.sizes for chunk in self._chunks])
        order = priorities.argsort()
        max_characters = self._capacity_scale * MAX_SAMPLE_CHARACTERS
        count_by_size = int(np.searchsorted(sizes[order].cumsum(), max_characters)) + 1
        keep_count = min(count_by_size, round(self._capacity_scale * self._max_size))
        if keep_count < len(order):
            self._priority_cutoff = priorities[order[keep_count]]
            indices = np.sort(order[:keep_count])
            items = items.take(indices)
            priorities = priorities[indices]
            sizes = sizes[indices]
        self._chunks = [_Chunk(items, priorities, sizes)]
        self._buffered_count = len(items)
        self._buffered_characters = int(sizes.sum())
