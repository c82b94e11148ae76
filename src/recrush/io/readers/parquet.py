"""Reading of Parquet files."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO, TYPE_CHECKING

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.arrow_values import convert_timestamp, iter_leaf_arrays
from recrush.io.batch import (
    BATCH_BYTES,
    BATCH_ROWS,
    MAX_RECORD_BYTES,
    Block,
    ParsedBlock,
    create_table_batch,
)
from recrush.io.pandas_metadata import RangeIndex
from recrush.io.sources import FileSource
from recrush.utils.lazy_imports import pa, pc

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_MAX_MICROSECONDS_AS_NANOSECONDS = 2**63 // 1000 - 1


def read_parquet(source: FileSource) -> Iterator[Block]:
    """Yield the rows as Arrow tables of about `BATCH_BYTES`."""
    with source.open_seekable() as stream:
        try:
            reader = _TableReader(source.name, stream)
            row_count = reader.file.metadata.num_rows
            range_index = RangeIndex.from_schema(reader.file.schema_arrow, row_count)
            read_count = 0
            for table in reader.iter_tables():
                batch = create_table_batch(source.name, formats.PARQUET, table, read_count + 1)
                yield ParsedBlock(replace(batch, range_index=range_index))
                read_count += len(table)
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise RecrushError(f"{source.name} is not a readable Parquet file: {error}") from error
    if read_count != row_count:
        raise RecrushError(
            f"{source.name} is corrupt: it declares {row_count:,} rows, but has {read_count:,}."
        )


class _TableReader:
    """Reads a file in batches.

    An INT96 timestamp, as Spark, Hive and Impala write it, has nanoseconds and any year. Arrow's
    timestamps hold only one of the two, and its reader silently discards or overflows the other. So
    such a column is read in microseconds, and also in nanoseconds if any value needs them.
    """

    def __init__(self, source_name: str, stream: IO[bytes]) -> None:
        self._source_name = source_name
        self._stream = stream
        self.file = self._open_file("us")
        total_bytes = 0
        for index in range(self.file.metadata.num_row_groups):
            row_group = self.file.metadata.row_group(index)
            self._check_row_size(row_group.total_byte_size // max(row_group.num_rows, 1))
            total_bytes += row_group.total_byte_size
        rows_per_batch = self.file.metadata.num_rows * BATCH_BYTES // max(total_bytes, 1)
        self._batch_size = max(1, min(BATCH_ROWS, rows_per_batch))

    def iter_tables(self) -> Iterator[pa.Table]:
        """Yield at least one table, so that the schema of an empty file reaches the output."""
        if not self.file.metadata.num_rows:
            yield self.file.schema_arrow.empty_table()
        tables = self._iter_columns(self.file)
        nanosecond_names, overflow_names = self._scan_int96_columns()
        if not nanosecond_names:
            yield from tables
            return
        nanosecond_tables = self._iter_columns(self._open_file("ns"), nanosecond_names)
        for table, nanosecond_table in zip(tables, nanosecond_tables, strict=True):
            columns = dict(zip(table.column_names, table.columns, strict=True))
            for name in nanosecond_names:
                if name in overflow_names:
                    columns[name] = self._format_int96(name, table[name], nanosecond_table[name])
                else:
                    columns[name] = nanosecond_table[name]
            yield pa.table(columns, metadata=table.schema.metadata)

    def _open_file(self, int96_unit: str) -> ParquetFile:
        from pyarrow.parquet import ParquetFile

        return ParquetFile(
            self._stream,
            buffer_size=BATCH_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=int96_unit,
        )

    def _iter_columns(
        self, file: ParquetFile, names: list[str] | None = None
    ) -> Iterator[pa.Table]:
        """Yield the columns `names`, or all. Every selection has the same batch boundaries."""
        row_groups = range(file.metadata.num_row_groups)
        # Arrow ends a batch where a dictionary changes, or raises if the dictionary is nested.
        has_dictionary = any("dictionary<" in str(field.type) for field in file.schema_arrow)
        for indices in [[index] for index in row_groups] if has_dictionary else [row_groups]:
            for batch in file.iter_batches(self._batch_size, indices, names, use_threads=False):
                batch.validate(full=True)
                if batch.nbytes > MAX_RECORD_BYTES:
                    rows = (batch.slice(index, 1) for index in range(len(batch)))
                    self._check_row_size(max(row.nbytes for row in rows))
                yield pa.Table.from_batches([batch])

    def _scan_int96_columns(self) -> tuple[list[str], set[str]]:
        """Return the INT96 columns that have nanoseconds, and those that overflow in that unit."""
        leaves = zip(self.file.reader.column_paths, self.file.schema, strict=True)
        names = list({path[0]: None for path, leaf in leaves if leaf.physical_type == "INT96"})
        if not names:
            return [], set()
        nanosecond_names = set()
        overflow_names = set()
        for table, nanosecond_table in zip(
            self._iter_columns(self.file, names),
            self._iter_columns(self._open_file("ns"), names),
            strict=True,
        ):
            for name in names:
                for leaf, nanosecond_leaf in zip(
                    iter_leaf_arrays(table[name]),
                    iter_leaf_arrays(nanosecond_table[name]),
                    strict=True,
                ):
                    if leaf.type == nanosecond_leaf.type:
                        continue
                    if pc.max(_compute_remainders(leaf, nanosecond_leaf)).as_py():
                        nanosecond_names.add(name)
                    magnitude = pc.max(pc.abs(leaf.cast(pa.int64()))).as_py() or 0
                    if magnitude > _MAX_MICROSECONDS_AS_NANOSECONDS:
                        overflow_names.add(name)
        return sorted(nanosecond_names), overflow_names

    def _format_int96(
        self, name: str, microseconds: pa.ChunkedArray, nanoseconds: pa.ChunkedArray
    ) -> pa.Array:
        """Return as text a column that no Arrow timestamp can hold."""
        if not pa.types.is_timestamp(microseconds.type):
            raise RecrushError(
                f"The nested column {name!r} of {self._source_name} has INT96 timestamps both with "
                "nanoseconds and outside the years 1678 to 2261. Rewrite them in microseconds."
            )
        pairs = zip(
            microseconds.cast(pa.int64()).to_pylist(),
            _compute_remainders(microseconds, nanoseconds).to_pylist(),
            strict=True,
        )
        texts = [
            None if ticks is None else str(convert_timestamp(1000 * ticks + remainder, None))
            for ticks, remainder in pairs
        ]
        return pa.array(texts, pa.string())

    def _check_row_size(self, row_bytes: int) -> None:
        if row_bytes > MAX_RECORD_BYTES:
            raise RecrushError(
                f"{self._source_name} has a row over the limit of {MAX_RECORD_BYTES >> 20} MB."
            )


def _compute_remainders(microseconds: pa.Array, nanoseconds: pa.Array) -> pa.Array:
    """Return the nanoseconds past each microsecond. Both terms overflow alike, modulo 2**64."""
    whole_nanoseconds = pc.multiply(microseconds.cast(pa.int64()), 1000)
    return pc.subtract(nanoseconds.cast(pa.int64()), whole_nanoseconds)
