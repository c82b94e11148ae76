"""Reading of JSON: one record per line, or one document that holds a list of records."""

import codecs
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import msgspec
import numpy as np

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.batch import (
    BATCH_BYTES,
    BATCH_ROWS,
    Block,
    LineSlices,
    ParsedBlock,
    RecordBatch,
    Row,
    create_bad_record,
    create_row_numbers,
)
from recrush.io.formats import FileFormat
from recrush.io.readers.decoding import UNDECODABLE_REASON
from recrush.io.readers.json_documents import find_records
from recrush.io.readers.skips import count_blank_rows
from recrush.io.readers.text import TextChunk, find_newlines, iter_text_chunks
from recrush.io.sources import FileSource

MAX_DOCUMENT_BYTES = 1 << 30
_decode_strict_json = msgspec.json.Decoder().decode
_decode_strict_objects = msgspec.json.Decoder(dict).decode_lines


def read_json(source: FileSource) -> Iterator[Block]:
    """Read JSONL or a JSON document. The content decides, as both occur with both extensions."""
    chunks = iter_text_chunks(source, json.detect_encoding)
    first_chunks = list(islice(chunks, 2))
    first_lines = [line for chunk in first_chunks for _, line in islice(chunk.iter_lines(), 3)]
    chunks = chain(first_chunks, chunks)
    if _is_document(first_lines, source.format):
        return _read_document(source.name, chunks)
    return (partial(_parse_lines, chunk) for chunk in chunks)


def _parse_json(data: bytes) -> object:
    try:
        return _decode_strict_json(data)
    except msgspec.DecodeError:
        # Python's `json` writes NaN and lone surrogates, which the strict parser rejects.
        return json.loads(data.decode().lstrip("\ufeff"))


def _is_document(first_lines: list[bytes], file_format: FileFormat) -> bool:
    """Return whether the file is one JSON document, as opposed to JSONL."""
    if not first_lines:
        return False
    first_line = first_lines[0].strip()
    if len(first_lines) == 1:
        return file_format is formats.JSON or first_line.startswith(b"[")
    if first_line in (b"[", b"{") or first_line.startswith(b"[{"):
        return True
    try:
        _parse_json(first_lines[0])
    except ValueError, RecursionError:
        return file_format is formats.JSON
    return False


def _parse_lines(chunk: TextChunk) -> RecordBatch:
    """Parse the chunk in one call if each of its lines is one object, which is twice as fast."""
    lines = _find_object_lines(chunk.data)
    if lines is not None:
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            rows = _decode_strict_objects(chunk.data)
            if len(rows) == len(lines):
                row_numbers = create_row_numbers(chunk.first_line_number, len(rows))
                return RecordBatch(chunk.source_name, formats.JSONL, rows, row_numbers, lines)
    return _parse_each_line(chunk)


def _find_object_lines(data: bytes) -> LineSlices | None:
    """Return the lines if all start with "{" and end with "}", so that no value spans two."""
    if not data.endswith(b"}\n") or b"\r" in data:
        return None
    ends = find_newlines(data)
    starts = np.append(0, ends[:-1] + 1)
    characters = np.frombuffer(data, np.uint8)
    is_object = (characters[starts] == ord("{")) & (characters[ends - 1] == ord("}"))
    return LineSlices(data, starts.tolist(), ends.tolist()) if is_object.all() else None


def _parse_each_line(chunk: TextChunk) -> RecordBatch:
    rows = []
    row_numbers = []
    raw_records = []
    bad_records = []
    for line_number, line in chunk.iter_lines():
        try:
            value = _parse_json(line)
            rows.append(value if type(value) is dict else _convert_to_row(value))
        except (ValueError, RecursionError) as error:
            reason = _describe_error(error)
            content = line.decode(errors="backslashreplace")
            bad_records.append(
                create_bad_record(chunk.source_name, formats.JSONL, line_number, reason, content)
            )
        else:
            row_numbers.append(line_number)
            raw_records.append(line.removeprefix(codecs.BOM_UTF8))  # as in concatenated files
    return RecordBatch(
        chunk.source_name,
        formats.JSONL,
        rows,
        row_numbers,
        raw_records,
        bad_records,
        skipped_counts=count_blank_rows(chunk.count_lines() - len(rows) - len(bad_records)),
    )


def _read_document(source_name: str, chunks: Iterable[TextChunk]) -> Iterator[Block]:
    data = bytearray()
    for chunk in chunks:
        data += chunk.data
        if len(data) > MAX_DOCUMENT_BYTES:
            raise RecrushError(
                f"{source_name} is over the {MAX_DOCUMENT_BYTES >> 30} GB limit for JSON. "
                "Save it as JSONL."
            )
    try:
        document = _parse_json(bytes(data))
    except (ValueError, RecursionError) as error:
        position = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise RecrushError(f"{source_name}{position}: {_describe_error(error)}.") from error

    values = find_records(source_name, document)
    batch_size = max(1, min(BATCH_ROWS, len(values) * BATCH_BYTES // len(data)))
    for start in range(0, len(values), batch_size):
        yield ParsedBlock(_create_batch(source_name, values[start : start + batch_size], start + 1))


def _create_batch(source_name: str, values: list[object], first_row_number: int) -> RecordBatch:
    rows = []
    row_numbers = []
    bad_records = []
    for row_number, value in enumerate(values, first_row_number):
        try:
            rows.append(_convert_to_row(value))
        except ValueError as error:
            content = json.dumps(value)
            bad_records.append(
                create_bad_record(source_name, formats.JSON, row_number, str(error), content)
            )
        else:
            row_numbers.append(row_number)
    return RecordBatch(source_name, formats.JSON, rows, row_numbers, bad_records=bad_records)


def _convert_to_row(value: object) -> Row:
    if isinstance(value, str):
        return {"text": value}
    if not isinstance(value, dict):
        raise ValueError("is not a JSON object or string")
    return value


def _describe_error(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    if isinstance(error, RecursionError):
        return "is nested too deeply"
    return UNDECODABLE_REASON if isinstance(error, UnicodeError) else str(error)
