"""Reading and writing of gzip and zstd streams."""

import io
import re
import zlib
from collections.abc import Buffer
from typing import IO, cast, override

_GZIP_MAGIC = b"\x1f\x8b"
# A Zstandard frame, or a skippable frame, with which pzstd starts its output.
_ZSTD_MAGIC_PATTERN = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_GZIP_LEVEL = 6
_ZSTD_LEVEL = 1


def decompress_stream(stream: io.BufferedReader) -> io.BufferedReader:
    """Wrap `stream` in a decompressor if it starts with the magic bytes of gzip or zstd.

    The result closes `stream`. Reading corrupt or truncated data raises an `OSError` without an
    `errno`.
    """
    head = stream.peek()
    if head.startswith(_GZIP_MAGIC):
        from gzip import GzipFile

        return io.BufferedReader(_DecompressedStream(GzipFile(fileobj=stream), stream, zlib.error))
    if _ZSTD_MAGIC_PATTERN.match(head):
        from compression import zstd

        # `zstd --long=31` declares a window of 2 GiB, which the default limit rejects.
        window_parameter = zstd.DecompressionParameter.window_log_max
        _, max_window_log = window_parameter.bounds()
        file = zstd.ZstdFile(stream, options={window_parameter: max_window_log})
        return io.BufferedReader(_DecompressedStream(file, stream, zstd.ZstdError))
    return stream


def compress_stream(file: IO[bytes], compression: str) -> IO[bytes]:
    """Wrap `file` in a "gzip" or "zstd" compressor. Closing the result leaves `file` open."""
    if compression == "gzip":
        from gzip import GzipFile

        # Without a name and a time in the header, equal content gives equal files.
        return cast(IO[bytes], GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0))
    from compression import zstd

    options: dict[int, int] = {
        zstd.CompressionParameter.compression_level: _ZSTD_LEVEL,
        zstd.CompressionParameter.checksum_flag: True,
    }
    compressed_file = zstd.ZstdFile(file, "wb", options=options)
    compressed_file.write(b"")  # An output without records still needs one frame.
    return cast(IO[bytes], compressed_file)


class _DecompressedStream(io.RawIOBase):
    """A decompressor that owns its input, has one error type and is not seekable.

    The standard library's decompressors report that they are seekable, but emulate `seek` by
    decompressing from the start.
    """

    def __init__(
        self, file: io.BufferedIOBase, compressed_stream: IO[bytes], error_type: type[Exception]
    ) -> None:
        self._file = file
        self._compressed_stream = compressed_stream
        self._error_type = error_type

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Buffer) -> int:
        try:
            return self._file.readinto1(buffer)
        except (EOFError, self._error_type) as error:
            raise OSError(str(error)) from error

    @override
    def close(self) -> None:
        with self._compressed_stream, self._file:
            super().close()
