"""The command line. A command parses its options, calls the library and prints.

Commands import the library inside their functions, so that `--help` loads neither PyTorch nor
NumPy.
"""

import errno
import os
import sys

from recrush.utils.interrupts import (
    exit_process,
    is_interrupted,
    raise_pending_interrupt,
    run_interruptibly,
)

# Until `main` has installed the signal handlers, Ctrl-C prints a traceback. So all other imports
# come later, even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import NoReturn

__all__ = ["main", "run_command"]

EXIT_FAILURE = 1
EXIT_BROKEN_PIPE = 141
DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# An idle OpenBLAS thread spins for 2 to this power of cycles. The default, 28, doubles the CPU time
# of a small fit.
BLAS_SPIN_EXPONENT = "16"


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit the process with its status."""
    exit_status = run_interruptibly(_run_process)
    if is_interrupted():
        _write_error("interrupted; no partial file was left.")
    if is_interrupted() or _is_entry_script(sys._getframe(1)):
        exit_process(exit_status)
    sys.exit(exit_status)  # A profiler or a test that has called `main` must regain control.


def run_command(arguments: list[str]) -> int:
    """Run a command and return its exit status. An expected error becomes one line on stderr."""
    from recrush.cli.root import create_app, join_command_name
    from recrush.errors import RecrushError

    try:
        arguments = join_command_name(arguments)
        create_app(arguments[0] if arguments else None)(arguments, prog_name="recrush")
    except SystemExit as system_exit:
        # Typer exits silently on a broken pipe.
        if isinstance(system_exit.__context__, BrokenPipeError):
            _report_failure("broken pipe: the reader closed the output early.")
            return EXIT_BROKEN_PIPE
        return int(system_exit.code or 0)
    except (RecrushError, RecursionError, MemoryError, OSError) as error:
        _report_failure(_describe_error(error))
        return EXIT_FAILURE
    return 0


def _run_process() -> int:
    """Apply the settings that affect the whole process, and run the command."""
    import warnings

    from recrush.utils.allocator import raise_gc_threshold
    from recrush.utils.lazy_imports import keep_arrow_from_importing_pandas

    warnings.formatwarning = lambda message, *_, **__: _format_line(f"warning: {message}")
    raise_gc_threshold()
    keep_arrow_from_importing_pandas()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", BLAS_SPIN_EXPONENT)
    exit_status = run_command(sys.argv[1:])
    _flush_stdout()
    return exit_status


def _is_entry_script(frame: FrameType) -> bool:
    """Return whether the interpreter runs `frame` directly, as a script or through `-m`."""
    caller = frame.f_back
    while caller and caller.f_globals.get("__name__") == "runpy":
        caller = caller.f_back
    return caller is None


def _describe_error(error: Exception) -> str:
    match error:
        case RecursionError():
            return "a record is nested too deeply; up to 200 levels are supported."
        case MemoryError():
            return "out of memory. Use fewer --workers, or split the input."
        case OSError(errno=int(code)) if code in DISK_FULL_ERRNOS:
            return f"the disk is full ({os.strerror(code)}); no partial file was left."
        case OSError() if error.filename:
            return f"{error.filename}: {error.strerror}."
        case _:
            return str(error)


def _report_failure(message: str) -> None:
    # A signal to the process group also ends the workers and the reader of stdout.
    raise_pending_interrupt()
    _flush_stdout()
    _write_error(message)


def _flush_stdout() -> None:
    from contextlib import suppress

    with suppress(OSError):  # Commands flush their data, so this failure has been reported.
        sys.stdout.flush()


def _write_error(message: str) -> None:
    from contextlib import suppress

    with suppress(OSError):  # After SIGHUP, there is no terminal.
        sys.stderr.write(_format_line(message))
        sys.stderr.flush()


def _format_line(message: str) -> str:
    from recrush.errors import escape_control_characters

    return f"recrush: {escape_control_characters(' '.join(message.split()))}\n"
