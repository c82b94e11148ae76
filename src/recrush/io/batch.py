"""Batches of records in memory, and the size limits that all readers share."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recrush.errors import RecrushError
from recrush.io.arrow_values import replace_views, to_python_values, wrap_integers
from recrush.io.formats import FileFormat
from recrush.io.pandas_metadata import RangeIndex
from recrush.utils.lazy_imports import pa

MAX_COLUMNS = 20_000
MAX_RECORD_BYTES = 256 << 20
BATCH_BYTES = 4 << 20
BATCH_ROWS = 8192

type Row = dict[str, Any]
type Records = list[Row] | pa.Table  # Unlike a field's annotation, an alias does not import Arrow.


@dataclass(frozen=True)
class BadRecord:
    """A record that cannot be read.

    Attributes:
        source_name: The name of the record's source.
        position: Its position in the source, such as "line 12".
        reason: A predicate that completes the sentence, such as "is not valid JSON".
        content: The record as it was written.
    """

    source_name: str
    position: str
    reason: str
    content: str

    def to_record(self) -> dict[str, str]:
        """Return the JSON object that `--skip-bad` writes."""
        return {
            "source": self.source_name,
            "place": self.position,
            "reason": self.reason,
            "content": self.content,
        }

    def __str__(self) -> str:
        """Return the source, position and reason on one line."""
        return f"{self.source_name}, {self.position}: {self.reason}"


class LineSlices:
    """The lines of a buffer. A line is copied only if it is read, and most are not selected."""

    def __init__(self, data: bytes, starts: list[int], ends: list[int]) -> None:
        """Refer to the lines `data[starts[index] : ends[index]]`."""
        self._data = data
        self._starts = starts
        self._ends = ends

    def __len__(self) -> int:
        """Return the number of lines."""
        return len(self._starts)

    def __getitem__(self, index: int) -> bytes:
        """Return the line at `index`."""
        return self._data[self._starts[index] : self._ends[index]]

    def __iter__(self) -> Iterator[bytes]:
        """Iterate over the lines."""
        return map(self.__getitem__, range(len(self)))


@dataclass(frozen=True)
class RecordBatch:
    """Consecutive records of one source, and the bad records among them.

    Attributes:
        source_name: The name of the source.
        format: The format that the records were read from.
        records: Dicts, or an Arrow table, which keeps types exact and is faster for many cells.
        row_numbers: Each record's line number, or its row number in formats without lines; from 1.
        raw_records: Each record's original bytes without the newline, if the format has them.
        bad_records: The records that could not be read. They are not in `records`.
        columns: The header, if the format has one.
        delimiter: The cell delimiter of a CSV or TSV source.
        raw_header: The original header line with its newline, or the dtype and row shape of a
            NumPy file.
        notes: What the reader detected, for the user to verify.
        skipped_counts: The number of rows that the reader passed over, by reason.
        partition_values: The columns that come from `key=value` directories in the source's path.
            They are in `records`, but not in `raw_records`.
        range_index: The pandas index of a Parquet file, if it is not stored as a column.
    """

    source_name: str
    format: FileFormat
    records: Records
    row_numbers: list[int]
    raw_records: list[bytes] | LineSlices | None = None
    bad_records: list[BadRecord] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    delimiter: str = ","
    raw_header: bytes = b""
    notes: tuple[str, ...] = ()
    skipped_counts: Mapping[str, int] = field(default_factory=dict)
    partition_values: Mapping[str, object] = field(default_factory=dict)
    range_index: RangeIndex | None = None

    def __len__(self) -> int:
        """Return the number of readable records."""
        return len(self.row_numbers)

    def get_column_names(self) -> list[str]:
        """Return the header or, without one, every key that any record has."""
        return self.columns or list(dict.fromkeys(chain.from_iterable(self.to_rows())))

    def to_rows(self, column_filter: Callable[[str], bool] | None = None) -> list[Row]:
        """Return the records as dicts that have at least the columns that pass `column_filter`."""
        if isinstance(self.records, list):
            return self.records
        table = self.records
        if column_filter is not None:
            table = table.select([name for name in table.column_names if column_filter(name)])
        if not table.num_columns:
            return [{} for _ in self.row_numbers]
        names = table.column_names
        columns = [to_python_values(column) for column in table.columns]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def take(self, indices: NDArray[np.integer]) -> RecordBatch:
        """Return a batch of the records at `indices`, with all the bad records."""
        index_list = indices.tolist()
        if isinstance(self.records, list):
            records = [self.records[index] for index in index_list]
        else:
            records = self.records.take(wrap_integers(indices))
        raw_records = None
        if self.raw_records is not None:
            raw_records = [self.raw_records[index] for index in index_list]
        row_numbers = [self.row_numbers[index] for index in index_list]
        return replace(self, records=records, row_numbers=row_numbers, raw_records=raw_records)

    def take_first(self, row_count: int) -> RecordBatch:
        """Return a batch of at most the first `row_count` records."""
        return self.take(np.arange(min(len(self), row_count)))

    def add_partition_columns(self, columns: Iterable[tuple[str, pa.Scalar]]) -> RecordBatch:
        """Append a constant column for each name and value in `columns` that no record has."""
        existing_names = set(self.get_column_names())
        scalars = {name: scalar for name, scalar in columns if name not in existing_names}
        values = {name: scalar.as_py() for name, scalar in scalars.items()}
        if isinstance(self.records, list):
            records = [row | values for row in self.records]
        else:
            records = self.records
            for name, scalar in scalars.items():
                records = records.append_column(name, pa.repeat(scalar, len(self)))
        header = [*self.columns, *values] if self.columns else []
        return replace(self, records=records, columns=header, partition_values=values)

    def drop_partition_columns(self, names: Iterable[str]) -> RecordBatch:
        """Remove those of `names` that `add_partition_columns` appended."""
        dropped_names = self.partition_values.keys() & names
        if not dropped_names:
            return self

        def drop_keys(row: Mapping[str, object]) -> Row:
            return {name: value for name, value in row.items() if name not in dropped_names}

        if isinstance(self.records, list):
            records = list(map(drop_keys, self.records))
        else:
            records = self.records.drop_columns(list(dropped_names))
        header = [name for name in self.columns if name not in dropped_names]
        values = drop_keys(self.partition_values)
        return replace(self, records=records, columns=header, partition_values=values)

    def create_bad_record(self, index: int, reason: str) -> BadRecord:
        """Describe the record at `index` as a bad record."""
        if self.raw_records and not self.format.is_array:
            content = self.raw_records[index].decode(errors="backslashreplace")
        else:
            [row] = self.take(np.array([index])).to_rows()
            content = json.dumps(row, default=str)
        row_number = self.row_numbers[index]
        return create_bad_record(self.source_name, self.format, row_number, reason, content)

    def reject_rows(self, reasons: Mapping[int, str]) -> tuple[RecordBatch, NDArray[np.intp]]:
        """Move records to the bad records.

        Args:
            reasons: The reason for each rejected record, by index.

        Returns:
            The remaining batch, and the indices of its records in this batch.
        """
        remaining_indices = np.setdiff1d(np.arange(len(self)), list(reasons))
        rejected = [self.create_bad_record(index, reasons[index]) for index in sorted(reasons)]
        batch = replace(self.take(remaining_indices), bad_records=self.bad_records + rejected)
        return batch, remaining_indices


# The main process only splits a source into blocks. Any process can parse a block by calling it.
type Block = Callable[[], RecordBatch]


@dataclass(frozen=True)
class ParsedBlock:
    """A block that is already parsed, because its reader had to parse it to find its end."""

    batch: RecordBatch

    def __call__(self) -> RecordBatch:
        """Return the batch."""
        return self.batch


def create_row_numbers(first_row_number: int, row_count: int) -> list[int]:
    """Return `row_count` consecutive row numbers."""
    return list(range(first_row_number, first_row_number + row_count))


def create_table_batch(
    source_name: str, file_format: FileFormat, table: pa.Table, first_row_number: int = 1
) -> RecordBatch:
    """Wrap an Arrow table, whose column names must be unique, in a batch."""
    if len(set(table.column_names)) < table.num_columns:
        raise RecrushError(
            f"{source_name} has duplicate column names: {', '.join(table.column_names)}."
        )
    table = replace_views(table)
    row_numbers = create_row_numbers(first_row_number, len(table))
    return RecordBatch(source_name, file_format, table, row_numbers, columns=table.column_names)


def create_bad_record(
    source_name: str, file_format: FileFormat, row_number: int, reason: str, content: str
) -> BadRecord:
    """Create a bad record whose position is `row_number` in the unit of `file_format`."""
    return BadRecord(source_name, file_format.describe_position(row_number), reason, content)


def check_column_count(source_name: str, column_count: int) -> None:
    """Raise if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise RecrushError(
            f"{source_name} has {column_count:,} columns, "
            f"over the limit of {MAX_COLUMNS:,} columns."
        )


def iter_text_batches[Text: (bytes, str)](texts: Iterable[Text]) -> Iterator[list[Text]]:
    """Group `texts` into lists that end at `BATCH_BYTES` or `BATCH_ROWS`."""
    batch: list[Text] = []
    total_length = 0
    for text in texts:
        batch.append(text)
        total_length += len(text)
        if total_length >= BATCH_BYTES or len(batch) >= BATCH_ROWS:
            yield batch
            batch = []
            total_length = 0
    if batch:
        yield batch
