"""Processing one shard on any worker, and recording the result in the journal."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from recrush.data.dataset import RecordDataset
from recrush.data.input_changes import ChangeDetector, raise_input_changed
from recrush.diagnostics.drift import DriftCounts
from recrush.io.bad_records import raise_bad_record
from recrush.io.batch import BadRecord
from recrush.io.outputs import OutputTarget
from recrush.io.sources import FileSource
from recrush.parallel.local import LocalExecutor
from recrush.pipeline.config import FilterConfig
from recrush.pipeline.journal import Journal
from recrush.pipeline.results import RecordCounts
from recrush.pipeline.selection import Selection, score_partitions
from recrush.pipeline.streaming import write_outputs
from recrush.sieve.scores import Scores
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import FileSignature, Location
from recrush.utils.hashing import hash_bytes


@dataclass(frozen=True)
class Shard:
    """One input file, with its target in each output.

    Attributes:
        name: The relative path of its first output, which is the same from any working directory.
        source: The input.
        targets: The files to write.
        is_distributed: Whether other machines read it. Their mounts may give it other inodes.
    """

    name: str
    source: FileSource
    targets: Sequence[OutputTarget]
    is_distributed: bool

    def get_input_signature(self) -> FileSignature | None:
        """Return the input's current signature, in the form that the journal stores."""
        location = self.source.location
        return get_portable_signature(location) if self.is_distributed else location.get_signature()


@dataclass(frozen=True)
class ScoringTask:
    """The first pass over a shard, which a relative rule needs."""

    shard: Shard
    entry_location: Location

    def compute_signature(self) -> TaskSignature:
        """Return the current signature of the shard's input."""
        return TaskSignature(self.shard.get_input_signature())


@dataclass(frozen=True)
class WritingTask:
    """The pass that writes a shard's outputs.

    Attributes:
        shard: The input and its targets.
        entry_location: The journal entry to write.
        selection: The threshold, and the result of the first pass if there was one.
        scored_signature: The signature of the input that the first pass read, or None.
    """

    shard: Shard
    entry_location: Location
    selection: Selection
    scored_signature: FileSignature | None

    def compute_signature(self) -> TaskSignature:
        """Return the current signature of the shard's input, selection and outputs."""
        keep_masks = [partition.keep_mask.tobytes() for partition in self.selection.partitions]
        targets = self.shard.targets
        return TaskSignature(
            input_file=self.shard.get_input_signature(),
            selection_digest=hash_bytes(b"".join(keep_masks)),
            output_formats=tuple(target.format.name for target in targets),
            output_files=tuple(
                get_portable_signature(target.location) if target.location else None
                for target in targets
            ),
        )


@dataclass(frozen=True)
class TaskSignature:
    """The state of a task's files. A journal entry is valid only while this is unchanged."""

    input_file: FileSignature | None
    selection_digest: int | None = None
    output_formats: tuple[str, ...] = ()
    output_files: tuple[FileSignature | None, ...] = ()


@dataclass(frozen=True)
class SavedScores:
    """The JSON form of one partition's `Scores`."""

    energy: list[float]
    nearest: list[Any] | None
    confidence: list[float] | None

    @classmethod
    def from_scores(cls, scores: Scores) -> Self:
        """Convert the arrays to lists."""
        return cls(
            energy=scores.energy.tolist(),
            nearest=None if scores.nearest is None else scores.nearest.tolist(),
            confidence=None if scores.confidence is None else scores.confidence.tolist(),
        )

    def to_scores(self) -> Scores:
        """Convert the lists to arrays."""
        return Scores(
            energy=np.array(self.energy, float),
            nearest=None if self.nearest is None else np.array(self.nearest, object),
            confidence=None if self.confidence is None else np.array(self.confidence, float),
        )


@dataclass(frozen=True)
class ScoringEntry:
    """The journal entry of a `ScoringTask`."""

    signature: TaskSignature
    partitions: list[SavedScores]


@dataclass(frozen=True)
class WritingEntry:
    """The journal entry of a `WritingTask`: what the run's summary and manifest need."""

    signature: TaskSignature
    counts: RecordCounts
    drift_counts: DriftCounts
    text_fields: list[tuple[str, ...]]
    notes: tuple[str, ...]
    bad_records: list[BadRecord]


@dataclass(frozen=True)
class ShardWorker:
    """The context that all shards of a run share.

    Attributes:
        config: The run's configuration. Each task supplies the output targets.
        journal: Receives an entry for each finished task.
        skip_bad_records: Whether to record an unreadable record, instead of raising.
        removes_manifests: Whether a manifest is outdated once a shard has been written.
        executor: Runs the partitions of one shard.
    """

    config: FilterConfig
    journal: Journal
    skip_bad_records: bool
    removes_manifests: bool
    executor: LocalExecutor = field(default_factory=lambda: LocalExecutor(1))

    def score_shard(self, task: ScoringTask) -> None:
        """Save the scores of a shard in the journal."""
        dataset = RecordDataset([task.shard.source])
        signature = TaskSignature(task.shard.get_input_signature())
        partition_scores = score_partitions(self.config, dataset, self.executor, progress=False)
        partitions = [SavedScores.from_scores(scores) for scores in partition_scores]
        self.journal.write_entry(task.entry_location, ScoringEntry(signature, partitions))

    def write_shard(self, task: WritingTask) -> None:
        """Commit the outputs of a shard, then its journal entry."""
        source = task.shard.source
        outputs = [
            replace(output, plan=replace(output.plan, targets=[target]))
            for output, target in zip(self.config.outputs, task.shard.targets, strict=True)
        ]
        bad_records: list[BadRecord] = []
        on_bad_record = bad_records.append if self.skip_bad_records else raise_bad_record
        dataset = RecordDataset([source], on_bad_record=on_bad_record)
        # Taken before reading, so that a change during the run invalidates the entry.
        input_signature = task.shard.get_input_signature()
        if task.scored_signature:
            if task.scored_signature != input_signature:
                raise_input_changed(source.name)
            # This is a second pass, in which the file must not even grow.
            signatures = {source.location: source.location.get_signature()}
            dataset.change_detector = ChangeDetector([source], signatures)
        with AtomicWriter() as atomic_writer:
            result = write_outputs(
                replace(self.config, outputs=outputs),
                dataset,
                task.selection,
                atomic_writer=atomic_writer,
                executor=self.executor,
                progress=False,
            )
            if self.removes_manifests:
                self._remove_stale_manifests()
        entry = WritingEntry(
            signature=replace(task.compute_signature(), input_file=input_signature),
            counts=result.total_counts,
            drift_counts=result.drift_counts,
            text_fields=list(dataset.observed_fields),
            notes=dataset.notes.get(source.name, ()),
            bad_records=bad_records,
        )
        self.journal.write_entry(task.entry_location, entry)

    def _remove_stale_manifests(self) -> None:
        """Remove the manifests of a concurrent run, which no longer describe their directories."""
        for output in self.config.outputs:
            location = output.plan.manifest_location
            if location and location.is_file():
                location.remove_file()


def get_portable_signature(location: Location) -> FileSignature | None:
    """Return the signature without the inode, which can differ between the mounts of one disk."""
    signature = location.get_signature()
    return signature._replace(inode=None) if signature else None
