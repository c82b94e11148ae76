"""Selection of a text encoding, and transcoding to UTF-8."""

import codecs
from collections.abc import Iterator
from itertools import chain

UNDECODABLE_REASON = "holds bytes that are not valid text; name the file's encoding with --encoding"
# chardet's confidence in a correct encoding is about 0.1 for one sentence, and 0.5 for a page.
_MIN_CONFIDENCE = 0.05
# Spreadsheets save in this encoding by default, and chardet's confidence in a table is always low.
_DEFAULT_LEGACY_ENCODING = "cp1252"
# The encodings whose bytes can also be valid UTF-8.
_UTF8_LOOKALIKE_PREFIXES = ("utf-16", "utf-32", "iso2022")

# Bytes that are invalid in an encoding become invalid UTF-8, so that only their record is bad.
_INVALID_BYTE_HANDLER = "recrush-invalid-byte"
codecs.register_error(_INVALID_BYTE_HANDLER, lambda error: ("\udcff", error.end))


class UncertainEncodingError(ValueError):
    """The confidence in a detected encoding is too low. The message follows the file's name."""


def detect_encoding(head: bytes) -> str:
    """Return the encoding of a file that starts with `head`. Corrupt UTF-8 is still UTF-8.

    Raises:
        UncertainEncodingError: If chardet's confidence is too low.
    """
    if head.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    is_utf8 = is_mostly_utf8(head)
    if is_utf8 and b"\0" not in head and b"\x1b" not in head:
        return "utf-8"
    import chardet

    result = chardet.detect(
        head,
        encoding_era=chardet.EncodingEra.ALL & ~chardet.EncodingEra.MAINFRAME,
        max_bytes=len(head),
        prefer_superset=True,
        compat_names=False,
        no_match_encoding=None,
    )
    encoding = codecs.lookup(result["encoding"] or "utf-8").name
    if encoding == "utf-8" or (is_utf8 and not encoding.startswith(_UTF8_LOOKALIKE_PREFIXES)):
        return "utf-8"
    if result["confidence"] < _MIN_CONFIDENCE and encoding != _DEFAULT_LEGACY_ENCODING:
        raise UncertainEncodingError(
            "is not valid UTF-8, and its encoding is uncertain; name it with --encoding, such as "
            + " or ".join(dict.fromkeys([_DEFAULT_LEGACY_ENCODING, encoding]))
        )
    return encoding


def is_mostly_utf8(data: bytes) -> bool:
    """Return whether `data` has at least as many multibyte UTF-8 characters as invalid ones.

    chardet rules UTF-8 out at the first invalid byte, and has no option that tolerates one.
    """
    try:
        codecs.utf_8_decode(data, None, False)  # The last character may be incomplete.
    except UnicodeDecodeError:
        valid_text = data.decode(errors="ignore")
        invalid_count = len(data.decode(errors="replace")) - len(valid_text)
        return len(valid_text) - len(valid_text.encode("ascii", "ignore")) >= invalid_count
    return True


def transcode_to_utf8(buffers: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Convert consecutive `buffers` from `encoding` to UTF-8."""
    decoder = codecs.getincrementaldecoder(encoding)(_INVALID_BYTE_HANDLER)
    for buffer in chain(buffers, [b""]):
        yield decoder.decode(buffer, final=not buffer).encode(errors="surrogateescape")
