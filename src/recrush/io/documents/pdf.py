"""Extraction of the text of a PDF, with PDFium."""

import math
import re
import sys

import pypdfium2 as pdfium

from recrush.io.documents.document import Document, LocationUnit, check_character_count
from recrush.io.documents.pdf_layout import TextLine, arrange_in_reading_order

MAX_PAGE_COUNT = 10_000
MAX_PAGE_CHARACTER_COUNT = 1_000_000

# A page is a scan if it has fewer characters than this and images cover more than this fraction.
_SCAN_MAX_CHARACTER_COUNT = 100
_SCAN_MIN_IMAGE_FRACTION = 0.3
_MAX_LISTED_PAGE_COUNT = 20

# Two words are on one line within these distances, in line heights.
_MAX_WORD_GAP = 0.9
_MAX_BASELINE_SHIFT = 0.6

_LINE_END_HYPHEN = "\ufffe"  # PDFium's replacement for a hyphen at the end of a line.
_WORD_PATTERN = re.compile(rf"[^\s{_LINE_END_HYPHEN}]+{_LINE_END_HYPHEN}?")


def read_pdf(content: bytes) -> Document:
    """Return the text of a PDF in reading order.

    Running headers are dropped and footnotes move to the end, so that neither splits a sentence.

    Raises:
        ValueError: If the file is invalid, encrypted, has no text layer or exceeds a size limit.
    """
    try:
        pages, scanned_page_numbers = _extract_pages(content)
    except pdfium.PdfiumError as error:
        if "password" in str(error).lower():
            raise ValueError("is password-protected") from None
        raise ValueError("is a damaged PDF") from None
    if not any(pages) or len(scanned_page_numbers) == len(pages):
        raise ValueError("has no text layer; if it is a scan, run OCR on it")
    return Document.from_blocks(
        arrange_in_reading_order(pages),
        LocationUnit.PAGE,
        _describe_scanned_pages(scanned_page_numbers),
    )


def _extract_pages(content: bytes) -> tuple[list[list[TextLine]], list[int]]:
    """Return the lines of each page, and the numbers of the pages that are scans."""
    pages = []
    scanned_page_numbers = []
    total_character_count = 0
    with pdfium.PdfDocument(content) as pdf:
        if len(pdf) > MAX_PAGE_COUNT:
            raise ValueError(f"exceeds the limit of {MAX_PAGE_COUNT:,} pages")
        for page_number, page in enumerate(pdf, 1):
            lines = _extract_lines(page.get_textpage())
            pages.append(lines)
            character_count = sum(len(line.text) for line in lines)
            if character_count < _SCAN_MAX_CHARACTER_COUNT and _is_covered_by_images(page):
                scanned_page_numbers.append(page_number)
            total_character_count += character_count
            check_character_count(total_character_count)
            page.close()
    return pages, scanned_page_numbers


def _describe_scanned_pages(page_numbers: list[int]) -> str:
    if not page_numbers:
        return ""
    listing = ", ".join(map(str, page_numbers[:_MAX_LISTED_PAGE_COUNT]))
    if len(page_numbers) > _MAX_LISTED_PAGE_COUNT:
        listing += " and more"
    return f"has scanned pages, which were not compared: {listing}"


def _is_covered_by_images(page: pdfium.PdfPage) -> bool:
    image_boxes = [
        image.get_bounds() for image in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])
    ]
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in image_boxes)
    return area > _SCAN_MIN_IMAGE_FRACTION * page.get_width() * page.get_height()


def _extract_lines(page: pdfium.PdfTextPage) -> list[TextLine]:
    """Group the words of `page` into lines.

    PDFium's own lines join all text at one height, across columns. These end at a wide gap.
    """
    character_count = page.count_chars()
    if character_count > MAX_PAGE_CHARACTER_COUNT:
        raise ValueError(f"has a page over the limit of {MAX_PAGE_CHARACTER_COUNT:,} characters")
    text = _extract_text(page, character_count)
    middle_index = character_count // 2
    if character_count and _is_rotated(page, middle_index):
        # The layout analysis assumes horizontal text, so a rotated page becomes one line.
        joined_text = " ".join(text.replace(_LINE_END_HYPHEN, "").split())
        height = max(pdfium.raw.FPDFText_GetFontSize(page.raw, middle_index), 1)
        line = TextLine(joined_text, left=0, right=1, bottom=0, height=height)
        return [line] if joined_text else []

    lines: list[TextLine] = []
    for match in _WORD_PATTERN.finditer(text):
        word = _measure_word(page, match)
        if lines and _is_on_line(word, lines[-1]):
            lines[-1] = _append_word(word, lines[-1])
        else:
            lines.append(word)
    return lines


def _extract_text(page: pdfium.PdfTextPage, character_count: int) -> str:
    """Return the text of `page`, such that its offsets are PDFium's character indices."""
    text = page.get_text_range()
    if len(text) == character_count:
        return text
    code_points = (
        pdfium.raw.FPDFText_GetUnicode(page.raw, index) for index in range(character_count)
    )
    text = "".join(chr(min(code_point, sys.maxunicode)) for code_point in code_points)
    return text.replace("\x02", _LINE_END_HYPHEN)


def _is_rotated(page: pdfium.PdfTextPage, character_index: int) -> bool:
    return abs(math.sin(pdfium.raw.FPDFText_GetCharAngle(page.raw, character_index))) > 0.5


def _measure_word(page: pdfium.PdfTextPage, match: re.Match[str]) -> TextLine:
    """Return the word in `match` with its bounding box."""
    first_left, bottom, first_right, top = page.get_charbox(match.start(), loose=True)
    last_left, _, last_right, _ = page.get_charbox(match.end() - 1, loose=True)
    return TextLine(
        match.group().replace(_LINE_END_HYPHEN, "-"),
        left=min(first_left, last_left),
        right=max(first_right, last_right),
        bottom=bottom,
        height=max(top - bottom, 1),
    )


def _is_on_line(word: TextLine, line: TextLine) -> bool:
    baseline_shift = abs(word.bottom - line.bottom)
    gap = max(word.left - line.right, line.left - word.right)
    return (
        baseline_shift < _MAX_BASELINE_SHIFT * max(word.height, line.height)
        and gap < _MAX_WORD_GAP * word.height
    )


def _append_word(word: TextLine, line: TextLine) -> TextLine:
    # The longer text sets the baseline and the height, so that a footnote marker does not.
    longer = word if len(word.text) > len(line.text) else line
    return TextLine(
        f"{line.text} {word.text}",
        left=min(word.left, line.left),
        right=max(word.right, line.right),
        bottom=longer.bottom,
        height=longer.height,
    )
