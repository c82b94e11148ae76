"""Running a model over files of any size: read, score, select and write."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from recrush.data.dataset import RecordDataset
from recrush.data.input_changes import ChangeDetector
from recrush.io.sources import FileSource
from recrush.parallel.executor import Executor
from recrush.parallel.local import LocalExecutor, count_cpus
from recrush.pipeline.config import ExecutionConfig, FilterConfig, FilterMode
from recrush.pipeline.early_start import has_large_file
from recrush.pipeline.manifest import ModelReference, write_manifest
from recrush.pipeline.results import FilterResult
from recrush.pipeline.selection import score_partitions, select_records
from recrush.pipeline.streaming import write_outputs
from recrush.pipeline.summaries import format_count, log_dataset_notes
from recrush.pipeline.transaction import OutputTransaction
from recrush.sieve.state import SieveState
from recrush.utils.allocator import retain_freed_memory

logger = logging.getLogger(__name__)


def run_filter(
    config: FilterConfig,
    sources: Sequence[FileSource],
    transaction: OutputTransaction,
    execution: ExecutionConfig,
    model_reference: ModelReference | None = None,
    change_detector: ChangeDetector | None = None,
) -> FilterResult:
    """Score and select the records of `sources`, write the outputs, and log a summary.

    Memory is bounded, except that a relative rule (`top` or `fraction`) holds all energies. If a
    saved model scores several files into directories, the run is resumable.

    Args:
        config: What to compute and write.
        sources: The input.
        transaction: Commits the outputs, and handles bad records.
        execution: Where to run.
        model_reference: The saved form of `config.state`, for manifests and the journal.
        change_detector: That of the dataset through which a fit has read `sources`, if one has.

    Returns:
        The threshold and the counts.

    Raises:
        RecrushError: If a record is unreadable and the transaction does not skip it, if every
            record is, if the input changes, or if an output directory contains a different
            unfinished run.
    """
    retain_freed_memory()
    if config.rule.is_relative:
        sources = transaction.buffer_pipes(sources)
    if config.mode is FilterMode.INFERENCE and config.state and config.state.input_spec.reads_rows:
        logger.info("\n".join(config.state.input_spec.describe()))

    with _open_executor(config, sources, execution) as executor:
        if model_reference and _is_sharded(config, sources):
            from recrush.pipeline.shards import ShardedRun

            dataset = transaction.open_dataset(sources)
            sharded_run = ShardedRun(
                config,
                sources,
                _get_run_settings(config, sources, model_reference),
                skip_bad_records=transaction.skips_bad_records,
                executor=executor,
                progress=execution.progress,
            )
            result = sharded_run.write_outputs(dataset)
            sharded_run.stage_commit(transaction.writer)
        else:
            if execution.ray_address:  # Workers may not see the files, so this process reads them.
                sources = [replace(source, is_worker_readable=False) for source in sources]
            dataset = transaction.open_dataset(sources)
            if change_detector:
                dataset.change_detector = change_detector
            result = _filter_dataset(config, dataset, transaction, executor, execution.progress)
    dataset.tally.check_readable()
    prevalence = config.state.prevalence if isinstance(config.state, SieveState) else None
    for output in config.outputs:
        write_manifest(output, sources, result, model_reference, prevalence, transaction.writer)
    _log_summary(config, dataset, result)
    return result


def _is_sharded(config: FilterConfig, sources: Sequence[FileSource]) -> bool:
    """Return whether a model scores several regular files into directories that mirror them."""
    return (
        config.mode is FilterMode.INFERENCE
        and not config.collect_report_data
        and bool(config.outputs)
        and all(output.plan.manifest_location for output in config.outputs)
        and len(sources) > 1
        and not any(source.pipe or source.files for source in sources)
    )


def _filter_dataset(
    config: FilterConfig,
    dataset: RecordDataset,
    transaction: OutputTransaction,
    executor: Executor,
    progress: bool | None,
) -> FilterResult:
    partition_scores = []
    if config.rule.is_relative:
        partition_scores = score_partitions(config, dataset, executor, progress)
    return write_outputs(
        config,
        dataset,
        select_records(config, partition_scores),
        atomic_writer=transaction.writer,
        executor=executor,
        progress=progress,
    )


@contextmanager
def _open_executor(
    config: FilterConfig, sources: Sequence[FileSource], execution: ExecutionConfig
) -> Iterator[Executor]:
    state = config.scoring_state
    if execution.ray_address and state:
        from recrush.parallel.ray_cluster import connect_to_ray

        use_gpu = execution.device.startswith("cuda")
        initializer = partial(state.move_to_device, "cuda" if use_gpu else "cpu")
        with connect_to_ray(
            execution.ray_address, execution.worker_count, initializer, use_gpu=use_gpu
        ) as executor:
            yield executor
    elif state and state.custom_encoder:
        yield LocalExecutor(1)  # Such an encoder uses all CPUs through PyTorch's threads.
    else:
        create_executor = partial(LocalExecutor, execution.worker_count or count_cpus())
        is_large = has_large_file(filter(None, (source.location.local_path for source in sources)))
        yield create_executor(start_delay_seconds=0) if is_large else create_executor()


def _get_run_settings(
    config: FilterConfig, sources: Sequence[FileSource], model_reference: ModelReference
) -> dict[str, str]:
    """Return what a resumed run must share with the interrupted one."""
    from importlib.metadata import version

    input_settings = (
        config.input_options.fields,
        config.input_options.day_first,
        replace(sources[0].options, columns=()),
    )
    return {
        "model": model_reference.checksum,
        "selection rule": repr(config.rule),
        "set of input options": repr(input_settings),
        "recrush version": version("recrush"),
        "set of outputs": repr([(spec.subset.value, spec.columns) for spec in config.outputs]),
    }


def _log_summary(config: FilterConfig, dataset: RecordDataset, result: FilterResult) -> None:
    if not config.ranks_training_corpus:  # Fitting has logged the notes on that corpus.
        log_dataset_notes(dataset)
    if config.is_anomaly_detection:
        logger.info(_describe_ranking(result))
    else:
        logger.info(result.cut)
        logger.info(_describe_selection(result))
    counts = result.total_counts
    if counts.read > counts.scored:
        logger.info("Read %s: %s.", format_count(counts.read, "record"), counts)
    for source, source_counts in zip(dataset.sources, result.source_counts, strict=True):
        if source_counts.bad and not source_counts.scored:
            logger.warning("Every record of %s is bad.", source.name)
    if config.state:
        for line in config.state.describe_drift(result.drift_counts):
            logger.info(line)


def _describe_selection(result: FilterResult) -> str:
    counts = result.total_counts
    summary = f"Kept {counts.kept:,} of {format_count(counts.scored, 'record')}"
    if counts.kept_positives:
        positives = format_count(counts.kept_positives, "known positive")
        summary += f": {counts.kept - counts.kept_positives:,} new, and {positives}"
    if result.resumed_shard_count:
        shards = format_count(result.resumed_shard_count, "shard")
        summary += f", including {shards} that an earlier run had finished"
    rejections = []
    if counts.empty:
        rejections.append(f"{counts.empty:,} as empty")
    if counts.gibberish:
        rejections.append(f"{counts.gibberish:,} as gibberish or another script")
    if rejections:
        summary += f". Rejected {' and '.join(rejections)}"
    return f"{summary}."


def _describe_ranking(result: FilterResult) -> str:
    counts = result.total_counts
    records = format_count(counts.scored, "record")
    summary = f"Wrote {counts.kept:,} of {records}, most anomalous first."
    if counts.empty:
        summary += f" Empty records, totals and units rank last: {counts.empty:,}."
    return summary
