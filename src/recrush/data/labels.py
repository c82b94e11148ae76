"""Reading and encoding of class labels, and sampling by class."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import islice
from numbers import Number
from typing import Any

import numpy as np

from recrush.data.aliases import Label, LabelsLike
from recrush.data.items import Items
from recrush.data.sampling import ReservoirSample
from recrush.data.schema import format_names
from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch
from recrush.io.fields import MISSING, convert_to_text, get_field_values, normalize_value

MAX_CLASS_COUNT = 2000
_MIN_CLASS_CAPACITY_SCALE = 0.002
_MAX_LABEL_LENGTH = 100


class LabelReader:
    """Supplies a label for each record: from a column, from a sequence, or else None.

    Attributes:
        is_given: Whether the user passed labels.
        column: The column of the items that holds the labels. It must not be a model input.
    """

    def __init__(self, labels: LabelsLike | None, items: object = None) -> None:
        """Wrap `labels`. `items` is used to detect labels that are a column of a data frame."""
        self.is_given = labels is not None
        self._column_to_read = labels if isinstance(labels, str) else None
        self.column = self._column_to_read or _find_label_column(items, labels)
        self._remaining: Iterator[Label | None] | None = None
        if self.is_given and not self._column_to_read:
            if not isinstance(labels, Iterable) or getattr(labels, "ndim", 1) > 1:
                raise RecrushError(
                    "labels must be a column name, or a one-dimensional sequence with one label "
                    f"per item, got {type(labels).__name__}."
                )
            values = labels.to_pylist() if hasattr(labels, "to_pylist") else labels
            self._remaining = map(convert_label, values)

    def read_batch(self, batch: RecordBatch) -> list[Label | None]:
        """Return the labels of `batch`. Call this once for each batch, in order."""
        if self._column_to_read:
            return read_labels(batch, self._column_to_read)
        if self._remaining is None:
            return [None] * len(batch)
        labels = list(islice(self._remaining, len(batch)))
        if len(labels) < len(batch):
            raise RecrushError("There are more items than labels. Pass one label per item.")
        return labels

    def check_exhausted(self) -> None:
        """Raise `RecrushError` if labels remain after the last batch."""
        if self._remaining is not None and list(islice(self._remaining, 1)):
            raise RecrushError("There are more labels than items. Pass one label per item.")


class StratifiedSample:
    """One sample per class, so that frequent classes do not displace rare ones.

    Attributes:
        samples: The sample of each class.
        labeled_count: The number of added items that have a label.
        unlabeled_count: The number of added items that have none.
    """

    def __init__(self, sample_factory: Callable[[], ReservoirSample[Items]]) -> None:
        """Start without classes. `sample_factory` creates the sample of each new class."""
        self.samples: dict[Label, ReservoirSample[Items]] = {}
        self.labeled_count = 0
        self.unlabeled_count = 0
        self._sample_factory = sample_factory
        self._canonical_labels: dict[str, str | None] = {}

    def add(self, items: Items, labels: Sequence[Label | None]) -> None:
        """Offer each item to the sample of its label. The classes share the capacity equally."""
        indices_by_class: dict[Label, list[int]] = {}
        for index, raw_label in enumerate(labels):
            label = _canonicalize_label(raw_label, self._canonical_labels)
            if label is None:
                self.unlabeled_count += 1
            else:
                indices_by_class.setdefault(label, []).append(index)
        class_count = len(self.samples.keys() | indices_by_class.keys())
        if class_count > MAX_CLASS_COUNT:
            raise RecrushError(
                f"labels has more than {MAX_CLASS_COUNT:,} distinct values. "
                "Check that it holds classes."
            )
        for label, indices in indices_by_class.items():
            if label not in self.samples:
                self.samples[label] = self._sample_factory()
            sample = self.samples[label]
            sample.set_capacity_scale(max(1 / class_count, _MIN_CLASS_CAPACITY_SCALE))
            sample.add(items.take(np.array(indices)))
            self.labeled_count += len(indices)

    def get_classes(self) -> list[Label]:
        """Return the sorted classes. Raise `RecrushError` if there are fewer than two."""
        if len(self.samples) < 2:
            raise RecrushError(
                f"A router requires at least two classes, got {len(self.samples)} class. "
                "For one class, use a sieve."
            )
        return _sort_classes(self.samples)


def encode_labels(labels: Iterable[Label | None]) -> tuple[list[Label], np.ndarray]:
    """Return the sorted classes, and the class index of each label, which is -1 for None."""
    canonical_labels: dict[str, str | None] = {}
    labels = [_canonicalize_label(label, canonical_labels) for label in labels]
    classes = _sort_classes({label for label in labels if label is not None})
    if not 2 <= len(classes) <= MAX_CLASS_COUNT:
        raise RecrushError(
            f"A classifier requires 2 to {MAX_CLASS_COUNT:,} classes, got {len(classes)}."
        )
    class_indices: dict[Label | None, int] = {label: index for index, label in enumerate(classes)}
    return classes, np.array([class_indices.get(label, -1) for label in labels])


def read_labels(batch: RecordBatch, column: str) -> list[Label | None]:
    """Return the labels in `column`. Raise `RecrushError` if the source has no such column."""
    values = get_field_values(batch, column)
    # JSON has no header, and a later batch may consist of unlabeled records.
    is_conclusive = batch.columns or batch.row_numbers[0] == 1
    if is_conclusive and all(value is MISSING for value in values):
        raise RecrushError(
            f"{batch.source_name} has no column {column!r}. "
            f"It has: {format_names(batch.get_column_names())}."
        )
    return [convert_label(value) for value in values]


def convert_label(value: object) -> Label | None:
    """Return `value` as a JSON scalar, or None if it is missing."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | dict | tuple | set):
        raise RecrushError(f"Each item must have one label, got {value!r:.60}.")
    text = convert_to_text(value)
    if not text:
        return None
    return value if isinstance(value, int | float) else text


def _canonicalize_label(
    label: Label | None, canonical_labels: dict[str, str | None]
) -> Label | None:
    """Return the first-seen form of `label` among those that `normalize_value` makes equal."""
    if not isinstance(label, str):
        return label
    return canonical_labels.setdefault(normalize_value(label), label.strip() or None)


def _sort_classes(classes: Iterable[Label]) -> list[Label]:
    """Sort `classes`, with numbers before strings."""
    return sorted(classes, key=lambda label: (isinstance(label, str), label))


def _find_label_column(table: Any, labels: Any) -> str | None:
    """Return the name of the column of a pandas or polars `table` that `labels` was taken from."""
    name = getattr(labels, "name", None)
    if name is None or type(table).__name__ != "DataFrame" or name not in list(table.columns):
        return None
    try:
        return str(name) if list(table[name]) == list(labels) else None
    except TypeError:  # pandas.NA was compared with a value, so the two differ.
        return None


def resembles_labels(values: object, items: object) -> bool:
    """Return whether `values` has one short scalar for each of `items`, most of them repeated."""
    if not (isinstance(values, Collection) and isinstance(items, Sized)):
        return False
    if isinstance(values, str | Mapping) or hasattr(values, "columns"):
        return False
    if hasattr(values, "toarray") or hasattr(items, "toarray") or len(values) != len(items):
        return False
    distinct_values = set()
    for value in values:
        is_short_text = isinstance(value, str) and len(value) <= _MAX_LABEL_LENGTH
        if not (is_short_text or isinstance(value, Number | np.bool_ | None)):
            return False
        distinct_values.add(str(value))
    return len(values) > 0 and len(distinct_values) <= len(values) / 2
