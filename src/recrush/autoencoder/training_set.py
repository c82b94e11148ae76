"""Reproducible batching of an encoded dataset for training."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from recrush.autoencoder.codec import EncodedDataset
from recrush.nn.collators.base import InvertibleCollator
from recrush.nn.collators.sequences import SequenceCollator
from recrush.training.rng_state import fork_seeded_rng

# The items of this many batches form a bucket, which is sorted by length to reduce padding.
BATCHES_PER_BUCKET = 50
# Sorting a bucket of at most this many batches would give every epoch the same batches.
MAX_UNSORTED_BATCHES = 8


class ContextBatch(NamedTuple):
    """Sentences, with the sentence that precedes each and the one that follows it."""

    sentences: Tensor
    previous: Tensor
    following: Tensor

    def to(self, device: torch.device) -> ContextBatch:
        """Return a copy on `device`."""
        return ContextBatch(*(tensor.to(device) for tensor in self))


type TrainingBatch = Tensor | ContextBatch


@dataclass(frozen=True)
class TrainingSet:
    """A subset of an encoded dataset, from which batches are sampled.

    Attributes:
        collator: The collator that encoded `dataset`.
        dataset: All items, including those outside the subset.
        indices: The items of the subset.
        batch_size: The maximum number of items in a batch.
        includes_context: Whether each batch is a `ContextBatch`.
    """

    collator: InvertibleCollator
    dataset: EncodedDataset
    indices: np.ndarray
    batch_size: int
    includes_context: bool = False

    def __len__(self) -> int:
        """Return the number of items in the subset."""
        return len(self.indices)

    def with_indices(self, indices: np.ndarray) -> Self:
        """Return another subset of the same dataset."""
        return replace(self, indices=indices)

    def count_steps_per_epoch(self) -> int:
        """Return the number of batches that cover every chunk once."""
        return math.ceil(len(self._repeat_indices_per_chunk()) / self.batch_size)

    def plan_epoch(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Return the item indices of each batch of one epoch."""
        indices = rng.permutation(self._repeat_indices_per_chunk())
        lengths = self.collator.get_item_lengths(self.dataset)
        bucket_count = math.ceil(len(indices) / self.batch_size / BATCHES_PER_BUCKET)
        batches = []
        for bucket in np.array_split(indices, bucket_count):
            if len(bucket) > MAX_UNSORTED_BATCHES * self.batch_size:
                bucket = bucket[lengths[bucket].argsort(kind="stable")]
            batches += np.array_split(bucket, math.ceil(len(bucket) / self.batch_size))
        return [batches[index] for index in rng.permutation(len(batches))]

    def iter_indexed_batches(self, seed: int) -> Iterator[tuple[np.ndarray, TrainingBatch]]:
        """Yield item indices and their batch, indefinitely.

        The sequence depends on `seed` alone, so a resumed run sees the same batches.
        """
        rng = np.random.default_rng(seed)
        while True:
            for indices in self.plan_epoch(rng):
                yield indices, self.sample_batch(indices, int(rng.integers(1 << 62)))

    def iter_batches(self, seed: int) -> Iterator[TrainingBatch]:
        """Like `iter_indexed_batches`, without the indices."""
        return (batch for _, batch in self.iter_indexed_batches(seed))

    def sample_batch(self, indices: np.ndarray, seed: int) -> TrainingBatch:
        """Collate the items at `indices`. `seed` determines where long texts are cropped."""
        index_tensor = torch.from_numpy(indices)
        with fork_seeded_rng(seed, torch.device("cpu")):
            batch = self.collator.sample_batch(self.dataset, index_tensor)
            if not self.includes_context:
                return batch
            previous = self.collator.sample_batch(self.dataset, index_tensor - 1)
            following = self.collator.sample_batch(self.dataset, index_tensor + 1)
            return ContextBatch(batch, previous, following)

    def sample_dataset(self, rng: np.random.Generator, max_count: int) -> EncodedDataset:
        """Return at most `max_count` random items of the subset, as a dataset of their own."""
        return self.dataset[rng.permutation(self.indices)[:max_count]]

    def _repeat_indices_per_chunk(self) -> np.ndarray:
        """Return `indices`, with each item repeated once for each of its chunks."""
        if self.includes_context or not isinstance(self.collator, SequenceCollator):
            return self.indices
        lengths = self.collator.get_item_lengths(self.dataset)[self.indices]
        chunk_counts = np.maximum(np.round(lengths / self.collator.length), 1).astype(int)
        return self.indices.repeat(chunk_counts)
