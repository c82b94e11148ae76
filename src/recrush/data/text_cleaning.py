"""Text normalization: removal of markup, case and whitespace differences."""

import hashlib
import html
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

# Every pattern stops at its next opening character or at a length bound, so matching is linear.
HIDDEN_HTML_PATTERN = re.compile(r"<(script|style)\b[^<>]*>[^<]*</\1>|<!--[^<]*?-->", re.IGNORECASE)
HTML_TAG_PATTERN = re.compile(r"<[/!?]?[A-Za-z][\w:-]*+(?:\s[^<>]*+|/)?>")
MARKDOWN_LINK_PATTERN = re.compile(r"\]\([^()\s]*+\)")
ANSI_COLOR_PATTERN = re.compile(r"\x1b\[[\d;]{0,30}m")
# In these scripts, each character counts as a word.
UNSPACED_SCRIPT_RANGES = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
TYPOGRAPHIC_REPLACEMENTS = [
    *((character, "'") for character in "‘’"),
    *((character, " ") for character in "“”„«»▁\x85\u2028\u2029"),
    *((character, "-") for character in "‐–—"),
    *((character, "") for character in "\xad\u200b\u2060\ufeff"),
]
SPACE_BYTES = bytes(range(32)) + b'\x7f"*_#`~<>|[]'
# Maps `SPACE_BYTES` to spaces and ASCII letters to lowercase.
_BYTE_TRANSLATION = bytes.maketrans(SPACE_BYTES, b" " * len(SPACE_BYTES)).lower()


def clean_text(text: str) -> bytes:
    """Return `text` as valid lowercase UTF-8 without markup.

    Repeated spaces are kept, because the tokenizer skips them faster.
    """
    if "<" in text:
        text = HTML_TAG_PATTERN.sub(" ", HIDDEN_HTML_PATTERN.sub(" ", text))
    if "&" in text:
        text = html.unescape(text)
    if "\x1b" in text:
        text = ANSI_COLOR_PATTERN.sub("", text)
    if "]" in text:
        text = MARKDOWN_LINK_PATTERN.sub(" ", text)
    if not text.isascii():
        for character, replacement in TYPOGRAPHIC_REPLACEMENTS:
            text = text.replace(character, replacement)
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text).lower()
    return text.encode(errors="ignore").translate(_BYTE_TRANSLATION)


def compute_text_fingerprints(cleaned_texts: Iterable[bytes]) -> np.ndarray:
    """Return a 64-bit hash of each text, ignoring its spaces."""
    digests = (hashlib.sha256(text.translate(None, b" ")).digest()[:8] for text in cleaned_texts)
    return np.frombuffer(b"".join(digests), "<u8")
