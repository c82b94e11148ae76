"""Score any input and append the columns that `recrush score` writes."""

import numpy as np

from recrush.calibration.thresholds import SelectionRule
from recrush.data.aliases import FieldLike, ItemsLike, TableLike
from recrush.data.tables import append_columns
from recrush.errors import unwrap_interrupts
from recrush.sieve.score_columns import build_column_factories
from recrush.sieve.scores import Scores
from recrush.sieve.state import ScoringState


def score_items(state: ScoringState, items: ItemsLike, field: FieldLike) -> Scores:
    """Read `items` in batches, and return the scores of all of them."""
    batches = state.input_spec.iter_items(items, field)
    with unwrap_interrupts():
        return Scores.concatenate([state.compute_scores(batch) for batch in batches])


def compute_score_columns(
    state: ScoringState, scores: Scores, rule: SelectionRule
) -> dict[str, np.ndarray]:
    """Return the values of `state.SCORE_COLUMNS`, with the threshold that `rule` selects."""
    keep = state.calibration.compute_keep_mask(scores.energy, rule)
    factories = build_column_factories(scores, keep, state.calibration, rule.class_prior)
    return {name: factories[name]() for name in state.SCORE_COLUMNS}


def build_score_table(
    state: ScoringState, items: ItemsLike, rule: SelectionRule, field: FieldLike
) -> TableLike:
    """Return `items` as a table with the score columns appended."""
    # An iterator or a pipe can be read only once, so the scored records are retained.
    record_batches = []
    batch_scores = []
    for record_batch, batch_items in state.input_spec.iter_batches(items, field):
        record_batches.append(record_batch)
        batch_scores.append(state.compute_scores(batch_items))
    columns = compute_score_columns(state, Scores.concatenate(batch_scores), rule)
    return append_columns(items, columns, record_batches, state.nullable_column_types)
