"""How a fitted model reads new records: in the same way as its training data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from recrush.data.aliases import FieldLike, ItemLike, ItemsLike
from recrush.data.column_types import Column, ColumnType, describe_columns
from recrush.data.dataset import ExtractorFactory, ItemExtractor, RecordDataset
from recrush.data.extractors import TextExtractor, read_single_item
from recrush.data.image_embedding import ImageCache, ImageEmbedder
from recrush.data.input_options import InputOptions
from recrush.data.item_view import ItemView
from recrush.data.items import Items, Texts, concatenate_items
from recrush.data.schema import Schema
from recrush.io.batch import RecordBatch
from recrush.io.readers.in_memory import is_short_text_list, wrap_single_item
from recrush.serialization.serializable import Serializable


@dataclass(frozen=True)
class InputSpec(Serializable, tag="input_spec"):
    """What a model reads from a record.

    Attributes:
        schema: How each column of the training table was read, or None for plain texts.
        fields: The text fields. If there are any, no other column is read.
        image_cache: The vectors of the images that were read for fitting. It is not saved.
    """

    schema: Schema | None = None
    fields: list[str] = field(default_factory=list)
    image_cache: ImageCache = field(default_factory=ImageCache, compare=False, repr=False)

    @classmethod
    def from_schema(
        cls, schema: Schema | None, fields: Sequence[str], image_cache: ImageCache | None = None
    ) -> Self:
        """Return the spec of `schema`, or of the text `fields` if it is None.

        A schema that uses only text columns is read as texts.
        """
        if schema:
            is_text = all(column.type == ColumnType.TEXT for column in schema.used_columns)
            fields = [column.name for column in schema.used_columns] if is_text else []
        return cls(schema, list(fields), image_cache or ImageCache())

    @property
    def column_types(self) -> dict[str, str]:
        """The type name of each column of the training table. Empty for plain texts."""
        columns = self.schema.columns if self.schema else []
        return {column.name: str(column.type) for column in columns}

    @property
    def used_columns(self) -> list[Column]:
        """The columns that are not ignored. Empty for plain texts."""
        return self.schema.used_columns if self.schema else []

    @property
    def image_encoder(self) -> ImageEmbedder | None:
        """The encoder of the image columns, if there are any."""
        return self.schema.image_encoder if self.schema else None

    @property
    def reads_rows(self) -> bool:
        """Whether the items are `Rows`, not `Texts`."""
        return self.schema is not None and not self.fields

    def get_extractor_factory(
        self, options: InputOptions, *, cache_images: bool = False
    ) -> ExtractorFactory[Items]:
        """Return a picklable factory of extractors. Set `cache_images` to read the input twice."""
        image_cache = self.image_cache if cache_images else self.image_cache.as_read_only()
        return partial(self._create_extractor, options, image_cache)

    def select_content(self, items: Items) -> Items:
        """Return the texts of `items` if the model reads only text fields, or else `items`."""
        if self.reads_rows or isinstance(items, Texts):
            return items
        return items.join_texts(self.fields)

    def describe(self) -> list[str]:
        """Return lines that say which columns are used, or no lines for plain texts."""
        has_several_columns = len(self.column_types) > 1
        lines = []
        if self.fields:
            noun = "columns" if len(self.fields) > 1 else "column"
            names = " + ".join(map(repr, self.fields))
            lines.append(f"Using {noun} {names}; other columns are ignored.")
        elif len(self.used_columns) > 1:
            lines.append("Using the whole row. Column types:")
        elif self.schema:
            [column] = self.used_columns
            location = f", in {column.name!r}" if has_several_columns else ""
            lines.append(f"Each item is one {column}{location}.")
        if self.schema and has_several_columns:
            lines.append(describe_columns(self.schema.columns))
        return lines

    def open_dataset(
        self, items: ItemsLike | None, field: FieldLike = None
    ) -> tuple[RecordDataset, ExtractorFactory[Items]]:
        """Return the dataset and the extractor factory for an estimator method's arguments."""
        options = InputOptions.from_arguments(field)
        header_hints = options.named_columns or tuple(self.column_types)
        return RecordDataset.from_items(items, header_hints), self.get_extractor_factory(options)

    def iter_batches(
        self, items: ItemsLike | None, field: FieldLike = None
    ) -> Iterator[tuple[RecordBatch, Items]]:
        """Return an iterator over the batches of `items`, each with its extracted items."""
        dataset, extractor_factory = self.open_dataset(items, field)
        return dataset.iter_batches(extractor_factory)

    def iter_items(self, items: ItemsLike | None, field: FieldLike = None) -> Iterator[Items]:
        """Return an iterator over the extracted items, one batch at a time."""
        if field is None and not self.reads_rows and is_short_text_list(items):
            return iter([Texts(list(items))])  # A dataset would take longer than scoring one text.
        return (batch_items for _, batch_items in self.iter_batches(items, field))

    def read_items(self, items: ItemsLike | None, field: FieldLike = None) -> Items | None:
        """Return all extracted items, or None if there are no records."""
        parts = list(self.iter_items(items, field))
        return concatenate_items(parts) if parts else None

    def read_single_item(self, item: ItemLike, field: FieldLike = None) -> ItemView:
        """Return the view of `item`. Raise `RecrushError` if it is not exactly one item."""
        items = item if isinstance(item, RecordDataset) else wrap_single_item(item)
        return read_single_item(*self.open_dataset(items, field))

    def _create_extractor(
        self, options: InputOptions, image_cache: ImageCache, batch: RecordBatch
    ) -> ItemExtractor[Items]:
        if self.schema and self.reads_rows:
            return self.schema.create_extractor(options, batch, image_cache)
        return TextExtractor.from_batch(options.get_field_selector(self.fields), batch)

    def _get_saved_fields(self) -> Mapping[str, object]:
        return {"schema": self.schema, "fields": self.fields}

    @classmethod
    def _from_saved_fields(cls, *, schema: Schema | None, fields: list[str]) -> Self:
        return cls(schema, fields)
