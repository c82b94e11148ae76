"""Detection of the delimiter of a CSV or TSV file."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from recrush.io.fields import TEXT_NAMES, normalize_name
from recrush.io.read_options import Quoting, ReadOptions
from recrush.io.readers.cells import count_filled_cells
from recrush.io.readers.csv_parser import CsvParser
from recrush.io.readers.csv_rows import SINGLE_COLUMN_DELIMITER, CsvDialect
from recrush.io.readers.header import HEADER_SAMPLE_ROWS, find_header

_CANDIDATE_DELIMITERS = ",;\t|"
_MAX_SAMPLE_COLUMNS = 1000
# Any file parses as one column, so that wins only by its header or if no other dialect fits.
_SINGLE_COLUMN_WEIGHT = 0.45


def list_candidate_dialects(lines: Sequence[str], default_delimiter: str) -> list[CsvDialect]:
    """Return the plausible dialects. Of those with equal scores, the first is used."""
    delimiters = [
        delimiter
        for delimiter in dict.fromkeys(default_delimiter + _CANDIDATE_DELIMITERS)
        if any(delimiter in line for line in lines)
    ]
    dialects = [
        CsvDialect(delimiter, has_space_after_delimiter=True)
        for delimiter in reversed(delimiters)
        if all(delimiter + " " in line for line in lines if delimiter in line)
    ]
    dialects += [CsvDialect(delimiter) for delimiter in (*delimiters, SINGLE_COLUMN_DELIMITER)]
    # Most programs that write tabs do not quote, so a leading quote is part of the text.
    if "\t" in delimiters:
        dialects.append(CsvDialect("\t", Quoting.NONE))
    dialects.append(CsvDialect(SINGLE_COLUMN_DELIMITER, Quoting.NONE))
    return dialects


def select_dialect(
    candidates: Sequence[CsvDialect], lines: Sequence[str], options: ReadOptions
) -> CsvDialect:
    """Return the candidate under which most `lines` form rows as wide as their header.

    The result has that width, and the quoting of `options`: `lines` are too few to infer it.
    """
    if options.quoting:
        candidates = [replace(dialect, quoting=options.quoting) for dialect in candidates]
    results = {dialect: _score_dialect(dialect, lines, options) for dialect in candidates}

    def compute_priority(dialect: CsvDialect) -> tuple[float, bool]:
        score, _ = results[dialect]
        # All dialects tie on a single column, where a delimiter would split a later text.
        return score, dialect.delimiter == SINGLE_COLUMN_DELIMITER

    best_dialect = max(results, key=compute_priority)
    _, column_count = results[best_dialect]
    return replace(best_dialect, quoting=options.quoting, column_count=column_count)


def _score_dialect(
    dialect: CsvDialect, lines: Sequence[str], options: ReadOptions
) -> tuple[float, int]:
    """Return the consistency of the row widths, weighted by the header's quality, and its width."""
    rows = list(islice(CsvParser(lines, dialect), HEADER_SAMPLE_ROWS))
    cell_rows = [row.cells[:_MAX_SAMPLE_COLUMNS] for row in rows]
    header = find_header(cell_rows, options)
    start = header.first_record_index
    width = len(header.columns)

    records = [
        cells
        for cells, row in zip(cell_rows[start:], rows[start:], strict=True)
        if row.text.strip()
    ]
    consistent_count = sum(
        len(cells) == width or (len(cells) > width and count_filled_cells(cells) == width)
        for cells in records
    )
    preamble_count = sum(bool(row.text.strip()) for row in rows[: max(start - 1, 0)])
    consistency = (consistent_count + 1) / (len(records) + 1 + preamble_count / 10)

    header_weight = 1 if header.index is None else 2
    if any(normalize_name(name) in TEXT_NAMES for name in header.columns):
        header_weight *= 2
    width_weight = _SINGLE_COLUMN_WEIGHT if width < 2 else 1 + min(width, 20) / 1000
    column_count = max(len(row.cells) for row in rows) if width == _MAX_SAMPLE_COLUMNS else width
    return consistency**4 * header_weight * width_weight, column_count
