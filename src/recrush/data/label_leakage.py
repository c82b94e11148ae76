"""Detection of columns that reveal where or when the labeled rows were selected.

Rows labeled at the top of a sorted export all have early dates, and rows from another file all name
that file as their source. A model would learn that column and nothing else.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from recrush.data.column_types import Column, ColumnReason, ColumnType
from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.items import Rows

_MIN_LABELED_COUNT = 3
_MIN_REFERENCE_COUNT = 30
_MIN_SORT_KEY_VALUE_COUNT = 20
# Correlations with the row index, above which a column is a sort key or drifts with one.
_SORTED_DATE_CORRELATION = 0.8
_SORTED_CORRELATION = 0.9
_DRIFT_CORRELATION = 0.35
# Labeled rows that span a smaller fraction of the reference rows come from one range of them.
_MIN_COVERAGE = 0.6

_TIME_NAME_PATTERN = re.compile(
    r"time|date|day|week|month|year|epoch|created|\bts\b|_at$", re.IGNORECASE
)
_LABEL_NAME_PATTERN = re.compile(r"labels?|class|target|y|split", re.IGNORECASE)
_SCALAR_TYPES = (ColumnType.NUMBER, ColumnType.BOOLEAN, ColumnType.CATEGORY, ColumnType.DATE)
_ORDERED_VALUE_KINDS = {ColumnType.NUMBER: ValueKind.NUMBERS, ColumnType.DATE: ValueKind.DAYS}


@dataclass(frozen=True)
class _Comparison:
    """The labeled rows, and the rows that they are compared with.

    Attributes:
        labeled: The positives, or the negatives in anomaly detection.
        reference: The unlabeled rows, or the negatives if there are too few unlabeled rows.
        is_anomaly_detection: Whether `labeled` holds negatives.
        is_reference_unlabeled: Whether `reference` holds unlabeled rows.
        has_content: Whether the table has a text or image column.
    """

    labeled: Rows
    reference: Rows
    is_anomaly_detection: bool
    is_reference_unlabeled: bool
    has_content: bool


def ignore_leaking_columns(
    columns: list[Column], positives: Rows, negatives: Rows, unlabeled: Rows
) -> list[Column]:
    """Ignore the leaking columns, unless the user set their type or no other column is left."""
    candidates = [
        column
        for column in columns
        if column.type in _SCALAR_TYPES and column.reason != ColumnReason.REQUESTED
    ]
    is_anomaly_detection = not len(positives)
    is_reference_unlabeled = is_anomaly_detection or len(unlabeled) >= _MIN_REFERENCE_COUNT
    comparison = _Comparison(
        labeled=negatives if is_anomaly_detection else positives,
        reference=unlabeled if is_reference_unlabeled else negatives,
        is_anomaly_detection=is_anomaly_detection,
        is_reference_unlabeled=is_reference_unlabeled,
        has_content=any(column.type in (ColumnType.TEXT, ColumnType.IMAGE) for column in columns),
    )

    largest = max(unlabeled, positives, key=len)
    replacements = {
        column: replace(column, reason=ColumnReason.CYCLE_ONLY)
        for column in candidates
        if column.type == ColumnType.DATE and _is_sorted_date(largest.columns[column.name])
    }
    if len(comparison.labeled) >= _MIN_LABELED_COUNT:
        for column in _find_source_leakage(candidates, comparison):
            replacements[column] = column.as_ignored(ColumnReason.SOURCE_LEAKAGE)
        for column in _find_order_leakage(candidates, comparison):
            replacements[column] = column.as_ignored(ColumnReason.ORDER_LEAKAGE)
    updated = [replacements.get(column, column) for column in columns]
    return updated if any(column.is_used for column in updated) else columns


def _find_source_leakage(columns: list[Column], comparison: _Comparison) -> list[Column]:
    """Return the columns that only identify the source of the labeled rows."""
    reference = _remove_copies(comparison.reference, comparison.labeled)
    if not len(reference):
        return []
    # Against negatives alone, a column that separates the classes may be the intended signal.
    check_all = comparison.is_reference_unlabeled or comparison.has_content
    return [
        column
        for column in columns
        if (check_all or _LABEL_NAME_PATTERN.fullmatch(column.name))
        and _identifies_source(
            comparison.labeled.columns[column.name],
            reference.columns[column.name],
            is_anomaly_detection=comparison.is_anomaly_detection,
        )
    ]


def _remove_copies(rows: Rows, originals: Rows) -> Rows:
    """Remove the copies of `originals`. A row that is more frequent in `rows` is not a copy."""
    fingerprints = np.append(rows.compute_fingerprints(), originals.compute_fingerprints())
    _, group_ids = np.unique(fingerprints, return_inverse=True)
    row_groups, original_groups = np.split(group_ids, [len(rows)])
    row_counts = np.bincount(row_groups, minlength=len(group_ids))
    original_counts = np.bincount(original_groups, minlength=len(group_ids))
    return rows.take(np.flatnonzero((row_counts > original_counts)[row_groups]))


def _identifies_source(
    labeled: ColumnValues, reference: ColumnValues, *, is_anomaly_detection: bool
) -> bool:
    """Return whether the labeled rows share a value, or a filled cell, that other rows lack."""
    labeled_fingerprints = np.unique(labeled.compute_fingerprints())
    reference_fingerprints = reference.compute_fingerprints()
    if is_anomaly_detection and len(np.unique(reference_fingerprints)) > 1:
        return False  # Anomalies may legitimately share a rare value.
    if len(labeled_fingerprints) == 1:
        return bool((reference_fingerprints == labeled_fingerprints[0]).mean() < 0.001)
    return bool(labeled.get_filled_mask().mean() > 0.9 and not reference_fingerprints.any())


def _find_order_leakage(columns: list[Column], comparison: _Comparison) -> list[Column]:
    """Return the sort keys of the reference rows whose labeled values cover a narrow range."""
    if len(comparison.reference) < _MIN_REFERENCE_COUNT:
        return []
    # A small sample has a lower expected coverage.
    min_coverage = _MIN_COVERAGE * (1 - 1 / len(comparison.labeled))
    leaking = []
    is_sorted_by_time = False
    for column in columns:
        labeled = comparison.labeled.columns[column.name]
        reference = comparison.reference.columns[column.name]
        is_date = column.type == ColumnType.DATE
        is_temporal = is_date or bool(_TIME_NAME_PATTERN.search(column.name))
        # A table may also be sorted by the number that determines the class.
        if not (is_temporal or comparison.has_content or column.type == ColumnType.CATEGORY):
            continue
        is_sort_key = _is_sort_key(column, reference, is_temporal=is_temporal)
        is_suspect = is_sort_key or (is_date and comparison.has_content)
        if is_suspect and _compute_coverage(column, labeled, reference) < min_coverage:
            leaking.append(column)
            is_sorted_by_time |= is_sort_key and is_temporal
    if is_sorted_by_time:
        # A column that drifts with time, such as a status or a month, would reveal the time.
        leaking += [
            column
            for column in columns
            if _compute_correlation_ratio(column, comparison.reference.columns[column.name])
            > _DRIFT_CORRELATION
        ]
    return leaking


def _is_sort_key(column: Column, values: ColumnValues, *, is_temporal: bool) -> bool:
    """Return whether the rows are sorted or grouped by `values`."""
    if column.type == ColumnType.DATE:
        return _is_sorted_date(values)
    has_many_values = len(np.unique(values.compute_fingerprints())) >= _MIN_SORT_KEY_VALUE_COUNT
    if not (is_temporal or has_many_values):
        return False
    return _compute_correlation_ratio(column, values) > _SORTED_CORRELATION


def _is_sorted_date(values: ColumnValues) -> bool:
    """Return whether the dates have a high absolute rank correlation with the row index."""
    days = values.days[np.isfinite(values.days)]
    _, group_ids, counts = np.unique(days, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return False
    midranks = (counts.cumsum() - counts / 2)[group_ids]
    return abs(float(np.corrcoef(midranks, range(len(days)))[0, 1])) > _SORTED_DATE_CORRELATION


def _compute_coverage(column: Column, labeled: ColumnValues, reference: ColumnValues) -> float:
    """Return the fraction of the reference rows within the labeled rows' central 90% range."""
    kind = _ORDERED_VALUE_KINDS.get(column.type)
    if kind is not None:
        reference_positions = reference.get_array(kind)
        labeled_positions = labeled.get_array(kind)[np.isfinite(labeled.get_array(kind))]
    else:
        reference_positions = np.arange(reference.size)
        is_shared = np.isin(reference.compute_fingerprints(), labeled.compute_fingerprints())
        labeled_positions = reference_positions[is_shared]
    if not len(labeled_positions):
        return 1.0
    low, high = np.quantile(labeled_positions, [0.05, 0.95])
    return float(((reference_positions >= low) & (reference_positions <= high)).mean())


def _compute_correlation_ratio(column: Column, values: ColumnValues) -> float:
    """Return how well the categories or deciles of `values` predict the row index, from 0 to 1."""
    groups = values.compute_fingerprints()
    kind = _ORDERED_VALUE_KINDS.get(column.type)
    if kind is not None and values.get_mask(kind).any():
        array = values.get_array(kind)
        decile_edges = np.nanquantile(array, np.linspace(0, 1, 11), method="lower")
        groups = np.searchsorted(decile_edges, array)
    _, group_ids, counts = np.unique(groups, return_inverse=True, return_counts=True)
    row_indices = np.arange(values.size)
    group_means = np.bincount(group_ids, row_indices) / counts
    explained_variance = group_means[group_ids].var() / row_indices.var()
    null_variance = len(counts) / (values.size + 1)  # expected for a random row order
    return float(max((explained_variance - null_variance) / (1 - null_variance), 0) ** 0.5)
