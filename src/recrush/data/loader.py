"""Reading of the datasets of one fit, and inference of their common schema."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from recrush.data.column_types import Column, ColumnReason, ColumnType, describe_columns
from recrush.data.column_values import ColumnValues
from recrush.data.dataset import ItemExtractor, RecordDataset
from recrush.data.extractors import TextExtractor
from recrush.data.image_embedding import SCRATCH_ENCODER, ImageCache
from recrush.data.input_options import InputOptions
from recrush.data.input_spec import InputSpec
from recrush.data.item_inference import (
    ImageEncoderFactory,
    infer_provisional_schema,
    resolve_requested_types,
)
from recrush.data.items import Items, Rows, Texts
from recrush.data.label_leakage import ignore_leaking_columns
from recrush.data.sampling import ReservoirSample, SampleRole
from recrush.data.schema import Schema
from recrush.data.type_inference import (
    MIN_IDENTIFIER_ROW_COUNT,
    create_requested_column,
    infer_column_type,
)
from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch
from recrush.utils.progress import show_progress

_MIN_DISTINCT_TEXT_COUNT = 6
_IDENTIFIER_REASONS = (ColumnReason.IDENTIFIER, ColumnReason.UNIQUE_STRINGS)


@dataclass(frozen=True)
class LoaderConfig:
    """The estimator's settings that affect loading.

    Attributes:
        seed: The seed of the samples.
        progress: Whether to show a progress bar. None shows it only in a terminal.
        image_encoder_factory: Called only if there are images.
        preset: A spec whose schema replaces inference. Without a schema, the items are texts.
        cache_images: Whether to keep the image vectors for a second pass over the input.
    """

    seed: int
    progress: bool | None
    image_encoder_factory: ImageEncoderFactory
    preset: InputSpec | None = None
    cache_images: bool = True


class InputLoader:
    """Reads the datasets of one fit as items of one type.

    Attributes:
        options: The user's options.
        schema: Every column that is read, with provisional types, or None for texts.
        image_cache: The vectors of the images that were read.
    """

    def __init__(
        self, datasets: Sequence[RecordDataset], options: InputOptions, config: LoaderConfig
    ) -> None:
        """Infer the item type. The first of `datasets` is the corpus; the others are examples."""
        first_batches = [batch for dataset in datasets if (batch := dataset.peek_batch())]
        if not first_batches:
            raise RecrushError("There is nothing to learn from: the input has no records.")
        self._datasets = datasets
        self._config = config
        self.options = options
        if config.preset is None:
            self.schema = infer_provisional_schema(
                first_batches, options, config.image_encoder_factory
            )
        else:
            self.schema = config.preset.schema
        self.image_cache = ImageCache(is_read_only=not config.cache_images or bool(config.preset))

    @property
    def fields(self) -> tuple[str, ...]:
        """The text fields of the first source that had any, or else the requested ones."""
        observed = (fields for dataset in self._datasets for fields in dataset.observed_fields)
        return next(observed, self.options.fields)

    def create_empty_items(self) -> Items:
        """Return an empty collection of the type that `iter_batches` yields."""
        if self.schema is None:
            return Texts([])
        return Rows(0, {column.name: ColumnValues(0) for column in self.schema.used_columns})

    def create_sample(self, role: SampleRole = SampleRole.CORPUS) -> ReservoirSample[Items]:
        """Return an empty sample."""
        return ReservoirSample(self._config.seed, self.create_empty_items(), role)

    def iter_batches(self, dataset: RecordDataset) -> Iterator[tuple[RecordBatch, Items]]:
        """Yield the batches of one of the datasets, each with its items."""
        primary_dataset = next(candidate for candidate in self._datasets if candidate.sources)
        extractor_factory = partial(self._create_extractor, is_primary=dataset is primary_dataset)
        with show_progress("Reading", None, self._config.progress) as advance:
            for batch, items in dataset.iter_batches(extractor_factory):
                yield batch, items
                advance(len(batch))

    def finalize_spec(
        self, positives: Items, negatives: Items, unlabeled: Items, record_count: int
    ) -> InputSpec:
        """Return the model's spec, from samples of `record_count` records in total."""
        schema = None
        if isinstance(positives, Rows):
            assert isinstance(negatives, Rows) and isinstance(unlabeled, Rows)
            schema = self.finalize_schema(positives, negatives, unlabeled, record_count)
        return InputSpec.from_schema(schema, self.fields, ImageCache(self.image_cache.vectors))

    def finalize_schema(
        self, positives: Rows, negatives: Rows, unlabeled: Rows, record_count: int
    ) -> Schema:
        """Return the model's schema, from samples of `record_count` rows in total."""
        schema = self.schema
        assert schema is not None
        if self._config.preset is not None:
            return schema
        positives = positives.drop_empty()
        negatives = negatives.drop_empty()
        unlabeled = unlabeled.drop_empty()
        all_rows = Rows.concatenate([unlabeled, positives, negatives])
        largest_sample = max(unlabeled, positives, key=len)
        names = [column.name for column in schema.columns]
        requested_types = resolve_requested_types(self.options, names)
        columns = [
            _finalize_column(
                column, requested_types.get(column.name), all_rows, largest_sample, record_count
            )
            for column in schema.columns
        ]
        columns = ignore_leaking_columns(columns, positives, negatives, unlabeled)
        columns = _ignore_sparse_text(columns, positives if len(positives) else unlabeled)
        if schema.image_encoder and schema.image_encoder.name == SCRATCH_ENCODER:
            columns = _keep_first_image(columns)
        if not any(column.is_used for column in columns):
            raise RecrushError(f"No column is informative.\n{describe_columns(columns)}")
        return replace(schema, columns=columns)

    def _create_extractor(self, batch: RecordBatch, *, is_primary: bool) -> ItemExtractor[Items]:
        """Return the extractor for a source. The primary dataset is the first that has sources."""
        options = self.options
        has_corpus = bool(self._datasets[0].sources)
        is_examples = not (is_primary and has_corpus)
        fields_are_corpus_only = has_corpus and not options.fields_apply_to_examples
        if is_examples and (options.example_fields or fields_are_corpus_only):
            options = options.with_example_fields()
        if self.schema:
            return self.schema.create_extractor(options, batch, self.image_cache)
        preferred_fields = () if is_primary else self.fields
        return TextExtractor.from_batch(options.get_field_selector(preferred_fields), batch)


def _finalize_column(
    column: Column,
    requested_type: ColumnType | None,
    all_rows: Rows,
    largest_sample: Rows,
    record_count: int,
) -> Column:
    """Return the final type of a provisional column."""
    name = column.name
    if column.type == ColumnType.IMAGE:
        return replace(column, dimension=all_rows.columns[name].dimension)
    if column.type not in (ColumnType.UNDECIDED, ColumnType.DATE):
        return column
    if requested_type is not None:
        return create_requested_column(name, all_rows.columns[name], requested_type)
    # Identifiers are detected in one dataset, because another may restart or repeat them.
    inferred = infer_column_type(name, largest_sample.columns[name], record_count)
    is_identifier = (
        inferred.reason in _IDENTIFIER_REASONS and len(largest_sample) >= MIN_IDENTIFIER_ROW_COUNT
    )
    if is_identifier or len(largest_sample) == len(all_rows):
        return inferred
    return infer_column_type(name, all_rows.columns[name], record_count)


def _ignore_sparse_text(columns: list[Column], examples: Rows) -> list[Column]:
    """Ignore the text columns if `examples` have too few distinct texts and others remain."""
    text_names = [column.name for column in columns if column.type == ColumnType.TEXT]
    has_other_columns = any(column.is_used and column.type != ColumnType.TEXT for column in columns)
    if not (text_names and has_other_columns):
        return columns
    fingerprints = examples.join_texts(text_names).compute_fingerprints()
    if len(np.unique(fingerprints)) >= _MIN_DISTINCT_TEXT_COUNT:
        return columns
    return [
        column.as_ignored(ColumnReason.SPARSE_TEXT) if column.type == ColumnType.TEXT else column
        for column in columns
    ]


def _keep_first_image(columns: list[Column]) -> list[Column]:
    """Ignore every column except the first image column."""
    image_column = next(column for column in columns if column.type == ColumnType.IMAGE)
    return [
        column.as_ignored(ColumnReason.SINGLE_IMAGE_ONLY)
        if column.is_used and column is not image_column
        else column
        for column in columns
    ]
