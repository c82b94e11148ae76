"""The main process's loop: send partitions to workers, and write their results in order."""

from contextlib import ExitStack, closing

from recrush.data.dataset import PassTally, RecordDataset
from recrush.diagnostics.drift import DriftCounts
from recrush.diagnostics.report_data import ReportData
from recrush.io.outputs import RecordWriter
from recrush.parallel.executor import Executor
from recrush.pipeline.config import FilterConfig, RecordSubset
from recrush.pipeline.partitions import PartitionProcessor, PartitionTask
from recrush.pipeline.results import FilterResult, RecordCounts, raise_count_mismatch
from recrush.pipeline.selection import Selection
from recrush.utils.atomic import AtomicWriter
from recrush.utils.progress import show_progress


def write_outputs(
    config: FilterConfig,
    dataset: RecordDataset,
    selection: Selection,
    *,
    atomic_writer: AtomicWriter,
    executor: Executor,
    progress: bool | None,
) -> FilterResult:
    """Apply `selection` to the records of `dataset`, and write `config.outputs`.

    Raises:
        RecrushError: If the input has changed, or if the counts do not add up.
    """
    partitions = dataset.iter_partitions(config.create_extractor_factory())
    if config.rule.is_relative:
        tasks = map(PartitionTask, partitions, selection.partitions, strict=True)
    else:
        tasks = map(PartitionTask, partitions)
    processor = PartitionProcessor(config, selection.cut)

    source_counts = [RecordCounts() for _ in dataset.sources]
    drift_counts = DriftCounts()
    report_data = ReportData()
    dataset.tally = PassTally()
    with dataset.change_detector.guard_pass(), ExitStack() as stack:
        advance = stack.enter_context(show_progress("Filtering", None, progress))
        writers = [
            stack.enter_context(closing(RecordWriter(output.plan, atomic_writer)))
            for output in config.outputs
        ]
        results = executor.map(PartitionProcessor.process_partition, processor, tasks)
        for result in stack.enter_context(closing(results)):
            counts = result.counts
            counts.check_balance(result.template.source_name)
            dataset.add_to_tally(
                counts.scored, result.template.bad_records, counts.skipped_by_reason
            )
            for output, writer, records in zip(
                config.outputs, writers, result.outputs, strict=True
            ):
                writer.write_table(
                    result.source_index, result.template, records.table, records.sort_keys
                )
                if output.plan.image_copier:
                    output.plan.image_copier.copy_files(records.image_files, atomic_writer)
            source_counts[result.source_index] += counts
            drift_counts += result.drift_counts
            if result.report_data:
                report_data.merge(result.report_data, selection.cut.threshold)
            advance(counts.read)
        for writer in writers:
            writer.finish_target()
    filter_result = FilterResult(selection.cut, source_counts, drift_counts, report_data)
    for output, writer in zip(config.outputs, writers, strict=True):
        _check_written_count(output.subset, filter_result.total_counts, writer.written_count)
    return filter_result


def _check_written_count(subset: RecordSubset, counts: RecordCounts, written_count: int) -> None:
    expected_count = {
        RecordSubset.KEPT: counts.kept,
        RecordSubset.REJECTED: counts.rejected,
        RecordSubset.ALL: counts.scored,
    }[subset]
    if written_count != expected_count:
        raise_count_mismatch(
            f"the output of {subset} records has {written_count:,}, expected {expected_count:,}"
        )
