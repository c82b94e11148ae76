"""Loading and sampling of an autoencoder's training and validation items."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recrush.autoencoder.config import AutoencoderConfig
from recrush.data.column_types import Column, ColumnReason, ColumnType
from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.dataset import RecordDataset
from recrush.data.extractors import get_base_directory, get_python_values
from recrush.data.image_embedding import SCRATCH_ENCODER
from recrush.data.input_options import InputOptions
from recrush.data.input_spec import InputSpec
from recrush.data.items import Items, Pairs, Rows, TaggedItems, Texts
from recrush.data.labels import LabelReader
from recrush.data.loader import InputLoader, LoaderConfig
from recrush.data.sampling import MAX_CORPUS_SAMPLE_SIZE, MAX_SAMPLE_CHARACTERS, ReservoirSample
from recrush.data.schema import Schema, has_generated_names, is_image_column
from recrush.encoders.image import ImageEncoder
from recrush.errors import RecrushError
from recrush.features.text.sentences import split_sentences
from recrush.io.batch import RecordBatch
from recrush.io.flatten import get_flat_column_names
from recrush.io.images import read_image_size

# An autoencoder's sample is this many times as large as a sieve's.
SAMPLE_CAPACITY_SCALE = 4
MIN_IMAGE_SIZE = 2
MAX_DEFAULT_IMAGE_SIZE = 48
MAX_IMAGE_PROBE_COLUMNS = 100
# Records count as documents if their median number of sentences is at least this.
MIN_DOCUMENT_SENTENCES = 3


@dataclass(frozen=True)
class ItemSample:
    """Items in memory, for training or validation.

    Attributes:
        input_spec: How the items were extracted from their records.
        items: The items.
        tags: For each item, its label or its document, or None.
        record_count: The number of records that were read, before sampling.
    """

    input_spec: InputSpec
    items: Items | Pairs
    tags: np.ndarray
    record_count: int


def load_training_items(
    dataset: RecordDataset,
    options: InputOptions,
    tag_reader: LabelReader,
    config: AutoencoderConfig,
    *,
    seed: int,
    progress: bool | None,
) -> ItemSample:
    """Read a uniform sample of `dataset`, or its start if the kind depends on the order.

    Raises:
        RecrushError: If no record yields an item.
    """
    loader = _create_loader(dataset, options, config, seed=seed, progress=progress)
    empty = TaggedItems(loader.create_empty_items(), np.empty(0, object))

    def iter_tagged_batches() -> Iterator[TaggedItems[Items]]:
        for batch, items in loader.iter_batches(dataset):
            if config.predicts_context and not tag_reader.is_given:
                tags: Sequence[object] = [batch.source_name] * len(batch)
            else:
                tags = tag_reader.read_batch(batch)
            yield TaggedItems(items, np.fromiter(tags, object, len(batch)))

    if config.predicts_context:
        parts, record_count = _read_prefix(iter_tagged_batches())
    else:
        parts, record_count = _sample_by_label_presence(iter_tagged_batches(), empty, seed)
    tagged = TaggedItems.concatenate([empty, *parts])
    if loader.schema:
        # Summary rows are read as empty, and would make "missing" a category.
        tagged = tagged.take(np.flatnonzero(tagged.items.compute_fingerprints()))
    if not len(tagged):
        raise RecrushError("There are no items to fit on: every record is invalid or empty.")
    items = tagged.items
    input_spec = InputSpec(fields=list(loader.fields))
    if isinstance(items, Rows):
        input_spec, items = _select_columns(loader, items, record_count)
    tag_reader.check_exhausted()
    return ItemSample(input_spec, items, tagged.tags, record_count)


def load_validation_items(
    dataset: RecordDataset, options: InputOptions, input_spec: InputSpec
) -> ItemSample:
    """Read all of `dataset` the way the training items were read, as a single document."""
    items = input_spec.read_items(dataset, options)
    if items is None:
        raise RecrushError("validation contains no items.")
    items = input_spec.select_content(items)
    return ItemSample(input_spec, items, np.zeros(len(items)), len(items))


def split_into_sentences(sample: ItemSample, *, has_groups: bool) -> ItemSample:
    """Split texts into sentences, and tag each with its document.

    The document is the record if there are no groups and most records have several sentences.
    Otherwise it is the record's tag.
    """
    assert isinstance(sample.items, Texts)
    record_sentences = [
        [sentence for sentence in split_sentences(text) if sentence.strip()]
        for text in sample.items.texts
    ]
    sentence_counts = [len(sentences) for sentences in record_sentences]
    documents = sample.tags
    if not has_groups and np.median(sentence_counts) >= MIN_DOCUMENT_SENTENCES:
        documents = np.arange(len(record_sentences))
    texts = Texts([sentence for sentences in record_sentences for sentence in sentences])
    return replace(sample, items=texts, tags=documents.repeat(sentence_counts))


def _create_loader(
    dataset: RecordDataset,
    options: InputOptions,
    config: AutoencoderConfig,
    *,
    seed: int,
    progress: bool | None,
) -> InputLoader:
    """Create a loader that reads images as pixels, and one text per record for a text-only kind."""
    first_batch = dataset.peek_batch()
    image_size = config.get_integer_setting("side", 0) or _probe_image_size(first_batch)
    preset = None
    # Images and arrays are read as such even for a text-only kind, which then rejects them.
    if config.is_text_only and first_batch and not image_size:
        is_array = has_generated_names(get_flat_column_names(first_batch))
        preset = None if is_array else InputSpec()

    def create_image_encoder() -> ImageEncoder:
        return ImageEncoder(SCRATCH_ENCODER, image_size=image_size or MAX_DEFAULT_IMAGE_SIZE)

    loader_config = LoaderConfig(
        seed=seed,
        progress=progress,
        image_encoder_factory=create_image_encoder,
        preset=preset,
        cache_images=False,
    )
    return InputLoader([dataset], options, loader_config)


def _probe_image_size(batch: RecordBatch | None) -> int | None:
    """Return the size of the first image in `batch`, clamped, or None if it has no images."""
    if not batch:
        return None
    for name in get_flat_column_names(batch)[:MAX_IMAGE_PROBE_COLUMNS]:
        if is_image_column(batch, name):
            base_directory = get_base_directory(batch)
            images = get_python_values(batch, name)
            sizes = (read_image_size(image, base_directory) for image in images)
            first_size = next(filter(None, sizes), MAX_DEFAULT_IMAGE_SIZE)
            return max(MIN_IMAGE_SIZE, min(first_size, MAX_DEFAULT_IMAGE_SIZE))
    return None


def _read_prefix(batches: Iterable[TaggedItems[Any]]) -> tuple[list[TaggedItems[Any]], int]:
    """Return the first batches, up to the sample's capacity, and the count of all records."""
    kept_batches = []
    record_count = 0
    character_count = 0
    for batch in batches:
        if (
            character_count < SAMPLE_CAPACITY_SCALE * MAX_SAMPLE_CHARACTERS
            and record_count < SAMPLE_CAPACITY_SCALE * MAX_CORPUS_SAMPLE_SIZE
        ):
            kept_batches.append(batch)
            character_count += int(batch.compute_sizes().sum())
        record_count += len(batch)
    return kept_batches, record_count


def _sample_by_label_presence(
    batches: Iterable[TaggedItems[Any]], empty: TaggedItems[Any], seed: int
) -> tuple[list[TaggedItems[Any]], int]:
    """Return a sample of the labeled items, one of the others, and the count of all records.

    Labels may be rare, so a single sample could lose most of them.
    """
    labeled = ReservoirSample(seed, empty, capacity_scale=SAMPLE_CAPACITY_SCALE)
    unlabeled = ReservoirSample(seed, empty, capacity_scale=SAMPLE_CAPACITY_SCALE)
    for batch in batches:
        has_label = np.array([tag is not None for tag in batch.tags], bool)
        labeled.add(batch.take(np.flatnonzero(has_label)))
        unlabeled.add(batch.take(np.flatnonzero(~has_label)))
    record_count = labeled.total_count + unlabeled.total_count
    return [labeled.get_items(), unlabeled.get_items()], record_count


def _select_columns(loader: InputLoader, rows: Rows, record_count: int) -> tuple[InputSpec, Items]:
    """Infer the column types, and keep the image, or else the texts, or else all used columns."""
    assert loader.schema is not None
    names = [
        column.name for column in loader.schema.columns if column.reason is not ColumnReason.LABEL
    ]
    is_numeric = all(
        values.arrays.keys() <= {ValueKind.NUMBERS} for values in rows.columns.values()
    )
    is_array = is_numeric and len(names) > 1 and has_generated_names(names)
    if is_array and not loader.options.column_types:
        # An array is one vector, even if some of its columns look like ids or constants.
        vectors = np.column_stack([rows.columns[name].numbers for name in names])
        schema = Schema([Column("vector", ColumnType.VECTOR, len(names))])
        values = ColumnValues.from_array(ValueKind.VECTORS, vectors)
        return InputSpec(schema, list(loader.fields)), Rows(len(rows), {"vector": values})

    no_rows = rows.take(np.arange(0))
    schema = loader.finalize_schema(no_rows, no_rows, rows, record_count)
    image_columns = [column for column in schema.used_columns if column.type == ColumnType.IMAGE]
    text_names = [column.name for column in schema.used_columns if column.type == ColumnType.TEXT]
    if image_columns:
        schema = replace(schema, columns=image_columns[:1])
    elif text_names:
        return InputSpec(fields=text_names), rows.join_texts(text_names)
    used_values = {column.name: rows.columns[column.name] for column in schema.used_columns}
    return InputSpec(schema), Rows(len(rows), used_values)
