"""The types of the data arguments of public methods."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Protocol

from recrush.data.dataset import RecordDataset
from recrush.data.input_options import ColumnTypesLike, FieldLike

__all__ = [
    "ColumnTypesLike",
    "DataFrameLike",
    "FieldLike",
    "ImageLike",
    "ItemLike",
    "ItemsLike",
    "Label",
    "LabelsLike",
    "PairsLike",
    "TableLike",
]


class DataFrameLike(Protocol):
    """A pandas, polars or Arrow table. The first two libraries are optional."""

    @property
    def columns(self) -> object:
        """The columns, or their names."""


class ImageLike(Protocol):
    """A PIL image."""

    def getexif(self) -> object:
        """Return the EXIF metadata."""


# A data frame, a mapping of column names to columns, or a list of rows.
type TableLike = DataFrameLike | Mapping[str, object] | list[dict[str, object]]
# An iterable or array of texts, rows, vectors or images; a table; or the path of a file, a glob
# pattern or a directory.
type ItemsLike = Iterable[object] | TableLike | PathLike[str] | RecordDataset
# One text, row, vector or image, the path of an image, or a table with one row.
type ItemLike = str | float | bytes | ImageLike | ItemsLike
# A list of text pairs, a table or file of them, or two line-aligned files in a list or by language.
type PairsLike = ItemsLike
type Label = str | int | float | bool
# The name of the label column, or one label per item, where None or NaN is a missing label.
type LabelsLike = str | Iterable[object]
