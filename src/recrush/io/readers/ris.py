"""Reading of RIS files, which reference managers and bibliographic databases export."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain

import rispy

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.batch import (
    BATCH_BYTES,
    MAX_RECORD_BYTES,
    Block,
    RecordBatch,
    Row,
    create_bad_record,
)
from recrush.io.readers import skips
from recrush.io.readers.decoding import UNDECODABLE_REASON
from recrush.io.readers.text import TextChunk, iter_text_chunks
from recrush.io.sources import FileSource

# A column that recrush adds is stored as a note: "recrush NAME: VALUE".
ADDED_COLUMN_PREFIX = "recrush "
LIST_FIELDS = frozenset(rispy.TAG_KEY_MAPPING[tag] for tag in rispy.LIST_TYPE_TAGS)

# The specification has two spaces before the hyphen. Some exporters write one.
_TAG_PATTERN = re.compile(rb"(?P<tag>[A-Z][A-Z0-9])(?P<separator>  ?-)(?: |$)")
# Copying from a web page or a word processor introduces no-break spaces and en dashes.
_RETYPED_SEPARATOR_PATTERN = re.compile("^([A-Z][A-Z0-9])(?: |\xa0){2}(?:-|–)(?: |\xa0|$)".encode())
_REFERENCE_NUMBER_PATTERN = re.compile(rb"\d+\.\s*")  # a separator, as blank lines are
_ADDED_COLUMN_PATTERN = re.compile(ADDED_COLUMN_PREFIX + r"(?P<name>\w+): ?(?P<value>.*)")
# Exporters differ in which tag they use for the title (TI, T1) and the abstract (AB, N2).
_ALTERNATIVE_FIELDS = {"title": "primary_title", "abstract": "notes_abstract"}

# The number of a reference's first line, and its lines that are not blank.
type _Reference = tuple[int, list[bytes]]


def read_references(source: FileSource) -> Iterator[Block]:
    """Yield blocks with a record for each reference.

    The file is split here, because rispy loads all of it, and silently drops or merges a reference
    that lacks its last line.
    """
    chunks = iter_text_chunks(source)
    first_chunk = next(chunks, TextChunk(source.name, b"", 1, ()))
    parse = partial(_parse_references, source.name, first_chunk.notes)
    references: list[_Reference] = []
    total_bytes = 0
    for reference in _split_references(source.name, chain([first_chunk], chunks)):
        references.append(reference)
        total_bytes += sum(map(len, reference[1]))
        if total_bytes >= BATCH_BYTES:
            yield partial(parse, references)
            references = []
            total_bytes = 0
    yield partial(parse, references)


def _split_references(source_name: str, chunks: Iterator[TextChunk]) -> Iterator[_Reference]:
    """Yield the lines from a first tag to ER. A line outside a reference is yielded by itself."""
    first_line_number = total_bytes = 0
    lines: list[bytes] = []
    has_type = False
    for line_number, raw_line in chain.from_iterable(map(TextChunk.iter_lines, chunks)):
        line = raw_line.removeprefix("\ufeff".encode())  # as in concatenated files
        if not line.isascii():
            line = _RETYPED_SEPARATOR_PATTERN.sub(rb"\1  - ", line)
        tag = _get_tag(line)
        if tag == b"TY" and has_type:
            yield first_line_number, lines
            lines = []
        if not lines:
            first_line_number, total_bytes, has_type = line_number, 0, False
        lines.append(line)
        has_type |= tag == b"TY"
        total_bytes += len(line)
        if total_bytes > MAX_RECORD_BYTES:
            raise RecrushError(
                f"{source_name}, line {first_line_number}: over the limit of "
                f"{MAX_RECORD_BYTES >> 20} MB."
            )
        is_last_line = tag == b"ER" and not line.partition(b"-")[2].strip()
        if is_last_line or (tag is None and len(lines) == 1):
            yield first_line_number, lines
            lines = []
            has_type = False
    if lines:
        yield first_line_number, lines


def _get_tag(line: bytes) -> bytes | None:
    match = _TAG_PATTERN.match(line)
    return match["tag"] if match else None


def _parse_references(
    source_name: str, notes: tuple[str, ...], references: list[_Reference]
) -> RecordBatch:
    rows = []
    row_numbers = []
    raw_records = []
    bad_records = []
    skipped_counts: Counter[str] = Counter()
    for line_number, lines in references:
        if _get_tag(lines[0]) in (None, b"ER"):
            if not _REFERENCE_NUMBER_PATTERN.fullmatch(lines[0]):
                skipped_counts[skips.OUTSIDE_REFERENCE] += 1
            continue
        raw_record = b"\n".join(lines)
        try:
            rows.append(_parse_reference(lines))
        except ValueError as error:
            reason = UNDECODABLE_REASON if isinstance(error, UnicodeError) else str(error)
            content = raw_record.decode(errors="backslashreplace")
            bad_records.append(
                create_bad_record(source_name, formats.RIS, line_number, reason, content)
            )
        else:
            row_numbers.append(line_number)
            raw_records.append(raw_record)
    return RecordBatch(
        source_name,
        formats.RIS,
        rows,
        row_numbers,
        raw_records,
        bad_records,
        notes=notes,
        skipped_counts=dict(skipped_counts),
    )


def _parse_reference(lines: list[bytes]) -> Row:
    """Return the fields under rispy's names. `title` and `abstract` always exist."""
    if _get_tag(lines[-1]) != b"ER":
        raise ValueError("is a reference that does not end with the tag ER")
    parser = rispy.RisParser(enforce_list_tags=False)  # Otherwise it drops repeated tags.
    [entry] = parser.parse_lines(iter(_normalize_lines(lines)))
    entry |= entry.pop("unknown_tag", {})
    row: Row = {
        name: value if name in LIST_FIELDS or isinstance(value, str) else " ".join(value)
        for name, value in entry.items()
    }
    for name, alternative_name in _ALTERNATIVE_FIELDS.items():
        row[name] = row.get(name) or row.pop(alternative_name, "")
    notes = []
    for note in row.pop("notes", []):
        if match := _ADDED_COLUMN_PATTERN.fullmatch(note):
            row[match["name"]] = match["value"]
        else:
            notes.append(note)
    return row | {"notes": notes} if notes else row


def _normalize_lines(lines: list[bytes]) -> list[str]:
    """Return the lines as rispy requires them: TY first, and each with its tag."""
    tag = separator = b""
    tagged_lines = []
    for line in lines[:-1]:
        match = _TAG_PATTERN.match(line)
        value = line
        if match and match["tag"] != b"ER" and separator in (b"", match["separator"]):
            tag, separator, value = match["tag"], match["separator"], line[match.end() :]
        # rispy reserves UK for its collection of unknown tags.
        tagged_lines.append(f"{tag.decode().replace('UK', 'N1')}  - {value.decode()}")
    tagged_lines.sort(key=lambda line: not line.startswith("TY"))
    if not tagged_lines[0].startswith("TY"):
        tagged_lines.insert(0, "TY  - GEN")
    return [*tagged_lines, "ER  - "]
