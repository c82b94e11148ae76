"""The base class of every network."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.allocation import AllocationLimit
from recrush.serialization.serializable import JsonValue, Serializable

# Matrix kernels round the last rows of a batch differently, unless its size is a multiple of this.
ROW_ALIGNMENT = 16

# A tensor for most networks. The others take a tuple of tensors, which their collator defines.
type NetworkBatch = Any


class Network(nn.Module, Serializable, ABC):
    """A module that gives each item an energy. It is saved as its `config` and its weights."""

    def __init__(self, **config: Any) -> None:
        """Store `config`, the JSON-compatible constructor arguments of the subclass."""
        super().__init__()
        self.config = config

    @property
    @abstractmethod
    def baseline_energy(self) -> float:
        """The energy of a reconstruction that ignores its input. Margins are multiples of it."""

    @abstractmethod
    def compute_energy(self, batch: NetworkBatch) -> Tensor:
        """Return each item's reconstruction error per element. It is deterministic in eval mode."""

    def compute_loss(self, batch: NetworkBatch) -> Tensor:
        """Return the scalar training loss, which a subclass may extend with batch-level terms."""
        return self.compute_energy(batch).mean()

    def score_batch(self, batch: Tensor) -> Tensor:
        """Return `compute_energy(batch)`, with bitwise the same energy for an item in any batch."""
        no_inner_padding = (0, 0) * (batch.ndim - 1)
        padded = functional.pad(batch, (*no_inner_padding, 0, -len(batch) % ROW_ALIGNMENT))
        return self.compute_energy(padded)[: len(batch)]

    def forward(self, batch: NetworkBatch) -> Tensor:
        """Return `compute_energy(batch)`."""
        return self.compute_energy(batch)

    def _get_saved_fields(self) -> dict[str, object]:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        return {"config": self.config, "weights": weights}

    @classmethod
    def _from_saved_fields(
        cls, *, config: dict[str, JsonValue], weights: dict[str, np.ndarray]
    ) -> Self:
        weight_count = sum(array.size for array in weights.values())
        # New layers draw random weights, which must not advance the caller's generator.
        with torch.random.fork_rng([]), AllocationLimit(weight_count):
            network = cls(**config)
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network.eval()
