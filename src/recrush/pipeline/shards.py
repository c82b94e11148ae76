"""A resumable run over many files, each of which has its own outputs."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from recrush.data.dataset import RecordDataset
from recrush.diagnostics.drift import DriftCounts
from recrush.errors import RecrushError
from recrush.io.listing import JOURNAL_DIRECTORY_NAME
from recrush.io.outputs import OutputTarget
from recrush.io.sources import FileSource
from recrush.parallel.executor import Executor
from recrush.parallel.local import LocalExecutor
from recrush.pipeline.config import FilterConfig
from recrush.pipeline.journal import Journal
from recrush.pipeline.results import FilterResult
from recrush.pipeline.selection import Selection, select_records
from recrush.pipeline.shard_worker import (
    ScoringEntry,
    ScoringTask,
    Shard,
    ShardWorker,
    WritingEntry,
    WritingTask,
    get_portable_signature,
)
from recrush.sieve.scores import Scores
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import FileSignature, Location, map_concurrently, remove_files
from recrush.utils.progress import show_progress
from recrush.utils.temporary_files import get_hidden_sibling

# Whole shards balance the load if each CPU gets at least this many times the largest one.
MIN_SHARDS_PER_CPU = 2
MAX_SHORT_TASK_BYTES = 16 << 20  # A shard up to this size takes about a second at most.


@dataclass(frozen=True)
class _Stage[Task, Entry]:
    """One pass over the shards."""

    name: str
    progress_label: str
    function: Callable[[ShardWorker, Task], None]
    entry_type: type[Entry]


_SCORING = _Stage("scored", "Scoring shards", ShardWorker.score_shard, ScoringEntry)
_WRITING = _Stage("written", "Filtering shards", ShardWorker.write_shard, WritingEntry)


@dataclass(frozen=True)
class _FinishedTask[Entry]:
    entry: Entry
    is_resumed: bool


@dataclass(frozen=True)
class _ScoredShard:
    partitions: list[Scores]
    input_signature: FileSignature | None


class ShardedRun:
    """A run that commits each shard's outputs separately, and can resume until its last commit.

    If an output directory holds a finished run, the new shards get hidden names until that commit.
    """

    def __init__(
        self,
        config: FilterConfig,
        sources: Sequence[FileSource],
        run_settings: Mapping[str, str],
        *,
        skip_bad_records: bool,
        executor: Executor,
        progress: bool | None,
    ) -> None:
        """Open the journal in the first output's directory.

        Raises:
            RecrushError: If the journal is that of a run with different `run_settings`.
        """
        manifest_location = config.outputs[0].plan.manifest_location
        assert manifest_location is not None
        self._output_directory = manifest_location.parent
        self._journal = Journal(self._output_directory / JOURNAL_DIRECTORY_NAME, run_settings)
        self._earlier_entries = self._journal.list_entries()
        self._entry_locations: list[Location] = []
        self._output_signatures: dict[Location, FileSignature | None] = {}
        self._config = config
        self._executor = executor
        self._progress = progress
        manifests = [output.plan.manifest_location for output in config.outputs]
        self._replaces_finished_run = any(manifest and manifest.is_file() for manifest in manifests)
        self._shards = [self._create_shard(source, index) for index, source in enumerate(sources)]
        # Every worker receives the configuration, so it omits the targets of all shards.
        outputs = [
            replace(output, plan=replace(output.plan, targets=[])) for output in config.outputs
        ]
        self._worker = ShardWorker(
            replace(config, outputs=outputs),
            self._journal,
            skip_bad_records,
            removes_manifests=not self._replaces_finished_run,
        )

    def write_outputs(self, dataset: RecordDataset) -> FilterResult:
        """Process the unfinished shards. `dataset` gets the notes and the tally of all shards."""
        scored_shards = self._score_shards()
        partition_scores = [scores for scored in scored_shards for scores in scored.partitions]
        selection = select_records(self._config, partition_scores)
        partition_selections = iter(selection.partitions)
        tasks = [
            WritingTask(
                shard,
                self._journal.get_entry_location(shard.name, _WRITING.name),
                Selection(
                    selection.cut, list(islice(partition_selections, len(scored.partitions)))
                ),
                scored.input_signature,
            )
            for shard, scored in zip(self._shards, scored_shards, strict=True)
        ]

        source_counts = []
        drift_counts = DriftCounts()
        resumed_shard_count = 0
        with closing(self._run_stage(_WRITING, tasks)) as finished_tasks:
            for shard, finished in zip(self._shards, finished_tasks, strict=True):
                entry = finished.entry
                resumed_shard_count += finished.is_resumed
                self._output_signatures.update(
                    zip(
                        map(_get_location, shard.targets), entry.signature.output_files, strict=True
                    )
                )
                counts = entry.counts
                counts.check_balance(shard.source.name)  # An earlier run may have counted them.
                source_counts.append(counts)
                drift_counts += entry.drift_counts
                dataset.observed_fields.update(dict.fromkeys(entry.text_fields))
                if entry.notes:
                    dataset.notes[shard.source.name] = entry.notes
                dataset.add_to_tally(counts.scored, entry.bad_records, counts.skipped_by_reason)
        if not dataset.tally.record_count:  # A retry with other read options must not be refused.
            self._remove_journal()
        return FilterResult(
            selection.cut, source_counts, drift_counts, resumed_shard_count=resumed_shard_count
        )

    def stage_commit(self, writer: AtomicWriter) -> None:
        """Stage what ends the run, except the manifests, which must be staged after this.

        Raises:
            RecrushError: If another process has changed a shard's output since it was written.
        """
        locations = list(self._output_signatures)
        signatures = map_concurrently(get_portable_signature, locations)
        for location, signature in zip(locations, signatures, strict=True):
            if signature != self._output_signatures[location]:
                raise RecrushError(
                    f"{location} changed during the run. Is another run writing to its directory?"
                )
        targets = [target for output in self._config.outputs for target in output.plan.targets]
        if self._replaces_finished_run:
            for target in targets:
                writer.stage_move(_get_pending_location(target), _get_location(target))
        elif self._earlier_entries:  # That run may have been killed during its last commit.
            pending_files = list(map(_get_pending_location, targets))
            writer.add_commit_callback(partial(remove_files, pending_files))
        writer.add_commit_callback(self._remove_journal)

    def _remove_journal(self) -> None:
        self._journal.remove_entries(sorted({*self._entry_locations, *self._earlier_entries}))

    def _score_shards(self) -> list[_ScoredShard]:
        """Return the scores of each shard, which are empty if the rule needs none."""
        if not self._config.rule.is_relative:
            return [_ScoredShard([], None)] * len(self._shards)
        tasks = [
            ScoringTask(shard, self._journal.get_entry_location(shard.name, _SCORING.name))
            for shard in self._shards
        ]
        return [
            _ScoredShard(
                [saved_scores.to_scores() for saved_scores in finished.entry.partitions],
                finished.entry.signature.input_file,
            )
            for finished in self._run_stage(_SCORING, tasks)
        ]

    def _create_shard(self, source: FileSource, index: int) -> Shard:
        targets = [output.plan.targets[index] for output in self._config.outputs]
        name = _get_location(targets[0]).relative_to(self._output_directory).as_posix()
        if self._replaces_finished_run:
            targets = [replace(t, location=_get_pending_location(t)) for t in targets]
        return Shard(name, source, targets, not isinstance(self._executor, LocalExecutor))

    def _run_stage[Task: ScoringTask | WritingTask, Entry: ScoringEntry | WritingEntry](
        self, stage: _Stage[Task, Entry], tasks: Sequence[Task]
    ) -> Generator[_FinishedTask[Entry]]:
        """Run the tasks that have no valid entry, and yield the entries of all tasks in order."""

        def read_valid_entry(task: Task) -> Entry | None:
            entry = self._journal.read_entry(task.entry_location, stage.entry_type)
            return entry if entry and entry.signature == task.compute_signature() else None

        self._entry_locations += [task.entry_location for task in tasks]
        resumed_locations = {
            task.entry_location
            for task in tasks
            if task.entry_location in self._earlier_entries and read_valid_entry(task)
        }
        pending_tasks = [task for task in tasks if task.entry_location not in resumed_locations]
        executor, worker = self._assign_cpus([task.shard for task in pending_tasks])
        with (
            show_progress(stage.progress_label, len(tasks), self._progress) as advance,
            closing(executor.map(stage.function, worker, pending_tasks)) as completions,
        ):
            for task in tasks:
                is_resumed = task.entry_location in resumed_locations
                if not is_resumed:
                    next(completions)
                entry = read_valid_entry(task)
                if entry is None:
                    raise RecrushError(
                        f"{task.shard.source.name} or its output changed during the run, or a "
                        "worker does not see the same files as this machine. Run the command again."
                    )
                yield _FinishedTask(entry, is_resumed)
                advance(1)

    def _assign_cpus(self, shards: Sequence[Shard]) -> tuple[Executor, ShardWorker]:
        """Divide local CPUs among whole shards if possible, or else among each one's partitions."""
        if not isinstance(self._executor, LocalExecutor):
            return self._executor, self._worker
        sizes = [_get_input_size(shard) for shard in shards]
        max_size = max(sizes, default=1)
        if MIN_SHARDS_PER_CPU * self._executor.worker_count * max_size <= sum(sizes):
            # Decompression and compression then run in parallel too.
            has_long_tasks = max_size > MAX_SHORT_TASK_BYTES
            return replace(self._executor, has_long_tasks=has_long_tasks), self._worker
        return LocalExecutor(1), replace(self._worker, executor=self._executor)


def _get_location(target: OutputTarget) -> Location:
    assert target.location is not None
    return target.location


def _get_pending_location(target: OutputTarget) -> Location:
    """Return the hidden file that waits to replace `target`, on the same file system."""
    location = _get_location(target)
    is_link = location.local_path is not None and location.local_path.is_symlink()
    return get_hidden_sibling(location.resolve() if is_link else location, ".pending")


def _get_input_size(shard: Shard) -> int:
    signature = shard.source.location.get_signature()
    return signature.size if signature else 0
