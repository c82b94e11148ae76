"""Outputs: stdout, a file, or a directory that mirrors the input shards."""

import os
import sys
import tempfile
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import PurePath
from typing import IO, Self
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.batch import RecordBatch
from recrush.io.compression import compress_stream
from recrush.io.external_sort import ExternalSorter
from recrush.io.formats import FileFormat
from recrush.io.image_copies import ImageCopier
from recrush.io.listing import MANIFEST_NAME
from recrush.io.readers.in_memory import TABLE_SOURCE_NAME, iter_item_batches
from recrush.io.sources import FileSource
from recrush.io.terminal_stream import get_record_stdout
from recrush.io.writers.encoding import EncodedBatch, EncodedLines, encode_batch
from recrush.io.writers.files import TableMetadata, write_tables
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import Location, is_directory_name, is_stream
from recrush.utils.lazy_imports import pa


@dataclass(frozen=True)
class OutputTarget:
    """One output file.

    Attributes:
        location: The file, or None for stdout.
        format: The format to write.
        compression: "gzip", "zstd" or None.
        partition_keys: The columns that `key=value` directories in `location` hold. The file must
            omit them, or readers of the dataset would find them twice.
    """

    location: Location | None
    format: FileFormat
    compression: str | None = None
    partition_keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class OutputPlan:
    """Where the records of each source are written.

    Attributes:
        targets: The target of each source. Several sources may share one.
        manifest_location: The manifest, if the targets mirror the sources in a directory.
        image_copier: Copies the image files that the records refer to, if requested.
    """

    targets: list[OutputTarget]
    manifest_location: Location | None = None
    image_copier: ImageCopier | None = None

    @classmethod
    def from_name(
        cls,
        name: str,
        sources: Sequence[FileSource],
        *,
        adds_columns: bool,
        copy_images: bool = False,
        link: bool = False,
    ) -> Self:
        """Plan the output `-o name`.

        Args:
            name: A file, a directory, or "-" for stdout.
            sources: The inputs.
            adds_columns: Whether columns are added, in which case plain text becomes JSONL.
            copy_images: Whether a directory also receives the image files of the records.
            link: Whether it receives symbolic links to them in place of copies.
        """
        manifest_location = None
        image_copier = None
        if name != "-" and is_directory_name(name):
            directory = Location.parse(name)
            targets = _create_mirror_targets(directory, sources, adds_columns=adds_columns)
            manifest_location = directory / MANIFEST_NAME
        else:
            input_formats = {_get_record_format(source) for source in sources}
            target = _create_file_target(name, input_formats, adds_columns=adds_columns)
            targets = [target] * len(sources)

        _check_array_targets(targets, sources, adds_columns=adds_columns)
        if not adds_columns and len(set(targets)) == len(targets):
            targets = list(map(_prefer_verbatim_format, targets, sources, strict=True))
        if copy_images and manifest_location:
            image_copier = ImageCopier.from_sources(manifest_location.parent, sources, link=link)
        if link and not image_copier:
            raise RecrushError(
                "--link requires image files as the input and a directory as the output, "
                f"got the output {name!r}."
            )
        return cls(targets, manifest_location, image_copier)

    def get_locations(self) -> list[Location]:
        """Return the distinct output files, followed by the manifest and its directory if any."""
        locations = [target.location for target in dict.fromkeys(self.targets) if target.location]
        if self.manifest_location:
            locations += [self.manifest_location, self.manifest_location.parent]
        return locations


class RecordWriter:
    """Writes the encoded tables of one source after another to the sources' targets.

    Attributes:
        written_count: The number of records in the finished targets.
    """

    def __init__(self, plan: OutputPlan, atomic_writer: AtomicWriter) -> None:
        """Write to the targets of `plan`, staging files through `atomic_writer`."""
        self.written_count = 0
        self._targets = plan.targets
        self._atomic_writer = atomic_writer
        self._exit_stack = ExitStack()
        self._open_target: _OpenTarget | None = None

    def write_table(
        self,
        source_index: int,
        template: RecordBatch,
        table: EncodedBatch,
        ranks: NDArray[np.number] | None = None,
    ) -> None:
        """Write a table from `encode_batch`.

        Args:
            source_index: The index of the table's source in the plan.
            template: A batch of that source, which supplies the delimiter and header.
            table: The encoded records.
            ranks: Sort keys, if the target's records are to be sorted in ascending order.
        """
        target = self._targets[source_index]
        if self._open_target is None or self._open_target.target != target:
            self.finish_target()
            self._open_target = self._start_target(target, template, is_sorted=ranks is not None)
        self._open_target.write_table(table, ranks)

    def finish_target(self) -> None:
        """Write the buffered records of the current target, and close it."""
        with self._exit_stack:
            if self._open_target is not None:
                self._open_target.flush_buffer()
                self.written_count += self._open_target.written_count
        self._open_target = None

    def close(self) -> None:
        """Close the current target, discarding its buffered records."""
        self._exit_stack.close()

    def _start_target(
        self, target: OutputTarget, template: RecordBatch, *, is_sorted: bool
    ) -> _OpenTarget:
        file = self._exit_stack.enter_context(_open_output_file(target, self._atomic_writer))
        sorter = None
        # Without the input's byte-order mark, Excel would read the file in a legacy encoding.
        has_byte_order_mark = template.raw_header.startswith(BOM_UTF8) and target.location
        if has_byte_order_mark and (
            target.format.is_delimited or target.format is formats.VERBATIM
        ):
            file.write(BOM_UTF8)
        if target.format is formats.VERBATIM:
            file.write(template.raw_header.removeprefix(BOM_UTF8))
        elif is_sorted or not target.format.is_appendable:
            sorter = self._exit_stack.enter_context(_open_sorter(target))
        # Only CSV input passes on its delimiter, which spreadsheets choose by locale.
        is_csv_copy = target.format is template.format is formats.CSV
        delimiter = template.delimiter if is_csv_copy else target.format.delimiter or ","
        return _OpenTarget(target, file, delimiter, sorter)


@dataclass
class _OpenTarget:
    """A target that is being written, directly or through `sorter`."""

    target: OutputTarget
    file: IO[bytes]
    delimiter: str
    sorter: ExternalSorter | None
    written_count: int = 0

    def write_table(self, table: EncodedBatch, ranks: NDArray[np.number] | None) -> None:
        if self.sorter is not None:
            arrow_table = table.to_table() if isinstance(table, EncodedLines) else table
            self.sorter.add_table(arrow_table, ranks)
        elif isinstance(table, EncodedLines):
            self.file.write(table.data)
            self.written_count += len(table.offsets) - 1
        else:
            metadata = TableMetadata(table.schema, self.delimiter, len(table))
            write_tables(self.target.format, self._count_rows([table]), metadata, self.file)

    def flush_buffer(self) -> None:
        if self.sorter is None:
            return
        try:
            schema = self.sorter.compute_schema()
            metadata = TableMetadata(schema, self.delimiter, self.sorter.row_count)
            tables = self._count_rows(self.sorter.iter_tables())
            write_tables(self.target.format, tables, metadata, self.file)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise RecrushError(
                f"The records cannot be written as {self.target.format} ({error}). Write JSONL."
            ) from error

    def _count_rows(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for table in tables:
            self.written_count += len(table)
            yield table


def create_output_target(name: str, default_format: FileFormat = formats.JSONL) -> OutputTarget:
    """Return the target `name` for records that have no source. "-" is stdout."""
    return _create_file_target(name, {default_format}, adds_columns=False)


def write_items(items: object, name: str, atomic_writer: AtomicWriter) -> None:
    """Write a list of texts, an array, a table or dicts to the file `name`. "-" is stdout."""
    holds_texts = False
    if isinstance(items, list) and items and isinstance(items[0], str):
        holds_texts = True
        items = [{"text": text} for text in items]
    target = create_output_target(name, formats.TXT if holds_texts else formats.JSONL)
    if target.format.is_array and isinstance(items, np.ndarray):
        with _open_output_file(target, atomic_writer) as file:
            np.lib.format.write_array(file, items, allow_pickle=False)
        return
    if target.format.is_array or (target.format.is_plain_text and not holds_texts):
        raise RecrushError(
            f"These items cannot be written to {name}. Write .jsonl, .csv or .parquet."
        )

    batches = iter_item_batches(items)
    # An empty batch makes the file exist even if there are no items.
    first_batch = next(batches, RecordBatch(TABLE_SOURCE_NAME, formats.TABLE, [], []))
    with closing(RecordWriter(OutputPlan([target]), atomic_writer)) as writer:
        for batch in chain([first_batch], batches):
            texts = [row["text"] for row in batch.to_rows()] if holds_texts else []
            writer.write_table(0, batch, encode_batch(target.format, batch, texts, {}))
        writer.finish_target()


@contextmanager
def _open_sorter(target: OutputTarget) -> Iterator[ExternalSorter]:
    # The buffer goes next to the output, as the system's temporary directory may be in memory.
    directory = None
    output = target.location
    if output is not None and not is_stream(output):
        directory = output.resolve().parent.local_path
    with tempfile.TemporaryFile(dir=directory) as file:
        yield ExternalSorter(file, allows_mixed_types=target.format is formats.XLSX)


@contextmanager
def _open_output_file(target: OutputTarget, atomic_writer: AtomicWriter) -> Iterator[IO[bytes]]:
    if target.location is None:
        yield get_record_stdout()
        sys.stdout.buffer.flush()
        return
    with atomic_writer.stage_file(target.location).open("wb") as file:
        if target.compression is None:
            yield file
        else:
            with compress_stream(file, target.compression) as compressed_file:
                yield compressed_file


def _get_record_format(source: FileSource) -> FileFormat:
    """Return the format of a source's records. Image files are listed as plain text."""
    return formats.TXT if source.format.holds_images else source.format


def _create_file_target(
    name: str, input_formats: Collection[FileFormat], *, adds_columns: bool
) -> OutputTarget:
    """Return the target `name`, in the format of its extension or else a default format."""
    location = Location.parse(name)
    file_format = formats.get_path_format(location.name)
    if file_format is None or not file_format.is_writable:
        if formats.get_format_extension(location.name) and not is_stream(location):
            extensions = ", ".join(
                extension
                for candidate in formats.FILE_FORMATS
                if candidate.is_writable
                for extension in candidate.extensions
            )
            raise RecrushError(f"Unknown format for {name}. Use an extension from: {extensions}.")
        file_format = _select_default_format(input_formats, adds_columns=adds_columns)
    compression = formats.get_path_compression(location.name)
    return OutputTarget(None if name == "-" else location, file_format, compression)


def _select_default_format(
    input_formats: Collection[FileFormat], *, adds_columns: bool
) -> FileFormat:
    """Return the inputs' format if it is CSV, TSV, or text or RIS to copy, and else JSONL."""
    if len(input_formats) == 1:
        [input_format] = input_formats
        is_copyable = input_format in (formats.TXT, formats.RIS) and not adds_columns
        if input_format.is_delimited or is_copyable:
            return input_format
    return formats.JSONL


def _create_mirror_targets(
    directory: Location, sources: Sequence[FileSource], *, adds_columns: bool
) -> list[OutputTarget]:
    """Return a target under `directory` for each source, with its relative path and format."""
    input_locations = [
        (Location.parse("stdin") if source.pipe else source.location).to_absolute()
        for source in sources
    ]
    if len({location.is_remote for location in input_locations}) > 1:
        raise RecrushError(
            f"The output directory {directory} cannot mirror both local inputs and inputs on S3. "
            "Run each kind alone."
        )
    input_root = os.path.commonpath([location.parent.pure_path for location in input_locations])
    targets = [
        _create_mirror_target(
            directory / location.pure_path.relative_to(input_root),
            _get_record_format(source),
            adds_columns=adds_columns,
        )
        for location, source in zip(input_locations, sources, strict=True)
    ]
    if len({target.location for target in targets}) < len(targets):
        raise RecrushError(f"Two inputs would be written to one file in {directory}. Rename one.")
    return targets


def _create_mirror_target(
    location: Location, input_format: FileFormat, *, adds_columns: bool
) -> OutputTarget:
    """Return a target in `input_format` or else JSONL, correcting the extension of `location`."""
    extension_format = formats.get_path_format(location.name)
    compression = formats.get_path_compression(location.name)
    is_usable = input_format.is_writable and (input_format.can_add_columns or not adds_columns)
    # JSON that was detected by its content may be either a document or JSONL.
    is_detected_json = input_format is formats.JSON and extension_format is not formats.JSON
    output_format = input_format if is_usable and not is_detected_json else formats.JSONL

    if output_format is not extension_format:
        compression_extension = location.suffix if compression else ""
        stem = location.name.removesuffix(compression_extension)
        if extension_format is not None:
            stem = PurePath(stem).stem
        location = location.with_name(f"{stem}.{output_format.name}{compression_extension}")
    directory_names = location.parent.pure_path.parts
    keys = tuple(unquote(name.partition("=")[0]) for name in directory_names if "=" in name)
    return OutputTarget(location, output_format, compression, keys)


def _prefer_verbatim_format(target: OutputTarget, source: FileSource) -> OutputTarget:
    """Copy the lines unchanged if `target` has the delimited format of its only source."""
    adds_partition_columns = any(
        name not in target.partition_keys for name, _ in source.partition_columns
    )
    if target.format is source.format and target.format.is_delimited and not adds_partition_columns:
        return replace(target, format=formats.VERBATIM)
    return target


def _check_array_targets(
    targets: Sequence[OutputTarget], sources: Sequence[FileSource], *, adds_columns: bool
) -> None:
    for target, source in zip(targets, sources, strict=True):
        if target.format.is_array and (adds_columns or not source.format.is_array):
            raise RecrushError(
                f"{target.location} can hold only the rows of a .npy input, with no added "
                "columns. Write Parquet."
            )
