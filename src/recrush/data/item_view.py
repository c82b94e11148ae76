"""One item as Python values, for display and for annotation files."""

import math
from dataclasses import dataclass, field

from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.items import Items, Texts
from recrush.data.parsing.dates import SECONDS_PER_DAY
from recrush.io.arrow_values import convert_timestamp

type CellValue = str | float | list[float] | None


@dataclass(frozen=True)
class ItemView:
    """One item and its origin.

    Attributes:
        item: A collection of length 1.
        location: The file and position of its record, or the path of its own file.
        in_memory_images: The images that are not files, by column name.
    """

    item: Items
    location: str = ""
    in_memory_images: dict[str, object] = field(default_factory=dict)

    def get_values(self) -> dict[str, CellValue]:
        """Return the values by column name. An image is represented by its absolute path."""
        if isinstance(self.item, Texts):
            return {"text": self.item.texts[0]}
        return {name: get_first_value(values) for name, values in self.item.columns.items()}

    def get_images(self) -> dict[str, object]:
        """Return the images by column name, as arguments for `load_image_content`."""
        columns = {} if isinstance(self.item, Texts) else self.item.columns
        paths = {name: values.paths[0] for name, values in columns.items()}
        files = {name: path for name, path in paths.items() if isinstance(path, str)}
        return files | self.in_memory_images

    def format_summary(self, max_length: int = 200) -> str:
        """Return the scalar values on one line, or the location if there are none."""
        scalars = {
            name: format_value(value)
            for name, value in self.get_values().items()
            if not isinstance(value, list | None)
        }
        if len(scalars) > 1:
            summary = ", ".join(f"{name}: {value}" for name, value in scalars.items())
        else:
            summary = "".join(scalars.values())
        return shorten_text(summary, max_length) or self.location


def get_first_value(values: ColumnValues) -> CellValue:
    """Return the first cell, in a form that parses to the same value in every locale."""
    if ValueKind.DIGESTS in values.arrays:
        path = values.paths[0]
        return path if isinstance(path, str) else None
    if values.get_mask(ValueKind.VECTORS)[0]:
        vector: list[float] = values.vectors[0].tolist()
        return vector
    if values.get_mask(ValueKind.DAYS)[0]:
        nanoseconds = round(values.days[0] * SECONDS_PER_DAY) * 10**9
        return str(convert_timestamp(nanoseconds, None)).removesuffix(" 00:00:00")
    string: str | None = values.strings[0]
    number = float(values.numbers[0])
    return string or (None if math.isnan(number) else number)


def format_value(value: object) -> str:
    """Format a cell value for display."""
    if isinstance(value, float):
        return f"{value:.15g}" if value.is_integer() else f"{value:.7g}"
    return "empty" if value is None else str(value)


def shorten_text(text: str, max_length: int) -> str:
    """Return `text` on one line, without control characters, in at most `max_length` characters."""
    prefix = text[: 4 * max_length]
    line = "".join(character for character in " ".join(prefix.split()) if character.isprintable())
    if len(line) <= max_length and len(prefix) == len(text):
        return line
    return line[: max_length - 3] + "..."
