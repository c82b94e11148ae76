"""Buffering of encoded records on disk until their schema and order are known."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recrush.io.arrow_values import wrap_integers
from recrush.io.batch import BATCH_ROWS
from recrush.io.pandas_metadata import update_pandas_metadata
from recrush.io.writers.schemas import cast_to_schema, merge_schemas
from recrush.utils.lazy_imports import pa

SORT_BUFFER_BYTES = 128 << 20


class _ByteRange(NamedTuple):
    offset: int
    size: int


class ExternalSorter:
    """Stores Arrow tables in a file, and returns them with a common schema, optionally sorted.

    Attributes:
        row_count: The number of rows added so far.
    """

    def __init__(self, file: IO[bytes], *, allows_mixed_types: bool = False) -> None:
        """Start without tables.

        Args:
            file: The storage. It must be empty, readable and writable.
            allows_mixed_types: Whether a column may hold several types, as in a spreadsheet.
        """
        self.row_count = 0
        self._file = file
        self._byte_ranges: list[_ByteRange] = []
        self._allows_mixed_types = allows_mixed_types
        # Keyed by their bytes, because the equality of schemas ignores their metadata.
        self._input_schemas: dict[bytes, pa.Schema] = {}
        self._output_schema: pa.Schema | None = None
        self._sort_keys: list[NDArray[np.number]] = []

    def add_table(self, table: pa.Table, sort_keys: NDArray[np.number] | None = None) -> None:
        """Store `table`. Either every table has `sort_keys`, one per row, or none has."""
        self._input_schemas.setdefault(table.schema.serialize().to_pybytes(), table.schema)
        self._output_schema = None
        self.row_count += len(table)
        if not len(table):
            return
        buffer = pa.BufferOutputStream()
        with pa.ipc.new_stream(buffer, table.schema) as writer:
            writer.write_table(table)
        offset = self._file.tell()
        self._byte_ranges.append(_ByteRange(offset, self._file.write(buffer.getvalue())))
        if sort_keys is not None:
            self._sort_keys.append(sort_keys)

    def compute_schema(self) -> pa.Schema:
        """Return the schema that covers all tables."""
        if self._output_schema is None:
            schemas = list(self._input_schemas.values())
            schema = merge_schemas(
                schemas, self._iter_stored_tables, allows_mixed_types=self._allows_mixed_types
            )
            read_in_order = None if self._sort_keys else self._iter_stored_tables
            self._output_schema = update_pandas_metadata(
                schema, schemas, read_in_order, self.row_count
            )
        return self._output_schema

    def iter_tables(self) -> Iterator[pa.Table]:
        """Yield all rows, in ascending order of their sort keys. Ties keep their input order."""
        if not self._sort_keys:
            yield from self._iter_cast_tables()
            return
        output_indices = np.concatenate(self._sort_keys).argsort(kind="stable").argsort()
        table_boundaries = np.cumsum([len(keys) for keys in self._sort_keys])[:-1]
        # Each pass over the file selects as many of the next rows as fit in the buffer.
        file_size = sum(byte_range.size for byte_range in self._byte_ranges)
        pass_count = file_size // SORT_BUFFER_BYTES + 1
        pass_indices = output_indices * pass_count // len(output_indices)
        for pass_index in np.unique(pass_indices):
            row_mask = pass_indices == pass_index
            table_masks = np.split(row_mask, table_boundaries)
            tables = [
                table.take(wrap_integers(np.flatnonzero(mask)))
                for table, mask in zip(self._iter_cast_tables(), table_masks, strict=True)
            ]
            order = wrap_integers(output_indices[row_mask].argsort())
            sorted_table = pa.concat_tables(tables).take(order)
            yield from map(pa.table, sorted_table.to_batches(BATCH_ROWS))

    def _iter_cast_tables(self) -> Iterator[pa.Table]:
        schema = self.compute_schema()
        return (cast_to_schema(table, schema) for table in self._iter_stored_tables())

    def _iter_stored_tables(self) -> Iterator[pa.Table]:
        for offset, size in self._byte_ranges:
            self._file.seek(offset)
            yield pa.ipc.open_stream(self._file.read(size)).read_all()
