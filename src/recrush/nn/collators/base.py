"""The collator interface."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from recrush.data.column_types import Column, ColumnType
from recrush.data.items import Items, Pairs, Rows
from recrush.nn.network import NetworkBatch
from recrush.serialization.serializable import Serializable

# Collators of real-valued inputs center them and scale them to this variance. A margin of 1 is then
# well above any ordinary reconstruction error, and half of it separates positives from negatives.
INPUT_VARIANCE = 0.125


class IndexableDataset(Protocol):
    """Items in a collator's compact form: a tensor with one row per item, or token sequences."""

    def __len__(self) -> int:
        """Return the number of items."""

    def __getitem__(self, indices: np.ndarray | Tensor, /) -> Self:
        """Return the items at `indices`."""


class ChunkBatch(NamedTuple):
    """A batch for inference. A long item is split into several chunks."""

    batch: NetworkBatch
    item_indices: np.ndarray  # (chunk,)
    weights: np.ndarray  # (chunk,), the weight of the chunk within its item
    chunk_indices: np.ndarray | None = None  # (chunk,), the original order if it was changed


class Collator[ItemsT = Any, DatasetT: IndexableDataset = Any](Serializable, ABC):
    """Encodes items once as a dataset, and builds training and inference batches from it."""

    @abstractmethod
    def encode_items(self, items: ItemsT) -> DatasetT:
        """Return the dataset that the other methods take."""

    def get_valid_mask(self, dataset: DatasetT) -> np.ndarray:
        """Return whether each item has content that the network can process."""
        return np.ones(len(dataset), bool)

    def sample_batch(self, dataset: DatasetT, indices: Tensor) -> NetworkBatch:
        """Return a training batch, with any augmentation drawn from torch's global generator."""
        return self._collate_items(dataset, indices)

    def iter_chunk_batches(
        self, dataset: DatasetT, indices: np.ndarray, batch_size: int
    ) -> Iterator[ChunkBatch]:
        """Yield deterministic batches that cover the items at `indices`."""
        for start in range(0, len(indices), batch_size):
            item_indices = indices[start : start + batch_size]
            batch = self._collate_items(dataset, torch.from_numpy(item_indices))
            yield ChunkBatch(batch, item_indices, np.ones(len(item_indices)))

    def _collate_items(self, dataset: DatasetT, indices: Tensor) -> NetworkBatch:
        """Return a batch with one row per item and no augmentation."""
        return dataset[indices]


class InvertibleCollator[ItemsT = Any, DatasetT: IndexableDataset = Any](
    Collator[ItemsT, DatasetT]
):
    """A collator that also converts a decoder's output back to items."""

    @abstractmethod
    def decode_batch(self, batch: Tensor) -> Any:
        """Return the items: a list of texts, a list of records, or an array."""

    def get_item_lengths(self, dataset: DatasetT) -> np.ndarray:
        """Return the number of tokens of each item, or 1 for items of a fixed size."""
        return np.ones(len(dataset), int)


def get_collator_input(items: Items | Pairs, columns: list[Column]) -> Any:
    """Return the pixel array if the items are images, and otherwise `items` unchanged."""
    if not isinstance(items, Rows) or columns[0].type != ColumnType.IMAGE:
        return items
    values = items.columns[columns[0].name]
    if not values.dimension:  # no image could be decoded
        return np.full((len(items), columns[0].dimension), np.nan, np.float16)
    return values.vectors
