"""Checkpoints, from which interrupted training resumes."""

from dataclasses import dataclass, replace
from time import monotonic
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from recrush.errors import RecrushError
from recrush.serialization import storage
from recrush.serialization.serializable import Serializable
from recrush.training.optimizer import AdamW
from recrush.training.schedule import Schedule
from recrush.utils.filesystem import Location, LocationLike

SAVE_INTERVAL_SECONDS = 60


@dataclass(frozen=True)
class Snapshot(Serializable, tag="training_snapshot"):
    """The state of the trainer after a step.

    Attributes:
        task_id: A hash of the data and the settings.
        schedules: One per phase that has started. The last belongs to the current phase.
        weights: The current weights.
        best_weights: The weights with the lowest validation loss in the current phase.
        optimizer_states: The state tensors of each optimizer.
        rng_state: The state of PyTorch's generators.
    """

    task_id: str
    schedules: list[Schedule]
    weights: dict[str, np.ndarray]
    best_weights: dict[str, np.ndarray]
    optimizer_states: list[list[np.ndarray]]
    rng_state: np.ndarray

    @classmethod
    def from_trainer_state(
        cls,
        task_id: str,
        schedules: list[Schedule],
        network: nn.Module,
        best_weights: dict[str, Tensor],
        optimizers: list[AdamW],
        rng_state: Tensor,
    ) -> Self:
        """Copy the trainer's state to the CPU."""
        return cls(
            task_id,
            [replace(schedule) for schedule in schedules],
            {name: _copy_to_array(tensor) for name, tensor in network.state_dict().items()},
            {name: _copy_to_array(tensor) for name, tensor in best_weights.items()},
            [list(map(_copy_to_array, optimizer.get_state_tensors())) for optimizer in optimizers],
            _copy_to_array(rng_state),
        )

    def restore_weights(self, network: nn.Module) -> None:
        """Load the current weights into `network`."""
        network.load_state_dict({name: torch.tensor(array) for name, array in self.weights.items()})

    def restore_optimizers(self, optimizers: list[AdamW]) -> None:
        """Load the saved moments into `optimizers`."""
        for optimizer, arrays in zip(optimizers, self.optimizer_states, strict=True):
            for tensor, array in zip(optimizer.get_state_tensors(), arrays, strict=True):
                tensor.copy_(torch.tensor(array))


class Checkpoint:
    """The latest snapshot of one training task, in memory and optionally in a directory."""

    def __init__(
        self, task_id: str, directory: LocationLike | None, earlier: Checkpoint | None = None
    ) -> None:
        """Find the snapshot to resume from. One with another `task_id` is ignored.

        Args:
            task_id: A hash of the data and the settings.
            directory: Where to save snapshots. One that is already there takes precedence.
            earlier: The checkpoint of an interrupted fit in this process.

        Raises:
            RecrushError: If `directory` contains anything other than a checkpoint.
        """
        self.task_id = task_id
        self.directory = Location.parse(directory) if directory else None
        snapshot = _load_snapshot(self.directory) if self.directory else None
        if snapshot is None and earlier:
            snapshot = earlier.snapshot
        is_resumable = snapshot is not None and snapshot.task_id == task_id
        self.snapshot: Snapshot | None = snapshot if is_resumable else None
        self._saved_at = monotonic()

    def is_due(self) -> bool:
        """Return whether it is time for a periodic snapshot."""
        return self.directory is not None and monotonic() - self._saved_at > SAVE_INTERVAL_SECONDS

    def save_snapshot(self, snapshot: Snapshot) -> None:
        """Replace the latest snapshot."""
        self.snapshot = snapshot
        if self.directory:
            storage.save_object(snapshot, self.directory)
        self._saved_at = monotonic()

    def discard(self) -> None:
        """Delete the snapshot, after training has finished."""
        self.snapshot = None
        if self.directory:
            storage.delete_object(self.directory)


def _load_snapshot(directory: Location) -> Snapshot | None:
    storage.check_model_directory(directory)
    if not storage.contains_model(directory):
        return None
    snapshot = storage.load_object(directory)
    if not isinstance(snapshot, Snapshot):
        raise RecrushError(f"{directory} holds a model, not a checkpoint.")
    return snapshot


def _copy_to_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().to("cpu", copy=True).numpy()
