"""The options that override the detection of a file's format and dialect."""

from dataclasses import dataclass
from enum import StrEnum

from recrush.errors import RecrushError


class Quoting(StrEnum):
    """The meaning of a double quote in a CSV or TSV file."""

    MINIMAL = "minimal"  # A cell may be enclosed in quotes, as in RFC 4180.
    NONE = "none"  # A quote is an ordinary character, and each line is one row.


@dataclass(frozen=True)
class ReadOptions:
    """The user's instructions for reading files. An attribute that is None is detected.

    Attributes:
        format: The name of the format, overriding the extension.
        sheet: The worksheet of an Excel workbook.
        encoding: The text encoding.
        columns: Column names that the user gave, which help to detect a header.
        header: Whether a CSV file, a TSV file or a worksheet has a header.
        quoting: The quoting of a CSV or TSV file.
    """

    format: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    columns: tuple[str, ...] = ()
    header: bool | None = None
    quoting: Quoting | None = None

    def __post_init__(self) -> None:
        """Check that `encoding` is a text encoding."""
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise RecrushError(
                f"Unknown encoding {self.encoding!r}. Use a Python codec name, such as utf-8 or "
                "cp1252."
            ) from None
