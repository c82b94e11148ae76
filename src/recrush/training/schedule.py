"""The progress of a training phase: by steps, by elapsed time, or by early stopping."""

from dataclasses import dataclass

from recrush.serialization.serializable import Serializable

VALIDATION_COUNT = 20  # Per phase.
PATIENCE = 3  # Validations without improvement that start the cooldown.
MIN_PROGRESS_FOR_STOPPING = 0.3
COOLDOWN_FRACTION = 0.15  # Of the steps before the plateau.
GRACE_SECONDS = 3.0  # Elapsed time is ignored for this long, so a slow start changes nothing.


@dataclass(frozen=True)
class Plateau(Serializable, tag="training_plateau"):
    """The point at which the validation loss stopped improving."""

    step: int
    progress: float


@dataclass
class Schedule(Serializable, tag="training_schedule"):
    """The mutable state of one phase.

    Attributes:
        step_count: The planned number of steps.
        time_budget_seconds: The phase ends after this long, even with steps remaining.
        step: The number of completed steps.
        elapsed_seconds: The training time so far.
        validation_index: How many of the `VALIDATION_COUNT` intervals have been validated.
        stale_count: Consecutive validations without improvement.
        best_loss: The lowest validation loss, including that of the initial weights.
        best_trained_loss: The lowest validation loss after at least one step.
        plateau: Set once early stopping has started the cooldown.
    """

    step_count: int
    time_budget_seconds: float | None
    step: int = 0
    elapsed_seconds: float = 0.0
    validation_index: int = 0
    stale_count: int = 0
    best_loss: float | None = None
    best_trained_loss: float | None = None
    plateau: Plateau | None = None

    def compute_progress(self) -> float:
        """Return the progress, which reaches 1 at whichever limit comes first."""
        progress = max((self.step + 0.5) / self.step_count, self._compute_time_progress())
        if plateau := self.plateau:
            cooldown_progress = (
                (1 - plateau.progress)
                * (self.step - plateau.step)
                / (COOLDOWN_FRACTION * plateau.step)
            )
            progress = max(progress, plateau.progress + cooldown_progress)
        return progress

    def is_validation_due(self) -> bool:
        """Return whether to validate now. During the cooldown, only the last step is validated."""
        due_at = 1 if self.plateau else (self.validation_index + 1) / VALIDATION_COUNT
        return self.compute_progress() >= due_at

    def record_loss(self, loss: float) -> bool:
        """Record a validation loss, and return whether it is the lowest so far."""
        progress = self.compute_progress()
        self.validation_index = int(progress * VALIDATION_COUNT + 1e-9)
        is_best = self.best_loss is None or loss < self.best_loss
        if is_best:
            self.best_loss = loss

        has_improved = self.best_trained_loss is None or loss < self.best_trained_loss
        if has_improved and self.step > 0:
            self.best_trained_loss = loss
            self.stale_count = 0
        elif not has_improved and progress > MIN_PROGRESS_FOR_STOPPING:
            self.stale_count += 1
        if self.stale_count >= PATIENCE and not self.plateau and progress < 1:
            self.plateau = Plateau(self.step, progress)
        return is_best

    @property
    def is_timed_out(self) -> bool:
        """Whether the time budget ended the phase before its last step."""
        return self._compute_time_progress() >= 1 and self.step < self.step_count

    def _compute_time_progress(self) -> float:
        if self.time_budget_seconds is None:
            return 0.0
        grace_seconds = min(GRACE_SECONDS, self.time_budget_seconds / 10)
        return (self.elapsed_seconds - grace_seconds) / (self.time_budget_seconds - grace_seconds)
