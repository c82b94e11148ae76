"""Fit a `RowScorer`, and compute the out-of-fold energies that calibrate it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from recrush.data.column_types import Column, compute_content_fingerprints
from recrush.data.items import Items, Rows
from recrush.data.training_data import TrainingData
from recrush.features.distances import normalize_rows
from recrush.features.table.encoder import TableEncoder
from recrush.features.text.corpus_features import TextEncoders
from recrush.inference.batch_sampling import ClassWeights
from recrush.inference.folds import NO_FOLD, assign_folds, compute_train_mask, select_fold_seed
from recrush.inference.roles import Role, build_roles
from recrush.inference.row_scorer import (
    RowFeatureExtractor,
    RowNetwork,
    RowScorer,
    compute_log_energies,
    require_rows,
)
from recrush.sieve.deduplication import deduplicate
from recrush.sieve.fit_config import FitConfig
from recrush.sieve.fit_result import MAX_UNLABELED_COUNT, FitResult, check_positive_count
from recrush.sieve.neighbor_graph import MAX_POSITIVES_FOR_GRAPH, build_neighbor_graph
from recrush.sieve.pseudo_labels import (
    assign_pseudo_labels,
    compute_initial_weights,
)
from recrush.sieve.rows.column_selection import can_rank, select_network_weight
from recrush.sieve.rows.crush_training import EnergyTransform, train_gated_models

if TYPE_CHECKING:
    pass

FOLD_COUNT = 5
PIXEL_FOLD_COUNT = 3


def fit_row_scorer(
    data: TrainingData[Items],
    columns: list[Column],
    text_encoders: TextEncoders | None,
    config: FitConfig,
    *,
    from_pixels: bool = False,
) -> FitResult[RowScorer]:
    """Fit the default scorer for rows.

    Args:
        data: The rows.
        columns: The columns to use.
        text_encoders: The encoders of the text columns, or None if there are none.
        config: The settings of the fit.
        from_pixels: Whether the only column holds raw pixels, for a convolutional network.
    """
    rows = Rows.concatenate([require_rows(items) for items in data])
    distinct = deduplicate(
        compute_content_fingerprints(columns, rows.columns),
        build_roles(*map(len, data)),
        is_anomaly_detection=config.is_anomaly_detection,
    )
    rows = rows.take(distinct.indices)
    check_positive_count(int((distinct.roles == Role.POSITIVE).sum()), "that are not empty")

    table_encoder = TableEncoder.fit(columns, rows, config.row_encoder)
    extractor = RowFeatureExtractor(columns, table_encoder)
    if text_encoders:
        # The text trainer imports Numba, which a table without text should not wait for.
        from recrush.sieve.rows.text_columns import add_text_scorer

        extractor = add_text_scorer(extractor, text_encoders, rows, distinct.roles, config)
    features = extractor.encode(rows)

    is_unlabeled = distinct.roles == Role.UNLABELED
    train_indices = np.flatnonzero(~is_unlabeled | (is_unlabeled.cumsum() <= MAX_UNLABELED_COUNT))
    train_inputs = features.inputs[train_indices]
    roles = distinct.roles[train_indices]
    keys = distinct.keys[train_indices]
    is_holdout = ~distinct.is_frequent[train_indices]
    if config.is_anomaly_detection:
        # Known anomalies are scarce and calibrate nothing, so every fold model trains on them.
        is_holdout &= roles != Role.NEGATIVE
    fold_count = PIXEL_FOLD_COUNT if from_pixels else FOLD_COUNT
    labeled_keys = [keys[is_holdout & (roles == role)] for role in (Role.POSITIVE, Role.NEGATIVE)]
    fold_seed = select_fold_seed(labeled_keys, np.random.default_rng(config.seed), fold_count)
    folds = np.where(is_holdout, assign_folds(keys, fold_seed, fold_count), NO_FOLD)

    weights = _compute_class_weights(table_encoder, train_inputs, roles, folds, fold_count, config)
    fold_models: Sequence[RowNetwork]
    if from_pixels:
        from recrush.nn.pixel_training import train_pixel_models

        fold_models = train_pixel_models(
            train_inputs, weights, config.margin, config.create_torch_config()
        )
    else:
        transform = EnergyTransform.SIGMOID
        if table_encoder.vector_scalers and not config.is_anomaly_detection:
            transform = EnergyTransform.SOFTPLUS
        fold_models = train_gated_models(
            table_encoder, train_inputs, folds, weights, transform, config
        )

    scorer = RowScorer(extractor, fold_seed, np.unique(keys[is_holdout]), list(fold_models))
    if features.text_log_energies is not None and can_rank(roles, config):
        network_weight = select_network_weight(
            features.text_log_energies[train_indices],
            scorer.run_fold_models(train_inputs, keys),
            roles == Role.POSITIVE,
        )
        scorer = replace(scorer, network_weight=network_weight)
    return FitResult.from_roles(
        scorer,
        distinct.roles,
        scorer.score_features(features, distinct.keys),
        distinct.keys,
        unlabeled_counts=distinct.unlabeled_counts,
        positive_copy_count=distinct.positive_copy_count,
    )


def _compute_class_weights(
    table_encoder: TableEncoder,
    inputs: np.ndarray,
    roles: np.ndarray,
    folds: np.ndarray,
    fold_count: int,
    config: FitConfig,
) -> ClassWeights:
    """Return each row's class weights. Unlabeled rows get pseudo-labels from a preliminary fit."""
    train_mask = compute_train_mask(folds, fold_count)
    weights = compute_initial_weights(roles, train_mask)
    is_negative = roles == Role.NEGATIVE
    if is_negative.sum() == 1:  # otherwise one fold model would have no negative
        weights.negative[is_negative] = 1
    if not (roles == Role.UNLABELED).any():
        return weights

    networks = train_gated_models(
        table_encoder, inputs, folds, weights, EnergyTransform.SIGMOID, config
    )
    scores = np.stack([-compute_log_energies(network, inputs) for network in networks], 1)
    graph = None
    dimension = table_encoder.embedding_dimension
    if dimension and (roles == Role.POSITIVE).sum() <= MAX_POSITIVES_FOR_GRAPH:
        start = len(table_encoder.distance_weights)
        graph = build_neighbor_graph(normalize_rows(inputs[:, start : start + dimension]))
    return assign_pseudo_labels(roles, folds, train_mask, scores, graph)
