"""Fit a router: encode the labeled items, train the network, and calibrate it."""

from dataclasses import replace

import numpy as np

from recrush.calibration.calibrator import Calibration
from recrush.calibration.false_accepts import MIN_NEGATIVE_COUNT, OutOfScopeSample
from recrush.calibration.probabilities import fit_inverse_temperature
from recrush.calibration.thresholds import compress_energies, compute_rate_interval
from recrush.data.aliases import Label
from recrush.data.column_types import Column, ColumnType
from recrush.data.items import Items, concatenate_items
from recrush.data.training_data import LabeledData
from recrush.diagnostics.drift import DriftDetector
from recrush.errors import RecrushError
from recrush.features.table.encoder import TableEncoder
from recrush.features.text.synthetic import MAX_WORD_COUNT
from recrush.inference.item_keys import compute_item_keys
from recrush.inference.row_scorer import require_rows
from recrush.inference.text.class_term_model import has_pretrained_embeddings
from recrush.router.folds import (
    NEGATIVE_CLASS,
    build_train_mask,
    get_holdout_indices,
)
from recrush.router.mixture_fitting import fit_text_mixture, mix_log_energies
from recrush.router.state import RouterCounts, RouterState, extract_texts
from recrush.router.text_dataset import TextTrainingSet
from recrush.router.text_training import train_text_scorer
from recrush.router.training import train_row_network
from recrush.sieve.encoder_factory import EncoderFactory, has_text_column, sort_columns
from recrush.sieve.fit_config import FitConfig
from recrush.utils.progress import show_progress

MIN_DISTINCT_HOLDOUT_COUNT = 10  # With fewer distinct held-out items, copies calibrate too.
# A row with a synthetic text is out of scope only if the accuracy of the text alone exceeds that
# of the most frequent class by this much.
MIN_TEXT_ACCURACY_GAIN = 0.1
# Classes that overlap, or two that may be complements, do not represent out-of-scope items.
MIN_UNKNOWN_CLASS_ACCURACY = 0.9
MIN_UNKNOWN_CLASS_COUNT = 3


def fit_router_state(data: LabeledData, encoders: EncoderFactory, config: FitConfig) -> RouterState:
    """Train networks for the texts and the other columns, and calibrate their held-out energies."""
    input_spec = data.spec
    encoders.check_applicable(input_spec)
    columns = sort_columns(input_spec.used_columns) or [Column("text", ColumnType.TEXT)]
    drift_detector = DriftDetector.fit([data.items, data.negatives], input_spec, config.seed)
    items, class_indices, keys = _shuffle_items(data, columns)

    text_set = table_encoder = None
    fold_keys = keys
    if has_text_column(columns):
        text_encoders = encoders.create_text_encoders(input_spec)
        with show_progress("Encoding texts", None, config.progress):
            texts = extract_texts(items, input_spec, columns)
            text_set = TextTrainingSet.from_texts(texts, text_encoders)
        fold_keys = np.where(text_set.is_empty, keys, keys[text_set.groups])
    if row_columns := [column for column in columns if column.type != ColumnType.TEXT]:
        rows = require_rows(items)
        table_encoder = TableEncoder.fit(row_columns, rows, encoders.latent_row_encoder)
        inputs = table_encoder.encode(rows)

    fold_inputs = text_set.semantic_embeddings if text_set else inputs
    train_mask = build_train_mask(fold_inputs, class_indices, fold_keys)
    indices = np.concatenate(get_holdout_indices(train_mask))
    true_classes = class_indices[indices]
    network = text_scorer = text_mixture = None
    if table_encoder:
        network, holdout = train_row_network(
            table_encoder, inputs, class_indices, train_mask, config
        )
    if text_set:
        text_scorer, text_holdout = train_text_scorer(text_set, class_indices, train_mask, config)
        if network:
            if not _is_predictive(text_holdout.all_classes, true_classes):
                text_holdout = replace(text_holdout, synthetic=None)
            is_empty = text_set.is_empty[indices]
            text_mixture = fit_text_mixture(text_holdout, holdout, is_empty, true_classes)
            holdout = mix_log_energies(text_mixture, text_holdout, holdout, is_empty)
        else:
            holdout = text_holdout

    distinct = _select_distinct((keys if network else fold_keys)[indices], true_classes)
    labeled = distinct[true_classes[distinct] != NEGATIVE_CLASS]
    energies = compress_energies(np.exp(holdout.all_classes[labeled]))
    accuracy = float((energies.argmin(1) == true_classes[labeled]).mean())
    negatives = np.setdiff1d(distinct, labeled)
    unknown_class_energies = _compute_min_energies(holdout.other_classes[labeled])
    out_of_scope = None
    if len(negatives) >= MIN_NEGATIVE_COUNT:
        out_of_scope = OutOfScopeSample.from_negatives(
            _compute_min_energies(holdout.other_classes[negatives])
        )
    elif text_set and holdout.synthetic is not None:
        out_of_scope = OutOfScopeSample.from_synthetic_texts(
            _compute_min_energies(holdout.synthetic),
            unknown_class_energies,
            is_representative=not network and _can_simulate(text_set),
        )
    elif _are_classes_separable(len(data.classes), accuracy, len(labeled)):
        out_of_scope = OutOfScopeSample.from_unknown_classes(unknown_class_energies)
    negative_energies = _compute_min_energies(holdout.all_classes[negatives])
    calibration = Calibration.fit(energies.min(1), negative_energies, np.empty(0))
    return RouterState(
        input_spec=input_spec,
        calibration=replace(calibration, out_of_scope=out_of_scope),
        drift_detector=drift_detector,
        classes=data.classes,
        columns=columns,
        text_scorer=text_scorer,
        table_encoder=table_encoder,
        network=network,
        text_mixture=text_mixture,
        inverse_temperature=fit_inverse_temperature(energies, true_classes[labeled]),
        accuracy=accuracy,
        counts=RouterCounts(data.labeled_count, data.negative_count, data.unlabeled_count),
    )


def _shuffle_items(
    data: LabeledData, columns: list[Column]
) -> tuple[Items, np.ndarray, np.ndarray]:
    """Return the nonempty items and negatives, with their class indices and content keys."""
    items = concatenate_items([data.items, data.negatives])
    class_indices = np.append(data.class_indices, np.full(len(data.negatives), NEGATIVE_CLASS))
    # Sorting by key shuffles the items independently of the input order. Empty ones sort first.
    keys = compute_item_keys(items, columns)
    order = np.lexsort([class_indices, keys])[(keys == 0).sum() :]
    _check_no_empty_class(data.classes, class_indices[order])
    return items.take(order), class_indices[order], keys[order]


def _check_no_empty_class(classes: list[Label], class_indices: np.ndarray) -> None:
    empty_indices = np.setdiff1d(np.arange(len(classes)), class_indices)
    if len(empty_indices):
        raise RecrushError(
            f"Every item of the class {classes[empty_indices[0]]!r} is empty. "
            "Add items to that class, or remove it."
        )


def _is_predictive(log_energies: np.ndarray, class_indices: np.ndarray) -> bool:
    """Return whether `log_energies` predict `class_indices` better than a constant does."""
    has_class = class_indices != NEGATIVE_CLASS
    accuracy = (log_energies.argmin(1) == class_indices)[has_class].mean()
    gain = accuracy - np.bincount(class_indices[has_class]).max() / has_class.sum()
    return bool(gain >= MIN_TEXT_ACCURACY_GAIN)


def _are_classes_separable(class_count: int, accuracy: float, holdout_count: int) -> bool:
    """Return whether a class can represent out-of-scope items for the other classes."""
    _, max_accuracy = compute_rate_interval(accuracy, holdout_count)
    return class_count >= MIN_UNKNOWN_CLASS_COUNT and max_accuracy >= MIN_UNKNOWN_CLASS_ACCURACY


def _can_simulate(text_set: TextTrainingSet) -> bool:
    """Return whether synthetic texts are accepted about as often as real out-of-scope ones.

    Real ones are accepted far more often if they are long, or if there are no pretrained
    embeddings.
    """
    featurizer = text_set.corpus.featurizer
    is_short = featurizer.effective_length <= MAX_WORD_COUNT
    return is_short and has_pretrained_embeddings(featurizer) and text_set.table is not None


def _select_distinct(keys: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
    """Return the index of the first item of each key and class, unless those are too few."""
    _, indices = np.unique(keys + class_indices.astype(np.uint64), return_index=True)
    is_sufficient = (class_indices[indices] != NEGATIVE_CLASS).sum() >= MIN_DISTINCT_HOLDOUT_COUNT
    return indices if is_sufficient else np.arange(len(keys))


def _compute_min_energies(log_energies: np.ndarray) -> np.ndarray:
    return compress_energies(np.exp(log_energies.min(1)))
