"""Extraction of one text or one row from each record."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from recrush.data.column_parser import parse_column
from recrush.data.column_types import Column, ColumnType
from recrush.data.column_values import ColumnValues, LocaleFormat, ValueKind
from recrush.data.dataset import ExtractorFactory, ItemExtractor, RecordDataset
from recrush.data.image_embedding import ImageCache, ImageEmbedder
from recrush.data.item_view import ItemView
from recrush.data.items import Items, Rows, Texts
from recrush.data.summary_rows import clear_summary_rows
from recrush.data.text_fields import TextFieldSelector, extract_texts
from recrush.data.type_inference import has_numeric_dates
from recrush.errors import RecrushError
from recrush.io.arrow_values import to_python_values
from recrush.io.batch import RecordBatch
from recrush.io.flatten import get_flat_column
from recrush.io.images import resolve_image_path


@dataclass(frozen=True)
class TextExtractor:
    """An `ItemExtractor` of texts.

    Attributes:
        paths: The dotted paths of the fields to join.
        fields: The same, or empty if the format has no fields to select from.
        notes: The decisions that the user should check.
    """

    paths: tuple[str, ...]
    fields: tuple[str, ...]
    notes: tuple[str, ...] = ()

    @classmethod
    def from_batch(cls, selector: TextFieldSelector, batch: RecordBatch) -> Self:
        """Return the extractor for the source that starts with `batch`."""
        paths = selector.select_fields(batch)
        return cls(paths, () if batch.format.has_implicit_text else paths)

    def __call__(self, batch: RecordBatch) -> tuple[RecordBatch, Texts]:
        """Return the records that have a text, and their texts."""
        batch, texts = extract_texts(batch, self.paths)
        return batch, Texts(texts)


@dataclass(frozen=True)
class RowExtractor:
    """An `ItemExtractor` of rows.

    Attributes:
        columns: The columns to produce.
        input_names: The source's name for each of `columns`. If the counts differ, the numbers
            in these source columns are concatenated and split among `columns`.
        locale_format: How the source formats numbers and dates.
        image_encoder: The encoder of the image columns, if there are any.
        image_cache: The vectors of images that were already encoded.
        notes: The decisions that the user should check.
        fields: Always empty.
        time_zones: By column name, the zone in which to read timestamps that have any zone.
    """

    columns: list[Column]
    input_names: list[str]
    locale_format: LocaleFormat
    image_encoder: ImageEmbedder | None
    image_cache: ImageCache | None = None
    notes: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    time_zones: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, batch: RecordBatch) -> tuple[RecordBatch, Rows]:
        """Return the records that can be read, and their rows."""
        if len(self.input_names) != len(self.columns):
            return batch, Rows(len(batch), self._split_numbers(batch))
        values_by_name: dict[str, ColumnValues] = {}
        errors: dict[int, str] = {}
        for column, input_name in zip(self.columns, self.input_names, strict=True):
            values_by_name[column.name], column_errors = self._read_column(
                batch, column, input_name
            )
            errors |= column_errors
        rows = clear_summary_rows(batch, Rows(len(batch), values_by_name))
        if not errors:
            return batch, rows
        batch, valid_indices = batch.reject_rows(errors)
        return batch, rows.take(valid_indices)

    def _read_column(
        self, batch: RecordBatch, column: Column, input_name: str
    ) -> tuple[ColumnValues, dict[int, str]]:
        """Return the values of one column, and the error of each unreadable cell by index."""
        if column.type == ColumnType.IMAGE and self.image_encoder:
            return self._embed_images(self.image_encoder, batch, input_name)
        time_zone = self.time_zones.get(column.name)
        values = parse_column(get_flat_column(batch, input_name), self.locale_format, time_zone)
        if column.type == ColumnType.VECTOR:
            return _enforce_dimension(values, column.dimension, input_name)
        if column.type == ColumnType.DATE and values.has_ambiguous_dates:
            raise RecrushError(
                f"The column {input_name!r} has ambiguous dates, such as 01/02/2024. "
                "Pass --day-first or --month-first, or write them as 2024-02-01."
            )
        if column.type == ColumnType.DATE or (
            column.type == ColumnType.UNDECIDED and has_numeric_dates(input_name, values)
        ):
            values = values.with_numeric_dates()
        return values, {}

    def _embed_images(
        self, encoder: ImageEmbedder, batch: RecordBatch, input_name: str
    ) -> tuple[ColumnValues, dict[int, str]]:
        """Return the vectors, digests and paths of an image column, and its errors by index."""
        images = get_python_values(batch, input_name)
        base_directory = get_base_directory(batch)
        cache = self.image_cache.get_mapping() if self.image_cache else None
        values, errors = encoder.embed(images, base_directory, cache)
        paths = [str(image) if isinstance(image, str | Path) else None for image in images]
        absolute_paths = [
            str(resolve_image_path(path, base_directory).absolute()) if path else None
            for path in paths
        ]
        path_arrays = {
            ValueKind.STRINGS: np.array(paths, object),
            ValueKind.PATHS: np.array(absolute_paths, object),
        }
        reasons = {
            index: f"cannot read {paths[index] or 'the image'} ({error})"
            for index, error in errors.items()
        }
        return replace(values, arrays=values.arrays | path_arrays), reasons

    def _split_numbers(self, batch: RecordBatch) -> dict[str, ColumnValues]:
        """Concatenate the source's numbers and vectors, and split them among the columns."""
        parts = [
            parse_column(get_flat_column(batch, name), self.locale_format)
            for name in self.input_names
        ]
        matrix = np.column_stack(
            [part.vectors if part.dimension else part.numbers for part in parts]
        )
        end_offsets = np.cumsum([max(column.dimension, 1) for column in self.columns])
        if matrix.shape[1] != end_offsets[-1]:
            raise RecrushError(
                f"{batch.source_name} has rows of {matrix.shape[1]} numbers, "
                f"expected {end_offsets[-1]}."
            )
        values_by_name = {}
        for column, block in zip(self.columns, np.split(matrix, end_offsets[:-1], 1), strict=True):
            if column.dimension:
                values = ColumnValues.from_array(ValueKind.VECTORS, block)
            else:
                values = ColumnValues.from_array(ValueKind.NUMBERS, block[:, 0].astype(float))
            values_by_name[column.name] = values
        return values_by_name


def create_item_view(
    batch: RecordBatch, items: Items, extractor: ItemExtractor[object], index: int
) -> ItemView:
    """Return the view of the item at `index`, where `extractor` produced `batch` and `items`."""
    indices = np.array([index])
    record = batch.take(indices)
    in_memory_images = {}
    if isinstance(extractor, RowExtractor):
        for column, input_name in zip(extractor.columns, extractor.input_names, strict=False):
            if column.type == ColumnType.IMAGE:
                [image] = get_python_values(record, input_name)
                if not isinstance(image, str | Path | None):
                    in_memory_images[column.name] = image
    path = record.to_rows()[0].get("path") if batch.format.has_file_per_record else None
    position = batch.format.describe_position(record.row_numbers[0])
    location = path or f"{batch.source_name}, {position}"
    return ItemView(items.take(indices), location, in_memory_images)


def read_single_item(
    dataset: RecordDataset, extractor_factory: ExtractorFactory[Items]
) -> ItemView:
    """Return the only item of `dataset`. Raise `RecrushError` if it has none or several."""
    view = None
    for partition, batch, items in dataset.read_partitions(extractor_factory):
        if not (batch and items and partition.extractor):
            continue
        if view is not None or len(batch) > 1:
            raise RecrushError("Expected one item, got several. Pass one item at a time.")
        view = create_item_view(batch, items, partition.extractor, 0)
    if view is None:
        raise RecrushError("Expected one item, got none.")
    return view


def get_python_values(batch: RecordBatch, name: str) -> list[object]:
    """Return the column `name` as a list of Python objects."""
    values = get_flat_column(batch, name)
    return values if isinstance(values, list) else to_python_values(values)


def get_base_directory(batch: RecordBatch) -> Path:
    """Return the directory against which the relative paths in `batch` are resolved."""
    return Path() if batch.format.holds_images else Path(batch.source_name).parent


def _enforce_dimension(
    values: ColumnValues, dimension: int, input_name: str
) -> tuple[ColumnValues, dict[int, str]]:
    """Return vectors of length `dimension`, and an error for each other filled cell by index."""
    if values.dimension == dimension:
        is_invalid = values.get_mask(ValueKind.STRINGS)
    else:
        is_invalid = values.get_filled_mask()
        missing_vectors = np.full((values.size, dimension), np.nan, np.float32)
        values = ColumnValues.from_array(ValueKind.VECTORS, missing_vectors)
    reason = f"has no list of {dimension} numbers in {input_name!r}"
    return values, dict.fromkeys(np.flatnonzero(is_invalid).tolist(), reason)
