"""Spans of words or sentences, and alignments between those of a suspect and a source."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

_MAX_OVERLAP_FRACTION = 0.3


class MatchKind(StrEnum):
    """How a passage was reused, from the most literal to the least."""

    VERBATIM = "verbatim"
    REWORDED = "reworded"
    TRANSLATED = "translated"


class Span(NamedTuple):
    """A half-open range of characters, words or sentences."""

    start: int
    end: int

    def to_slice(self) -> slice:
        """Return the range as a slice."""
        return slice(self.start, self.end)


class SpanPair(NamedTuple):
    """A span of a suspect and a span of a source, both in words or both in sentences.

    The unit of `score` depends on the aligner: matching words, nats or standard deviations.
    """

    suspect_start: int
    suspect_end: int
    source_start: int
    source_end: int
    score: float = 0.0

    @classmethod
    def from_spans(cls, suspect_span: Span, source_span: Span, score: float = 0.0) -> SpanPair:
        """Pair two spans."""
        return cls(*suspect_span, *source_span, score)

    @property
    def suspect_span(self) -> Span:
        """The span in the suspect."""
        return Span(self.suspect_start, self.suspect_end)

    @property
    def source_span(self) -> Span:
        """The span in the source."""
        return Span(self.source_start, self.source_end)

    @property
    def suspect_length(self) -> int:
        """The length of the span in the suspect."""
        return self.suspect_end - self.suspect_start

    @property
    def source_length(self) -> int:
        """The length of the span in the source."""
        return self.source_end - self.source_start

    @property
    def min_length(self) -> int:
        """The length of the shorter span."""
        return min(self.suspect_length, self.source_length)

    @property
    def max_length(self) -> int:
        """The length of the longer span."""
        return max(self.suspect_length, self.source_length)

    def merge_with(self, other: SpanPair) -> SpanPair:
        """Return the smallest pair that covers both, with the sum of their scores."""
        return SpanPair(
            min(self.suspect_start, other.suspect_start),
            max(self.suspect_end, other.suspect_end),
            min(self.source_start, other.source_start),
            max(self.source_end, other.source_end),
            self.score + other.score,
        )

    def compute_suspect_overlap(self, other: SpanPair) -> int:
        """Return the overlap of the suspect spans. A negative value is the gap between them."""
        end = min(self.suspect_end, other.suspect_end)
        return end - max(self.suspect_start, other.suspect_start)

    def compute_source_overlap(self, other: SpanPair) -> int:
        """Return the overlap of the source spans. A negative value is the gap between them."""
        return min(self.source_end, other.source_end) - max(self.source_start, other.source_start)


class Alignment(NamedTuple):
    """A reused passage, in words. Alignments sort by their position in the suspect."""

    words: SpanPair
    kind: MatchKind
    similarity: float


def sort_longest_first(alignments: Iterable[Alignment]) -> list[Alignment]:
    """Sort by descending length in the suspect."""
    return sorted(alignments, key=lambda alignment: -alignment.words.suspect_length)


def remove_overlaps(alignments: Sequence[Alignment]) -> list[Alignment]:
    """Drop alignments that earlier ones overlap too much, and sort the rest by position."""
    word_count = max((alignment.words.suspect_end for alignment in alignments), default=0)
    is_covered = np.zeros(word_count, bool)
    selected = []
    for alignment in alignments:
        word_slice = alignment.words.suspect_span.to_slice()
        if is_covered[word_slice].mean() < _MAX_OVERLAP_FRACTION:
            is_covered[word_slice] = True
            selected.append(alignment)
    return sorted(selected)
