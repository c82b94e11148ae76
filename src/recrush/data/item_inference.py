"""Inference of the item type from the first records: a text, an image, a vector or a row."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from recrush.data.column_parser import parse_column
from recrush.data.column_types import Column, ColumnReason, ColumnType
from recrush.data.column_values import LocaleFormat, ValueKind
from recrush.data.image_embedding import ImageEmbedder
from recrush.data.input_options import InputOptions
from recrush.data.schema import (
    Schema,
    detect_locale_format,
    detect_time_zones,
    find_column,
    format_names,
    has_generated_names,
    is_image_column,
    match_column_names,
    preview_column,
)
from recrush.data.type_inference import infer_column_type
from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch, check_column_count
from recrush.io.flatten import get_flat_column, get_flat_column_names
from recrush.io.sources import is_image_name

type ImageEncoderFactory = Callable[[], ImageEmbedder]


def infer_provisional_schema(
    first_batches: Sequence[RecordBatch],
    options: InputOptions,
    image_encoder_factory: ImageEncoderFactory,
) -> Schema | None:
    """Return the columns to read, most of them `UNDECIDED`, or None if the items are texts.

    Args:
        first_batches: The first batch of each dataset. The first of these supplies the columns.
        options: The user's options.
        image_encoder_factory: Called only if there are images.
    """
    primary_batch = first_batches[0]
    names = get_flat_column_names(primary_batch)
    check_column_count(primary_batch.source_name, len(names))
    if any(map(_has_only_images, first_batches)):
        file_format = primary_batch.format
        is_named = len(names) == 1 and not (file_format.holds_images or file_format.is_plain_text)
        column = Column(names[0] if is_named else "image", ColumnType.IMAGE)
        return Schema([column], image_encoder_factory())
    if options.fields:
        name = find_column(options.fields[0], names) if len(options.fields) == 1 else None
        return _infer_field_schema(primary_batch, name, image_encoder_factory) if name else None
    if options.example_fields or any(batch.format.has_implicit_text for batch in first_batches):
        if options.column_types:
            raise RecrushError(
                "Some inputs are plain texts, which have no columns to set the type of or to drop."
            )
        return None
    if any(batch.format.text_fields for batch in first_batches) and not options.column_types:
        return None
    return _infer_table_schema(first_batches, names, options, image_encoder_factory)


def resolve_requested_types(
    options: InputOptions, names: Sequence[str]
) -> dict[str | None, ColumnType]:
    """Return the types that the user set, by their match in `names`, or by None without one."""
    return {
        find_column(name, names): ColumnType(type_name) for name, type_name in options.column_types
    }


def _has_only_images(batch: RecordBatch) -> bool:
    names = get_flat_column_names(batch)
    return batch.format.holds_images or (len(names) == 1 and is_image_column(batch, names[0]))


def _infer_field_schema(
    batch: RecordBatch, name: str, image_encoder_factory: ImageEncoderFactory
) -> Schema | None:
    """Return the schema of the image or vector column `name`, or None if it holds texts."""
    if is_image_column(batch, name):
        return Schema([Column(name, ColumnType.IMAGE)], image_encoder_factory())
    values = preview_column(batch, name)
    paths = [path for path in values.to_strings() if is_image_name(path) and "://" not in path]
    if len(paths) > values.size / 2:
        raise RecrushError(f"{name!r} holds paths of image files that do not exist: {paths[0]}.")
    if values.dimension:
        return Schema([Column(name, ColumnType.VECTOR, values.dimension)])
    return None


def _infer_table_schema(
    first_batches: Sequence[RecordBatch],
    names: list[str],
    options: InputOptions,
    image_encoder_factory: ImageEncoderFactory,
) -> Schema | None:
    """Return the schema of a table with the columns `names`, or None if only its text is used."""
    batch = first_batches[0]
    for name, _ in options.column_types:
        if not find_column(name, names):
            raise RecrushError(
                f"{batch.source_name} has no column {name!r}. It has: {format_names(names)}."
            )
    requested_types = resolve_requested_types(options, names)
    non_image_names = [name for name in names if not is_image_column(batch, name)]
    locale_format = detect_locale_format(batch, non_image_names, options)
    columns = [
        _infer_initial_column(batch, name, requested_types.get(name), options, locale_format)
        for name in names
    ]
    missing_from = _find_missing_columns(first_batches[1:], names, options)
    informative = [column for column in columns if column.is_used]
    shared = [column for column in informative if column.name not in missing_from]
    if not options.column_types and _is_text_input(batch, columns, shared, options):
        return None
    if informative and not shared:
        missing_names = [column.name for column in informative]
        raise RecrushError(
            f"{missing_from[missing_names[0]]} lacks the columns {format_names(missing_names)}."
        )

    columns = [_make_provisional(column, missing_from.get(column.name)) for column in columns]
    has_images = any(column.type == ColumnType.IMAGE for column in columns)
    image_encoder = image_encoder_factory() if has_images else None
    time_zones = detect_time_zones(batch, non_image_names)
    return Schema(columns, image_encoder, locale_format.day_first, time_zones)


def _infer_initial_column(
    batch: RecordBatch,
    name: str,
    requested_type: ColumnType | None,
    options: InputOptions,
    locale_format: LocaleFormat,
) -> Column:
    """Infer the type of the column `name` from one batch."""
    if options.is_label_column(name):
        return Column(name, ColumnType.IGNORE, reason=ColumnReason.LABEL)
    if requested_type is None:
        if is_image_column(batch, name):
            return Column(name, ColumnType.IMAGE)
    elif requested_type in (ColumnType.IGNORE, ColumnType.IMAGE, ColumnType.DATE):
        return Column(name, requested_type, reason=ColumnReason.REQUESTED)
    values = parse_column(get_flat_column(batch, name), locale_format)
    if requested_type not in (None, ColumnType.VECTOR):
        return Column(name, ColumnType.UNDECIDED, values.dimension)
    return infer_column_type(name, values, len(batch))


def _find_missing_columns(
    other_batches: Sequence[RecordBatch], names: list[str], options: InputOptions
) -> dict[str, str]:
    """Map each name that another source lacks to that source. Arrays are matched by position."""
    names = options.exclude_label_column(names)
    missing_from: dict[str, str] = {}
    for batch in other_batches:
        other_names = options.exclude_label_column(get_flat_column_names(batch))
        matches = match_column_names(names, other_names)
        if not (has_generated_names(other_names) or (has_generated_names(names) and not matches)):
            missing_from |= {name: batch.source_name for name in names if name not in matches}
    return missing_from


def _make_provisional(column: Column, missing_from: str | None) -> Column:
    """Reset a type that depends on the values, so that the full sample decides it."""
    if missing_from is not None:
        return column.as_ignored(ColumnReason.MISSING_FROM_SOURCE, missing_from)
    if column.type in (ColumnType.IMAGE, ColumnType.VECTOR):
        return column
    if column.reason in (ColumnReason.LABEL, ColumnReason.REQUESTED):
        return column
    return replace(column, type=ColumnType.UNDECIDED, reason=None)


def _is_text_input(
    batch: RecordBatch, columns: list[Column], shared: list[Column], options: InputOptions
) -> bool:
    """Return whether the only usable content is one text field.

    Args:
        batch: The first batch of the primary dataset.
        columns: All of its columns.
        shared: The informative columns that every dataset has.
        options: The user's options.
    """
    shared_types = [column.type for column in shared]
    has_text = any(column.type == ColumnType.TEXT for column in columns)
    if has_text and ColumnType.TEXT not in shared_types:
        # Another dataset has its text under a different name.
        return {ColumnType.NUMBER, ColumnType.VECTOR, ColumnType.IMAGE}.isdisjoint(shared_types)
    if shared_types == [ColumnType.TEXT]:
        try:
            return options.get_field_selector().select_fields(batch) == (shared[0].name,)
        except RecrushError:
            return False
    if shared_types not in ([], [ColumnType.CATEGORY]):
        return False
    return any(
        ValueKind.STRINGS in preview_column(batch, column.name).arrays
        for column in shared or columns
        if column.reason != ColumnReason.LABEL
    )
