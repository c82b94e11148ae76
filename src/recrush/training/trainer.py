"""The one training loop."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from time import monotonic
from typing import Any

import torch
from torch import Tensor, nn

from recrush.errors import RecrushError
from recrush.inference.training import compute_learning_rate_factor
from recrush.training.checkpoint import Checkpoint, Snapshot
from recrush.training.devices import has_fast_bfloat16
from recrush.training.optimizer import AdamW, OptimizerSpec
from recrush.training.rng_state import fork_seeded_rng, get_rng_state, set_rng_state
from recrush.training.schedule import Schedule
from recrush.utils.progress import show_progress


@dataclass(frozen=True)
class Phase:
    """One stage of training, with its own learning-rate schedule.

    Attributes:
        name: The label of its progress bar.
        step_count: The maximum number of batches.
        batches: Tensors, or lists and named tuples of them.
        optimizers: Each takes one step on every batch, in order, as in a GAN.
        validate: Returns the validation loss. The weights with the lowest one are restored.
        time_budget_seconds: If set, the phase ends after this long, in fewer steps.
    """

    name: str
    step_count: int
    batches: Iterable[Any]
    optimizers: Sequence[OptimizerSpec]
    validate: Callable[[], float] | None = None
    time_budget_seconds: float | None = None


def train_network(
    network: nn.Module,
    phases: Iterable[Phase],
    *,
    device: torch.device,
    seed: int,
    progress: bool | None = None,
    use_mixed_precision: bool = True,
    checkpoint: Checkpoint | None = None,
) -> list[Schedule]:
    """Run `phases` in order, and leave `network` on the CPU in evaluation mode.

    Args:
        network: The module that owns every trained parameter.
        phases: Consumed one at a time, so a generator can build each from the weights so far.
        device: Where to train.
        seed: Seeds noise, dropout and the sampling of batches.
        progress: Whether to show progress bars. None shows them in a terminal.
        use_mixed_precision: Allows bfloat16, which pays where large matrix products dominate.
        checkpoint: Training resumes from it, and updates it periodically and when interrupted.

    Returns:
        The final schedule of each phase.

    Raises:
        RecrushError: If a parameter became infinite or NaN.
    """
    network.to(device).train()
    use_bfloat16 = use_mixed_precision and has_fast_bfloat16(device)
    snapshot = checkpoint.snapshot if checkpoint else None
    schedules = [replace(schedule) for schedule in snapshot.schedules] if snapshot else []
    resumed_index = len(schedules) - 1
    if snapshot:
        snapshot.restore_weights(network)
    with fork_seeded_rng(seed, device), torch.enable_grad():
        for index, phase in enumerate(phases):
            if index < resumed_index:
                continue
            if index > resumed_index:
                schedules.append(Schedule(phase.step_count, phase.time_budget_seconds))
            runner = _PhaseRunner(network, phase, schedules, device, use_bfloat16, checkpoint)
            if snapshot and index == resumed_index:
                runner.restore_snapshot(snapshot)
            runner.run_phase(progress)
    network.cpu().eval()
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise RecrushError("Training diverged. Check the input for infinite or missing values.")
    return schedules


class _PhaseRunner:
    """Trains the phase that the last of `schedules` belongs to."""

    def __init__(
        self,
        network: nn.Module,
        phase: Phase,
        schedules: list[Schedule],
        device: torch.device,
        use_bfloat16: bool,
        checkpoint: Checkpoint | None,
    ) -> None:
        self._network = network
        self._phase = phase
        self._schedules = schedules
        self._schedule = schedules[-1]
        self._device = device
        self._use_bfloat16 = use_bfloat16
        self._checkpoint = checkpoint
        self._optimizers = [AdamW(spec) for spec in phase.optimizers]
        self._best_weights: dict[str, Tensor] = {}
        self._rng_state = get_rng_state(device)  # As of the last completed step.

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        snapshot.restore_optimizers(self._optimizers)
        self._best_weights = {
            name: torch.tensor(array) for name, array in snapshot.best_weights.items()
        }
        set_rng_state(torch.tensor(snapshot.rng_state), self._device)
        self._rng_state = get_rng_state(self._device)

    def run_phase(self, progress: bool | None) -> None:
        try:
            with show_progress(self._phase.name, self._phase.step_count, progress) as advance:
                self._run_steps(advance)
        except BaseException as error:
            if not isinstance(error, Exception):  # Ctrl-C or a signal.
                self._save_snapshot()
            raise
        if self._best_weights:
            self._network.load_state_dict(self._best_weights)

    def _run_steps(self, advance: Callable[[int], None]) -> None:
        phase = self._phase
        schedule = self._schedule
        batches = islice(phase.batches, schedule.step, None)
        started_at = monotonic() - schedule.elapsed_seconds
        if phase.validate and schedule.best_loss is None:  # The initial weights may remain best.
            self._run_validation(phase.validate)
        displayed_step = 0
        while (progress := schedule.compute_progress()) < 1:
            batch = next(batches, None)
            if batch is None:
                break
            self._train_on_batch(_move_to_device(batch, self._device), progress)
            schedule.step += 1
            schedule.elapsed_seconds = monotonic() - started_at
            if self._checkpoint:
                self._rng_state = get_rng_state(self._device)
            if phase.validate and schedule.is_validation_due():
                self._run_validation(phase.validate)
            if self._checkpoint and self._checkpoint.is_due():
                self._save_snapshot()
            current_step = math.ceil(progress * phase.step_count)
            advance(current_step - displayed_step)
            displayed_step = current_step

    def _enable_autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self._use_bfloat16)

    def _train_on_batch(self, batch: Any, progress: float) -> None:
        for optimizer in self._optimizers:
            with self._enable_autocast():
                loss = optimizer.spec.loss_function(batch, progress)
            optimizer.step(loss, compute_learning_rate_factor(progress))

    def _run_validation(self, validate: Callable[[], float]) -> None:
        self._network.eval()
        # A fixed seed gives every validation the same noise.
        with fork_seeded_rng(0, self._device), torch.no_grad(), self._enable_autocast():
            loss = validate()
        self._network.train()
        if self._schedule.record_loss(loss):
            weights = self._network.state_dict()
            self._best_weights = {name: tensor.clone() for name, tensor in weights.items()}

    def _save_snapshot(self) -> None:
        if self._checkpoint:
            snapshot = Snapshot.from_trainer_state(
                self._checkpoint.task_id,
                self._schedules,
                self._network,
                self._best_weights,
                self._optimizers,
                self._rng_state,
            )
            self._checkpoint.save_snapshot(snapshot)


def _move_to_device(batch: Any, device: torch.device) -> Any:
    """Move a tensor, or a list or named tuple of batches, to `device`."""
    if isinstance(batch, list | tuple):
        build_container = getattr(batch, "_make", list)
        return build_container(_move_to_device(element, device) for element in batch)
    return batch.to(device)
