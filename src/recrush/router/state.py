"""The fitted state of a router."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recrush.calibration.false_accepts import NO_ESTIMATE_MESSAGE
from recrush.calibration.probabilities import compute_class_probabilities
from recrush.calibration.thresholds import EMPTY_ENERGY, MAX_REGULAR_ENERGY, compress_energies
from recrush.data.aliases import Label
from recrush.data.column_types import Column
from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.input_spec import InputSpec
from recrush.data.items import Items, Rows, Texts
from recrush.features.protocols import RowEncoder, SentenceEncoder, TextVectorizer
from recrush.features.table.encoder import TableEncoder
from recrush.inference.item_keys import compute_item_keys
from recrush.inference.networks.backend import NUMPY_BACKEND, Array, ArrayBackend
from recrush.inference.networks.gated import GatedAutoencoder
from recrush.inference.row_scorer import compute_log_energies, extract_cleaned_texts
from recrush.inference.text.class_network import ClassTextScorer
from recrush.io.arrow import to_arrow_column
from recrush.serialization.serializable import Serializable
from recrush.sieve.scores import Scores
from recrush.sieve.state import ScoringState
from recrush.utils.lazy_imports import pa

BLOCK_SIZE = 800  # items scored at a time, so that their vectors stay in the CPU cache
MIN_CLASS_LOGIT = -40  # A lower one could give a subnormal number, which is slow.


@dataclass(frozen=True)
class RouterCounts(Serializable, tag="router_counts"):
    """The number of training records, before sampling. Unlabeled ones were skipped."""

    labeled_count: int
    negative_count: int
    unlabeled_count: int


@dataclass(frozen=True)
class TextMixture(Serializable, tag="text_mixture"):
    """How the log energies of a row's text and of its other columns are combined.

    Their weighted mean ranks the classes. In a mean, a typical part hides an out-of-scope one, so
    all classes are then raised until the lowest is at least that of either part, plus its offset.

    Attributes:
        text_weight: The weight of the text, in (0, 1).
        empty_log_energy: That of an empty text under every class: the median of held-out texts.
        text_offset: Maps the log energies of texts to the scale of the mean.
        row_offset: The same for the other columns.
    """

    text_weight: float
    empty_log_energy: float
    text_offset: float
    row_offset: float

    def combine(
        self,
        text_log_energies: Array,
        is_empty: Array,
        row_log_energies: Array,
        backend: ArrayBackend = NUMPY_BACKEND,
    ) -> Array:
        """Return the log energies, shape (item, class). `is_empty` applies to the texts."""
        xp = backend.namespace
        text_log_energies = xp.where(is_empty[:, None], self.empty_log_energy, text_log_energies)
        means = self.text_weight * text_log_energies + (1 - self.text_weight) * row_log_energies
        lower_bounds = xp.maximum(
            xp.amin(text_log_energies, 1) + self.text_offset,
            xp.amin(row_log_energies, 1) + self.row_offset,
        )
        return means + (lower_bounds - xp.amin(means, 1)).clip(min=0)[:, None]


@dataclass(frozen=True, eq=False)
class RouterState(ScoringState, tag="router_state"):
    """Everything that `Router.fit` computes.

    Attributes:
        classes: The labels, in the order of the network's outputs.
        columns: The used columns, sorted by name. One text column for plain texts.
        table_encoder: Encodes the columns that are not texts. None if there are none.
        network: Computes an energy for each class from the output of `table_encoder`.
        inverse_temperature: Scales the log energies in the softmax over classes.
        accuracy: The accuracy of the nearest class on held-out items.
        counts: The sizes of the training inputs.
        text_scorer: Computes an energy for each class from an item's joined texts, if it has any.
        text_mixture: Set if there are both a `text_scorer` and a `network`.
        tfidf_encoder: In format 1, in place of `text_scorer`: encodes the texts as one vector.
        tfidf_column: The column name under which `table_encoder` takes that vector.
    """

    SCORE_COLUMNS = ("energy", "label", "nearest", "confidence", "probability", "keep")

    classes: list[Label]
    columns: list[Column]
    table_encoder: TableEncoder | None
    network: GatedAutoencoder | None
    inverse_temperature: float
    accuracy: float
    counts: RouterCounts
    text_scorer: ClassTextScorer | None = None
    text_mixture: TextMixture | None = None
    tfidf_encoder: TextVectorizer | None = None
    tfidf_column: str | None = None

    def __post_init__(self) -> None:
        """Raise `ValueError` unless the networks are complete and match the classes."""
        text_scorer = self.text_scorer
        if (
            not (text_scorer or self.network)
            or bool(self.network) != bool(self.table_encoder)
            or bool(self.text_mixture) != bool(text_scorer and self.network)
            or (text_scorer and text_scorer.class_count != len(self.classes))
        ):
            raise ValueError("its networks are incomplete, or do not match its classes")

    @property
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The encoder of texts, unless it is the built-in one."""
        if self.text_scorer:
            return self.text_scorer.term_model.featurizer.sentence_encoder
        return self.tfidf_encoder.sentence_encoder if self.tfidf_encoder else None

    @property
    def row_encoder(self) -> RowEncoder | None:
        """The autoencoder that encodes whole rows, if there is one."""
        return self.table_encoder.row_encoder if self.table_encoder else None

    @property
    def nullable_column_types(self) -> dict[str, pa.DataType]:
        """The Arrow type of each score column whose values can all be None."""
        return dict.fromkeys(("label", "nearest"), to_arrow_column(list(self.classes)).type)

    def compute_scores(self, items: Items) -> Scores:
        """Score items that `input_spec` extracted, holding class energies for one block only."""
        return self._compute_scores(items, with_confidence=True)

    def find_nearest_classes(self, items: Items) -> Scores:
        """Return `compute_scores` without the confidences, which is faster."""
        return self._compute_scores(items, with_confidence=False)

    def compute_class_energies(self, items: Items) -> np.ndarray:
        """Return the energy of each item under each class, shape (item_count, class_count)."""
        blocks = self._iter_log_energies(items)
        return np.concatenate([_compute_energies(*block) for block in blocks])

    def format_summary(self) -> str:
        """Return the training summary, the default threshold and its false accepts."""
        summary = super().format_summary()
        return summary if self.calibration.out_of_scope else f"{summary}\n{NO_ESTIMATE_MESSAGE}"

    def describe_training(self) -> str:
        """Return a summary of the training data and the held-out accuracy."""
        counts = self.counts
        inputs = f"Fitted {len(self.classes):,} classes on {counts.labeled_count:,} items"
        if counts.negative_count:
            inputs += f" and {counts.negative_count:,} negatives"
        if counts.unlabeled_count:
            inputs += f"; skipped {counts.unlabeled_count:,} with no label"
        accuracy = f"Held-out accuracy of the nearest class: {self.accuracy:.1%}."
        scorer = self.text_scorer
        limitations = scorer.term_model.featurizer.describe_limitations() if scorer else []
        return "\n".join([*self.input_spec.describe(), f"{inputs}.", *limitations, accuracy])

    def _compute_scores(self, items: Items, *, with_confidence: bool) -> Scores:
        blocks = []
        for log_energies, is_empty in self._iter_log_energies(items):
            confidences = None
            if self.network:
                class_energies = _compute_energies(log_energies, is_empty)
                indices, energies = class_energies.argmin(1), class_energies.min(1)
                if with_confidence:
                    probabilities = compute_class_probabilities(
                        class_energies, self.inverse_temperature
                    )
                    confidences = probabilities.max(1).round(6)
            else:
                # For texts, converting every class's energy would take a third of the time.
                indices = log_energies.argmin(1)
                energies = _compute_energies(
                    log_energies[np.arange(len(indices)), indices], is_empty
                )
                if with_confidence:
                    confidences = _compute_confidences(
                        log_energies, indices, is_empty, self.inverse_temperature
                    )
            blocks.append(
                Scores(energies, self._labels[np.where(is_empty, -1, indices)], confidences)
            )
        return Scores.concatenate(blocks)

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array([*self.classes, None], object)

    def _iter_log_energies(self, items: Items) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the log energies of at least one block, and which of its items are empty."""
        if self.text_scorer and not self.network:
            yield from self.text_scorer.iter_log_energies(self._extract_texts(items))
            return
        for indices in np.array_split(np.arange(len(items)), len(items) // BLOCK_SIZE + 1):
            block = items.take(indices)
            yield self._score_rows(block), compute_item_keys(block, self.columns) == 0

    def _score_rows(self, items: Items) -> np.ndarray:
        assert self.table_encoder is not None
        assert self.network is not None
        vector_columns = {}
        if self.tfidf_encoder is not None and self.tfidf_column is not None:
            vectors = self.tfidf_encoder.encode(self._extract_texts(items))
            vector_columns[self.tfidf_column] = vectors
        inputs = self.table_encoder.encode(_append_vector_columns(items, vector_columns))
        log_energies = compute_log_energies(self.network, inputs)
        if not (self.text_scorer and self.text_mixture):
            return log_energies
        blocks = self.text_scorer.iter_log_energies(self._extract_texts(items))
        text_log_energies, is_empty = map(np.concatenate, zip(*blocks, strict=True))
        return self.text_mixture.combine(text_log_energies, is_empty, log_energies)

    def _extract_texts(self, items: Items) -> list[bytes]:
        return extract_texts(items, self.input_spec, self.columns)


def _compute_energies(log_energies: np.ndarray, is_empty: np.ndarray) -> np.ndarray:
    energies = compress_energies(np.exp(log_energies, dtype=float))
    energies[is_empty] = EMPTY_ENERGY
    return energies


def _compute_confidences(
    log_energies: np.ndarray, indices: np.ndarray, is_empty: np.ndarray, inverse_temperature: float
) -> np.ndarray:
    """Return `compute_class_probabilities` at `indices`, in float32. Overwrite `log_energies`."""
    logits = np.exp(np.negative(log_energies, out=log_energies), out=log_energies)
    logits += 1 / MAX_REGULAR_ENERGY  # as in `compress_energies`
    np.log(logits, out=logits)
    logits -= logits[np.arange(len(indices)), indices, None]
    logits *= inverse_temperature
    logits[is_empty] = 0
    sums = np.exp(logits.clip(MIN_CLASS_LOGIT, 0, out=logits), out=logits).sum(1)
    return (1 / sums.astype(float)).round(6)


def extract_texts(items: Items, input_spec: InputSpec, columns: list[Column]) -> list[bytes]:
    """Return the cleaned text of each item. The text columns of a row are joined."""
    content = input_spec.select_content(items)
    if isinstance(content, Texts):
        return content.cleaned
    return extract_cleaned_texts(columns, content)


def _append_vector_columns(items: Items, vector_columns: dict[str, np.ndarray]) -> Rows:
    """Return rows that have the columns of `items`, if any, followed by `vector_columns`."""
    columns = {} if isinstance(items, Texts) else dict(items.columns)
    for name, vectors in vector_columns.items():
        columns[name] = ColumnValues.from_array(ValueKind.VECTORS, vectors)
    return Rows(len(items), columns)
