"""The progress of a training phase."""

from hypothesis import given
from hypothesis import strategies as st

from recrush.training.schedule import Schedule


@given(st.integers(1, 300), st.lists(st.floats(0, 9), min_size=400, max_size=400))
def test_progress_is_monotonic_and_respects_both_limits(step_count, losses):
    schedule = Schedule(step_count, 60)
    progress_values = []

    while schedule.compute_progress() < 1:
        progress_values.append(schedule.compute_progress())
        schedule.elapsed_seconds += losses[schedule.step] / 9  # At most one second per step.
        schedule.step += 1
        if schedule.is_validation_due():
            schedule.record_loss(losses[schedule.step])

    assert progress_values == sorted(progress_values)
    assert schedule.step <= step_count
    assert schedule.elapsed_seconds <= 61
    assert schedule.best_loss is not None
