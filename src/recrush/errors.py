"""The exception for errors that the user can fix, and the escaping of messages."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

# C0 and C1 controls except tab and newline, the line and paragraph separators, the bidirectional
# overrides and isolates, which reorder the rest of a line, and surrogates, which UTF-8 lacks.
_CONTROL_PATTERN = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    r"""Replace the characters that a terminal would interpret with their Python escape sequences.

    Examples:
        >>> print(escape_control_characters("weight\x1b[2J"))
        weight\x1b[2J
    """
    return _CONTROL_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def join_truncated(names: Sequence[str], max_count: int) -> str:
    """Join the first `max_count` of `names` for a message, and count the others.

    Examples:
        >>> join_truncated(["a", "b", "c"], 2)
        'a, b and 1 more'
    """
    listed = ", ".join(names[:max_count])
    omitted_count = len(names) - max_count
    return f"{listed} and {omitted_count:,} more" if omitted_count > 0 else listed


class RecrushError(ValueError):
    """Invalid input, an invalid argument or a damaged model.

    The message names the cause and the fix.

    Examples:
        >>> import recrush
        >>> try:
        ...     recrush.Sieve().energy(["a text"])
        ... except recrush.RecrushError as error:
        ...     print(error)
        This Sieve is not fitted. Call fit first.
    """

    def __str__(self) -> str:
        """Return the message, which may quote the input, with control characters escaped."""
        return escape_control_characters(super().__str__())


class StorageError(RecrushError):
    """A request to S3 failed. This says nothing about the content of the object."""


def get_first_line(error: Exception) -> str:
    """Return the first line of a library's error message, which can be pages long."""
    return str(error).strip().partition("\n")[0]


@contextmanager
def unwrap_interrupts() -> Iterator[None]:
    """Raise a signal handler's exception in place of the `SystemError` that Numba makes of it.

    A signal that arrives during a kernel is handled while Numba converts the kernel's results.
    """
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if cause is None or isinstance(cause, Exception):
            raise
        raise cause from None
