"""The extracted text of a document, with its page or paragraph numbers."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from operator import itemgetter
from typing import NamedTuple, Self

from recrush.serialization.serializable import Serializable

MAX_CHARACTER_COUNT = 20_000_000


class DocumentError(NamedTuple):
    """Why a document, or a part of it, was not compared. It is reported, never raised.

    Attributes:
        document: The id of the document.
        reason: Display text that follows the id, such as "is a damaged PDF".
    """

    document: str
    reason: str

    def __str__(self) -> str:
        """Return the id and the reason as one clause."""
        return f"{self.document} {self.reason}"


class LocationUnit(StrEnum):
    """What the location numbers of a document count."""

    PAGE = "page"
    PARAGRAPH = "paragraph"


class TextBlock(NamedTuple):
    """A piece of extracted text, including the whitespace that separates it from its neighbor."""

    text: str
    location_number: int = 0  # The page or paragraph, from 1.
    is_quotation: bool = False


@dataclass(frozen=True)
class Document(Serializable, tag="document"):
    """The text of one file or record.

    Attributes:
        id: The name that matches and errors refer to.
        text: The extracted text. All character offsets refer to it.
        path_hash: A hash of the file's real path, or "" for a record or an in-memory text.
        location_unit: The unit of `locations`, or None if the format has none.
        locations: (offset, number) for each offset at which the page or paragraph changes.
        quotation_spans: (start, end) for each span that the layout marks as a quotation.
        extraction_warning: Display text about parts that could not be read, or "".
    """

    id: str
    text: str
    path_hash: str = ""
    location_unit: LocationUnit | None = None
    locations: list[tuple[int, int]] = field(default_factory=list)
    quotation_spans: list[tuple[int, int]] = field(default_factory=list)
    extraction_warning: str = ""

    @classmethod
    def from_blocks(
        cls,
        blocks: Iterable[TextBlock],
        location_unit: LocationUnit | None = None,
        extraction_warning: str = "",
    ) -> Self:
        """Concatenate `blocks` into a document whose id is empty."""
        texts = []
        locations: list[tuple[int, int]] = []
        quotation_spans = []
        offset = 0
        previous_number = None
        for block in blocks:
            if location_unit is not None and block.location_number != previous_number:
                locations.append((offset, block.location_number))
                previous_number = block.location_number
            if block.is_quotation:
                quotation_spans.append((offset, offset + len(block.text)))
            texts.append(block.text)
            offset += len(block.text)
            check_character_count(offset)
        return cls(
            id="",
            text="".join(texts),
            location_unit=location_unit,
            locations=locations,
            quotation_spans=quotation_spans,
            extraction_warning=extraction_warning,
        )

    def get_location_number(self, offset: int, unit: LocationUnit) -> int | None:
        """Return the page or paragraph at `offset`, or None if the document lacks that `unit`."""
        preceding_count = bisect_right(self.locations, offset, key=itemgetter(0))
        if unit is not self.location_unit or preceding_count == 0:
            return None
        _, number = self.locations[preceding_count - 1]
        return number


def check_character_count(character_count: int) -> None:
    """Raise `ValueError` if a document of `character_count` characters is too long."""
    if character_count > MAX_CHARACTER_COUNT:
        raise ValueError(f"exceeds the limit of {MAX_CHARACTER_COUNT:,} characters")
