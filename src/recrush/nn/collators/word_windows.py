"""The collator that converts texts to fixed-length windows of word embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from recrush.data.items import Texts
from recrush.nn.collators.base import INPUT_VARIANCE, ChunkBatch, Collator
from recrush.nn.collators.sequences import TokenSequences, compute_chunk_offsets
from recrush.nn.collators.token_ids import build_token_sequences
from recrush.nn.collators.word_vectors import WordVectors
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.nn.subwords.tokenizer import get_subword_tokenizer

SUBWORD_EMBEDDING_SIZE = 100  # the built-in embeddings have their most informative dimensions first
MAX_TUNED_TOKEN_COUNT = 30_000
MIN_WORD_COVERAGE = 0.25  # the fraction of a text's words that must have vectors
FIT_TOKEN_COUNT = 200_000


@dataclass(frozen=True)
class WordWindowCollator(Collator[Texts, TokenSequences], tag="collator.word_windows"):
    """Builds zero-padded batches, shape (chunk, length, embedding). Unknown words are skipped.

    Attributes:
        length: Number of tokens per window.
        vectors: Word vectors, or a `SubwordEncoder` for the built-in subword embeddings.
        tuned_token_ids: The tokens whose embeddings a `TunedEmbeddingNetwork` adjusts. If set, a
            batch has one more channel: the token's 1-based index in this array, or 0.
        mean: The mean embedding, or None before `fit`.
        scale: Factor that gives the centered embeddings the variance `INPUT_VARIANCE`.
    """

    length: int
    vectors: WordVectors | SubwordEncoder
    tuned_token_ids: np.ndarray | None = None
    mean: np.ndarray | None = None
    scale: float = 1.0

    @property
    def embeddings(self) -> Tensor:
        """The embedding matrix, shape (vocabulary, embedding)."""
        if isinstance(self.vectors, WordVectors):
            return torch.from_numpy(self.vectors.embeddings)
        return get_subword_tokenizer().embeddings[:, :SUBWORD_EMBEDDING_SIZE]

    def fit(self, texts: Texts, *, tune_embeddings: bool) -> Self:
        """Return a copy with the statistics of `texts`, and their repeated tokens if tuning."""
        token_ids = self.encode_items(texts).token_ids[:-1]
        sample = self.embeddings[token_ids[:FIT_TOKEN_COUNT]].float()
        scale = 1.0
        if len(token_ids) > 1:
            scale = (INPUT_VARIANCE / max(float(sample.var(0).mean()), 1e-9)) ** 0.5
        tuned_token_ids = None
        if tune_embeddings:
            counts = token_ids.bincount().numpy()
            tuned_count = min(MAX_TUNED_TOKEN_COUNT, int((counts > 1).sum()))
            tuned_token_ids = np.argsort(-counts, kind="stable")[:tuned_count]
        mean = sample.mean(0).numpy()
        return replace(self, tuned_token_ids=tuned_token_ids, mean=mean, scale=scale)

    def encode_items(self, items: Texts) -> TokenSequences:
        """Return the rows of `embeddings` for each text."""
        if isinstance(self.vectors, WordVectors):
            return build_token_sequences(
                [_get_known_word_indices(self.vectors, text.decode()) for text in items.cleaned]
            )
        token_ids, offsets = get_subword_tokenizer().tokenize(items.cleaned)
        return TokenSequences(
            token_ids=torch.from_numpy(np.append(token_ids.astype(int), 0)),
            starts=torch.from_numpy(offsets[:-1]),
            lengths=torch.from_numpy(np.diff(offsets)),
        )

    def get_valid_mask(self, dataset: TokenSequences) -> np.ndarray:
        """Return whether each text has enough words with vectors."""
        return dataset.lengths.numpy() > 0

    def sample_batch(self, dataset: TokenSequences, indices: Tensor) -> Tensor:
        """Return one window per text. Half of the texts are rotated by a random offset."""
        lengths = dataset.lengths[indices, None]
        rotations = ((torch.rand(lengths.shape) * 2 - 1).clamp(min=0) * lengths).long()
        steps = torch.arange(self.length)
        positions = dataset.starts[indices, None] + (steps + rotations) % lengths
        return self._embed_positions(dataset, positions, steps < lengths)

    def iter_chunk_batches(
        self, dataset: TokenSequences, indices: np.ndarray, batch_size: int
    ) -> Iterator[ChunkBatch]:
        """Yield consecutive windows of the texts, weighted by their token counts."""
        item_indices, offsets = compute_chunk_offsets(dataset, indices, self.length)
        for start in range(0, len(item_indices), batch_size):
            batch_items = item_indices[start : start + batch_size]
            steps = offsets[start : start + batch_size, None] + torch.arange(self.length)
            mask = steps < dataset.lengths[batch_items, None]
            batch = self._embed_positions(dataset, dataset.starts[batch_items, None] + steps, mask)
            yield ChunkBatch(batch, batch_items.numpy(), mask.sum(1).numpy())

    @cached_property
    def _offset_indices(self) -> Tensor:
        """The 1-based index of each token in `tuned_token_ids`, or 0, shape (vocabulary, 1)."""
        assert self.tuned_token_ids is not None
        indices = torch.zeros(len(self.embeddings), 1)
        tuned_count = len(self.tuned_token_ids)
        indices[torch.tensor(self.tuned_token_ids), 0] = torch.arange(1.0, tuned_count + 1)
        return indices

    def _embed_positions(self, dataset: TokenSequences, positions: Tensor, mask: Tensor) -> Tensor:
        token_ids = dataset.token_ids[positions * mask]
        batch = (self.embeddings[token_ids].float() - torch.tensor(self.mean)) * self.scale
        if self.tuned_token_ids is not None:
            batch = torch.cat([batch, self._offset_indices[token_ids]], 2)
        return batch * mask[..., None]


def _get_known_word_indices(vectors: WordVectors, text: str) -> list[int]:
    """Return the indices of the words that have vectors, or none if the coverage is too low."""
    indices = vectors.get_word_indices(text)
    if indices.count(-1) > (1 - MIN_WORD_COVERAGE) * len(indices):
        return []
    return [index for index in indices if index >= 0]
