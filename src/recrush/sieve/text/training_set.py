"""The texts that a sieve trains on: the inputs, at matched lengths, and synthetic texts."""

from dataclasses import dataclass

import numpy as np

from recrush.calibration.probabilities import compute_quantile_ranks
from recrush.features.text.chunks import find_boundary
from recrush.features.text.corpus_features import PretrainedTable
from recrush.features.text.synthetic import generate_random_texts
from recrush.inference.roles import Role

MAX_TOTAL_BYTES = 16 << 20  # above this, training uses windows of the longest texts
# With a higher ratio of median lengths, a model would learn the length instead of the content.
MAX_LENGTH_RATIO = 1.6
MAX_WINDOWS_PER_POSITIVE = 4
MAX_POSITIVE_WINDOW_COUNT = 1000  # in total, unless there are more positives than this
MIN_SPAN_BYTES = 8
MAX_WORD_BYTES = 20
SYNTHETIC_COUNT = 1000  # minus the number of real negatives and unlabeled texts
MIN_SYNTHETIC_COUNT = 100


@dataclass(frozen=True)
class TrainingSet:
    """The input texts in order, then windows of some of them, then synthetic texts.

    Attributes:
        texts: The cleaned texts.
        roles: Each text's role.
        source_indices: The input text that each text is, or is derived from.
        is_train: False for an input text that its windows replace in training.
        input_count: The number of input texts.
        has_matched_lengths: Whether one class was shortened to the lengths of the other.
    """

    texts: list[bytes]
    roles: np.ndarray
    source_indices: np.ndarray
    is_train: np.ndarray
    input_count: int
    has_matched_lengths: bool

    @property
    def independent_indices(self) -> np.ndarray:
        """For each input text, the first training text that it is the source of."""
        train_indices = np.flatnonzero(self.is_train)
        _, first_positions = np.unique(self.source_indices[train_indices], return_index=True)
        return train_indices[first_positions]


def build_training_set(
    texts: list[bytes], roles: np.ndarray, table: PretrainedTable | None, rng: np.random.Generator
) -> TrainingSet:
    """Append windows of the cleaned input `texts` where necessary, and synthetic texts."""
    is_positive = roles == Role.POSITIVE
    lengths = np.array([len(text) for text in texts])
    budget_lengths = _limit_total_length(lengths)
    matched_lengths = _match_length_distributions(lengths, is_positive)
    target_lengths = np.minimum(budget_lengths, matched_lengths)

    # A few long positives give several windows each, and are also included whole: the positives
    # among the unlabeled texts may have either length.
    max_windows = np.clip(
        MAX_POSITIVE_WINDOW_COUNT // is_positive.sum(), 1, MAX_WINDOWS_PER_POSITIVE
    )
    window_counts = np.clip(lengths // target_lengths, 1, np.where(is_positive, max_windows, 1))
    window_sources = np.arange(len(texts)).repeat(window_counts * (target_lengths < lengths))
    windows = [_sample_window(texts[index], target_lengths[index], rng) for index in window_sources]
    is_whole_train = np.where(is_positive, budget_lengths, target_lengths) == lengths

    synthetic_count = max(SYNTHETIC_COUNT - int((~is_positive).sum()), MIN_SYNTHETIC_COUNT)
    template_indices = rng.choice(np.flatnonzero(is_positive), synthetic_count)
    templates = [texts[index] for index in template_indices]
    all_texts = texts + windows + generate_random_texts(templates, table, rng)
    source_indices = np.concatenate([np.arange(len(texts)), window_sources, template_indices])
    return TrainingSet(
        texts=all_texts,
        roles=np.concatenate(
            [roles, roles[window_sources], np.full(synthetic_count, Role.SYNTHETIC)]
        ),
        source_indices=source_indices,
        is_train=np.append(is_whole_train, np.ones(len(all_texts) - len(texts), bool)),
        input_count=len(texts),
        has_matched_lengths=bool((matched_lengths < lengths).any()),
    )


def _match_length_distributions(lengths: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Give the class with much longer texts the lengths of the other, quantile by quantile."""
    matched_lengths = lengths.copy()
    if is_positive.all():
        return matched_lengths
    for mask in (is_positive, ~is_positive):
        if np.median(lengths[mask]) > MAX_LENGTH_RATIO * np.median(lengths[~mask]):
            ranks = compute_quantile_ranks(lengths[mask])
            matched_lengths[mask] = np.minimum(lengths[mask], np.quantile(lengths[~mask], ranks))
    return matched_lengths


def _limit_total_length(lengths: np.ndarray) -> np.ndarray:
    """Clip `lengths` at the highest limit that keeps their sum within `MAX_TOTAL_BYTES`."""
    sorted_lengths = np.sort(lengths)
    remaining_bytes = MAX_TOTAL_BYTES - sorted_lengths.cumsum() + sorted_lengths
    remaining_counts = np.arange(len(lengths), 0, -1)
    return np.minimum(lengths, (remaining_bytes // remaining_counts).max())


def _sample_window(text: bytes, length: int, rng: np.random.Generator) -> bytes:
    """Return a random span between the first and last words, which hide that it was shortened."""
    if length >= len(text):
        return text
    first_word, _, _ = text[:MAX_WORD_BYTES].partition(b" ")
    _, _, last_word = text[-MAX_WORD_BYTES:].rpartition(b" ")
    inner_text = text[len(first_word) : len(text) - len(last_word)]
    span = _sample_span(inner_text, length - len(first_word) - len(last_word), rng)
    return _drop_invalid_utf8(b" ".join([first_word, span, last_word]))


def _sample_span(text: bytes, length: int, rng: np.random.Generator) -> bytes:
    length = max(length, MIN_SPAN_BYTES)
    offset = int(rng.integers(max(len(text) - length, 0) + 1))
    start = find_boundary(text, offset, MAX_WORD_BYTES)
    end = find_boundary(text, offset + length, MAX_WORD_BYTES)
    return text[start:end]


def _drop_invalid_utf8(text: bytes) -> bytes:
    return text.decode(errors="ignore").encode()
