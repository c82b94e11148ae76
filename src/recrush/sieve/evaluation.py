"""Score labeled records and compare the decisions with the labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from recrush.calibration.thresholds import SelectionRule
from recrush.data.aliases import FieldLike, ItemsLike, LabelsLike
from recrush.data.input_options import InputOptions
from recrush.data.label_filter import (
    NEGATIVE_LABELS,
    POSITIVE_LABELS,
    LabelFilter,
    normalize_label,
)
from recrush.data.labels import LabelReader
from recrush.diagnostics.metrics import Metrics, compute_filter_metrics
from recrush.errors import RecrushError
from recrush.sieve.score_table import score_items
from recrush.sieve.state import ScoringState


@dataclass(frozen=True)
class LabeledEnergies:
    """Energies and binary ground truth, each of shape (item_count,)."""

    energies: np.ndarray
    is_positive: np.ndarray


def parse_label_filter(expression: str | None) -> LabelFilter | None:
    """Parse "COLUMN" or "COLUMN=VALUE"."""
    return LabelFilter(*expression.split("=", 1)) if expression else None


def score_single_class_inputs(
    state: ScoringState, positives: ItemsLike | None, negatives: ItemsLike | None, field: FieldLike
) -> list[LabeledEnergies]:
    """Score the inputs whose records all have the same label."""
    results = []
    for items, is_positive in ((positives, True), (negatives, False)):
        if items is not None:
            energies = score_items(state, items, field).energy
            results.append(LabeledEnergies(energies, np.full(len(energies), is_positive)))
    return results


def concatenate_results(results: Iterable[LabeledEnergies]) -> LabeledEnergies:
    """Concatenate scored inputs, and raise `RecrushError` if all are empty."""
    nonempty_results = [result for result in results if len(result.energies)]
    if not nonempty_results:
        raise RecrushError("There are no records to evaluate on.")
    return LabeledEnergies(
        np.concatenate([result.energies for result in nonempty_results]),
        np.concatenate([result.is_positive for result in nonempty_results]),
    )


def evaluate_sieve(
    state: ScoringState,
    items: ItemsLike | None,
    labels: LabelsLike | None,
    *,
    positives: ItemsLike | None,
    negatives: ItemsLike | None,
    rule: SelectionRule,
    field: FieldLike,
) -> Metrics:
    """Compute the metrics of `Sieve.evaluate`."""
    results = []
    if items is not None and labels is not None:
        if isinstance(labels, str):
            label_filter = LabelFilter(*labels.split("=", 1))
            field = InputOptions.from_arguments(field, label_column=label_filter.column)
            results.append(_score_with_label_filter(state, items, label_filter, field))
        else:
            label_reader = LabelReader(labels, items)
            field = InputOptions.from_arguments(field, label_column=label_reader.column)
            results.append(_score_with_label_list(state, items, label_reader, field))
    elif items is not None or labels is not None:
        raise RecrushError("Pass both items and labels, or only positives= and negatives=.")
    results += score_single_class_inputs(state, positives, negatives, field)
    result = concatenate_results(results)
    keep = state.calibration.compute_keep_mask(result.energies, rule)
    return compute_filter_metrics(result.energies, keep, result.is_positive)


def _score_with_label_filter(
    state: ScoringState, items: ItemsLike, label_filter: LabelFilter, options: InputOptions
) -> LabeledEnergies:
    dataset, extractor_factory = state.input_spec.open_dataset(items, options)
    results = [
        LabeledEnergies(state.compute_scores(batch_items).energy, label_filter.compute_mask(batch))
        for batch, batch_items in dataset.iter_batches(extractor_factory)
    ]
    if not any(result.is_positive.any() for result in results):
        raise RecrushError(label_filter.describe_no_match(dataset.observed_columns))
    return concatenate_results(results)


def _score_with_label_list(
    state: ScoringState, items: ItemsLike, label_reader: LabelReader, options: InputOptions
) -> LabeledEnergies:
    energies = [np.empty(0)]
    is_positive = []
    for batch, batch_items in state.input_spec.iter_batches(items, options):
        energies.append(state.compute_scores(batch_items).energy)
        is_positive += [_parse_binary_label(label) for label in label_reader.read_batch(batch)]
    label_reader.check_exhausted()
    return LabeledEnergies(np.concatenate(energies), np.array(is_positive, bool))


def _parse_binary_label(label: object) -> bool:
    normalized_label = normalize_label(label)
    if normalized_label not in POSITIVE_LABELS | NEGATIVE_LABELS:
        raise RecrushError(
            f"labels must be booleans, 0 and 1, or yes and no, got {label!r}. "
            'Compare them with the positive class, or pass "COLUMN=VALUE".'
        )
    return normalized_label in POSITIVE_LABELS
