"""Fit the scorer of a table's text columns, without the list columns that do not help it."""

import re
from dataclasses import replace

import numpy as np

from recrush.calibration.thresholds import EMPTY_ENERGY
from recrush.data.column_types import ColumnType
from recrush.data.items import Rows
from recrush.data.training_data import TrainingData
from recrush.features.text.corpus_features import TextEncoders
from recrush.inference.roles import Role
from recrush.inference.row_scorer import MAX_TEXT_ENERGY, MIN_TEXT_ENERGY, RowFeatureExtractor
from recrush.sieve.fit_config import FitConfig
from recrush.sieve.fit_result import MIN_POSITIVE_COUNT
from recrush.sieve.rows.column_selection import can_rank, compute_rank_losses, is_significant_gain
from recrush.sieve.text.fitting import fit_cleaned_texts

# A list column, such as authors or keywords, has several short entries in a cell.
MIN_ENTRIES_PER_CELL = 1.5
MAX_ENTRY_LENGTH = 25  # characters, on average
MAX_TESTED_COLUMN_COUNT = 3  # each takes one more fit
# Two fits also differ by their folds, which the standard error omits, so the test is strict.
MIN_Z_SCORE = 3
SAMPLE_SIZE = 500
_SEPARATOR_PATTERN = re.compile(r"[,;|]| and ")


def add_text_scorer(
    extractor: RowFeatureExtractor,
    encoders: TextEncoders,
    rows: Rows,
    roles: np.ndarray,
    config: FitConfig,
) -> RowFeatureExtractor:
    """Return `extractor` with a scorer that is fitted on the text columns of `rows`.

    The rare words of a list column dilute the other text, so it is joined to that text only if it
    improves the out-of-fold ranking of the positives significantly.
    """

    def fit_without(ignored_names: list[str]) -> RowFeatureExtractor:
        unfitted = replace(extractor, ignored_text_names=ignored_names)
        return _fit_text_scorer(unfitted, encoders, rows, roles, config)

    def compute_losses(fitted: RowFeatureExtractor) -> np.ndarray:
        return compute_rank_losses(fitted.compute_text_log_energies(rows), roles == Role.POSITIVE)

    list_names = _find_list_columns(extractor, rows, roles) if can_rank(roles, config) else []
    best = fit_without(list_names)
    for name in list_names:
        candidate = fit_without([other for other in best.ignored_text_names if other != name])
        if is_significant_gain(compute_losses(best), compute_losses(candidate), MIN_Z_SCORE):
            best = candidate
    return best


def _find_list_columns(extractor: RowFeatureExtractor, rows: Rows, roles: np.ndarray) -> list[str]:
    """Return the names of the list columns, if another text column is filled in most positives."""
    sample = rows.take(np.arange(0, len(rows), len(rows) // SAMPLE_SIZE + 1))
    names = [column.name for column in extractor.columns if column.type == ColumnType.TEXT]
    list_names = [name for name in names if _is_list_column(sample.columns[name].to_strings())]
    has_prose = np.zeros(len(rows), bool)
    for name in set(names) - set(list_names):
        has_prose |= rows.columns[name].get_filled_mask()
    prose_positive_count = has_prose[roles == Role.POSITIVE].sum()
    if prose_positive_count < max(MIN_POSITIVE_COUNT, (roles == Role.POSITIVE).sum() / 2):
        return []
    return list_names[:MAX_TESTED_COLUMN_COUNT]


def _is_list_column(cells: list[str]) -> bool:
    cells = [cell for cell in cells if cell]
    entry_count = sum(len(_SEPARATOR_PATTERN.findall(cell)) + 1 for cell in cells)
    has_short_entries = sum(map(len, cells)) < MAX_ENTRY_LENGTH * entry_count
    return has_short_entries and entry_count >= MIN_ENTRIES_PER_CELL * len(cells)


def _fit_text_scorer(
    extractor: RowFeatureExtractor,
    encoders: TextEncoders,
    rows: Rows,
    roles: np.ndarray,
    config: FitConfig,
) -> RowFeatureExtractor:
    texts = extractor.extract_texts(rows)
    data = TrainingData(Role.POSITIVE, Role.NEGATIVE, Role.UNLABELED).map(
        lambda role: [texts[index] for index in np.flatnonzero(roles == role)]
    )
    # A positive row and a negative row may share a text, which is then no evidence against either.
    positive_texts = set(data.positives)
    data = replace(data, negatives=[text for text in data.negatives if text not in positive_texts])
    result = fit_cleaned_texts(data, encoders, replace(config, margin=None))
    energies = np.concatenate(
        [result.positives.energies, result.negatives.energies, result.unlabeled.energies]
    )
    log_energies = np.log(energies[energies < EMPTY_ENERGY].clip(MIN_TEXT_ENERGY, MAX_TEXT_ENERGY))
    return replace(
        extractor, text_scorer=result.scorer, missing_text_log_energy=float(log_energies.mean())
    )
