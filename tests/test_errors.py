import pytest

from recrush.errors import unwrap_interrupts


def raise_nested_system_errors(cause):
    """Raise what Numba raises if `cause` interrupts a kernel that returns two arrays."""
    inner_error = SystemError("_numba_unpickle returned a result with an exception set")
    inner_error.__cause__ = cause
    raise SystemError("CPUDispatcher returned a result with an exception set") from inner_error


@pytest.mark.parametrize(
    ("cause", "expected_type"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (ValueError(), SystemError), (None, SystemError)],
)
def test_unwrap_interrupts_unwraps_only_an_interrupt(cause, expected_type):
    with pytest.raises(expected_type), unwrap_interrupts():
        raise_nested_system_errors(cause)
