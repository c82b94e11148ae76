"""The Python form of the command line's options for reading files."""

from os import PathLike
from typing import Literal

from recrush.data.dataset import RecordDataset
from recrush.errors import RecrushError
from recrush.io.formats import get_format
from recrush.io.read_options import Quoting, ReadOptions
from recrush.io.sources import find_sources


def open_records(
    *paths: str | PathLike[str],
    format: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    quoting: Literal["minimal", "none"] | None = None,
) -> RecordDataset:
    """Refer to files of records, with options that override detection.

    Any method that accepts a `Path` of records accepts the result, as in
    `sieve.energy(recrush.open_records("messages.tsv", header=False, quoting="none"))`.

    Args:
        *paths: Files, directories, globs or s3:// URLs.
        format: The format, such as "csv". By default, the extension or the content gives it.
        sheet: The worksheet of an Excel workbook.
        encoding: The name of a Python codec. By default, it is detected.
        header: Whether a CSV file, a TSV file or a worksheet has a header. By default, that is
            detected.
        quoting: "minimal" if double quotes may enclose a CSV or TSV cell, or "none" if they are
            ordinary characters. By default, that is detected.

    Returns:
        A dataset, which reads the files each time that it is used.

    Raises:
        RecrushError: If a path does not exist, or an option has an invalid value.
    """
    if not paths:
        raise RecrushError("open_records requires at least one path.")
    if header is not None and not isinstance(header, bool):
        raise RecrushError(f"header must be True, False or None, got {header!r}.")
    if quoting is not None and quoting not in Quoting:
        raise RecrushError(f"quoting must be 'minimal', 'none' or None, got {quoting!r}.")
    options = ReadOptions(
        format=None if format is None else get_format(format).name,
        sheet=sheet,
        encoding=encoding,
        header=header,
        quoting=None if quoting is None else Quoting(quoting),
    )
    return RecordDataset(find_sources(paths, options))
