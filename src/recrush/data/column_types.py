"""The type of a table column, and the reason why it was chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.items import Rows, Texts
from recrush.errors import join_truncated
from recrush.serialization.serializable import Serializable

_MAX_DESCRIBED_NAMES = 40


class ColumnType(StrEnum):
    """How a model reads a column."""

    NUMBER = "number"
    CATEGORY = "category"
    BOOLEAN = "boolean"
    DATE = "date"
    TEXT = "text"
    VECTOR = "vector"
    IMAGE = "image"
    IGNORE = "ignore"
    UNDECIDED = "undecided"  # Only in a provisional schema, until the whole sample is read.


SELECTABLE_COLUMN_TYPES = tuple(member for member in ColumnType if member != ColumnType.UNDECIDED)
# The interpretation that the cells of a scalar column must have.
SCALAR_VALUE_KINDS = {
    ColumnType.NUMBER: ValueKind.NUMBERS,
    ColumnType.BOOLEAN: ValueKind.NUMBERS,
    ColumnType.DATE: ValueKind.DAYS,
}


class ColumnReason(StrEnum):
    """Why a column has its type. The first four also affect how it is read."""

    REQUESTED = "requested"  # The user set the type, so leakage checks skip the column.
    LABEL = "label"  # The column is skipped when columns are matched by position.
    INVALID_VALUES = "invalid_values"  # Any number of invalid values is accepted when scoring.
    CYCLE_ONLY = "cycle_only"  # A date gives only its hour and weekday features.
    EMPTY = "empty"
    CONSTANT = "constant"
    IDENTIFIER = "identifier"
    UNIQUE_STRINGS = "unique_strings"
    RAGGED_LISTS = "ragged_lists"
    AMBIGUOUS_DATES = "ambiguous_dates"
    MISSING_IMAGES = "missing_images"
    MISSING_FROM_SOURCE = "missing_from_source"
    SOURCE_LEAKAGE = "source_leakage"
    ORDER_LEAKAGE = "order_leakage"
    SPARSE_TEXT = "sparse_text"
    SINGLE_IMAGE_ONLY = "single_image_only"
    UNKNOWN = "unknown"  # Saved by an older release, with a reason that no longer exists.


_REASON_DESCRIPTIONS = {
    ColumnReason.REQUESTED: "as requested",
    ColumnReason.LABEL: "label column",
    ColumnReason.INVALID_VALUES: "invalid values are treated as missing",
    ColumnReason.CYCLE_ONLY: "hour and weekday only, because the rows are sorted by it",
    ColumnReason.EMPTY: "empty",
    ColumnReason.CONSTANT: "constant",
    ColumnReason.IDENTIFIER: "identifier",
    ColumnReason.UNIQUE_STRINGS: "identifier: nearly every value is unique",
    ColumnReason.RAGGED_LISTS: "lists of different lengths",
    ColumnReason.AMBIGUOUS_DATES: "ambiguous day and month order; see --day-first",
    ColumnReason.MISSING_IMAGES: "paths of image files that do not exist",
    ColumnReason.MISSING_FROM_SOURCE: "missing from {source_name}",
    ColumnReason.SOURCE_LEAKAGE: "label leakage: it identifies the source of the labeled rows",
    ColumnReason.ORDER_LEAKAGE: "label leakage: the labeled rows cover a narrow range",
    ColumnReason.SPARSE_TEXT: "too few training examples have text",
    ColumnReason.SINGLE_IMAGE_ONLY: "training from scratch uses only one image column",
    ColumnReason.UNKNOWN: "reason unknown",
}


@dataclass(frozen=True)
class Column(Serializable, tag="column"):
    """A column of a schema.

    Attributes:
        name: The name in the training table.
        type: How the column is read.
        dimension: The length of its vectors, or 0.
        reason: Why it has that type, unless that is evident from its values.
        reason_source: For `ColumnReason.MISSING_FROM_SOURCE`, the name of that source.
    """

    name: str
    type: ColumnType
    dimension: int = 0
    reason: ColumnReason | None = None
    reason_source: str = ""

    @property
    def is_used(self) -> bool:
        """Whether a model reads the column."""
        return self.type != ColumnType.IGNORE

    def as_ignored(self, reason: ColumnReason, reason_source: str = "") -> Column:
        """Return a copy that is ignored for `reason`."""
        return replace(self, type=ColumnType.IGNORE, reason=reason, reason_source=reason_source)

    def __str__(self) -> str:
        """Describe the type and its reason, such as "ignored (constant)"."""
        description = str(self.type)
        if self.type == ColumnType.IGNORE:
            description = "ignored"
        elif self.type == ColumnType.VECTOR:
            description = f"vector of dimension {self.dimension}"
        if self.reason is None:
            return description
        reason = _REASON_DESCRIPTIONS[self.reason].format(source_name=self.reason_source)
        return f"{description} ({reason})"


def describe_columns(columns: Sequence[Column]) -> str:
    """List the column names with one line per type and reason, the ignored ones last."""
    names_by_description: dict[str, list[str]] = {}
    for column in sorted(columns, key=lambda column: not column.is_used):
        names_by_description.setdefault(str(column), []).append(column.name)
    lines = []
    for description, names in names_by_description.items():
        lines.append(f"  {description}: {join_truncated(names, _MAX_DESCRIBED_NAMES)}")
    return "\n".join(lines)


def compute_content_fingerprints(
    columns: Sequence[Column], values_by_name: Mapping[str, ColumnValues]
) -> np.ndarray:
    """Return a hash of what a model with `columns` reads in each row, or 0 if that is nothing."""
    content = {
        column.name: _select_content(column, values_by_name[column.name]) for column in columns
    }
    return Rows(values_by_name[columns[0].name].size, content).compute_fingerprints()


def _select_content(column: Column, values: ColumnValues) -> ColumnValues:
    """Return only the interpretation of `values` that a model reads."""
    if column.type == ColumnType.TEXT:
        fingerprints = Texts(values.to_strings()).compute_fingerprints()
        return ColumnValues.from_array(ValueKind.DIGESTS, fingerprints)
    if column.type in (ColumnType.NUMBER, ColumnType.BOOLEAN):
        return ColumnValues.from_array(ValueKind.NUMBERS, values.numbers)
    return values
