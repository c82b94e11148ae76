"""The single entry point for reading any source."""

from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module

from recrush.io import formats
from recrush.io.batch import Block, RecordBatch
from recrush.io.formats import FileFormat
from recrush.io.readers.in_memory import InMemorySource, RecordSource
from recrush.utils.lazy_imports import pa

# The module and function that read each format. Only the one in use is imported.
_READERS: dict[FileFormat, tuple[str, str]] = {
    formats.TXT: ("text", "read_text_lines"),
    formats.DOCUMENTS: ("text", "read_text_documents"),
    formats.JSONL: ("json_records", "read_json"),
    formats.JSON: ("json_records", "read_json"),
    formats.CSV: ("delimited", "read_delimited"),
    formats.TSV: ("delimited", "read_delimited"),
    formats.PARQUET: ("parquet", "read_parquet"),
    formats.XLSX: ("excel", "read_workbook"),
    formats.NPY: ("npy", "read_npy"),
    formats.TMX: ("bitext", "read_tmx"),
    formats.RIS: ("ris", "read_references"),
    formats.ALIGNED: ("bitext", "read_aligned_files"),
    formats.IMAGES: ("image_files", "read_image_files"),
}


def read_blocks(source: RecordSource) -> Iterator[Block]:
    """Split `source` into blocks. Calling a block, in any process, returns its batch."""
    if isinstance(source, InMemorySource):
        return source.blocks
    module_name, function_name = _READERS[source.format]
    blocks = getattr(import_module(f"recrush.io.readers.{module_name}"), function_name)(source)
    if not source.partition_columns or source.format.is_array:
        return blocks
    return (partial(_read_partition_block, block, source.partition_columns) for block in blocks)


def _read_partition_block(block: Block, columns: Iterable[tuple[str, pa.Scalar]]) -> RecordBatch:
    return block().add_partition_columns(columns)
