"""Loading and sampling of the training data of a sieve or a router."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from recrush.data.aliases import ItemsLike, Label, LabelsLike
from recrush.data.annotations import ANNOTATION_COLUMN, Annotations
from recrush.data.dataset import RecordDataset
from recrush.data.input_options import InputOptions
from recrush.data.input_spec import InputSpec
from recrush.data.items import Items, Texts, concatenate_items
from recrush.data.label_filter import LabelFilter
from recrush.data.labels import LabelReader, StratifiedSample
from recrush.data.loader import InputLoader, LoaderConfig
from recrush.data.sampling import MIN_COMMON_ROW_COUNT, ReservoirSample, SampleRole
from recrush.errors import RecrushError
from recrush.io.fields import normalize_name


@dataclass(frozen=True)
class TrainingData[T = Items]:
    """One value, usually a collection of items, for each of the three training inputs."""

    positives: T
    negatives: T
    unlabeled: T

    def __iter__(self) -> Iterator[T]:
        """Iterate over the positives, the negatives and the unlabeled items."""
        return iter((self.positives, self.negatives, self.unlabeled))

    def map[U](self, function: Callable[[T], U]) -> TrainingData[U]:
        """Return the result of `function` for each field."""
        return TrainingData(
            function(self.positives), function(self.negatives), function(self.unlabeled)
        )


@dataclass(frozen=True)
class KnownItems:
    """What is needed to recognize the labeled items in a second pass over the unlabeled input.

    Attributes:
        positive_fingerprints: The sorted fingerprints of the positives, annotations included.
        negative_fingerprints: The same for the negatives.
        spec: The spec that reproduces those fingerprints. It also reads ignored columns, because an
            identifier distinguishes a labeled row from others with the same values.
    """

    positive_fingerprints: np.ndarray
    negative_fingerprints: np.ndarray
    spec: InputSpec


@dataclass(frozen=True)
class LoadedTrainingData:
    """The result of `load_training_data`.

    Attributes:
        spec: How the model reads records.
        samples: A sample of each input, after `spec.select_content`.
        record_counts: The number of records in each input.
        annotations: The annotated items, after `spec.select_content`.
    """

    spec: InputSpec
    samples: TrainingData[Items]
    record_counts: TrainingData[int]
    annotations: Annotations
    _known_examples: KnownItems
    _loader: InputLoader

    def with_annotations(self, marks: ItemsLike | None) -> LoadedTrainingData:
        """Return the same samples with the annotations in `marks`."""
        return replace(self, annotations=_load_annotations(marks, self._loader, self.spec))

    def get_known_items(self) -> KnownItems:
        """Return the fingerprints of all labeled items. An annotation overrides an example."""
        annotated_positives = self.annotations.select_items(True).compute_fingerprints()
        annotated_negatives = self.annotations.select_items(False).compute_fingerprints()
        examples = self._known_examples
        positives = np.setdiff1d(examples.positive_fingerprints, annotated_negatives)
        negatives = np.setdiff1d(examples.negative_fingerprints, annotated_positives)
        return KnownItems(
            np.union1d(positives, annotated_positives),
            np.union1d(negatives, annotated_negatives),
            examples.spec,
        )


@dataclass(frozen=True)
class LabeledData:
    """The result of `load_labeled_data`. Its items have not passed `spec.select_content`.

    Attributes:
        spec: How the model reads records.
        classes: The sorted classes.
        items: A sample of each class, in the order of `classes`.
        class_indices: The index in `classes` of each item.
        negatives: A sample of the items that belong to no class.
        labeled_count: The number of records that have a label.
        negative_count: The number of negative records.
        unlabeled_count: The number of records that were skipped for a missing label.
    """

    spec: InputSpec
    classes: list[Label]
    items: Items
    class_indices: np.ndarray
    negatives: Items
    labeled_count: int
    negative_count: int
    unlabeled_count: int


def load_training_data(
    positives: ItemsLike | None,
    negatives: ItemsLike | None,
    unlabeled: ItemsLike | None,
    options: InputOptions,
    config: LoaderConfig,
    *,
    positive_filter: LabelFilter | None = None,
    negative_filter: LabelFilter | None = None,
    marks: ItemsLike | None = None,
) -> LoadedTrainingData:
    """Read each input once, sample it, and infer how the model reads records.

    Args:
        positives: The positive examples.
        negatives: The negative examples.
        unlabeled: The corpus. If it is given, its columns determine the schema.
        options: The user's options.
        config: The estimator's settings.
        positive_filter: Selects records of `unlabeled` that are also positives.
        negative_filter: Selects records of `unlabeled` that are also negatives.
        marks: The annotations.
    """
    options = options.with_label_column(_get_filter_column(positive_filter, negative_filter))
    datasets = TrainingData(positives, negatives, unlabeled).map(
        lambda items: RecordDataset.from_items(items, options.named_columns)
    )
    loader = InputLoader(
        [datasets.unlabeled, datasets.positives, datasets.negatives], options, config
    )
    reservoirs = TrainingData(
        positives=loader.create_sample(SampleRole.EXAMPLES),
        negatives=loader.create_sample(SampleRole.EXAMPLES),
        unlabeled=loader.create_sample(SampleRole.CORPUS),
    )
    _sample_unlabeled(loader, datasets.unlabeled, reservoirs, positive_filter, negative_filter)
    _sample_dataset(loader, datasets.positives, reservoirs.positives)
    _sample_dataset(loader, datasets.negatives, reservoirs.negatives)

    record_counts = reservoirs.map(lambda reservoir: reservoir.total_count)
    samples = reservoirs.map(ReservoirSample.get_items)
    spec = loader.finalize_spec(
        samples.positives, samples.negatives, samples.unlabeled, sum(record_counts)
    )
    samples = samples.map(spec.select_content)
    annotations = _load_annotations(marks, loader, spec)
    known_examples = _find_known_examples(loader, spec, reservoirs, samples)
    return LoadedTrainingData(spec, samples, record_counts, annotations, known_examples, loader)


def load_labeled_data(
    items: ItemsLike,
    labels: LabelsLike | None,
    negatives: ItemsLike | None,
    options: InputOptions,
    config: LoaderConfig,
) -> LabeledData:
    """Read each input once, sample each class, and infer how the model reads records.

    Args:
        items: The labeled items.
        labels: One label per item, or the name of the label column.
        negatives: Items that belong to no class.
        options: The user's options.
        config: The estimator's settings.
    """
    label_reader = LabelReader(() if labels is None else labels, items)
    options = options.with_label_column(label_reader.column)
    dataset = RecordDataset.from_items(items, options.named_columns)
    negative_dataset = RecordDataset.from_items(negatives, options.named_columns)
    loader = InputLoader([dataset, negative_dataset], options, config)

    class_samples = StratifiedSample(loader.create_sample)
    for batch, batch_items in loader.iter_batches(dataset):
        class_samples.add(batch_items, label_reader.read_batch(batch))
    label_reader.check_exhausted()
    negative_reservoir = loader.create_sample(SampleRole.EXAMPLES)
    _sample_dataset(loader, negative_dataset, negative_reservoir)

    classes = class_samples.get_classes()
    parts = [class_samples.samples[label].get_items() for label in classes]
    labeled_items = concatenate_items(parts)
    negative_items = negative_reservoir.get_items()
    spec = loader.finalize_spec(
        labeled_items, negative_items, loader.create_empty_items(), class_samples.labeled_count
    )
    return LabeledData(
        spec=spec,
        classes=classes,
        items=labeled_items,
        class_indices=np.repeat(np.arange(len(classes)), [len(part) for part in parts]),
        negatives=negative_items,
        labeled_count=class_samples.labeled_count,
        negative_count=negative_reservoir.total_count,
        unlabeled_count=class_samples.unlabeled_count,
    )


def _get_filter_column(*label_filters: LabelFilter | None) -> str | None:
    """Return the column that the filters read, or None if there are no filters."""
    columns = [label_filter.column for label_filter in label_filters if label_filter]
    if len(set(map(normalize_name, columns))) > 1:
        raise RecrushError(
            f"The marked positives and negatives must use the same column, got {columns}."
        )
    return columns[0] if columns else None


def _sample_dataset(
    loader: InputLoader, dataset: RecordDataset, reservoir: ReservoirSample[Items]
) -> None:
    for _, items in loader.iter_batches(dataset):
        reservoir.add(items)


def _sample_unlabeled(
    loader: InputLoader,
    dataset: RecordDataset,
    reservoirs: TrainingData[ReservoirSample[Items]],
    positive_filter: LabelFilter | None,
    negative_filter: LabelFilter | None,
) -> None:
    """Sample the corpus, and add the records that a filter selects to that filter's sample."""
    targets = []
    if positive_filter:
        targets.append((positive_filter, reservoirs.positives))
    if negative_filter:
        targets.append((negative_filter, reservoirs.negatives))
    for batch, items in loader.iter_batches(dataset):
        reservoirs.unlabeled.add(items)
        for label_filter, reservoir in targets:
            reservoir.add(items.take(np.flatnonzero(label_filter.compute_mask(batch))))
    for label_filter, reservoir in targets:
        if not reservoir.total_count:
            raise RecrushError(label_filter.describe_no_match(dataset.observed_columns))


def _load_annotations(marks: ItemsLike | None, loader: InputLoader, spec: InputSpec) -> Annotations:
    annotations = Annotations.read(RecordDataset.from_items(marks, (ANNOTATION_COLUMN,)), loader)
    if spec.reads_rows and isinstance(annotations.items, Texts):
        raise RecrushError("marks has annotations on texts, but this model reads whole rows.")
    return replace(annotations, items=spec.select_content(annotations.items))


def _find_known_examples(
    loader: InputLoader,
    spec: InputSpec,
    reservoirs: TrainingData[ReservoirSample[Items]],
    samples: TrainingData[Items],
) -> KnownItems:
    """Return the fingerprints of the positives and negatives, without annotations."""
    positives = reservoirs.positives.get_fingerprints()
    negatives = reservoirs.negatives.get_fingerprints()
    if spec.schema is None or loader.schema is None:
        return KnownItems(positives, negatives, InputSpec())
    if not spec.reads_rows:
        # The reservoirs hashed whole rows, but the model reads only their texts.
        positives = np.setdiff1d(samples.positives.compute_fingerprints(), np.uint64(0))
        negatives = np.setdiff1d(samples.negatives.compute_fingerprints(), np.uint64(0))
        return KnownItems(positives, negatives, spec)

    # If many rows equal an example, they are not duplicates of it.
    fingerprints, counts = np.unique(samples.unlabeled.compute_fingerprints(), return_counts=True)
    common = fingerprints[counts >= MIN_COMMON_ROW_COUNT]
    columns = [
        final if final.is_used else provisional
        for provisional, final in zip(loader.schema.columns, spec.schema.columns, strict=True)
    ]
    return KnownItems(
        np.setdiff1d(positives, common),
        np.setdiff1d(negatives, common),
        replace(spec, schema=replace(spec.schema, columns=columns)),
    )
