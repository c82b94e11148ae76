"""A network over word embeddings that also learns an offset for each frequent word."""

from typing import Any, Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.layered import LayeredNetwork
from recrush.nn.network import Network
from recrush.nn.reconstruction import ReconstructionNetwork, compute_mean_squared_errors
from recrush.nn.recurrent import GruNetwork

# Each word is rare, so its offset needs a higher effective learning rate than the layers.
OFFSET_SCALE = 7.0
WORD_DROPOUT = 0.25
_NETWORK_CLASSES: dict[str, type[ReconstructionNetwork]] = {
    "layered": LayeredNetwork,
    "recurrent": GruNetwork,
}


class TunedEmbeddingNetwork(Network, tag="network.tuned_embeddings"):
    """Reconstructs the original embeddings from embeddings with learned offsets.

    A batch has the shape (batch, word, embedding_size + 1). Its last channel is the word's row in
    `embedding_offsets`, or 0 for a word without an offset.
    """

    def __init__(
        self,
        kind: Literal["layered", "recurrent"],
        network_config: dict[str, Any],
        offset_count: int,
        embedding_size: int,
    ) -> None:
        """Create the wrapped network from `network_config`, and offsets of 0."""
        super().__init__(
            kind=kind,
            network_config=network_config,
            offset_count=offset_count,
            embedding_size=embedding_size,
        )
        self.network = _NETWORK_CLASSES[kind](**network_config)
        self.embedding_offsets = nn.Parameter(torch.zeros(offset_count, embedding_size))

    @classmethod
    def from_gru(cls, hidden_size: int, offset_count: int, embedding_size: int) -> Self:
        """Return a `GruNetwork` with tuned embeddings."""
        config = {"input_size": embedding_size, "hidden_size": hidden_size}
        return cls("recurrent", config, offset_count, embedding_size)

    @classmethod
    def from_notation(
        cls, notation: str, length: int, offset_count: int, embedding_size: int
    ) -> Self:
        """Return a `LayeredNetwork` over `length` words with tuned embeddings."""
        config = {"notation": notation, "shape": [length, embedding_size]}
        return cls("layered", config, offset_count, embedding_size)

    @property
    def baseline_energy(self) -> float:
        """The wrapped network's baseline energy."""
        return self.network.baseline_energy

    def compute_energy(self, batch: Tensor) -> Tensor:
        """Return the mean squared error against the original embeddings, shape (batch,)."""
        embeddings = batch[..., :-1]
        offset_indices = batch[..., -1].long()
        offsets = functional.embedding(offset_indices, self.embedding_offsets, padding_idx=0)
        inputs = embeddings + OFFSET_SCALE * offsets
        if self.training:
            is_kept = torch.rand_like(batch[..., :1]) > WORD_DROPOUT
            inputs = inputs * is_kept / (1 - WORD_DROPOUT)
        return compute_mean_squared_errors(self.network.reconstruct(inputs), embeddings)
