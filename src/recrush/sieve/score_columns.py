"""The score columns that are appended to records: their values, their names, and reading them."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from recrush.calibration.calibrator import Calibration
from recrush.data.dataset import Partition
from recrush.data.items import Items
from recrush.data.tables import COLLISION_PREFIX, choose_column_names
from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch
from recrush.io.fields import MISSING, get_field_values
from recrush.sieve.scores import Scores

type ColumnFactory = Callable[[], np.ndarray]

_PREFIX_PATTERN = re.compile(f"^({COLLISION_PREFIX})+")


def build_column_factories(
    scores: Scores, keep: np.ndarray, calibration: Calibration | None, class_prior: float | None
) -> dict[str, ColumnFactory]:
    """Return a function for each available score column, as most outputs need only some."""
    factories: dict[str, ColumnFactory] = {"energy": scores.energy.copy, "keep": lambda: keep}
    if calibration is not None:
        factories["probability"] = lambda: calibration.compute_probability(
            scores.energy, class_prior
        )
    nearest = scores.nearest
    if nearest is not None:
        factories["nearest"] = nearest.copy
        factories["label"] = lambda: np.where(keep, nearest, np.array(None))
    if scores.confidence is not None:
        factories["confidence"] = scores.confidence.copy
    return factories


def choose_output_names(
    columns: Sequence[str], partition: Partition[Items], batch: RecordBatch
) -> dict[str, str]:
    """Map each of `columns` to an output name that collides with no input column."""
    if not columns:
        return {}
    return choose_column_names(columns, partition.columns.union(batch.get_column_names()))


def find_saved_column_names(columns: Sequence[str], batch: RecordBatch) -> dict[str, str]:
    """Map each of `columns` that an earlier `recrush score` wrote to its name in `batch`.

    The score columns of the latest run start at the last energy column.
    """
    saved_names: dict[str, str] = {}
    for name in batch.get_column_names():
        column = _PREFIX_PATTERN.sub("", name)
        if column == "energy":
            saved_names = {column: name}
        elif saved_names:
            saved_names[column] = name
    if "nearest" not in saved_names:
        # Without `nearest`, a `label` column is not a router's.
        saved_names.pop("label", None)
    return {column: saved_names[column] for column in columns if column in saved_names}


def read_saved_scores(batch: RecordBatch) -> Scores:
    """Read the energies, and a router's nearest classes, from scored records."""
    names = find_saved_column_names(["energy", "nearest"], batch)
    energies = _read_energies(batch, names.get("energy", "energy"))
    if "nearest" not in names:
        return Scores(energies)
    nearest = np.fromiter(get_field_values(batch, names["nearest"]), object, len(batch))
    return Scores(energies, nearest)


def _read_energies(batch: RecordBatch, column: str) -> np.ndarray:
    energies = np.empty(len(batch))
    for index, value in enumerate(get_field_values(batch, column)):
        try:
            energies[index] = value.replace(",", ".") if isinstance(value, str) else value
        except TypeError, ValueError:
            energies[index] = np.nan
        if not energies[index] >= 0:
            reason = "has no energy" if value is MISSING else f"has the invalid energy {value!r}"
            raise RecrushError(
                f"{batch.create_bad_record(index, reason)}. Pass a file that `recrush score` wrote."
            )
    return energies
