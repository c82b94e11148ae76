"""Annotations: a user's yes or no on single items, stored as JSONL with one item per line."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from recrush.data.column_values import LocaleFormat
from recrush.data.dataset import ItemExtractor, RecordDataset
from recrush.data.extractors import RowExtractor, TextExtractor
from recrush.data.item_view import ItemView
from recrush.data.items import Items, concatenate_items
from recrush.data.label_filter import NEGATIVE_LABELS, POSITIVE_LABELS, normalize_label
from recrush.data.loader import InputLoader
from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch
from recrush.io.fields import MISSING, get_field_values, normalize_name

ANNOTATION_COLUMN = "recrush_mark"  # yes or no; an empty value retracts an earlier annotation


@dataclass(frozen=True)
class Annotations:
    """Annotated items, and for each whether it is positive."""

    items: Items
    is_positive: np.ndarray

    @classmethod
    def read(cls, dataset: RecordDataset, loader: InputLoader) -> Self:
        """Read `dataset` with the columns of `loader`. The last annotation of an item wins."""
        parts: list[Items] = []
        labels: list[bool | None] = []
        for batch, items in dataset.iter_batches(partial(_create_extractor, loader)):
            parts.append(items)
            labels += _read_labels(batch)
        if len(set(map(type, parts))) > 1:
            raise RecrushError("marks has annotations of both texts and rows. Use one type.")
        items = concatenate_items(parts) if parts else loader.create_empty_items()
        last_indices = {
            fingerprint: index
            for index, fingerprint in enumerate(items.compute_fingerprints().tolist())
            if fingerprint
        }
        indices = [index for index in last_indices.values() if labels[index] is not None]
        is_positive = np.array([labels[index] for index in indices], bool)
        return cls(items.take(np.array(indices, int)), is_positive)

    def select_items(self, is_positive: bool) -> Items:
        """Return the positive or the negative items."""
        return self.items.take(np.flatnonzero(self.is_positive == is_positive))


def can_annotate(view: ItemView) -> bool:
    """Return whether an annotation file can identify the item. It cannot hold an image's pixels."""
    has_values = any(value is not None for value in view.get_values().values())
    return has_values and not view.in_memory_images


def _create_extractor(loader: InputLoader, batch: RecordBatch) -> ItemExtractor[Items]:
    """Return the extractor for the annotation file that starts with `batch`."""
    file_names = batch.get_column_names()
    if loader.schema:
        columns = loader.schema.used_columns
        names = [column.name for column in columns]
        if not set(map(normalize_name, names)).isdisjoint(map(normalize_name, file_names)):
            locale_format = LocaleFormat(decimal_comma=False)
            image_encoder = loader.schema.image_encoder
            return RowExtractor(columns, names, locale_format, image_encoder, loader.image_cache)
    if "text" not in file_names:
        raise RecrushError(
            f"{batch.source_name} annotates other items: it has none of the input's columns."
        )
    return TextExtractor(paths=("text",), fields=())


def _read_labels(batch: RecordBatch) -> list[bool | None]:
    """Return whether each record is positive, or None if it retracts an annotation."""
    labels: list[bool | None] = []
    for index, value in enumerate(get_field_values(batch, ANNOTATION_COLUMN)):
        label = normalize_label(value)
        if value is MISSING or not (label in POSITIVE_LABELS or label in NEGATIVE_LABELS):
            reason = f"has no yes or no in {ANNOTATION_COLUMN!r}"
            raise RecrushError(f"{batch.create_bad_record(index, reason)}.")
        labels.append(label in POSITIVE_LABELS if label else None)
    return labels
