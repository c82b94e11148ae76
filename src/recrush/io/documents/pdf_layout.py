"""Layout analysis of PDF pages: running headers, columns, footnotes and paragraphs."""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from statistics import median
from typing import NamedTuple

from recrush.io.documents.document import TextBlock

_MIN_BODY_HEIGHT_RATIO = 0.9  # Relative to the median line height. Footnotes are smaller.
_CHARACTERS_PER_WEIGHT = 20  # A line's weight in that median grows by 1 per this many characters.

_HEADER_ROW_HEIGHT = 4  # In points. Baselines are rounded to multiples of it.
_HEADER_ROW_COUNT = 2  # At the top of a page, and at the bottom.

_MIN_COLUMN_LINE_COUNT = 3
_MIN_COLUMN_WIDTH_FRACTION = 0.15  # Of the width of the region that is being split.
_MAX_SPLIT_DEPTH = 3
_GUTTER_CANDIDATE_COUNT = 6
_GUTTER_OFFSET = 2  # In points, to the left of a column's edge.

# Distances between consecutive baselines, in line heights.
_MIN_PARAGRAPH_SPACING = 2.0
_MAX_SAME_ROW_SPACING = 0.5
_MAX_PARAGRAPH_HEIGHT_CHANGE = 0.15


class TextLine(NamedTuple):
    """Text with its bounding box in points. The y axis points up."""

    text: str
    left: float
    right: float
    bottom: float
    height: float


class _PageLine(NamedTuple):
    line: TextLine
    page_number: int


class _HeaderKey(NamedTuple):
    """What a running header has in common on all pages."""

    letters: str
    row: int


class _ColumnSplit(NamedTuple):
    side_by_side_line_count: int
    regions: list[list[TextLine]]  # In reading order.


def arrange_in_reading_order(pages: list[list[TextLine]]) -> list[TextBlock]:
    """Return the body text column by column, then the footnotes, without running headers."""
    median_height = median(
        line.height
        for lines in pages
        for line in lines
        for _ in range(1 + len(line.text) // _CHARACTERS_PER_WEIGHT)
    )
    min_body_height = _MIN_BODY_HEIGHT_RATIO * median_height
    body = []
    footnotes = []
    for page_number, lines in enumerate(_remove_running_headers(pages), 1):
        for column in _split_columns(lines, _MAX_SPLIT_DEPTH):
            body_bottom = min(
                (line.bottom for line in column if line.height >= min_body_height),
                default=-math.inf,
            )
            for line in column:
                if line.bottom < body_bottom:
                    footnotes.append(_PageLine(line, page_number))
                else:
                    body.append(_PageLine(line, page_number))
    return [*_iter_blocks(body), *_iter_blocks(footnotes)]


def _remove_running_headers(pages: list[list[TextLine]]) -> list[list[TextLine]]:
    """Drop lines at a page's top or bottom that have no letters or recur on other pages."""
    edge_lines_by_page = [_find_edge_lines(lines) for lines in pages]
    page_counts = Counter(
        key for edge_lines in edge_lines_by_page for key in set(edge_lines.values())
    )
    min_page_count = min(3, max(2, len(pages) // 2))
    filtered_pages = []
    for lines, edge_lines in zip(pages, edge_lines_by_page, strict=True):
        headers = {
            line
            for line, key in edge_lines.items()
            if page_counts[key] >= min_page_count or not key.letters
        }
        # If most lines recur, the page is a duplicate, and they are not headers.
        if 2 * len(headers) > len(lines) + 1:
            filtered_pages.append(lines)
        else:
            filtered_pages.append([line for line in lines if line not in headers])
    return filtered_pages


def _find_edge_lines(lines: list[TextLine]) -> dict[TextLine, _HeaderKey]:
    """Return the lines in the first and last rows of a page, each with its key."""
    rows = [round(line.bottom / _HEADER_ROW_HEIGHT) for line in lines]
    distinct_rows = sorted(set(rows))
    edge_rows = distinct_rows[:_HEADER_ROW_COUNT] + distinct_rows[-_HEADER_ROW_COUNT:]
    return {
        line: _HeaderKey(re.sub(r"[\d\W]+", "", line.text), row)
        for line, row in zip(lines, rows, strict=True)
        if row in edge_rows
    }


def _split_columns(lines: list[TextLine], remaining_depth: int) -> list[list[TextLine]]:
    """Split a region recursively at the gutter that has the most lines on both sides."""
    if remaining_depth == 0:
        return [lines]
    left_edges = Counter(round(line.left) for line in lines).most_common(_GUTTER_CANDIDATE_COUNT)
    splits = [
        _split_at_gutter(lines, left - _GUTTER_OFFSET)
        for left, line_count in left_edges
        if line_count >= _MIN_COLUMN_LINE_COUNT
    ]
    best_split = max(splits, key=lambda split: split.side_by_side_line_count, default=None)
    if best_split is None or best_split.side_by_side_line_count == 0:
        return [lines]
    return [
        column
        for region in best_split.regions
        for column in _split_columns(region, remaining_depth - 1)
    ]


def _split_at_gutter(lines: list[TextLine], gutter: float) -> _ColumnSplit:
    """Split at the x coordinate `gutter`. A line that crosses it ends the columns above it."""
    # Negated, so that ascending order is top to bottom.
    crossing_positions = sorted(-line.bottom for line in lines if line.left < gutter < line.right)
    bands = defaultdict[int, list[TextLine]](list)
    for line in lines:
        bands[bisect_left(crossing_positions, -line.bottom - line.height / 2)].append(line)

    width = max(line.right for line in lines) - min(line.left for line in lines)
    min_line_width = _MIN_COLUMN_WIDTH_FRACTION * width
    side_by_side_line_count = 0
    regions: list[list[TextLine]] = [[]]
    for _, band in sorted(bands.items()):
        left_lines = [line for line in band if line.right <= gutter]
        right_lines = [line for line in band if line.left >= gutter]
        line_count = min(
            sum(line.right - line.left > min_line_width for line in column)
            for column in (left_lines, right_lines)
        )
        if line_count >= _MIN_COLUMN_LINE_COUNT:
            crossing_lines = [line for line in band if line.left < gutter < line.right]
            regions += [left_lines, right_lines, crossing_lines]
            side_by_side_line_count += line_count
        else:
            regions[-1] += band
    return _ColumnSplit(side_by_side_line_count, [region for region in regions if region])


def _iter_blocks(page_lines: list[_PageLine]) -> Iterator[TextBlock]:
    for current, following in zip_longest(page_lines, page_lines[1:]):
        separator = "\n\n" if following is None else _select_separator(current, following)
        yield TextBlock(current.line.text + separator, current.page_number)


def _select_separator(current: _PageLine, following: _PageLine) -> str:
    """Return a space within a row, a newline within a paragraph, or else a blank line."""
    if abs(following.line.height / current.line.height - 1) > _MAX_PARAGRAPH_HEIGHT_CHANGE:
        return "\n\n"
    if current.page_number != following.page_number:
        return "\n"
    spacing = (current.line.bottom - following.line.bottom) / current.line.height
    if spacing > _MIN_PARAGRAPH_SPACING:
        return "\n\n"
    return " " if abs(spacing) < _MAX_SAME_ROW_SPACING else "\n"
