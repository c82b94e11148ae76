"""Splitting UTF-8 text at word boundaries."""

from collections.abc import Iterator


def find_boundary(text: bytes, offset: int, max_distance: int) -> int:
    """Return the last space within `max_distance` before `offset`, or else a character start."""
    if offset >= len(text):
        return len(text)
    space_offset = text.rfind(b" ", max(offset - max_distance, 0) + 1, offset + 1)
    if space_offset > 0:
        return space_offset
    while offset and text[offset] & 0xC0 == 0x80:  # a UTF-8 continuation byte
        offset -= 1
    return offset


def split_into_chunks(text: bytes, max_bytes: int) -> Iterator[bytes]:
    """Yield chunks of UTF-8 `text` of at most `max_bytes`, split between words where possible."""
    start = 0
    while start < len(text):
        end = find_boundary(text, start + max_bytes, max_bytes // 2)
        yield text[start:end]
        start = end
