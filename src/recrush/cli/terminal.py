"""Writing to stdout, and logging to stderr."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from recrush.errors import escape_control_characters


def write_line(text: object = "") -> None:
    """Write `text` and a newline to stdout, with control characters escaped, and flush it."""
    sys.stdout.write(f"{escape_control_characters(str(text))}\n")
    sys.stdout.flush()


def replace_unencodable_characters() -> None:
    """Make stdin and stdout replace characters that their encoding lacks, instead of raising."""
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


class _StderrHandler(logging.Handler):
    """Writes messages to the current `sys.stderr`, which a progress bar may have replaced."""

    def emit(self, record: logging.LogRecord) -> None:
        message = escape_control_characters(record.getMessage())
        if record.levelno >= logging.WARNING:
            message = f"recrush: warning: {message}"
        sys.stderr.write(f"{message}\n")


@contextmanager
def log_to_stderr(*, quiet: bool) -> Iterator[None]:
    """Show the package's warnings, and unless `quiet` its INFO messages, on stderr."""
    logger = logging.getLogger("recrush")
    handler = _StderrHandler()
    previous_level = logger.level
    previous_propagate = logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.propagate = False  # A dependency's handler on the root logger would repeat each message.
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
        logger.propagate = previous_propagate
