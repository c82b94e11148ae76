"""A dataset of record sources, read in batches from which items are extracted."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NoReturn, Protocol

from recrush.data.input_changes import ChangeDetector
from recrush.errors import RecrushError
from recrush.io.batch import BadRecord, Block, ParsedBlock, RecordBatch
from recrush.io.readers.dispatch import read_blocks
from recrush.io.readers.in_memory import RecordSource, create_sources


class ItemExtractor[T = Any](Protocol):
    """Extracts the items from the batches of one source."""

    @property
    def fields(self) -> tuple[str, ...]:
        """The selected text fields. Empty if the items are not texts, or have no fields."""

    @property
    def notes(self) -> tuple[str, ...]:
        """The decisions that the user should check."""

    def __call__(self, batch: RecordBatch) -> tuple[RecordBatch, T]:
        """Return the items, and `batch` with the records that have none moved to `bad_records`."""


# Creates the extractor of a source from its first batch.
type ExtractorFactory[T = Any] = Callable[[RecordBatch], ItemExtractor[T]]
type BadRecordHandler = Callable[[BadRecord], object]


def _raise_record_error(bad_record: BadRecord) -> NoReturn:
    """Raise for `bad_record` without suggesting `--skip-bad`, which Python callers lack."""
    raise RecrushError(f"{bad_record}.")


@dataclass(frozen=True)
class Partition[T = Any]:
    """One block of a source, with all that a worker process needs to read it.

    Attributes:
        source_index: The index of the source in its dataset.
        block: Parses the records when it is called.
        extractor: The extractor of the source, or None.
        columns: The column names in the first batch of the source.
    """

    source_index: int
    block: Block
    extractor: ItemExtractor[T] | None
    columns: frozenset[str]

    def read(self) -> tuple[RecordBatch, T | None]:
        """Return the batch and its items, which are None without an extractor or records."""
        return self.extract_items(self.block())

    def extract_items(self, batch: RecordBatch) -> tuple[RecordBatch, T | None]:
        """Do the part of `read` that follows the parsing of `batch`."""
        return self.extractor(batch) if self.extractor and batch else (batch, None)


@dataclass
class PassTally:
    """What one pass over a dataset has found so far.

    Attributes:
        record_count: The number of readable records.
        bad_count: The number of bad records.
        skipped_counts: The number of rows that are not records, by reason.
        first_bad_record: An example for an error message.
    """

    record_count: int = 0
    bad_count: int = 0
    skipped_counts: Counter[str] = field(default_factory=Counter)
    first_bad_record: BadRecord | None = None

    def check_readable(self) -> None:
        """Raise `RecrushError` if there are bad records and no others."""
        if self.bad_count and not self.record_count:
            raise RecrushError(
                f"Every record is bad ({self.bad_count:,} in total). "
                f"The first: {self.first_bad_record}."
            )


@dataclass(eq=False)
class RecordDataset:
    """Sources of records, and the policy for bad records.

    Every estimator method accepts one in place of its items. Files can be read repeatedly, but
    pipes and in-memory sources only once.

    Attributes:
        sources: The files or in-memory sources, each with its read options.
        on_bad_record: Called for each record that cannot be read.
        tally: The counts of the latest pass.
        observed_fields: The distinct selections of text fields so far, as an ordered set.
        observed_columns: The column names so far, as an ordered set.
        notes: The decisions of readers and extractors so far, by source name.
    """

    sources: Sequence[RecordSource]
    on_bad_record: BadRecordHandler = _raise_record_error
    tally: PassTally = field(default_factory=PassTally, init=False)
    observed_fields: dict[tuple[str, ...], None] = field(default_factory=dict, init=False)
    observed_columns: dict[str, None] = field(default_factory=dict, init=False)
    notes: dict[str, tuple[str, ...]] = field(default_factory=dict, init=False)
    _peeked_blocks: dict[int, Iterator[Block]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_items(cls, items: object, header_hints: Sequence[str] = ()) -> RecordDataset:
        """Return a dataset of `items`: an `ItemsLike`, or None for an empty dataset.

        Args:
            items: If it is already a dataset, it is returned unchanged.
            header_hints: Expected column names, which help to detect a file's header.
        """
        if isinstance(items, RecordDataset):
            return items
        return cls(create_sources(items, tuple(header_hints)))

    @cached_property
    def change_detector(self) -> ChangeDetector:
        """Guards each pass. Assign another dataset's, to compare with the passes of that one."""
        return ChangeDetector(self.sources)

    def peek_batch(self) -> RecordBatch | None:
        """Return the first batch that has records without consuming it, even from a pipe."""
        self.change_detector.record_signatures()
        for source_index in range(len(self.sources)):
            blocks = self._open_blocks(source_index)
            parsed_blocks: list[ParsedBlock] = []
            self._peeked_blocks[source_index] = chain(parsed_blocks, blocks)
            for block in blocks:
                batch = block()
                parsed_blocks.append(ParsedBlock(batch))
                if batch:
                    return batch
        return None

    def iter_partitions[T](
        self, extractor_factory: ExtractorFactory[T] | None = None
    ) -> Iterator[Partition[T]]:
        """Yield the partitions: at least one per source, so that an empty shard has an output."""
        for source_index, source in enumerate(self.sources):
            blocks = self._open_blocks(source_index)
            batch = RecordBatch(source.name, source.format, [], [])
            for block in blocks:
                batch = block()
                if batch:
                    break
                if batch.bad_records or batch.skipped_counts:
                    yield Partition(source_index, ParsedBlock(batch), None, frozenset())
                    batch = replace(batch, bad_records=[], skipped_counts={})
            extractor = extractor_factory(batch) if extractor_factory and batch else None
            self._observe_source(source.name, batch, extractor)
            columns = frozenset(batch.get_column_names())
            yield Partition(source_index, ParsedBlock(batch), extractor, columns)
            for block in blocks:
                yield Partition(source_index, block, extractor, columns)

    def read_partitions[T](
        self, extractor_factory: ExtractorFactory[T] | None
    ) -> Iterator[tuple[Partition[T], RecordBatch, T | None]]:
        """Run a pass in this process, and yield each partition with its batch and items.

        Raises:
            RecrushError: If every record is bad, or if a file has changed since it was first read.
        """
        self.tally = PassTally()
        with self.change_detector.guard_pass():
            for partition in self.iter_partitions(extractor_factory):
                batch, items = partition.read()
                self.add_to_tally(len(batch), batch.bad_records, batch.skipped_counts)
                yield partition, batch, items
        self.tally.check_readable()

    def iter_batches[T](
        self, extractor_factory: ExtractorFactory[T]
    ) -> Iterator[tuple[RecordBatch, T]]:
        """Yield each batch that has records, with its items."""
        for _, batch, items in self.read_partitions(extractor_factory):
            if batch and items is not None:
                yield batch, items

    def add_to_tally(
        self, record_count: int, bad_records: Iterable[BadRecord], skipped_counts: Mapping[str, int]
    ) -> None:
        """Count a part of the current pass, and apply `on_bad_record` to its bad records."""
        self.tally.record_count += record_count
        self.tally.skipped_counts.update(skipped_counts)
        for bad_record in bad_records:
            self.on_bad_record(bad_record)
            self.tally.bad_count += 1
            self.tally.first_bad_record = self.tally.first_bad_record or bad_record

    def _open_blocks(self, source_index: int) -> Iterator[Block]:
        if source_index in self._peeked_blocks:
            return self._peeked_blocks.pop(source_index)
        return read_blocks(self.sources[source_index])

    def _observe_source(
        self, source_name: str, first_batch: RecordBatch, extractor: ItemExtractor[object] | None
    ) -> None:
        """Record the fields, notes and columns of a source, for summaries."""
        if extractor and extractor.fields:
            self.observed_fields[extractor.fields] = None
        notes = first_batch.notes + (extractor.notes if extractor else ())
        if notes:
            self.notes[source_name] = notes
        self.observed_columns.update(dict.fromkeys(first_batch.get_column_names()))
