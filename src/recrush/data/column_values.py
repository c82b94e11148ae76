"""Column values, independent of their storage format: "1,5", 1.5 and Decimal("1.5") are equal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from recrush.data.parsing.dates import SECONDS_PER_DAY, convert_numbers_to_days
from recrush.io.fields import normalize_value
from recrush.utils.hashing import hash_bytes, hash_rows, mix_hashes


class ValueKind(StrEnum):
    """An interpretation of a column's cells."""

    NUMBERS = "numbers"  # float64
    DAYS = "days"  # float64 days since 1970
    STRINGS = "strings"  # objects: str or None
    VECTORS = "vectors"  # floats, shape (size, dimension)
    DIGESTS = "digests"  # uint64 content hashes, such as those of images
    PATHS = "paths"  # objects: the absolute path of an image file, or None


_MISSING_VALUES: dict[ValueKind, object] = {
    ValueKind.STRINGS: None,
    ValueKind.DIGESTS: np.uint64(0),
}


@dataclass(frozen=True)
class LocaleFormat:
    """The conventions that resolve ambiguous numbers and dates. None means unknown."""

    decimal_comma: bool | None = None
    day_first: bool | None = None

    def with_defaults(self, defaults: LocaleFormat) -> LocaleFormat:
        """Return a copy whose unknown conventions are those of `defaults`."""
        return LocaleFormat(
            defaults.decimal_comma if self.decimal_comma is None else self.decimal_comma,
            defaults.day_first if self.day_first is None else self.day_first,
        )


@dataclass(frozen=True)
class ColumnValues:
    """Every interpretation of one column's cells.

    Attributes:
        size: The number of cells.
        arrays: One array per kind that applies to at least one cell. A cell that is not of that
            kind is NaN, None among strings, or 0 among digests.
        detected_format: The conventions that the cells themselves indicate.
        has_ambiguous_dates: Whether day and month could not be distinguished.
    """

    size: int
    arrays: dict[ValueKind, np.ndarray] = field(default_factory=dict)
    detected_format: LocaleFormat = field(default_factory=LocaleFormat)
    has_ambiguous_dates: bool = False

    @classmethod
    def from_array(cls, kind: ValueKind, array: np.ndarray) -> ColumnValues:
        """Return a column that has only the interpretation `kind`."""
        return cls(len(array), {kind: array})

    @classmethod
    def concatenate(cls, parts: Sequence[ColumnValues]) -> ColumnValues:
        """Join `parts`. Vectors that are shorter than the longest become missing."""
        dimension = max(part.dimension for part in parts)

        def get_part_array(part: ColumnValues, kind: ValueKind) -> np.ndarray:
            if kind == ValueKind.VECTORS and part.dimension != dimension:
                return np.full((part.size, dimension), np.nan, np.float32)
            return part.get_array(kind)

        kinds = dict.fromkeys(kind for part in parts for kind in part.arrays)
        return cls(
            sum(part.size for part in parts),
            {
                kind: np.concatenate([get_part_array(part, kind) for part in parts])
                for kind in kinds
            },
            has_ambiguous_dates=any(part.has_ambiguous_dates for part in parts),
        )

    @property
    def numbers(self) -> np.ndarray:
        """The cells as numbers, or NaN."""
        return self.get_array(ValueKind.NUMBERS)

    @property
    def days(self) -> np.ndarray:
        """The cells as days since 1970, or NaN."""
        return self.get_array(ValueKind.DAYS)

    @property
    def strings(self) -> np.ndarray:
        """The cells as strings, or None."""
        return self.get_array(ValueKind.STRINGS)

    @property
    def vectors(self) -> np.ndarray:
        """The cells as vectors, or NaN. The shape is (size,) if `dimension` is 0."""
        return self.get_array(ValueKind.VECTORS)

    @property
    def digests(self) -> np.ndarray:
        """The content hashes of the cells, or 0."""
        return self.get_array(ValueKind.DIGESTS)

    @property
    def paths(self) -> np.ndarray:
        """The absolute paths of the image files. Any other cell is not a string."""
        return self.get_array(ValueKind.PATHS)

    @property
    def dimension(self) -> int:
        """The length of the vectors, or 0 if there are none."""
        vectors = self.arrays.get(ValueKind.VECTORS)
        return 0 if vectors is None else vectors.shape[1]

    def get_array(self, kind: ValueKind) -> np.ndarray:
        """Return the array of `kind`, with every cell missing if the column has none."""
        if kind in self.arrays:
            return self.arrays[kind]
        return np.full(self.size, _MISSING_VALUES.get(kind, np.nan))

    def get_mask(self, kind: ValueKind) -> np.ndarray:
        """Return which cells have a value of `kind`."""
        array = self.arrays.get(kind)
        if array is None:
            return np.zeros(self.size, bool)
        if kind == ValueKind.STRINGS:
            return array.astype(bool)
        if kind != ValueKind.VECTORS:
            return ~np.isnan(array)
        # The first element decides most rows, which avoids a scan of the whole matrix.
        mask = ~np.isnan(array[:, 0])
        mask[~mask] = ~np.isnan(array[~mask]).all(1)
        return mask

    def get_filled_mask(self) -> np.ndarray:
        """Return which cells are not empty."""
        return (
            self.get_mask(ValueKind.NUMBERS)
            | self.get_mask(ValueKind.DAYS)
            | self.get_mask(ValueKind.STRINGS)
            | self.get_mask(ValueKind.VECTORS)
        )

    def with_numeric_dates(self) -> ColumnValues:
        """Return a copy with Excel serial numbers, YYYYMMDD and Unix times also read as dates."""
        if ValueKind.NUMBERS not in self.arrays:
            return self
        numeric_days = convert_numbers_to_days(self.numbers)
        days = np.where(self.get_mask(ValueKind.DAYS), self.days, numeric_days)
        return replace(self, arrays=self.arrays | {ValueKind.DAYS: days})

    def clear_values(self, indices: list[int]) -> ColumnValues:
        """Return a copy in which the cells at `indices` are empty."""
        arrays = {kind: array.copy() for kind, array in self.arrays.items()}
        for kind, array in arrays.items():
            array[indices] = _MISSING_VALUES.get(kind, np.nan)
        return replace(self, arrays=arrays)

    def take(self, indices: np.ndarray) -> ColumnValues:
        """Return the cells at `indices`."""
        arrays = {kind: array[indices] for kind, array in self.arrays.items()}
        return replace(self, size=len(indices), arrays=arrays)

    def compute_fingerprints(self) -> np.ndarray:
        """Return a 64-bit hash of each cell's value, or 0 if it is empty."""
        if ValueKind.DIGESTS in self.arrays:
            return self.digests
        # The half second keeps a date from colliding with an integer.
        seconds = np.round(self.days * SECONDS_PER_DAY) + 0.5
        scalars = np.where(self.get_mask(ValueKind.DAYS), seconds, round_to_float32(self.numbers))
        bits = (scalars + 0.0).view(np.uint64)  # Adding 0.0 turns -0.0 into 0.0.
        fingerprints = np.where(np.isnan(scalars), 0, mix_hashes(bits + np.uint64(1)))
        if ValueKind.STRINGS in self.arrays:
            self._fill_string_fingerprints(fingerprints)
        if self.dimension:
            has_vector = self.get_mask(ValueKind.VECTORS)
            fingerprints = np.where(has_vector, hash_rows(self.vectors), fingerprints)
        return fingerprints

    def to_strings(self) -> list[str]:
        """Return each cell as a string, which is empty for a missing value."""
        return [
            string or ("" if math.isnan(number) else f"{number:.15g}")
            for string, number in zip(self.strings, self.numbers.tolist(), strict=True)
        ]

    def _fill_string_fingerprints(self, fingerprints: np.ndarray) -> None:
        """Write the hashes of the cells that have no numeric value into `fingerprints`."""
        strings = self.strings
        hashes: dict[str, int] = {}
        for index in np.flatnonzero(self.get_mask(ValueKind.STRINGS)).tolist():
            string = strings[index]
            # "Y" and "T" both parse as 1, but may also be two different category codes.
            if not fingerprints[index] or (len(string) == 1 and string.isalpha()):
                if string not in hashes:
                    hashes[string] = hash_bytes(normalize_value(string).encode(errors="ignore"))
                fingerprints[index] = hashes[string]


def round_to_float32(numbers: np.ndarray) -> np.ndarray:
    """Round to single precision, so that a float32 array equals its CSV export.

    Large and tiny numbers are unchanged: timestamps would lose significant digits, and tiny numbers
    would underflow.
    """
    magnitudes = np.abs(numbers)
    is_safe = (magnitudes > 1e-30) & (magnitudes < 1e5)
    with np.errstate(over="ignore"):
        return np.where(is_safe, numbers.astype(np.float32), numbers)
