"""Reading of sentence pairs and their binary labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from recrush.data.dataset import RecordDataset
from recrush.data.input_options import InputOptions
from recrush.data.items import Pairs, TaggedItems
from recrush.data.label_filter import NEGATIVE_LABELS, POSITIVE_LABELS, normalize_label
from recrush.data.labels import LabelReader
from recrush.data.pairs import DEFAULT_PAIR_NAMES, PairExtractor
from recrush.data.sampling import ReservoirSample
from recrush.data.schema import format_names
from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch
from recrush.io.fields import normalize_name
from recrush.nn.subwords.words import split_words
from recrush.paraphrase.overlap import extract_sentence

# The normalized names by which the label column is recognized.
LABEL_COLUMN_NAMES = (
    "label",
    "labels",
    "paraphrase",
    "isparaphrase",
    "duplicate",
    "isduplicate",
    "quality",
)
MISSING_LABELS = frozenset({"", "-", "nan", "na", "n/a", "none", "null"})
UNLABELED = -1
# The cost of a pair's features grows with the product of its sentences' lengths.
MAX_SENTENCE_WORDS = 1000
MIN_PAIRS_PER_CLASS = 5


@dataclass(frozen=True)
class LabeledPairs:
    """A sample of pairs, their labels (0 or 1), and the number of records that were read."""

    pairs: Pairs
    labels: np.ndarray
    record_count: int


@dataclass(frozen=True)
class SentencePairExtractor(PairExtractor):
    """Extracts pairs, and rejects those with a sentence of more than `MAX_SENTENCE_WORDS` words."""

    def __call__(self, batch: RecordBatch) -> tuple[RecordBatch, Pairs]:
        """Return the accepted records of `batch`, and their pairs."""
        batch, pairs = super().__call__(batch)
        # Only a pair with that many characters can have that many words.
        candidate_indices = np.flatnonzero(pairs.compute_sizes() > MAX_SENTENCE_WORDS).tolist()
        reasons = {
            index: f"has a text of over {MAX_SENTENCE_WORDS:,} words"
            for index in candidate_indices
            if any(len(_tokenize(column[index])) > MAX_SENTENCE_WORDS for column in pairs.columns)
        }
        batch, accepted_indices = batch.reject_rows(reasons)
        return batch, pairs.take(accepted_indices)


def create_sentence_extractor(
    options: InputOptions, preferred_fields: Sequence[str], batch: RecordBatch
) -> SentencePairExtractor:
    """Return the extractor for the source that starts with `batch`."""
    return SentencePairExtractor(PairExtractor.from_batch(options, preferred_fields, batch).paths)


def tokenize_pairs(pairs: Pairs) -> list[tuple[list[str], list[str]]]:
    """Return the words of both sentences of each pair."""
    return [
        (_tokenize(first), _tokenize(second)) for first, second in zip(*pairs.columns, strict=True)
    ]


def load_labeled_pairs(
    dataset: RecordDataset, options: InputOptions, label_reader: LabelReader, seed: int
) -> LabeledPairs:
    """Read a uniform sample of the pairs that have a label and two non-empty sentences.

    Raises:
        RecrushError: If the labels cannot be found or are not binary, or a class is too small.
    """
    first_batch = None if label_reader.is_given else dataset.peek_batch()
    if first_batch:
        label_column = _find_label_column(first_batch)
        label_reader = LabelReader(label_column)
        options = replace(options, label_column=label_column)
    sample = ReservoirSample(seed, TaggedItems(Pairs(DEFAULT_PAIR_NAMES, ([], [])), np.empty(0)))
    record_count = 0
    names: tuple[str, ...] = DEFAULT_PAIR_NAMES
    for batch, pairs in dataset.iter_batches(partial(create_sentence_extractor, options, ())):
        labels = _parse_labels(label_reader.read_batch(batch))
        is_complete = [bool(first and second) for first, second in tokenize_pairs(pairs)]
        usable_indices = np.flatnonzero((labels != UNLABELED) & is_complete)
        sample.add(TaggedItems(pairs, labels).take(usable_indices))
        record_count += len(batch)
        names = pairs.names
    label_reader.check_exhausted()

    sampled = sample.get_items()
    positive_count = int(sampled.tags.sum())
    negative_count = len(sampled) - positive_count
    if min(positive_count, negative_count) < MIN_PAIRS_PER_CLASS:
        raise RecrushError(
            f"Paraphrase requires at least {MIN_PAIRS_PER_CLASS} positive and "
            f"{MIN_PAIRS_PER_CLASS} negative pairs, got {positive_count:,} and "
            f"{negative_count:,}. A few thousand are recommended."
        )
    return LabeledPairs(replace(sampled.items, names=names), sampled.tags, record_count)


def _tokenize(text: str) -> list[str]:
    return split_words(extract_sentence(text))


def _find_label_column(batch: RecordBatch) -> str:
    column_names = batch.get_column_names()
    candidates = [name for name in column_names if normalize_name(name) in LABEL_COLUMN_NAMES]
    if len(candidates) != 1:
        raise RecrushError(
            "Cannot identify the label column. Name it with labels= or --label, "
            f"from: {format_names(column_names)}."
        )
    return candidates[0]


def _parse_labels(labels: Sequence[object]) -> np.ndarray:
    """Convert each label to 1, 0 or `UNLABELED`."""
    normalized = [normalize_label(label) for label in labels]
    invalid_labels = set(normalized) - POSITIVE_LABELS - NEGATIVE_LABELS
    if invalid_labels:
        raise RecrushError(
            f"A label must be yes or no, 1 or 0, or true or false, got {min(invalid_labels)!r:.40}."
        )
    return np.array(
        [
            UNLABELED if label in MISSING_LABELS else int(label in POSITIVE_LABELS)
            for label in normalized
        ]
    )
