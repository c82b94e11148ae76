"""The arguments that every fit passes to the trainer."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from torch import nn

from recrush.training.checkpoint import Checkpoint
from recrush.training.rng_state import fork_seeded_rng
from recrush.training.schedule import Schedule
from recrush.training.trainer import Phase, train_network
from recrush.utils.validation import validate_integer, validate_seed


@dataclass(frozen=True, kw_only=True)
class TrainerConfig:
    """An estimator's training arguments, validated.

    Attributes:
        seed: Seeds weight initialization. Training uses `seed + 1`.
        device: Where to train.
        progress: Whether to show progress bars. None shows them in a terminal.
        steps: The number of batches that the user requested, if any.
    """

    seed: int
    device: torch.device
    progress: bool | None
    steps: int | None = None

    def __post_init__(self) -> None:
        """Raise `RecrushError` for an invalid `seed` or `steps`."""
        validate_seed(self.seed)
        if self.steps is not None:
            validate_integer("steps", self.steps, minimum=1)

    def seed_rng(self) -> AbstractContextManager[None]:
        """Return a context in which PyTorch's generators are seeded, to initialize weights."""
        return fork_seeded_rng(self.seed, self.device)

    def train_network(
        self,
        network: nn.Module,
        phases: Iterable[Phase],
        *,
        use_mixed_precision: bool = True,
        checkpoint: Checkpoint | None = None,
    ) -> list[Schedule]:
        """Run `trainer.train_network`, on a different random stream from `seed_rng`."""
        return train_network(
            network,
            phases,
            device=self.device,
            seed=self.seed + 1,
            progress=self.progress,
            use_mixed_precision=use_mixed_precision,
            checkpoint=checkpoint,
        )
