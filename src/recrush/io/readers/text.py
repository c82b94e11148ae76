"""Splitting of text files into lines, and reading of one record per line or per file."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.batch import (
    BATCH_BYTES,
    BATCH_ROWS,
    MAX_RECORD_BYTES,
    BadRecord,
    Block,
    RecordBatch,
    create_bad_record,
)
from recrush.io.compression import decompress_stream
from recrush.io.readers.decoding import (
    UNDECODABLE_REASON,
    UncertainEncodingError,
    detect_encoding,
    transcode_to_utf8,
)
from recrush.io.readers.skips import count_blank_rows
from recrush.io.sources import FileSource

_MIN_READ_BYTES = 1 << 16
_SCAN_BLOCK_BYTES = 1 << 19  # Its mask stays in the CPU cache.
_MIN_CR_PER_LF = 4
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class FileOffset(NamedTuple):
    """A byte offset in a local file."""

    path: Path
    offset: int


@dataclass(frozen=True)
class TextChunk:
    """Complete lines of a source, in UTF-8.

    Attributes:
        source_name: The name of the source.
        data: The lines, with their newlines.
        first_line_number: The number of the first line, from 1.
        notes: The detected encoding, unless it is UTF-8.
        origin: Where a local file holds exactly `data`, if one does.
        has_cr_newlines: Whether a lone CR ends a line, as well as LF.
        has_byte_order_mark: Whether the source starts with a byte-order mark.
    """

    source_name: str
    data: bytes
    first_line_number: int
    notes: tuple[str, ...]
    origin: FileOffset | None = None
    has_cr_newlines: bool = False
    has_byte_order_mark: bool = False

    def __reduce__(self) -> tuple[Callable[..., TextChunk], tuple[object, ...]]:
        """Pickle `origin` in place of `data`: a worker reads a file far faster than a pipe."""
        if self.origin is None:
            return TextChunk, tuple(getattr(self, field.name) for field in fields(self))
        return _reload_chunk, (replace(self, data=b"", origin=None), self.origin, len(self.data))

    def iter_lines(self) -> Iterator[tuple[int, bytes]]:
        """Yield the number and content of each line that is not blank."""
        if self.has_cr_newlines:
            lines = self.data.splitlines()
        elif b"\r" in self.data:
            lines = [line.strip(b"\r") for line in self.data.split(b"\n")]
        else:
            lines = self.data.split(b"\n")
        return (
            (line_number, line)
            for line_number, line in enumerate(lines, self.first_line_number)
            if line and not line.isspace()
        )

    def count_lines(self) -> int:
        """Return the number of lines, including blank ones."""
        if self.has_cr_newlines:
            return len(self.data.splitlines())
        # NumPy counts a byte faster than `bytes.count`.
        masks = _iter_newline_masks(self.data)
        return sum(int(np.count_nonzero(mask)) for _, mask in masks) + (self.data[-1:] != b"\n")


def detect_cr_newlines(head: bytes) -> bool:
    """Return whether CR ends the lines of a file. In other files, a lone CR is part of a line."""
    return b"\r" in head and head.count(b"\r") > _MIN_CR_PER_LF * head.count(b"\n")


def iter_text_chunks(
    source: FileSource, encoding_detector: Callable[[bytes], str] = detect_encoding
) -> Iterator[TextChunk]:
    """Transcode `source` to UTF-8, and split it at newlines into chunks of about `BATCH_BYTES`."""
    with source.open_stream() as stream:
        raw_buffers = iter(partial(_read_buffer, stream), b"")
        head = next(raw_buffers, b"")
        try:
            encoding = source.options.encoding or encoding_detector(head)
        except UncertainEncodingError as error:
            raise RecrushError(f"{source.name} {error}.") from None
        encoding = codecs.lookup(encoding).name.removesuffix("-sig")
        buffers: Iterator[bytes] = chain([head.removeprefix(codecs.BOM_UTF8)], raw_buffers)

        notes: tuple[str, ...] = ()
        reloadable_path = None
        if encoding != "utf-8":
            buffers = transcode_to_utf8(buffers, encoding)
            notes = (f"read as {encoding}",)
        elif source.is_worker_readable and source.pipe is None and stream.seekable():
            reloadable_path = source.location.local_path

        first_buffer = next(buffers)
        has_cr_newlines = detect_cr_newlines(first_buffer)
        has_byte_order_mark = head.startswith(_BYTE_ORDER_MARKS)
        offset = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        line_number = 1
        for data in _split_at_newlines(chain([first_buffer], buffers), has_cr_newlines):
            if data is None:
                raise RecrushError(
                    f"{source.name}, line {line_number}: over the limit of "
                    f"{MAX_RECORD_BYTES >> 20} MB."
                )
            origin = FileOffset(reloadable_path, offset) if reloadable_path else None
            chunk = TextChunk(
                source.name, data, line_number, notes, origin, has_cr_newlines, has_byte_order_mark
            )
            yield chunk
            offset += len(data)
            line_number += chunk.count_lines()


def find_newlines(data: bytes) -> np.ndarray:
    """Return the offset of each LF in `data`, which must not be empty."""
    masks = _iter_newline_masks(data)
    return np.concatenate([np.flatnonzero(mask) + offset for offset, mask in masks])


def read_text_lines(source: FileSource) -> Iterator[Block]:
    """Yield blocks with a record for each line that is not blank."""
    return (partial(_parse_lines, chunk) for chunk in iter_text_chunks(source))


def read_text_documents(source: FileSource) -> Iterator[Block]:
    """Yield blocks with a record for each of `source.files`."""
    all_paths = source.get_local_paths()
    start = 0
    total_bytes = 0
    for end, path in enumerate(all_paths, 1):
        total_bytes += path.lstat().st_size
        if total_bytes >= BATCH_BYTES or end - start >= BATCH_ROWS or end == len(all_paths):
            paths = all_paths[start:end]
            yield partial(_parse_documents, source.name, paths, start + 1, source.options.encoding)
            start = end
            total_bytes = 0


def read_file_bytes(path: Path) -> bytes:
    """Return the decompressed content of a file.

    Raises:
        ValueError: If it is not a regular file, or its content is over `MAX_RECORD_BYTES`.
    """
    if not path.is_file():
        raise ValueError("is not a regular file")
    with decompress_stream(path.open("rb")) as stream:
        content = b""
        # Doubling the read size avoids allocating the limit for each small file.
        while buffer := stream.read(max(len(content), _MIN_READ_BYTES)):
            content += buffer
            if len(content) > MAX_RECORD_BYTES:
                raise ValueError(f"is over the limit of {MAX_RECORD_BYTES >> 20} MB")
    return content


def decode_text(content: bytes, encoding: str | None, errors: str = "strict") -> str:
    """Decode `content`, detecting its encoding if `encoding` is None.

    Raises:
        ValueError: If the content is binary or invalid in the encoding, or if that is uncertain.
    """
    text = content.decode(encoding or detect_encoding(content), errors)
    if text.startswith("%PDF") or text.count("\0") > len(text) / 20:
        raise ValueError("is not a text file")
    return text


def _reload_chunk(chunk: TextChunk, origin: FileOffset, size: int) -> TextChunk:
    with origin.path.open("rb") as file:
        file.seek(origin.offset)
        return replace(chunk, data=file.read(size))


def _read_buffer(stream: BufferedReader) -> bytes:
    """Read `BATCH_BYTES`. Unlike `stream.read`, this handles Ctrl-C while a pipe is idle."""
    buffers = []
    remaining_bytes = BATCH_BYTES
    while remaining_bytes and (buffer := stream.read1(remaining_bytes)):
        buffers.append(buffer)
        remaining_bytes -= len(buffer)
    return b"".join(buffers)


def _split_at_newlines(buffers: Iterator[bytes], has_cr_newlines: bool) -> Iterator[bytes | None]:
    """Regroup `buffers` into complete lines. Yield None for a line over `MAX_RECORD_BYTES`."""
    pending_buffers: list[bytes] = []
    for buffer in buffers:
        end = buffer.rfind(b"\n") + 1
        if has_cr_newlines and not end:
            # A trailing CR stays pending, because the next buffer may start with LF.
            end = buffer.rfind(b"\r", 0, -1) + 1
        if end:
            data = b"".join([*pending_buffers, memoryview(buffer)[:end]])
            pending_buffers = []
            yield data
        pending_buffers.append(buffer[end:])
        if sum(map(len, pending_buffers)) > MAX_RECORD_BYTES:
            yield None
    if any(pending_buffers):
        yield b"".join(pending_buffers)


def _iter_newline_masks(data: bytes) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the offset of each block of `data`, and which of its bytes are LF."""
    characters = np.frombuffer(data, np.uint8)
    for offset in range(0, len(data), _SCAN_BLOCK_BYTES):
        yield offset, characters[offset : offset + _SCAN_BLOCK_BYTES] == ord("\n")


def _parse_lines(chunk: TextChunk) -> RecordBatch:
    rows = []
    row_numbers = []
    raw_records = []
    bad_records = []
    for line_number, line in chunk.iter_lines():
        try:
            rows.append({"text": line.decode()})
        except UnicodeDecodeError:
            content = line.decode(errors="backslashreplace")
            bad_records.append(
                create_bad_record(
                    chunk.source_name, formats.TXT, line_number, UNDECODABLE_REASON, content
                )
            )
        else:
            row_numbers.append(line_number)
            raw_records.append(line)
    return RecordBatch(
        chunk.source_name,
        formats.TXT,
        rows,
        row_numbers,
        raw_records,
        bad_records,
        columns=["text"],
        notes=chunk.notes,
        skipped_counts=count_blank_rows(chunk.count_lines() - len(rows) - len(bad_records)),
    )


def _parse_documents(
    source_name: str, paths: tuple[Path, ...], first_row_number: int, encoding: str | None
) -> RecordBatch:
    rows = []
    row_numbers = []
    bad_records = []
    for row_number, path in enumerate(paths, first_row_number):
        try:
            rows.append({"path": str(path), "text": decode_text(read_file_bytes(path), encoding)})
        except (OSError, ValueError) as error:
            reason = UNDECODABLE_REASON if isinstance(error, UnicodeError) else str(error)
            bad_records.append(BadRecord(source_name, f"file {path}", reason, content=""))
        else:
            row_numbers.append(row_number)
    return RecordBatch(
        source_name,
        formats.DOCUMENTS,
        rows,
        row_numbers,
        bad_records=bad_records,
        columns=["path", "text"],
    )
