"""Detection of a file's format from its first bytes, its extension and `--format`."""

import re

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.fields import TEXT_NAMES, normalize_name
from recrush.io.formats import FileFormat
from recrush.io.read_options import ReadOptions

_FORMATS_BY_MAGIC = {
    b"PAR1": formats.PARQUET,
    b"PK\x03\x04": formats.XLSX,
    b"\xd0\xcf\x11\xe0": formats.XLSX,
    b"\x93NUM": formats.NPY,
}
# tar, 7z, RAR, bzip2, xz and LZ4.
_ARCHIVE_MAGIC_PATTERN = re.compile(
    rb".{257}ustar(?:\x0000|  \0)|7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\x04\x22\x4d\x18", re.DOTALL
)
# PDF, PNG, JPEG, SQLite, Arrow IPC (file and stream), Avro, HDF5 and pickle.
_UNSUPPORTED_MAGIC_PATTERN = re.compile(
    rb"%PDF|\x89PNG|\xff\xd8\xff|SQLite format 3\0|ARROW1\0|\xff{4}|Obj\x01|\x89HDF|\x80[\x02-\x05]"
)
# Text formats in which a line is not a record: bibliographies other than RIS, and markup.
_STRUCTURED_EXTENSIONS = frozenset(
    {".bib", ".nbib", ".enw", ".ciw", ".xml", ".html", ".htm", ".rtf", ".yaml", ".yml"}
)
# MEDLINE and Web of Science exports, which are saved as .txt.
_BIBLIOGRAPHY_PATTERN = re.compile(rb"\s*(?:PMID- *\d|FN [^\n]*\nVR \d)")
# A provider's notice may precede the first reference.
_RIS_PATTERN = re.compile(rb"(?:[^\n]*\n){0,10}?TY  ?- [^\n]*\n[A-Z][A-Z0-9]  ?-")
_BYTE_ORDER_MARK_BYTES = b"\xef\xbb\xbf\xff\xfe"
_JSON_PATTERN = re.compile(rb'\s*(?:(?:\[\s*)?\{\s*"[^"]*"\s*:|\[\s*"[^"]*"\s*,)')
_TMX_PATTERN = re.compile(rb"\s*(?:<[?!][^<>]*>\s*)*<tmx\b")
_FORMATS_BY_PATTERN = {
    _JSON_PATTERN: formats.JSON,
    _TMX_PATTERN: formats.TMX,
    _RIS_PATTERN: formats.RIS,
}
_DELIMITER_PATTERN = re.compile(r"[\t,;|](?! )")
_NUMBER_PATTERN = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?", re.IGNORECASE)
_MAX_HEADER_CELL_WORDS = 3
_MIN_NUMERIC_ROW_FRACTION = 0.8


def detect_format(source_name: str, head: bytes, options: ReadOptions) -> FileFormat:
    """Return the format of a file.

    Magic bytes take precedence over `options.format`, which takes precedence over the extension.

    Args:
        source_name: The file's path or URL.
        head: The first bytes of the file, decompressed.
        options: The user's options.

    Raises:
        RecrushError: If the file is an archive, or has a known format that is not supported.
    """
    extension = formats.get_format_extension(source_name).lower()
    supported_formats = f"Supported formats: {formats.list_format_names()}."
    is_zip_archive = head.startswith(b"PK") and extension in (".zip", ".npz")
    if is_zip_archive or _ARCHIVE_MAGIC_PATTERN.match(head):
        raise RecrushError(
            f"{source_name} is an archive. Extract it, and pass its files; only gzip and zstd "
            "compression of single files is supported."
        )
    if _UNSUPPORTED_MAGIC_PATTERN.match(head):
        raise RecrushError(f"{source_name} is not a file of records. {supported_formats}")
    if head[:4] in _FORMATS_BY_MAGIC:
        return _FORMATS_BY_MAGIC[head[:4]]
    if options.format:
        return formats.get_format(options.format)
    extension_format = formats.get_path_format(source_name)
    if extension_format is not None and not extension_format.is_plain_text:
        return extension_format

    # Pipes have no extension, and programs also save JSON and tables as .txt.
    # Without NUL bytes, the ASCII characters of UTF-16 read as they do in UTF-8.
    head = head.replace(b"\0", b"").lstrip(_BYTE_ORDER_MARK_BYTES)
    for pattern, file_format in _FORMATS_BY_PATTERN.items():
        if pattern.match(head):
            return file_format
    if extension in _STRUCTURED_EXTENSIONS or _BIBLIOGRAPHY_PATTERN.match(head):
        raise RecrushError(
            f"{source_name} has an unsupported format, in which a line is not a record. Convert "
            f"it, or pass --format txt to read its lines. {supported_formats}"
        )
    return _infer_line_format(head, options)


def _infer_line_format(head: bytes, options: ReadOptions) -> FileFormat:
    """Distinguish a table from plain text."""
    first_line, *other_lines = head.decode(errors="ignore").replace('"', "").splitlines() or [""]
    first_row = _DELIMITER_PATTERN.split(first_line)
    table_format = formats.TSV if "\t" in first_line else formats.CSV
    if options.header or ("\t" in first_line and (options.header is False or options.quoting)):
        return table_format
    if any(len(cell.split()) > _MAX_HEADER_CELL_WORDS for cell in first_row):
        return formats.TXT

    known_names = set(map(normalize_name, options.columns))
    if len(first_row) > 1:
        known_names |= TEXT_NAMES
    has_known_name = not known_names.isdisjoint(map(normalize_name, first_row))
    rows = [_DELIMITER_PATTERN.split(line) for line in other_lines[:-1]]  # the last may be partial
    if has_known_name or _is_numeric_table(first_row, rows):
        return table_format
    return formats.TXT


def _is_numeric_table(first_row: list[str], rows: list[list[str]]) -> bool:
    """Return whether most `rows` have several numbers, below a header or a row of numbers."""
    if len(first_row) < 2 or _count_numbers(first_row) not in (0, len(first_row)):
        return False
    numeric_row_count = sum(_count_numbers(row) > 1 and len(row) >= len(first_row) for row in rows)
    return numeric_row_count > max(1, _MIN_NUMERIC_ROW_FRACTION * len(rows))


def _count_numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER_PATTERN.fullmatch(cell)) for cell in row)
