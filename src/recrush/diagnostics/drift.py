"""Detect inputs whose distribution differs from that of all the training data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from recrush.data.column_types import Column, ColumnType
from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.input_spec import InputSpec
from recrush.data.items import Items, Texts, concatenate_items
from recrush.diagnostics.profiles import MIN_TRAINING_COUNT, ColumnProfile, fit_profile
from recrush.serialization.serializable import Serializable
from recrush.utils.hashing import mix_hashes

MAX_TRAINING_COUNT = 1500  # items from each training input
MAX_COLUMN_COUNT = 500
BATCH_SAMPLE_SIZE = 64
MIN_SAMPLED_COUNT = 20  # over all batches
DRIFT_THRESHOLD = 0.3  # the fraction of outliers above which a column has drifted
MAX_REPORTED_COLUMNS = 3
PLAIN_TEXT_COLUMN = Column("", ColumnType.TEXT)


@dataclass(frozen=True)
class DriftCounts:
    """Outlier counts, which add up over batches.

    Attributes:
        outlier_counts: By column name, extrapolated from the sampled items to all items.
        sampled_count: The number of items that were checked.
        item_count: The number of all items.
    """

    outlier_counts: Mapping[str, float] = field(default_factory=dict)
    sampled_count: int = 0
    item_count: int = 0

    def __add__(self, other: DriftCounts) -> DriftCounts:
        """Return the counts of both inputs together."""
        outlier_counts = dict(self.outlier_counts)
        for name, count in other.outlier_counts.items():
            outlier_counts[name] = outlier_counts.get(name, 0) + count
        return DriftCounts(
            outlier_counts,
            self.sampled_count + other.sampled_count,
            self.item_count + other.item_count,
        )


@dataclass(frozen=True)
class DriftDetector(Serializable, tag="drift_detector"):
    """A profile for each of `columns`. Plain texts are `PLAIN_TEXT_COLUMN`."""

    columns: list[Column]
    profiles: list[ColumnProfile]

    @classmethod
    def fit(cls, inputs: Sequence[Items], input_spec: InputSpec, seed: int) -> Self:
        """Fit profiles on a sample of each training input."""
        samples = [
            _shuffle_distinct(input_spec.select_content(items), seed, MAX_TRAINING_COUNT)
            for items in inputs
        ]
        items = _shuffle_distinct(concatenate_items(samples), seed + 1)
        if len(items) < MIN_TRAINING_COUNT:
            return cls([], [])
        candidates = input_spec.used_columns if input_spec.reads_rows else [PLAIN_TEXT_COLUMN]
        # New data always has later dates, which is not drift.
        candidates = [column for column in candidates if column.type != ColumnType.DATE]
        columns = []
        profiles = []
        for column in candidates[:MAX_COLUMN_COUNT]:
            profile = fit_profile(column, _get_column_values(items, column))
            if profile is not None:
                columns.append(column)
                profiles.append(profile)
        return cls(columns, profiles)

    def count_outliers(self, items: Items) -> DriftCounts:
        """Estimate the number of outliers in each column, from a sample of `items`."""
        sample = items.take(np.random.default_rng(0).permutation(len(items))[:BATCH_SAMPLE_SIZE])
        outlier_counts = {}
        for column, profile in zip(self.columns, self.profiles, strict=True):
            is_outlier = profile.find_outliers(_get_column_values(sample, column))
            outlier_counts[column.name] = float(is_outlier.mean() * len(items))
        return DriftCounts(outlier_counts, len(sample), len(items))

    def describe_drift(self, counts: DriftCounts) -> list[str]:
        """Return one warning if any column has drifted, and otherwise an empty list."""
        if counts.sampled_count < MIN_SAMPLED_COUNT:
            return []
        fractions = [
            (counts.outlier_counts.get(column.name, 0) / counts.item_count, column.name)
            for column in self.columns
        ]
        findings = [
            _describe_fraction(fraction, name)
            for fraction, name in sorted(fractions, reverse=True)
            if fraction > DRIFT_THRESHOLD
        ]
        if not findings:
            return []
        subject = " and ".join(findings[:MAX_REPORTED_COLUMNS])
        if len(findings) > MAX_REPORTED_COLUMNS:
            subject += f" (and many in {len(findings) - MAX_REPORTED_COLUMNS:,} more columns)"
        return [
            f"Drift: about {subject} are outside the training distribution. The estimates may not "
            "hold; refit with a sample of this input."
        ]


def _describe_fraction(fraction: float, column_name: str) -> str:
    if column_name == PLAIN_TEXT_COLUMN.name:
        return f"{fraction:.0%} of the texts"
    return f"{fraction:.0%} of the values in {column_name!r}"


def _shuffle_distinct(items: Items, seed: int, max_count: int | None = None) -> Items:
    """Sort the distinct nonempty items by a seeded hash, which the input order does not affect."""
    fingerprints = items.compute_fingerprints()
    _, indices = np.unique(mix_hashes(fingerprints + np.uint64(seed)), return_index=True)
    return items.take(indices[fingerprints[indices] != 0][:max_count])


def _get_column_values(items: Items, column: Column) -> ColumnValues:
    if isinstance(items, Texts):
        return ColumnValues.from_array(ValueKind.STRINGS, np.array(items.texts, object))
    return items.columns[column.name]
