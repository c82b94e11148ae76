"""The HTML pages of a search: the interactive report, and a printable page for each suspect."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from recrush.io.documents.document import DocumentError
from recrush.io.writers.columns import format_cell
from recrush.reuse.outputs import OutputFile, iter_file_stems
from recrush.reuse.records import DocumentKey, Match, Summary
from recrush.reuse.spans import Span
from recrush.utils.html import render_page

# In characters. Of a longer text, only the matches and this much context are shown.
MAX_FULL_TEXT_LENGTH = 100_000
CONTEXT_LENGTH = 1500


class _Segment(NamedTuple):
    """A part of a text that is entirely inside or outside each match."""

    offset: int
    text: str


class _HighlightedSegment(NamedTuple):
    text: str
    css_class: str | None  # None outside all matches.
    match_numbers: list[int]  # Of the matches that start here, from 1.


class _SourceEntry(NamedTuple):
    """An item in a printable page's list of sources."""

    name: str
    excerpt: str
    description: str
    suspect_location: str
    source_location: str


def render_report(
    matches: Sequence[Match],
    summaries: Sequence[Summary],
    texts: Mapping[DocumentKey, str],
    *,
    headline: str,
    source_count: int,
    suspect_problems: Sequence[DocumentError],
    source_problems: Sequence[DocumentError],
) -> str:
    """Return the report. It contains each text once, split wherever a match starts or ends."""
    spans_by_key = defaultdict[DocumentKey, list[Span]](list)
    for match in matches:
        spans_by_key[True, match.suspect].append(Span(match.suspect_start, match.suspect_end))
        source_span = Span(match.source_start, match.source_end)
        spans_by_key[match.source_is_suspect, match.source].append(source_span)
    text_indices = {key: index for index, key in enumerate(spans_by_key)}
    data = {
        "texts": [list(_iter_segments(texts[key], spans)) for key, spans in spans_by_key.items()],
        "matches": [_convert_match_to_json(match, text_indices) for match in matches],
    }
    return _render_template(
        "report",
        headline=headline,
        source_count=source_count,
        rows=[(summary, text_indices.get((True, summary.document))) for summary in summaries],
        suspect_problems=suspect_problems,
        source_problems=source_problems,
        has_matches=bool(matches),
        data=data,
    )


def iter_printable_pages(
    matches: Sequence[Match], summaries: Sequence[Summary], texts: Mapping[DocumentKey, str]
) -> Iterator[OutputFile]:
    """Yield a page for each suspect."""
    matches_by_suspect = defaultdict(list)
    for match in matches:
        matches_by_suspect[match.suspect].append(match)
    stems = iter_file_stems(summary.document for summary in summaries)
    for stem, summary in zip(stems, summaries, strict=True):
        suspect_matches = matches_by_suspect[summary.document]
        text = texts.get((True, summary.document), "")
        page = _render_template(
            "printable",
            summary=summary,
            segments=list(_iter_highlighted_segments(text, suspect_matches)),
            sources=list(_iter_source_entries(suspect_matches)),
        )
        yield OutputFile(f"{stem}.html", page)


def _render_template(name: str, **values: object) -> str:
    page = render_page("recrush.reuse", f"pages/{name}", "pages/report", **values)
    return format_cell(page)  # It replaces lone surrogates, which UTF-8 cannot encode.


def _convert_match_to_json(
    match: Match, text_indices: Mapping[DocumentKey, int]
) -> dict[str, object]:
    """Return what report.js needs to display `match`."""
    return {
        "suspect": {
            "textIndex": text_indices[True, match.suspect],
            "start": match.suspect_start,
            "end": match.suspect_end,
            "location": _describe_location(match.suspect_page, match.suspect_paragraph),
        },
        "source": {
            "textIndex": text_indices[match.source_is_suspect, match.source],
            "start": match.source_start,
            "end": match.source_end,
            "location": _describe_location(match.source_page, match.source_paragraph),
        },
        "sourceName": match.source,
        "cssClass": _get_css_class(match),
        "description": _describe_match(match),
    }


def _iter_source_entries(matches: Sequence[Match]) -> Iterator[_SourceEntry]:
    """Yield an entry per match. Another suspect is only a number, since its text may name it."""
    suspect_numbers: dict[str, int] = {}
    for match in matches:
        if match.source_is_suspect:
            number = suspect_numbers.setdefault(match.source, len(suspect_numbers) + 1)
            name = f"another document in this batch ({number})"
            excerpt = ""
            source_location = ""
        else:
            name = match.source
            excerpt = _truncate_middle(match.source_text)
            source_location = _describe_location(match.source_page, match.source_paragraph)
        suspect_location = _describe_location(match.suspect_page, match.suspect_paragraph)
        yield _SourceEntry(name, excerpt, _describe_match(match), suspect_location, source_location)


def _iter_highlighted_segments(
    text: str, matches: Sequence[Match]
) -> Iterator[_HighlightedSegment]:
    """Split a suspect's text. Where matches overlap, the one that starts last sets the style."""
    spans = [Span(match.suspect_start, match.suspect_end) for match in matches]
    indices_by_start = defaultdict(list)
    for index, span in enumerate(spans):
        indices_by_start[span.start].append(index)
    active_indices: list[int] = []
    for segment in _iter_segments(text, spans):
        starting_indices = indices_by_start[segment.offset]
        active_indices = [
            index
            for index in active_indices + starting_indices
            if spans[index].end > segment.offset
        ]
        css_class = _get_css_class(matches[active_indices[-1]]) if active_indices else None
        match_numbers = [index + 1 for index in starting_indices]
        yield _HighlightedSegment(segment.text, css_class, match_numbers)


def _iter_segments(text: str, spans: Sequence[Span]) -> Iterator[_Segment]:
    """Split `text` at the bounds of `spans`. In a long text, truncate the unmatched segments."""
    bounds = sorted({0, len(text), *(bound for span in spans for bound in span)})
    max_end_by_start = dict(sorted(spans))
    covered_end = 0
    for start, end in pairwise(bounds):
        covered_end = max(covered_end, max_end_by_start.get(start, 0))
        is_shown_in_full = len(text) <= MAX_FULL_TEXT_LENGTH or start < covered_end
        segment_text = text[start:end]
        yield _Segment(start, segment_text if is_shown_in_full else _truncate_middle(segment_text))


def _truncate_middle(text: str) -> str:
    if len(text) <= 3 * CONTEXT_LENGTH:
        return text
    placeholder = f"[… {len(text) - 2 * CONTEXT_LENGTH:,} characters …]"
    return f"{text[:CONTEXT_LENGTH]}\n\n{placeholder}\n\n{text[-CONTEXT_LENGTH:]}"


def _get_css_class(match: Match) -> str:
    return "cited" if match.quoted or match.bibliography else match.kind


def _describe_match(match: Match) -> str:
    labels: list[str] = [match.kind]
    if match.quoted:
        labels.append("quoted")
    if match.bibliography:
        labels.append("bibliography")
    return ", ".join([*labels, f"similarity {match.score:.2f}"])


def _describe_location(page_number: int | None, paragraph_number: int | None) -> str:
    if page_number:
        return f"page {page_number}"
    return f"paragraph {paragraph_number}" if paragraph_number else ""
