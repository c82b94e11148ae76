"""Extraction of the text of a .docx file."""

import io
import itertools
import zlib
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring
from zipfile import BadZipFile, ZipFile

from recrush.io.documents.document import Document, LocationUnit, TextBlock

# The limits apply to one XML part of the archive, after decompression.
MAX_PART_BYTES = 200 << 20
MAX_PART_TAG_COUNT = 10_000_000

_NOTE_PART_NAMES = ("word/footnotes.xml", "word/endnotes.xml")
_TEXT_BY_TAG = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Deleted and moved text, the second copy of a text box, and the tab stops of a paragraph.
_SKIPPED_TAGS = ("del", "moveFrom", "Fallback", "pPr")
_QUOTATION_STYLE_KEYWORDS = ("quot", "zitat")


class _PartTooLargeError(ValueError):
    """An XML part exceeds a size limit."""


def read_docx(content: bytes) -> Document:
    """Return the paragraphs of a .docx file followed by its notes, without headers and footers.

    A note gets the number of the paragraph that references it.

    Raises:
        ValueError: If the file is invalid or exceeds a size limit.
    """
    body, *note_parts = _parse_parts(content)
    body_reader = _ParagraphReader()
    blocks = list(body_reader.iter_paragraphs(body))
    for note in itertools.chain.from_iterable(note_parts):
        reference = (f"{_get_local_tag(note)}Reference", _get_attribute(note, "id"))
        if paragraph_number := body_reader.paragraph_by_reference.get(reference):
            for block in _ParagraphReader().iter_paragraphs(note):
                blocks.append(block._replace(location_number=paragraph_number))
    return Document.from_blocks(blocks, LocationUnit.PARAGRAPH)


def _parse_parts(content: bytes) -> list[Element]:
    """Return the XML root of the main document, then those of the note parts that exist."""
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            names = archive.namelist()
            body_name = min(name for name in names if name.startswith("word/document"))
            note_names = [name for name in _NOTE_PART_NAMES if name in names]
            return [_parse_part(archive, name) for name in [body_name, *note_names]]
    except _PartTooLargeError:
        raise
    except BadZipFile, ParseError, zlib.error, EOFError, RuntimeError, ValueError:
        raise ValueError("is damaged, encrypted, or not a docx file") from None


def _parse_part(archive: ZipFile, name: str) -> Element:
    if archive.getinfo(name).file_size > MAX_PART_BYTES:
        raise _PartTooLargeError(f"exceeds the limit of {MAX_PART_BYTES >> 20} MB uncompressed")
    xml = archive.read(name)
    if xml.count(b"<") > MAX_PART_TAG_COUNT:
        raise _PartTooLargeError(f"exceeds the limit of {MAX_PART_TAG_COUNT:,} XML tags")
    return fromstring(xml)


class _ParagraphReader:
    """Numbers paragraphs, and records which paragraph references each footnote or endnote."""

    def __init__(self) -> None:
        self.paragraph_by_reference: dict[tuple[str, str], int] = {}  # Keys are (tag, note id).
        self._paragraph_count = 0

    def iter_paragraphs(self, element: Element) -> Iterator[TextBlock]:
        """Yield the paragraphs below `element` that are not blank, in document order."""
        for child in element:
            tag = _get_local_tag(child)
            if tag == "p":
                self._paragraph_count += 1
                text = "".join(self._iter_texts(child))
                if text.strip():
                    is_quotation = _has_quotation_style(child)
                    yield TextBlock(f"{text}\n\n", self._paragraph_count, is_quotation)
            if tag not in _SKIPPED_TAGS:
                yield from self.iter_paragraphs(child)

    def _iter_texts(self, element: Element) -> Iterator[str]:
        """Yield the visible text of the current paragraph, without that of nested paragraphs."""
        for child in element:
            tag = _get_local_tag(child)
            if tag.endswith("noteReference"):
                reference = (tag, _get_attribute(child, "id"))
                self.paragraph_by_reference[reference] = self._paragraph_count
            elif tag == "t":
                yield child.text or ""
            elif tag in _TEXT_BY_TAG:
                yield _TEXT_BY_TAG[tag]
            elif tag != "p" and tag not in _SKIPPED_TAGS and not _is_hidden(child):
                yield from self._iter_texts(child)


def _has_quotation_style(paragraph: Element) -> bool:
    styles = paragraph.iterfind("{*}pPr/{*}pStyle")
    style_names = [_get_attribute(style, "val").lower() for style in styles]
    return any(keyword in name for name in style_names for keyword in _QUOTATION_STYLE_KEYWORDS)


def _is_hidden(element: Element) -> bool:
    vanish = element.find("{*}rPr/{*}vanish")
    return vanish is not None and _get_attribute(vanish, "val") not in ("0", "false")


def _get_local_tag(element: Element) -> str:
    """Return the tag of `element` without its namespace."""
    return element.tag.rpartition("}")[2]


def _get_attribute(element: Element, local_name: str) -> str:
    """Return the attribute `local_name` of any namespace, or ""."""
    return next((value for key, value in element.items() if key.endswith(f"}}{local_name}")), "")
