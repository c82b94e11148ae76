"""Conversion of one suspect's alignments to its matches and its summary."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recrush.io.documents.document import LocationUnit
from recrush.reuse.corpus import TokenizedDocument
from recrush.reuse.exclusions import compute_bibliography_mask, compute_quotation_mask
from recrush.reuse.records import Match, Summary
from recrush.reuse.spans import Alignment, MatchKind, Span

# The fractions of a match's words from which it is flagged.
MIN_QUOTED_FRACTION = 0.8
MIN_BIBLIOGRAPHY_FRACTION = 0.5
# In an unflagged match, quotations are the suspect's own if they exceed the source's by this much.
MIN_EXTRA_QUOTED_FRACTION = 0.1

# Trailing accents, invisible characters and sentence-final punctuation.
_PASSAGE_END_PATTERN = re.compile(r"[\u0300-\u036f\xad\u200b-\u200f\u2060]*[.!?…。！？]*")


@dataclass(frozen=True)
class AlignedSource:
    """A source with all its alignments to one suspect."""

    source: TokenizedDocument
    is_suspect: bool
    alignments: list[Alignment]

    @cached_property
    def quotation_mask(self) -> np.ndarray:
        """Whether each word of the source is in a quotation."""
        return compute_quotation_mask(self.source)


class SuspectResult(NamedTuple):
    """The matches of one suspect, in their order in it, and their summary."""

    matches: list[Match]
    summary: Summary


def build_suspect_result(suspect: TokenizedDocument, sources: list[AlignedSource]) -> SuspectResult:
    """Create the matches of `suspect`, and count its reused words."""
    word_count = suspect.tokens.word_count
    language = "+".join(suspect.languages)
    if not sources:  # The common case, which needs no search for quotations.
        summary = Summary(
            suspect.document.id,
            reused=0.0,
            verbatim=0.0,
            reworded=0.0,
            translated=0.0,
            quoted=0.0,
            words=word_count,
            language=language,
        )
        return SuspectResult([], summary)

    is_matched = np.zeros(word_count, bool)
    reused_masks = {kind: np.zeros(word_count, bool) for kind in MatchKind}
    reused_counts = Counter[str]()  # By source id.
    matches = []
    is_quoted = compute_quotation_mask(suspect)
    is_bibliography = compute_bibliography_mask(suspect)
    alignments = [(alignment, source) for source in sources for alignment in source.alignments]
    for alignment, source in sorted(alignments, key=lambda item: item[0]):
        words = alignment.words.suspect_span.to_slice()
        quoted_fraction = float(is_quoted[words].mean())
        is_reused = ~is_bibliography[words]
        if _has_added_quotation(quoted_fraction, alignment, source):
            is_reused &= ~is_quoted[words]
        is_matched[words] = True
        reused_masks[alignment.kind][words] |= is_reused
        reused_counts[source.source.document.id] += int(is_reused.sum())
        match = _create_match(
            suspect,
            source,
            alignment,
            is_quoted=quoted_fraction >= MIN_QUOTED_FRACTION,
            is_bibliography=bool(is_bibliography[words].mean() > MIN_BIBLIOGRAPHY_FRACTION),
        )
        matches.append(match)

    is_verbatim = reused_masks[MatchKind.VERBATIM]
    is_reworded = reused_masks[MatchKind.REWORDED] & ~is_verbatim
    is_translated = reused_masks[MatchKind.TRANSLATED] & ~is_verbatim & ~is_reworded
    is_reused = is_verbatim | is_reworded | is_translated
    summary = Summary(
        document=suspect.document.id,
        reused=_compute_fraction(is_reused),
        verbatim=_compute_fraction(is_verbatim),
        reworded=_compute_fraction(is_reworded),
        translated=_compute_fraction(is_translated),
        quoted=_compute_fraction(is_matched & ~is_reused),
        words=word_count,
        matches=len(matches),
        main_source=reused_counts.most_common(1)[0][0] if reused_counts.total() else None,
        language=language,
    )
    return SuspectResult(matches, summary)


def _has_added_quotation(
    quoted_fraction: float, alignment: Alignment, source: AlignedSource
) -> bool:
    """Return whether the suspect added quotation marks, rather than copying the source's."""
    if quoted_fraction == 0:
        return False
    if quoted_fraction >= MIN_QUOTED_FRACTION:
        return True
    source_fraction = source.quotation_mask[alignment.words.source_span.to_slice()].mean()
    return quoted_fraction > source_fraction + MIN_EXTRA_QUOTED_FRACTION


def _create_match(
    suspect: TokenizedDocument,
    source: AlignedSource,
    alignment: Alignment,
    *,
    is_quoted: bool,
    is_bibliography: bool,
) -> Match:
    suspect_document = suspect.document
    source_document = source.source.document
    suspect_span = _find_character_span(suspect, alignment.words.suspect_span)
    source_span = _find_character_span(source.source, alignment.words.source_span)
    page = LocationUnit.PAGE
    paragraph = LocationUnit.PARAGRAPH
    return Match(
        suspect=suspect_document.id,
        source=source_document.id,
        suspect_start=suspect_span.start,
        suspect_end=suspect_span.end,
        source_start=source_span.start,
        source_end=source_span.end,
        score=round(alignment.similarity, 3),
        kind=alignment.kind.value,
        quoted=is_quoted,
        bibliography=is_bibliography,
        source_is_suspect=source.is_suspect,
        suspect_page=suspect_document.get_location_number(suspect_span.start, page),
        source_page=source_document.get_location_number(source_span.start, page),
        suspect_paragraph=suspect_document.get_location_number(suspect_span.start, paragraph),
        source_paragraph=source_document.get_location_number(source_span.start, paragraph),
        suspect_text=suspect_document.text[suspect_span.to_slice()],
        source_text=source_document.text[source_span.to_slice()],
    )


def _find_character_span(tokenized: TokenizedDocument, words: Span) -> Span:
    """Return the offsets of `words`, including the punctuation that ends them."""
    span = tokenized.tokens.to_character_span(words)
    suffix = _PASSAGE_END_PATTERN.match(tokenized.document.text, span.end)
    return Span(span.start, suffix.end()) if suffix else span


def _compute_fraction(mask: np.ndarray) -> float:
    return round(int(mask.sum()) / len(mask), 4)
