"""Copies of an item that each have one part removed or replaced."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from recrush.data.column_types import Column, ColumnType
from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.image_embedding import ImageEmbedder
from recrush.data.item_view import format_value, get_first_value
from recrush.data.items import Rows
from recrush.io.images import load_image_content
from recrush.serialization.serializable import Serializable

type Span = tuple[int, int]  # start and end, in characters
type Box = tuple[float, float, float, float]  # left, top, right and bottom, from 0 to 1

MAX_TEXT_PERTURBATIONS = 120
MAX_TOTAL_CHARACTERS = 4_000_000  # in all perturbations of one text
GRID_SIZE = 4
BASELINE_QUANTILES = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95)
BASELINE_CATEGORY_COUNT = 6
MAX_BASELINE_COLUMNS = 500

# In scripts without spaces (Thai, Lao, Chinese, Japanese), two characters count as a word.
_WORD_PATTERN = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0eff\u3040-\u9fff]+")
_PUNCTUATION = "\"'“”‘’()[]{}.,;:!?"


@dataclass(frozen=True)
class Perturbation:
    """The part of an item that was changed. The attributes are those of `Attribution`."""

    part: str
    spans: tuple[Span, ...] = ()
    box: Box | None = None
    expected: str | None = None


@dataclass(frozen=True)
class ColumnBaseline(Serializable, tag="column_baseline"):
    """Typical values of one column among the positives.

    Attributes:
        kind: Whether `numbers` contains numbers or days.
        numbers: The numeric form of each value, or NaN.
        strings: The text form of each value, or None.
    """

    kind: ValueKind
    numbers: np.ndarray
    strings: list[str | None]

    @classmethod
    def fit(cls, column: Column, values: ColumnValues) -> Self | None:
        """Select quantiles or the most frequent categories. Return None if there are neither."""
        if column.type in (ColumnType.CATEGORY, ColumnType.BOOLEAN):
            _, first_indices, counts = np.unique(
                values.compute_fingerprints(), return_index=True, return_counts=True
            )
            order = np.argsort(-counts, kind="stable")[:BASELINE_CATEGORY_COUNT]
            frequent = values.take(first_indices[order])
            return cls(ValueKind.NUMBERS, frequent.numbers.astype(float), frequent.strings.tolist())
        if column.type not in (ColumnType.NUMBER, ColumnType.DATE):
            return None
        kind = ValueKind.DAYS if column.type == ColumnType.DATE else ValueKind.NUMBERS
        numbers = values.get_array(kind)
        numbers = numbers[np.isfinite(numbers)]
        if not len(numbers):
            return None
        quantiles = np.unique(np.quantile(numbers, BASELINE_QUANTILES, method="nearest"))
        return cls(kind, quantiles, [None] * len(quantiles))

    def to_column_values(self) -> ColumnValues:
        """Return the values as the cells of a column."""
        arrays = {self.kind: self.numbers, ValueKind.STRINGS: np.array(self.strings, object)}
        return ColumnValues(len(self.strings), arrays)


def requires_baseline(column: Column) -> bool:
    """Return whether perturbing a cell of `column` means replacing it with typical values."""
    return column.type not in (ColumnType.TEXT, ColumnType.IMAGE, ColumnType.VECTOR)


def fit_baselines(columns: list[Column], positives: Rows) -> list[ColumnBaseline | None]:
    """Return a baseline for each of `columns`, or none at all for a very wide table."""
    if len(columns) > MAX_BASELINE_COLUMNS:
        return [None] * len(columns)
    return [ColumnBaseline.fit(column, positives.columns[column.name]) for column in columns]


def remove_words(text: str) -> tuple[list[Perturbation], list[str]]:
    """Return `text` without each distinct word, or without each passage if it is long."""
    span_groups = _group_word_spans(text)
    if len(span_groups) < 2:
        return [], []
    perturbations = []
    for spans in span_groups:
        start, end = spans[0]
        part = text[start:end]
        perturbations.append(Perturbation(part.strip(_PUNCTUATION) or part, tuple(spans)))
    return perturbations, [_remove_spans(text, spans) for spans in span_groups]


def _group_word_spans(text: str) -> list[list[Span]]:
    """Return the occurrences of each distinct word, or equal passages if those are too many."""
    spans = [match.span() for match in _WORD_PATTERN.finditer(text)]
    spans_by_word: dict[str, list[Span]] = {}
    for start, end in spans:
        word = text[start:end]
        normalized_word = word.strip(_PUNCTUATION).casefold() or word
        spans_by_word.setdefault(normalized_word, []).append((start, end))
    max_count = max(2, min(MAX_TEXT_PERTURBATIONS, MAX_TOTAL_CHARACTERS // max(len(text), 1)))
    if len(spans_by_word) <= max_count:
        return list(spans_by_word.values())
    passage_length = math.ceil(len(spans) / max_count)
    passages = []
    for index in range(0, len(spans), passage_length):
        start, _ = spans[index]
        _, end = spans[min(index + passage_length, len(spans)) - 1]
        passages.append([(start, end)])
    return passages


def _remove_spans(text: str, spans: list[Span]) -> str:
    segments = []
    position = 0
    for start, end in spans:
        segments.append(text[position:start])
        position = end
    return " ".join([*segments, text[position:]])


def occlude_regions(
    image: object, encoder: ImageEmbedder
) -> tuple[list[Perturbation], ColumnValues]:
    """Embed `image` with each cell of a grid filled with the mean color of the other cells."""
    pixels = encoder.decode(load_image_content(image, Path()))  # (y, x, RGB)
    y_edges, x_edges = np.linspace(0, pixels.shape[:2], GRID_SIZE + 1).round().astype(int).T
    perturbations = []
    occluded_images = []
    for row, column in np.ndindex(GRID_SIZE, GRID_SIZE):
        mask = np.zeros(pixels.shape[:2], bool)
        mask[y_edges[row] : y_edges[row + 1], x_edges[column] : x_edges[column + 1]] = True
        mean_color = (pixels[~mask].sum(0) / max((~mask).sum(), 1)).astype(np.uint8)
        occluded_images.append(np.where(mask[..., None], mean_color, pixels))
        box = (column / GRID_SIZE, row / GRID_SIZE, (column + 1) / GRID_SIZE, (row + 1) / GRID_SIZE)
        part = f"row {row + 1}, column {column + 1} of {GRID_SIZE} by {GRID_SIZE}"
        perturbations.append(Perturbation(part, box=box))
    embeddings, _ = encoder.embed(occluded_images, Path())
    return perturbations, embeddings


def substitute_baseline(
    column_name: str, cell: ColumnValues, baseline: ColumnBaseline
) -> tuple[list[Perturbation], ColumnValues]:
    """Return each value of `baseline` as a replacement for `cell`."""
    replacements = baseline.to_column_values()
    part = f"{column_name} = {format_value(get_first_value(cell))}"
    perturbations = []
    for index in range(replacements.size):
        value = get_first_value(replacements.take(np.array([index])))
        perturbations.append(Perturbation(part, expected=format_value(value)))
    return perturbations, replacements


def build_perturbed_rows(row: Rows, replacements: dict[str, ColumnValues]) -> Rows:
    """Return `row`, followed by one copy for each replacement cell, column by column."""
    row_count = 1 + sum(values.size for values in replacements.values())
    original_indices = np.zeros(row_count, int)
    columns = {}
    start = 1
    for name, values in replacements.items():
        indices = original_indices.copy()
        indices[start : start + values.size] = 1 + np.arange(values.size)
        columns[name] = ColumnValues.concatenate([row.columns[name], values]).take(indices)
        start += values.size
    for name, values in row.columns.items():
        if name not in replacements:
            columns[name] = values.take(original_indices)
    return Rows(row_count, columns)
