"""Conversion of SIGINT, SIGTERM and SIGHUP to an exception, which unwinds the main thread.

A handler that simply raises is unreliable. Python discards an exception in a finalizer or in a
callback from C, extension modules print it or abort if it occurs during their import, and it can
cut a commit short. So the first signal is repeated until the process exits, and the handler raises
only where that is safe.
"""

import _thread
import atexit
import gc
import os
import sys
import time

# This module is imported before the handlers exist, so it avoids `typing`, and the `enum` that
# `signal` imports.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import NoReturn
else:
    import _signal as signal

EXIT_SIGNAL_OFFSET = 128
REPEAT_INTERVAL_SECONDS = 0.005
CLEANUP_TIMEOUT_SECONDS = 60
_UNINTERRUPTIBLE_MODULES = ("importlib._bootstrap", "tempfile", "numba.core.serialize")

_uninterruptible_code: set[CodeType] = set()


class SignalInterrupt(BaseException):
    """The process was asked to terminate. Typer would catch a `KeyboardInterrupt`."""


class _HandlerState:
    exit_status: int | None = None  # for the first signal
    is_running = False


def defer_interrupts[Function: Callable[..., object]](function: Function) -> Function:
    """Decorate a short function so that `SignalInterrupt` is raised only after it has returned."""
    _uninterruptible_code.add(function.__code__)
    return function


def run_interruptibly(function: Callable[[], int]) -> int:
    """Return the exit status from `function`, or that of the first signal that arrives.

    The handlers remain, so the caller must then end the process with `exit_process`.
    """
    try:
        try:
            _HandlerState.is_running = True
            signal.signal(signal.SIGINT, _handle_signal)
            # Under nohup, SIGHUP must stay ignored.
            if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
                signal.signal(signal.SIGHUP, _handle_signal)
            signal.signal(signal.SIGTERM, _handle_signal)
            exit_status = function()
        finally:
            _HandlerState.is_running = False
    except BaseException:  # A library may have converted the interrupt to any other exception.
        if not is_interrupted():
            raise
    if _HandlerState.exit_status is None:
        return exit_status
    gc.collect()  # This closes a context manager's generator that the interrupt left suspended.
    return _HandlerState.exit_status


def exit_process(exit_status: int) -> NoReturn:
    """Run the `atexit` hooks and exit, without flushing stdout or finalizing the interpreter.

    Finalization is slow, waits for threads, and restores the default handlers of signals.
    """
    atexit._run_exitfuncs()
    os._exit(_HandlerState.exit_status or exit_status)


def is_interrupted() -> bool:
    """Return whether a signal has arrived since `run_interruptibly` was called."""
    return _HandlerState.exit_status is not None


def raise_pending_interrupt() -> None:
    """Raise `SignalInterrupt` if a signal has arrived, before a step that cannot be undone."""
    if is_interrupted():
        raise SignalInterrupt


def _handle_signal(signal_number: int, frame: FrameType | None) -> None:
    if not is_interrupted():
        _HandlerState.exit_status = EXIT_SIGNAL_OFFSET + signal_number
        sys.unraisablehook = lambda _: None
        # `threading` takes locks, which the interrupted code may hold.
        _thread.start_new_thread(_repeat_signal, (signal_number, _thread.get_ident()))
    if _HandlerState.is_running and not (_is_unwinding() or _is_uninterruptible(frame)):
        raise SignalInterrupt


def _repeat_signal(signal_number: int, main_thread_id: int) -> None:
    deadline = time.monotonic() + CLEANUP_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(REPEAT_INTERVAL_SECONDS)
        if sys.platform == "win32":
            signal.raise_signal(signal_number)
        else:  # Only a signal to the main thread ends its blocking call.
            signal.pthread_kill(main_thread_id, signal_number)
    os._exit(EXIT_SIGNAL_OFFSET + signal_number)


def _is_unwinding() -> bool:
    """Return whether this thread is in the cleanup of an interrupt or of a closed generator."""
    error = sys.exception()
    while error is not None and not isinstance(error, SignalInterrupt | GeneratorExit):
        error = error.__context__
    return error is not None


def _is_uninterruptible(frame: FrameType | None) -> bool:
    while frame is not None:
        module_name = frame.f_globals.get("__name__")
        if frame.f_code in _uninterruptible_code or module_name in _UNINTERRUPTIBLE_MODULES:
            return True
        frame = frame.f_back
    return False
