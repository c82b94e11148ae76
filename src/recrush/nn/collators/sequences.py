"""Variable-length token sequences, and the base class of collators that split them into chunks."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from recrush.features.ragged import split_segments
from recrush.nn.collators.base import ChunkBatch, InvertibleCollator
from recrush.nn.network import NetworkBatch


@dataclass(frozen=True, eq=False)
class TokenSequences:
    """The tokens of several texts in one flat tensor.

    Attributes:
        token_ids: The concatenated texts, shape (token,).
        starts: The offset of each text in `token_ids`, shape (text,).
        lengths: The number of tokens of each text, shape (text,).
    """

    token_ids: Tensor
    starts: Tensor
    lengths: Tensor

    def __len__(self) -> int:
        """Return the number of texts."""
        return len(self.lengths)

    def __getitem__(self, indices: np.ndarray | Tensor) -> Self:
        """Return the texts at `indices`, without copying their tokens."""
        return replace(self, starts=self.starts[indices], lengths=self.lengths[indices])


def compute_chunk_offsets(
    dataset: TokenSequences, indices: np.ndarray, chunk_length: int
) -> tuple[Tensor, Tensor]:
    """Split the texts at `indices` into chunks, and return each one's text index and offset."""
    segment_ids, offsets = split_segments(dataset.lengths.numpy()[indices], chunk_length)
    return torch.from_numpy(indices[segment_ids]), torch.from_numpy(offsets)


class SequenceCollator[ItemsT = Any, DatasetT: TokenSequences = Any](
    InvertibleCollator[ItemsT, DatasetT]
):
    """A collator whose batches hold chunks of texts, each of at most `length` tokens."""

    length: int

    @abstractmethod
    def collate_chunks(self, dataset: DatasetT, indices: Tensor, offsets: Tensor) -> NetworkBatch:
        """Return the batch of the texts at `indices`, each starting at its token offset."""

    @abstractmethod
    def extract_token_ids(self, batch: Tensor) -> list[list[int]]:
        """Return the token ids of each text in a decoder's output."""

    @abstractmethod
    def detokenize(self, token_ids: list[int]) -> str:
        """Return the text of these tokens."""

    def get_valid_mask(self, dataset: DatasetT) -> np.ndarray:
        """Return whether each text has a token."""
        return self.get_item_lengths(dataset) > 0

    def get_item_lengths(self, dataset: DatasetT) -> np.ndarray:
        """Return the number of tokens of each text."""
        return dataset.lengths.numpy()

    def sample_batch(self, dataset: DatasetT, indices: Tensor) -> NetworkBatch:
        """Return a random chunk of each text. The first and the last chunk are the most likely."""
        max_offsets = (dataset.lengths[indices] - self.length).clamp(min=0)
        offsets = (torch.rand(len(indices)) * (max_offsets + self.length) - self.length / 2).long()
        return self.collate_chunks(dataset, indices, offsets.clamp(min=0).minimum(max_offsets))

    def iter_chunk_batches(
        self, dataset: DatasetT, indices: np.ndarray, batch_size: int
    ) -> Iterator[ChunkBatch]:
        """Yield all chunks, sorted by length to reduce padding, and weighted by length."""
        item_indices, offsets = compute_chunk_offsets(dataset, indices, self.length)
        if not len(item_indices):
            return
        lengths = (dataset.lengths[item_indices] - offsets).clamp(max=self.length)
        for chunk_indices in lengths.argsort(stable=True).split(batch_size):
            batch_items = item_indices[chunk_indices]
            yield ChunkBatch(
                batch=self.collate_chunks(dataset, batch_items, offsets[chunk_indices]),
                item_indices=batch_items.numpy(),
                weights=lengths[chunk_indices].numpy(),
                chunk_indices=chunk_indices.numpy(),
            )

    def decode_batch(self, batch: Tensor) -> list[str]:
        """Return the texts in a decoder's output."""
        return [self.detokenize(token_ids) for token_ids in self.extract_token_ids(batch)]

    def _locate_tokens(
        self, dataset: DatasetT, indices: Tensor, offsets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the positions of the chunks' tokens in the dataset, and the non-padding mask.

        Both have the shape (chunk, sequence). The last column is always padding.
        """
        lengths = (dataset.lengths[indices] - offsets).clamp(max=self.length)
        steps = torch.arange(int(lengths.max()) + 1)
        mask = steps < lengths[:, None]
        return (dataset.starts[indices, None] + offsets[:, None] + steps) * mask, mask
