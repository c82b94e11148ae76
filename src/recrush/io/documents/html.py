"""Extraction of the visible text of an HTML page."""

from html.parser import HTMLParser
from typing import override

from recrush.io.documents.document import Document, TextBlock

_HIDDEN_TAGS = frozenset({"script", "style", "title", "template", "noscript"})
_QUOTATION_TAGS = frozenset({"blockquote", "q"})
_INLINE_TAG_NAMES = (
    "a abbr b bdi bdo big cite code del em font i img ins kbd mark q s samp small "
    "span strike strong sub sup time tt u var wbr"
)
_INLINE_TAGS = frozenset(_INLINE_TAG_NAMES.split())


def read_html(markup: str) -> Document:
    """Return the visible text of `markup`, with a blank line between block elements."""
    parser = _VisibleTextParser()
    # The extra tag flushes the last text. `close` would too, but takes quadratic time on
    # unterminated tags, which browsers also drop.
    parser.feed(f"{markup} <p>")
    return Document.from_blocks(parser.blocks)


class _VisibleTextParser(HTMLParser):
    """Collects text blocks and collapses whitespace as a browser does."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[TextBlock] = []
        self._hidden_depth = 0
        self._quotation_depth = 0
        self._pending_separator = ""

    @override
    def parse_marked_section(self, i: int, report: int = 1) -> int:
        """Skip a section such as `<![if x]>`. The base class raises on some of them."""
        return self.parse_bogus_comment(i)

    @override
    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._handle_tag(tag, depth_change=1)

    @override
    def handle_endtag(self, tag: str) -> None:
        self._handle_tag(tag, depth_change=-1)

    @override
    def handle_data(self, data: str) -> None:
        if self._hidden_depth or not data:
            return
        if data[0].isspace() and not self._pending_separator:
            self._pending_separator = " "
        text = " ".join(data.split())
        if not text:
            return
        separator = self._pending_separator if self.blocks else ""
        self.blocks.append(TextBlock(separator + text, is_quotation=self._quotation_depth > 0))
        self._pending_separator = " " if data[-1].isspace() else ""

    def _handle_tag(self, tag: str, depth_change: int) -> None:
        if tag in _HIDDEN_TAGS:
            self._hidden_depth = max(0, self._hidden_depth + depth_change)
        if tag in _QUOTATION_TAGS:
            self._quotation_depth = max(0, self._quotation_depth + depth_change)
        if tag not in _INLINE_TAGS:
            is_single_break = tag == "br" and "\n" not in self._pending_separator
            self._pending_separator = "\n" if is_single_break else "\n\n"
