"""PAN's text alignment metric (Potthast et al., 2010)."""

from collections import defaultdict
from math import log2
from typing import NamedTuple, Self

from recrush.reuse.records import Match


class Case(NamedTuple):
    """A true or detected passage, as character offsets in a suspect and in a source."""

    suspect: str
    source: str
    suspect_start: int
    suspect_end: int
    source_start: int
    source_end: int

    @classmethod
    def from_match(cls, match: Match) -> Self:
        return cls(**{field: getattr(match, field) for field in cls._fields})

    @property
    def document_pair(self) -> tuple[str, str]:
        return self.suspect, self.source

    @property
    def suspect_span(self) -> range:
        return range(self.suspect_start, self.suspect_end)

    @property
    def source_span(self) -> range:
        return range(self.source_start, self.source_end)


def compute_plagdet(true_cases: list[Case], detections: list[Case]) -> dict[str, float]:
    """Return plagdet and its three components."""
    recall, granularity = _compute_coverage(true_cases, detections)
    precision, _ = _compute_coverage(detections, true_cases)
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    score = f1 / log2(1 + granularity) if true_cases or detections else 1.0
    return {"plagdet": score, "precision": precision, "recall": recall, "granularity": granularity}


def group_by_document_pair(cases: list[Case]) -> defaultdict[tuple[str, str], list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[case.document_pair].append(case)
    return groups


def _compute_coverage(targets: list[Case], covering_cases: list[Case]) -> tuple[float, float]:
    """Return the mean covered fraction of `targets`, and the mean overlap count of covered ones.

    A covering case counts only if it overlaps the target in both documents.
    """
    cases_by_pair = group_by_document_pair(covering_cases)
    covered_fractions = []
    overlap_counts = []
    for target in targets:
        suspect_offsets = set()
        source_offsets = set()
        overlap_count = 0
        for case in cases_by_pair[target.document_pair]:
            suspect_overlap = _intersect_spans(target.suspect_span, case.suspect_span)
            source_overlap = _intersect_spans(target.source_span, case.source_span)
            if suspect_overlap and source_overlap:
                suspect_offsets.update(suspect_overlap)
                source_offsets.update(source_overlap)
                overlap_count += 1
        length = len(target.suspect_span) + len(target.source_span)
        covered_fractions.append((len(suspect_offsets) + len(source_offsets)) / length)
        if overlap_count:
            overlap_counts.append(overlap_count)
    coverage = sum(covered_fractions) / len(targets) if targets else 0.0
    granularity = sum(overlap_counts) / len(overlap_counts) if overlap_counts else 1.0
    return coverage, granularity


def _intersect_spans(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))
