"""Selection of a document reader by a file's extension and content."""

import os
import re
from dataclasses import replace
from pathlib import Path

from recrush.io.documents.document import Document, DocumentError, check_character_count
from recrush.io.documents.docx import read_docx
from recrush.io.documents.html import read_html
from recrush.io.readers.decoding import is_mostly_utf8
from recrush.io.readers.text import decode_text, read_file_bytes
from recrush.io.sources import is_image_name
from recrush.utils.hashing import hash_bytes

_HTML_START_PATTERN = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)", re.IGNORECASE)
# The magic numbers of ZIP (.odt), OLE (.doc) and RTF.
_UNSUPPORTED_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")


def read_document(document_id: str, path: Path, encoding: str | None) -> Document | DocumentError:
    """Return the document in the file at `path`, or the reason why it cannot be read."""
    try:
        path_hash = compute_path_hash(path)
        return replace(_extract_document(path, encoding), id=document_id, path_hash=path_hash)
    except UnicodeError:
        reason = "cannot be decoded; specify its encoding with --encoding"
    except RecursionError:
        reason = "is nested too deeply"
    except OSError as error:
        reason = f"cannot be read: {error.strerror or error}"
    except ValueError as error:
        reason = str(error)
    return DocumentError(document_id, reason)


def compute_path_hash(path: Path) -> str:
    """Return the `Document.path_hash` of the file at `path`."""
    return f"{hash_bytes(os.fsencode(os.path.realpath(path))):x}"


def _extract_document(path: Path, encoding: str | None) -> Document:
    if is_image_name(path):
        raise ValueError("is an image; run OCR on it")
    content = read_file_bytes(path)
    extension = path.suffix.lower()
    if extension == ".pdf" or content.startswith(b"%PDF-"):
        # PDFium is loaded only if there is a PDF.
        from recrush.io.documents.pdf import read_pdf

        return read_pdf(content)
    is_word_archive = content.startswith(b"PK") and b"word/document" in content
    if extension in (".docx", ".docm") or is_word_archive:
        return read_docx(content)
    if content.startswith(_UNSUPPORTED_SIGNATURES):
        raise ValueError("has an unsupported format; save it as docx, PDF or text")
    text, warning = _decode_document(content, encoding)
    if extension in (".html", ".htm", ".xhtml") or _HTML_START_PATTERN.match(text):
        return replace(read_html(text), extraction_warning=warning)
    check_character_count(len(text))
    return Document(id="", text=text, extraction_warning=warning)


def _decode_document(content: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the text and a warning. A few corrupt bytes do not exempt a document from checks."""
    try:
        return decode_text(content, encoding), ""
    except UnicodeDecodeError as error:
        if error.encoding != "utf-8" or not is_mostly_utf8(content):
            raise
        text = decode_text(content, encoding, errors="replace")
        return text, "has bytes that are not valid UTF-8; the rest of it was compared"
