"""Score labeled records with a router and compare its classes with the labels."""

import numpy as np

from recrush.calibration.thresholds import SelectionRule
from recrush.data.aliases import FieldLike, ItemsLike, LabelsLike
from recrush.data.input_options import InputOptions
from recrush.data.label_filter import normalize_label
from recrush.data.labels import LabelReader
from recrush.diagnostics.metrics import Metrics, compute_filter_metrics, compute_routing_metrics
from recrush.errors import RecrushError
from recrush.router.state import RouterState
from recrush.sieve.evaluation import LabeledEnergies, concatenate_results, score_single_class_inputs


def evaluate_router(
    state: RouterState,
    items: ItemsLike,
    labels: LabelsLike,
    *,
    positives: ItemsLike | None,
    negatives: ItemsLike | None,
    rule: SelectionRule,
    field: FieldLike,
) -> Metrics:
    """Compute the metrics of `Router.evaluate`."""
    label_reader = LabelReader(labels, items)
    if not label_reader.is_given:
        raise RecrushError("labels must be a column name or one label for each item, got None.")
    options = InputOptions.from_arguments(field, label_column=label_reader.column)
    known_classes = {normalize_label(label) for label in state.classes}
    results = []
    correct_flags = []
    for batch, batch_items in state.input_spec.iter_batches(items, options):
        scores = state.find_nearest_classes(batch_items)
        assert scores.nearest is not None
        true_classes = [normalize_label(label) for label in label_reader.read_batch(batch)]
        has_class = np.array([label in known_classes for label in true_classes], bool)
        results.append(LabeledEnergies(scores.energy, has_class))
        correct_flags += [
            bool(true_class) and true_class == normalize_label(nearest_class)
            for true_class, nearest_class in zip(true_classes, scores.nearest, strict=True)
        ]
    label_reader.check_exhausted()
    results += score_single_class_inputs(state, positives, negatives, options)
    result = concatenate_results(results)

    # `positives` and `negatives` have no true class, so their nearest class is never correct.
    is_correct = np.zeros(len(result.energies), bool)
    is_correct[: len(correct_flags)] = correct_flags
    keep = state.calibration.compute_keep_mask(result.energies, rule)
    filter_metrics = compute_filter_metrics(result.energies, keep, result.is_positive)
    return filter_metrics | compute_routing_metrics(is_correct, keep, result.is_positive)
