"""Selection of records by the value of a label column."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch
from recrush.io.fields import get_field_values, normalize_name, normalize_value

POSITIVE_LABELS = frozenset(
    {"1", "true", "t", "yes", "y", "x", "✓", "✔", "✅", "ja", "oui", "si", "sí", "wahr"}
)
NEGATIVE_LABELS = frozenset(
    {"", "0", "false", "f", "no", "n", "-", "nan", "na", "n/a", "none", "null", "nein", "non"}
)
_FLOAT_SPELLING_PATTERN = re.compile(r"\d{1,15}(\.0+|(\.\d{1,20})?e[-+]\d\d)")
_MAX_LISTED_LABELS = 5
_MAX_LISTED_LABEL_LENGTH = 30


def normalize_label(value: object) -> str:
    """Apply `normalize_value`, and also make 1, 1.0 and 1e+00 equal."""
    label = normalize_value(value)
    return f"{float(label):.15g}" if _FLOAT_SPELLING_PATTERN.fullmatch(label) else label


@dataclass(frozen=True)
class LabelFilter:
    """The records that `--marked COLUMN[=VALUE]` selects.

    Attributes:
        column: The dotted path of the label column.
        value: The label to select. None selects any of `POSITIVE_LABELS`.
    """

    column: str
    value: str | None = None

    def compute_mask(self, batch: RecordBatch) -> NDArray[np.bool_]:
        """Return whether each record is selected.

        Raises:
            RecrushError: If `value` is None and the column is not boolean.
        """
        labels = [normalize_label(value) for value in get_field_values(batch, self.column)]
        if self.value is not None:
            return np.array(labels, object) == normalize_label(self.value)
        unknown_labels = sorted(set(labels) - POSITIVE_LABELS - NEGATIVE_LABELS)
        if unknown_labels:
            listing = ", ".join(
                repr(label[:_MAX_LISTED_LABEL_LENGTH])
                for label in unknown_labels[:_MAX_LISTED_LABELS]
            )
            raise RecrushError(
                f"The column {self.column!r} holds values other than yes and no, such as "
                f"{listing}. Name the value to select with --marked {self.column}=VALUE."
            )
        return np.array([label in POSITIVE_LABELS for label in labels], bool)

    def describe_no_match(self, columns: Collection[str]) -> str:
        """Explain why no record was selected from an input that has `columns`."""
        if not columns:
            return "The input holds no records."
        accepted_names = {
            normalize_name(self.column),
            normalize_name(self.column.partition(".")[0]),
        }
        if accepted_names.isdisjoint(map(normalize_name, columns)):
            return f"The input has no column {self.column!r}. It has: {', '.join(columns)}."
        return f"No row has {self.value or 'a yes, true, 1 or x'} in the column {self.column!r}."
