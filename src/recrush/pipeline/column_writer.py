"""Copying records to an output, with computed columns appended."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any

from recrush.data.dataset import ExtractorFactory, Partition
from recrush.data.tables import choose_column_names
from recrush.errors import RecrushError
from recrush.io.outputs import OutputPlan, RecordWriter
from recrush.io.sources import FileSource
from recrush.io.writers.encoding import encode_batch
from recrush.pipeline.results import raise_count_mismatch
from recrush.pipeline.summaries import format_count, log_dataset_notes
from recrush.pipeline.transaction import open_transaction
from recrush.utils.filesystem import LocationLike
from recrush.utils.progress import show_progress

logger = logging.getLogger(__name__)


def plan_scored_output(output: str, sources: Sequence[FileSource]) -> OutputPlan:
    """Plan an output that contains every record of `sources`, with added columns.

    Raises:
        RecrushError: If the format of `output` cannot hold added columns.
    """
    plan = OutputPlan.from_name(output, sources, adds_columns=True)
    if plan.targets[0].format.is_plain_text:
        raise RecrushError(
            f"--output {output} is plain text, which cannot hold score columns. "
            "Write .jsonl, .csv or .tsv."
        )
    return plan


def append_columns[T](
    sources: Sequence[FileSource],
    extractor_factory: ExtractorFactory[T],
    compute_columns: Callable[[Partition[T], T | None], Mapping[str, list[Any]]],
    *,
    output: str,
    model_input: str | None = None,
    other_inputs: Iterable[FileSource | LocationLike | None] = (),
    bad_record_path: LocationLike | None = None,
    progress: bool | None = None,
) -> None:
    """Write every record of `sources` in order, with computed columns, and log a summary.

    Args:
        sources: The records.
        extractor_factory: Selects how to extract the items of each source.
        compute_columns: Returns the new columns of a partition, given its items, which are None
            if it is empty. A name that the input already uses gets a prefix.
        output: A file, a directory, or "-" for stdout.
        model_input: A model directory whose files `output` must not replace.
        other_inputs: Other files that `output` must not replace.
        bad_record_path: The JSONL file for unreadable records. With None, such a record raises.
        progress: Whether to show a progress bar. None shows it only in a terminal.
    """
    plan = plan_scored_output(output, sources)
    record_count = 0
    with (
        open_transaction(
            inputs=[*sources, *other_inputs],
            outputs=plan.get_locations(),
            model_input=model_input,
            bad_record_path=bad_record_path,
        ) as transaction,
        closing(RecordWriter(plan, transaction.writer)) as record_writer,
        show_progress("Processing", None, progress) as advance,
    ):
        dataset = transaction.open_dataset(sources)
        for partition, batch, items in dataset.read_partitions(extractor_factory):
            columns = compute_columns(partition, items)
            input_names = partition.columns.union(batch.get_column_names())
            output_names = choose_column_names(list(columns), input_names)
            added_columns = {output_names[name]: values for name, values in columns.items()}
            target = plan.targets[partition.source_index]
            output_batch = batch.drop_partition_columns(target.partition_keys)
            table = encode_batch(target.format, output_batch, [], added_columns)
            record_writer.write_table(partition.source_index, batch, table)
            record_count += len(batch)
            advance(len(batch))
        record_writer.finish_target()
        if record_writer.written_count != record_count:
            raise_count_mismatch(
                f"the output has {record_writer.written_count:,} records, expected {record_count:,}"
            )
    log_dataset_notes(dataset)
    logger.info("Wrote %s.", format_count(record_count, "record"))
