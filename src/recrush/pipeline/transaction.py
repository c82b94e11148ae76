"""The outputs of one run, which are checked before any work and committed together."""

import logging
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from recrush.data.dataset import RecordDataset
from recrush.io.bad_records import BadRecordWriter, raise_bad_record
from recrush.io.listing import MANIFEST_NAME
from recrush.io.output_checks import (
    check_output_conflicts,
    check_shard_directory,
    check_write_access,
)
from recrush.io.readers.in_memory import RecordSource
from recrush.io.sources import FileSource, buffer_pipes
from recrush.pipeline.summaries import format_count
from recrush.serialization import storage
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import Location, LocationLike, is_directory_name
from recrush.utils.hub import is_hub_url
from recrush.utils.interrupts import raise_pending_interrupt
from recrush.utils.temporary_files import remove_stale_files

logger = logging.getLogger(__name__)

STANDARD_STREAM = "-"


@dataclass(frozen=True)
class OutputTransaction:
    """What a run writes through. Create one with `open_transaction`.

    Attributes:
        writer: Stages the output files.
        bad_records: Collects the unreadable records, or raises if it has no file.
        temporary_directory: Deleted when the transaction ends.
    """

    writer: AtomicWriter
    bad_records: BadRecordWriter
    temporary_directory: Path

    @property
    def skips_bad_records(self) -> bool:
        """Whether an unreadable record is written to a file, instead of raising."""
        return self.bad_records.location is not None

    def open_dataset(self, sources: Sequence[RecordSource]) -> RecordDataset:
        """Return a dataset whose bad records go to `bad_records`."""
        return RecordDataset(sources, on_bad_record=self.bad_records.write_record)

    def open_first_pass(self, sources: Sequence[RecordSource]) -> RecordDataset:
        """Return a dataset that leaves the writing of its bad records to a second pass."""
        if self.skips_bad_records:
            return RecordDataset(sources, on_bad_record=lambda bad_record: None)
        return RecordDataset(sources, on_bad_record=raise_bad_record)

    def write_page(self, output: str, page: str) -> None:
        """Stage an HTML page as the file `output`, or write it to stdout if that is "-"."""
        if output == STANDARD_STREAM:
            sys.stdout.buffer.write(page.encode())
            sys.stdout.buffer.flush()
        else:
            self.writer.stage_file(output).write_text(page, "utf-8")

    def buffer_pipes(self, sources: Sequence[FileSource]) -> list[FileSource]:
        """Return `sources` with each pipe copied to a file, so that they can be read twice."""
        return buffer_pipes(list(sources), self.temporary_directory)


@contextmanager
def open_transaction(
    *,
    inputs: Iterable[FileSource | LocationLike | None] = (),
    outputs: Iterable[LocationLike | None] = (),
    model_input: str | None = None,
    model_output: str | None = None,
    bad_record_path: LocationLike | None = None,
) -> Iterator[OutputTransaction]:
    """Check the outputs, and commit the staged files if the block raises no exception.

    Args:
        inputs: The sources and files that no output may replace. None is skipped.
        outputs: The files and directories that the block writes. None and "-" are skipped. A
            directory of shards is listed together with its shards and its manifest.
        model_input: A model directory whose files no output may replace.
        model_output: The directory to which the block saves a model.
        bad_record_path: The JSONL file for unreadable records. With None, such a record raises.

    Raises:
        RecrushError: If an output would replace an input or another output, or cannot be
            written, or if an output directory holds files that would be mistaken for results.
    """
    input_locations = _list_input_locations(inputs)
    if model_input and not is_hub_url(model_input):
        input_locations += Location.parse(model_input).list_files()
    output_names = [output for output in outputs if output and output != STANDARD_STREAM]
    output_locations = list(map(Location.parse, output_names))
    shard_directories = _find_shard_directories(output_locations)
    directories = shard_directories + [
        Location.parse(name)
        for name in output_names
        if isinstance(name, str) and is_directory_name(name)
    ]
    if model_output:
        storage.check_model_directory(model_output)
        model_directory = Location.parse(model_output)
        directories.append(model_directory)
        output_locations += [model_directory, model_directory / storage.INDEX_FILE_NAME]
    # Most runs have no bad record, so that file need not be writable.
    all_outputs = output_locations + ([Location.parse(bad_record_path)] if bad_record_path else [])
    check_output_conflicts(all_outputs, input_locations)
    for directory in shard_directories:
        check_shard_directory(directory, all_outputs, input_locations)
    check_write_access(output_locations, directories)

    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        AtomicWriter() as writer,
        BadRecordWriter(bad_record_path, writer) as bad_records,
    ):
        # If the process is killed during the commit, no manifest describes the mixed shards.
        for directory in shard_directories:
            if (directory / MANIFEST_NAME).is_file():
                writer.stage_removal(directory / MANIFEST_NAME)
        transaction = OutputTransaction(writer, bad_records, Path(temporary_directory))
        yield transaction
        raise_pending_interrupt()
    remove_stale_files(all_outputs)
    if bad_records.record_count:
        count = format_count(bad_records.record_count, "bad record")
        logger.info("Wrote %s to %s.", count, bad_records.location)


def _find_shard_directories(outputs: Sequence[Location]) -> list[Location]:
    manifests = [output for output in outputs if output.name == MANIFEST_NAME]
    return [manifest.parent for manifest in manifests if manifest.parent in outputs]


def _list_input_locations(inputs: Iterable[FileSource | LocationLike | None]) -> list[Location]:
    locations = []
    for source in inputs:
        if isinstance(source, FileSource):
            locations += source.get_input_locations()
        elif source:
            locations.append(Location.parse(source))
    return locations
