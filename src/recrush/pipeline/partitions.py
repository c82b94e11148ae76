"""A worker's task: parse, score, select and encode the records of one partition."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY, Cut, compute_sort_keys
from recrush.data.column_types import ColumnType
from recrush.data.dataset import Partition
from recrush.data.extractors import RowExtractor
from recrush.data.input_changes import raise_input_changed
from recrush.data.items import Items, Texts
from recrush.diagnostics.drift import DriftCounts
from recrush.diagnostics.report_data import ReportData
from recrush.errors import RecrushError
from recrush.io.arrow import cast_null_column
from recrush.io.batch import RecordBatch
from recrush.io.fields import get_field_values
from recrush.io.writers.encoding import EncodedBatch, EncodedLines, encode_batch
from recrush.pipeline.config import FilterConfig, FilterMode, OutputSpec, RecordSubset
from recrush.pipeline.results import RecordCounts
from recrush.pipeline.selection import PartitionSelection, score_batch
from recrush.sieve.score_columns import (
    build_column_factories,
    choose_output_names,
    find_saved_column_names,
)
from recrush.sieve.scores import Scores
from recrush.utils.hashing import isin_sorted


@dataclass(frozen=True)
class PartitionTask:
    """A partition, and its selection if there was a first pass."""

    partition: Partition[Items]
    selection: PartitionSelection | None = None


@dataclass(frozen=True)
class EncodedRecords:
    """The records of one partition that go to one output.

    Attributes:
        table: The records, encoded for the output's format.
        sort_keys: One for each record, if the output is sorted.
        image_files: The files to copy to the output directory.
    """

    table: EncodedBatch
    sort_keys: np.ndarray | None
    image_files: list[str]


@dataclass(frozen=True)
class PartitionResult:
    """What a worker returns for one partition.

    Attributes:
        source_index: The partition's source.
        template: The batch without its records: its header, delimiter, bad records and skips.
        outputs: The records for each of `FilterConfig.outputs`.
        counts: The numbers of records.
        drift_counts: The items that lie outside the training distribution.
        report_data: None unless a report was requested.
    """

    source_index: int
    template: RecordBatch
    outputs: list[EncodedRecords]
    counts: RecordCounts
    drift_counts: DriftCounts
    report_data: ReportData | None


@dataclass(frozen=True)
class _LabelOverrides:
    """Masks of the records that the user labeled for training."""

    is_positive: NDArray[np.bool_]
    is_negative: NDArray[np.bool_]

    @property
    def is_labeled(self) -> NDArray[np.bool_]:
        return self.is_positive | self.is_negative


@dataclass(frozen=True)
class _ScoredBatch:
    partition: Partition[Items]
    read_count: int
    batch: RecordBatch
    items: Items | None
    scores: Scores
    keep_mask: NDArray[np.bool_]
    overrides: _LabelOverrides


@dataclass(frozen=True)
class PartitionProcessor:
    """The context that all partitions of a run share."""

    config: FilterConfig
    cut: Cut

    def process_partition(self, task: PartitionTask) -> PartitionResult:
        """Return the partition's records for each output, and its counts."""
        scored = self._score_task(task)
        columns = self._build_column_factories(scored)
        return PartitionResult(
            source_index=task.partition.source_index,
            template=replace(scored.batch, records=[], row_numbers=[], raw_records=None),
            outputs=[self._encode_records(scored, columns, spec) for spec in self.config.outputs],
            counts=_count_records(scored),
            drift_counts=self._count_drift(scored.items),
            report_data=self._collect_report_data(scored),
        )

    def _score_task(self, task: PartitionTask) -> _ScoredBatch:
        batch = task.partition.block()
        read_count = len(batch) + len(batch.bad_records) + sum(batch.skipped_counts.values())
        batch, items = task.partition.extract_items(batch)
        overrides = self._find_label_overrides(batch, items)
        if task.selection:
            scores = task.selection.scores
            keep_mask = task.selection.keep_mask
            if len(keep_mask) != len(batch):  # An image that a record names can change too.
                raise_input_changed(batch.source_name)
        else:
            scores = score_batch(self.config, batch, items)
            keep_mask = self._compute_keep_mask(scores.energy, overrides)
        return _ScoredBatch(task.partition, read_count, batch, items, scores, keep_mask, overrides)

    def _compute_keep_mask(
        self, energies: np.ndarray, overrides: _LabelOverrides
    ) -> NDArray[np.bool_]:
        keep_mask = self.cut.compute_keep_mask(energies)
        has_threshold = self.config.rule.threshold is not None
        if self.config.is_anomaly_detection:
            if has_threshold:
                return ~keep_mask & (energies < EMPTY_ENERGY)
            return np.ones_like(keep_mask)
        if has_threshold:
            return keep_mask
        return (keep_mask | overrides.is_positive) & ~overrides.is_negative

    def _find_label_overrides(self, batch: RecordBatch, items: Items | None) -> _LabelOverrides:
        known_items = self.config.known_items
        if not (known_items and items):
            return _LabelOverrides(np.zeros(len(batch), bool), np.zeros(len(batch), bool))
        fingerprints = items.compute_fingerprints()
        is_positive = isin_sorted(fingerprints, known_items.positive_fingerprints)
        is_negative = isin_sorted(fingerprints, known_items.negative_fingerprints)
        if self.config.label_filter:
            is_nonempty = fingerprints != 0
            is_marked = self.config.label_filter.compute_mask(batch) & is_nonempty
            if self.config.is_anomaly_detection:
                is_negative |= is_marked
            else:
                is_positive |= is_marked
        # A record with both labels has neither.
        return _LabelOverrides(is_positive & ~is_negative, is_negative & ~is_positive)

    def _build_column_factories(self, scored: _ScoredBatch) -> dict[str, Callable[[], np.ndarray]]:
        """Return a function for each column, so that only the requested ones are computed."""
        batch = scored.batch
        overrides = scored.overrides
        model_columns = build_column_factories(
            scored.scores, scored.keep_mask, self.config.calibration, self.config.rule.class_prior
        )

        def compute_probability() -> np.ndarray:
            predicted = model_columns["probability"]()
            return np.where(overrides.is_labeled, overrides.is_positive, predicted)

        return model_columns | {
            "probability": compute_probability,
            "example": lambda: overrides.is_positive,
            "known": lambda: overrides.is_negative,
            "source_file": lambda: np.full(len(batch), batch.source_name, object),
            "source_row": lambda: np.array(batch.row_numbers, int),
        }

    def _encode_records(
        self,
        scored: _ScoredBatch,
        columns: Mapping[str, Callable[[], np.ndarray]],
        output: OutputSpec,
    ) -> EncodedRecords:
        partition = scored.partition
        batch = scored.batch
        indices = _select_indices(scored.keep_mask, output.subset)
        target = output.plan.targets[partition.source_index]
        selected_batch = batch.take(indices).drop_partition_columns(target.partition_keys)
        if self.config.mode is FilterMode.SAVED_SCORES:
            output_names = find_saved_column_names(output.columns, batch)
        else:
            output_names = choose_output_names(output.columns, partition, batch)
        added_columns: dict[str, list[object]] = {
            output_name: columns[name]()[indices].tolist() if batch else []
            for name, output_name in output_names.items()
        }

        file_format = target.format
        texts = []
        if file_format.is_plain_text and scored.items:
            texts = _get_plain_texts(partition, scored.items.take(indices))
        sort_keys = None
        if self.config.ranks_training_corpus:
            highest_first = self.config.is_anomaly_detection
            sort_keys = compute_sort_keys(
                scored.scores.energy[indices], highest_first=highest_first
            )
        image_files = []
        if output.plan.image_copier and batch.format.holds_images:
            image_files = get_field_values(selected_batch, "path")
        table = encode_batch(file_format, selected_batch, texts, added_columns)
        if self.config.state and not isinstance(table, EncodedLines):
            for name, column_type in self.config.state.nullable_column_types.items():
                if name in output_names:
                    table = cast_null_column(table, output_names[name], column_type)
        return EncodedRecords(table, sort_keys, image_files)

    def _count_drift(self, items: Items | None) -> DriftCounts:
        if self.config.mode is FilterMode.INFERENCE and self.config.state and items:
            return self.config.state.count_drift(items)
        return DriftCounts()

    def _collect_report_data(self, scored: _ScoredBatch) -> ReportData | None:
        extractor = scored.partition.extractor
        if not (self.config.collect_report_data and scored.items and extractor):
            return None
        return ReportData.from_batch(
            scored.batch,
            scored.items,
            extractor,
            scored.scores.energy,
            scored.overrides.is_labeled,
            self.cut.threshold,
        )


def _select_indices(keep_mask: NDArray[np.bool_], subset: RecordSubset) -> NDArray[np.intp]:
    match subset:
        case RecordSubset.KEPT:
            return np.flatnonzero(keep_mask)
        case RecordSubset.REJECTED:
            return np.flatnonzero(~keep_mask)
        case RecordSubset.ALL:
            return np.arange(len(keep_mask))


def _count_records(scored: _ScoredBatch) -> RecordCounts:
    energies = scored.scores.energy
    is_empty = energies >= EMPTY_ENERGY
    is_gibberish = (energies >= GIBBERISH_ENERGY) & ~is_empty
    return RecordCounts(
        read=scored.read_count,
        kept=int(scored.keep_mask.sum()),
        rejected=int((~scored.keep_mask).sum()),
        bad=len(scored.batch.bad_records),
        skipped_by_reason=dict(scored.batch.skipped_counts),
        kept_positives=int((scored.keep_mask & scored.overrides.is_positive).sum()),
        empty=int(is_empty.sum()),
        gibberish=int((is_gibberish & ~scored.keep_mask).sum()),
    )


def _get_plain_texts(partition: Partition[Items], items: Items) -> list[str]:
    """Return each item's line in a plain-text output: its image path, or else its text."""
    if isinstance(items, Texts):
        return items.texts
    extractor = partition.extractor
    columns = extractor.columns if isinstance(extractor, RowExtractor) else []
    for column_type in (ColumnType.IMAGE, ColumnType.TEXT):
        names = [column.name for column in columns if column.type is column_type]
        if names:
            return items.join_texts(names).texts
    raise RecrushError(
        "A plain-text output cannot hold rows without a text or image column. Write .csv or .jsonl."
    )
