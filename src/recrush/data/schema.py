"""The columns that a model reads, and their matching to the columns of a source."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from recrush.data.column_parser import get_time_zone, parse_column
from recrush.data.column_types import SCALAR_VALUE_KINDS, Column, ColumnReason, ColumnType
from recrush.data.column_values import ColumnValues, LocaleFormat, ValueKind
from recrush.data.extractors import RowExtractor, get_base_directory, get_python_values
from recrush.data.image_embedding import ImageCache, ImageEmbedder
from recrush.data.input_options import InputOptions
from recrush.errors import RecrushError, join_truncated
from recrush.io.batch import RecordBatch
from recrush.io.fields import convert_to_text, get_field_values, normalize_name
from recrush.io.flatten import get_flat_column, get_flat_column_names
from recrush.io.images import is_image
from recrush.serialization.serializable import Serializable

_PREVIEW_ROW_COUNT = 200
_IMAGE_PREVIEW_COUNT = 20
_MAX_LISTED_NAMES = 30
_GENERATED_NAME_PATTERN = re.compile(r"(column)?\d{1,5}|vector")


@dataclass(frozen=True)
class Schema(Serializable, tag="schema"):
    """How each column of a table is read.

    Attributes:
        columns: Every column of the training table, in its order.
        image_encoder: The encoder of the image columns, if there are any.
        day_first: The date order of the training table, if it is known.
        time_zones: The name and the zone of each training column whose timestamps had a zone.
    """

    columns: list[Column]
    image_encoder: ImageEmbedder | None = None
    day_first: bool | None = None
    time_zones: tuple[tuple[str, str], ...] = ()

    @property
    def used_columns(self) -> list[Column]:
        """The columns that are not ignored."""
        return [column for column in self.columns if column.is_used]

    @property
    def non_label_columns(self) -> list[Column]:
        """Every column except the label column, including the ignored ones."""
        return [column for column in self.columns if column.reason != ColumnReason.LABEL]

    def create_extractor(
        self, options: InputOptions, batch: RecordBatch, image_cache: ImageCache | None = None
    ) -> RowExtractor:
        """Return the extractor for the source that starts with `batch`."""
        columns, input_names = self._match_columns(options, batch)
        matches = list(zip(columns, input_names, strict=False))
        non_image_names = [name for column, name in matches if column.type != ColumnType.IMAGE]
        locale_format = detect_locale_format(batch, non_image_names, options).with_defaults(
            LocaleFormat(day_first=self.day_first)
        )
        notes: list[str] = []
        if len(input_names) == len(columns):
            preview = batch.take_first(_PREVIEW_ROW_COUNT)
            for column, name in matches:
                if column.type in SCALAR_VALUE_KINDS:
                    values = parse_column(get_flat_column(preview, name), locale_format)
                    notes += _check_invalid_values(values, column, batch.source_name)
        return RowExtractor(
            columns,
            input_names,
            locale_format,
            self.image_encoder,
            image_cache,
            tuple(notes),
            time_zones=dict(self.time_zones),
        )

    def _match_columns(
        self, options: InputOptions, batch: RecordBatch
    ) -> tuple[list[Column], list[str]]:
        """Return the columns to read, and the source's names for them."""
        used = self.used_columns
        names = options.exclude_label_column(get_flat_column_names(batch))
        if len(used) == 1 and used[0].type in (ColumnType.IMAGE, ColumnType.VECTOR):
            name = _find_single_column(used[0], options, batch, names)
            if name:
                return used, [name]
        elif options.fields:
            raise RecrushError(
                f"This model reads whole rows, so {options.option_name} does not apply. Remove it."
            )

        matches = match_column_names([column.name for column in used], names)
        # A nested field may exist without being listed: it is rare, or part of a chat message.
        matches = {
            column.name: matches.get(column.name, column.name)
            for column in used
            if column.name in matches or _has_nested_values(batch, column.name)
        }
        missing = [column.name for column in used if column.name not in matches]
        was_fitted_on_array = has_generated_names(
            [column.name for column in self.non_label_columns]
        )
        if has_generated_names(names) or (missing and was_fitted_on_array):
            return self._match_by_position(batch, names)
        if missing:
            noun = "columns" if len(missing) > 1 else "column"
            raise RecrushError(
                f"{batch.source_name} lacks the {noun} {format_names(missing)}, "
                f"which the model reads. It has: {format_names(names)}."
            )
        return used, list(matches.values())

    def _match_by_position(
        self, batch: RecordBatch, names: list[str]
    ) -> tuple[list[Column], list[str]]:
        """Match the columns in order, where the source or the training data is an array."""
        used = self.used_columns
        if not any(column.dimension for column in used):
            for layout in (self.non_label_columns, self.columns, used):
                if len(names) == len(layout):
                    names_by_column = dict(zip(layout, names, strict=True))
                    return used, [names_by_column[column] for column in used]
        return self._match_by_dimension(batch, names)

    def _match_by_dimension(
        self, batch: RecordBatch, names: list[str]
    ) -> tuple[list[Column], list[str]]:
        """Match one vector column with several number columns, or the reverse."""
        previews = [preview_column(batch, name) for name in names]
        source_dimension = _sum_dimensions(previews)
        is_numeric = all(map(_is_numeric_or_empty, previews))
        for layout in (self.non_label_columns, self.used_columns):
            if is_numeric and source_dimension == _sum_dimensions(layout):
                return layout, names
        expected_dimension = _sum_dimensions(self.non_label_columns)
        vector_names = [
            name
            for name, values in zip(names, previews, strict=True)
            if values.dimension == expected_dimension
        ]
        if len(vector_names) == 1:
            return self.non_label_columns, vector_names
        if is_numeric or len(names) > 1:
            problem = f"has rows of {source_dimension:,} values"
        else:
            problem = "holds no numbers"
        raise RecrushError(
            f"{batch.source_name} {problem}, but the model reads rows of {expected_dimension:,}."
        )


def _has_nested_values(batch: RecordBatch, path: str) -> bool:
    return "." in path and any(map(convert_to_text, get_field_values(batch, path)))


def match_column_names(expected_names: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Map each expected name to the equal one in `names`, or one of other case and spacing."""
    exact_names = set(names)
    names_by_normalized = {normalize_name(name): name for name in reversed(names)}
    return {
        name: name if name in exact_names else names_by_normalized[normalize_name(name)]
        for name in expected_names
        if normalize_name(name) in names_by_normalized
    }


def find_column(name: str, names: Sequence[str]) -> str | None:
    """Return the match of `name` in `names`, ignoring case and spacing, or None."""
    return match_column_names([name], names).get(name)


def has_generated_names(names: Sequence[str]) -> bool:
    """Return whether `names` were generated for the columns of an array."""
    has_generated_start = names[:1] in (["0"], ["column1"], ["vector"])
    return has_generated_start and all(map(_GENERATED_NAME_PATTERN.fullmatch, names))


def format_names(names: Sequence[str]) -> str:
    """Return a quoted and truncated list of `names`, for error messages."""
    return join_truncated(list(map(repr, names)), _MAX_LISTED_NAMES)


def preview_column(batch: RecordBatch, name: str) -> ColumnValues:
    """Parse the first cells of the column `name`."""
    values = get_flat_column(batch.take_first(_PREVIEW_ROW_COUNT), name)
    return parse_column(values, LocaleFormat(decimal_comma=False))


def is_image_column(batch: RecordBatch, name: str) -> bool:
    """Return whether most of the first cells are images, or paths of existing image files."""
    if batch.format.holds_images:
        return name != "folder"
    values = get_flat_column(batch, name)
    if not isinstance(values, list) and not re.search("string|binary", str(values.type)):
        return False
    cells = [
        cell
        for cell in get_python_values(batch.take_first(_PREVIEW_ROW_COUNT), name)
        if cell is not None and (type(cell) is not str or cell)
    ][:_IMAGE_PREVIEW_COUNT]
    base_directory = get_base_directory(batch)
    return sum(is_image(cell, base_directory) for cell in cells) > len(cells) / 2


def detect_locale_format(
    batch: RecordBatch, names: Sequence[str], options: InputOptions
) -> LocaleFormat:
    """Return how a source formats numbers and dates, from `names` in its first batch."""
    preview = batch.take_first(_PREVIEW_ROW_COUNT)
    column_formats = []
    for name in names:
        values = parse_column(get_flat_column(preview, name), LocaleFormat())
        if values.has_ambiguous_dates:
            values = parse_column(get_flat_column(batch, name), LocaleFormat())
        column_formats.append(values.detected_format)
    detected = LocaleFormat(
        _find_unanimous(column_format.decimal_comma for column_format in column_formats),
        _find_unanimous(column_format.day_first for column_format in column_formats),
    )
    requested = LocaleFormat(day_first=options.day_first)
    # Spreadsheets delimit cells with semicolons in locales that have a decimal comma.
    fallback = LocaleFormat(decimal_comma=batch.delimiter == ";")
    return requested.with_defaults(detected).with_defaults(fallback)


def detect_time_zones(batch: RecordBatch, names: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Return the name and the zone of each of the columns `names` whose timestamps have one."""
    zones = ((name, get_time_zone(get_flat_column(batch, name))) for name in names)
    return tuple((name, zone) for name, zone in zones if zone)


def _find_unanimous(votes: Iterable[bool | None]) -> bool | None:
    """Return the value on which all votes other than None agree, or else None."""
    distinct_votes = set(votes) - {None}
    return distinct_votes.pop() if len(distinct_votes) == 1 else None


def _sum_dimensions(columns: Iterable[Column | ColumnValues]) -> int:
    """Return the number of values per row, where a scalar column has one."""
    return sum(max(column.dimension, 1) for column in columns)


def _is_numeric_or_empty(values: ColumnValues) -> bool:
    has_numbers = values.dimension or values.get_mask(ValueKind.NUMBERS).any()
    return bool(has_numbers or not values.get_filled_mask().any())


def _find_single_column(
    column: Column, options: InputOptions, batch: RecordBatch, names: list[str]
) -> str | None:
    """Find the input of a model that reads only images or vectors. It may have any name."""
    if options.fields and len(names) > 1 and not batch.format.holds_images:
        name = find_column(options.fields[0], names)
        if not name:
            raise RecrushError(
                f"{batch.source_name} has no field {options.fields[0]!r}. "
                f"It has: {format_names(names)}."
            )
        return name
    name = find_column(column.name, names)
    if name:
        return name
    if column.type == ColumnType.IMAGE:
        candidates = [name for name in names if is_image_column(batch, name)]
    else:
        candidates = [name for name in names if preview_column(batch, name).dimension]
    if len(candidates) > 1:
        raise RecrushError(
            f"{batch.source_name} has several {column.type} columns. "
            f"Choose one with {options.option_name} from: {format_names(candidates)}."
        )
    if not candidates and column.type == ColumnType.IMAGE:
        raise RecrushError(
            f"{batch.source_name} holds no images, and no paths of existing image files."
        )
    return candidates[0] if candidates else None


def _check_invalid_values(values: ColumnValues, column: Column, source_name: str) -> list[str]:
    """Return a note on the cells that do not fit `column.type`. Raise if they are the majority."""
    if column.type == ColumnType.DATE:
        values = values.with_numeric_dates()
    is_filled = values.get_filled_mask()
    if values.size >= _PREVIEW_ROW_COUNT and not is_filled.any():
        return [f"{column.name!r} is empty in the first {_PREVIEW_ROW_COUNT} rows"]
    invalid_indices = np.flatnonzero(is_filled & ~values.get_mask(SCALAR_VALUE_KINDS[column.type]))
    if not len(invalid_indices):
        return []
    example = values.take(invalid_indices[:1]).to_strings()[0][:40]
    if len(invalid_indices) > is_filled.sum() / 2 and column.reason != ColumnReason.INVALID_VALUES:
        detail = f", such as {example!r}" if example else ""
        raise RecrushError(
            f"The model reads a {column.type} in the column {column.name!r}, but most of its "
            f"values in {source_name} are of another type{detail}."
        )
    return [
        f"values such as {example!r} in {column.name!r} are not a {column.type}, "
        "and are treated as missing"
    ]
