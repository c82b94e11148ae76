"""Standard output for records, which on a terminal must not act as commands."""

import codecs
import io
import sys
from collections.abc import Buffer
from typing import IO, cast

from recrush.errors import escape_control_characters


class _EscapingStream(io.RawIOBase):
    """Writes UTF-8 text to another stream, with its control characters escaped."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer) -> int:
        content = bytes(data)
        self._stream.write(escape_control_characters(self._decoder.decode(content)).encode())
        return len(content)


def get_record_stdout() -> IO[bytes]:
    """Return binary stdout. Only if it is a terminal, control characters are escaped."""
    if sys.stdout.isatty():
        return cast("IO[bytes]", _EscapingStream(sys.stdout.buffer))
    return sys.stdout.buffer
