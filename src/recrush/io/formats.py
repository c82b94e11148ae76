"""The table of record formats and their properties."""

from dataclasses import dataclass
from pathlib import PurePath

from recrush.errors import RecrushError


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FileFormat:
    """A format of records. The instances are this module's constants; compare them with `is`.

    Attributes:
        name: The value of `--format`, and the extension that outputs get.
        extensions: File extensions that select this format, in lower case.
        position_unit: What a row number counts, for error messages.
        delimiter: The default cell delimiter of a delimited text format.
        is_plain_text: Each record is a single text, in the field "text".
        has_implicit_text: The text is always in the field "text", so no field has to be selected.
        text_fields: The fields that together are the text, unless the user selects others.
        holds_images: Each record is an image.
        has_file_per_record: Each record is a file, whose path is in the field "path".
        is_spreadsheet: Every record has the same flat cells, under a detected header.
        is_array: Each record is a row of a NumPy array, and its raw form is binary.
        has_language_columns: Each column is a language tag, and a record may have only some.
        is_writable: Records can be written in this format.
        is_appendable: Records can be written before all columns are known.
        can_add_columns: An output in this format can hold columns that the input lacks.
    """

    name: str
    extensions: tuple[str, ...] = ()
    position_unit: str = "row"
    delimiter: str | None = None
    is_plain_text: bool = False
    has_implicit_text: bool = False
    text_fields: tuple[str, ...] = ()
    holds_images: bool = False
    has_file_per_record: bool = False
    is_spreadsheet: bool = False
    is_array: bool = False
    has_language_columns: bool = False
    is_writable: bool = True
    is_appendable: bool = False
    can_add_columns: bool = True

    @property
    def is_delimited(self) -> bool:
        """Whether the format is CSV or TSV."""
        return self.delimiter is not None

    def describe_position(self, row_number: int) -> str:
        """Return a record's position as messages show it, such as "line 12"."""
        return f"{self.position_unit} {row_number}"

    def __str__(self) -> str:
        """Return the format's name."""
        return self.name

    def __repr__(self) -> str:
        """Return the name of the format's constant."""
        return f"formats.{self.name.upper()}"

    def __reduce__(self) -> str:
        """Pickle by the constant's name, so that identity holds in worker processes."""
        return self.name.upper()


TXT = FileFormat(
    name="txt",
    extensions=(".txt",),
    position_unit="line",
    is_plain_text=True,
    has_implicit_text=True,
    is_appendable=True,
    can_add_columns=False,
)
JSONL = FileFormat(
    name="jsonl", extensions=(".jsonl", ".ndjson"), position_unit="line", is_appendable=True
)
JSON = FileFormat(name="json", extensions=(".json",), position_unit="record")
CSV = FileFormat(
    name="csv", extensions=(".csv",), position_unit="line", delimiter=",", is_spreadsheet=True
)
TSV = FileFormat(
    name="tsv", extensions=(".tsv",), position_unit="line", delimiter="\t", is_spreadsheet=True
)
PARQUET = FileFormat(name="parquet", extensions=(".parquet",))
XLSX = FileFormat(name="xlsx", extensions=(".xlsx",), is_spreadsheet=True)
NPY = FileFormat(name="npy", extensions=(".npy",), is_array=True, can_add_columns=False)
TMX = FileFormat(
    name="tmx",
    extensions=(".tmx",),
    position_unit="unit",
    has_language_columns=True,
    is_writable=False,
)
RIS = FileFormat(
    name="ris",
    extensions=(".ris",),
    position_unit="line",
    text_fields=("title", "abstract"),
    is_appendable=True,
)
# A directory with one text document per file.
DOCUMENTS = FileFormat(
    name="documents",
    position_unit="file",
    has_implicit_text=True,
    has_file_per_record=True,
    is_writable=False,
)
# Image files, or a list of images in memory.
IMAGES = FileFormat(
    name="images",
    position_unit="image",
    holds_images=True,
    has_file_per_record=True,
    is_writable=False,
)
# Two text files whose lines are translations of each other.
ALIGNED = FileFormat(name="aligned", is_writable=False)
# A table, an array or a list of dicts in memory.
TABLE = FileFormat(name="table", is_writable=False)
# Output only: the lines of one CSV or TSV input, unchanged.
VERBATIM = FileFormat(name="verbatim", is_appendable=True, can_add_columns=False)

# The formats that an extension or `--format` can select.
FILE_FORMATS = (TXT, JSONL, JSON, CSV, TSV, PARQUET, XLSX, NPY, TMX, RIS)

_FORMATS_BY_EXTENSION = {
    extension: file_format for file_format in FILE_FORMATS for extension in file_format.extensions
}
_COMPRESSIONS_BY_EXTENSION = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}


def get_format(name: str) -> FileFormat:
    """Return the format that `--format name` selects."""
    for file_format in FILE_FORMATS:
        if file_format.name == name:
            return file_format
    raise RecrushError(f"Unknown format {name!r}. Choose from: {list_format_names()}.")


def list_format_names() -> str:
    """Return the values of `--format`, separated by commas."""
    return ", ".join(sorted(file_format.name for file_format in FILE_FORMATS))


def get_path_compression(file_name: str) -> str | None:
    """Return "gzip" or "zstd" if the extension of `file_name` selects one of them."""
    return _COMPRESSIONS_BY_EXTENSION.get(PurePath(file_name).suffix.lower())


def get_format_extension(file_name: str) -> str:
    """Return the extension of `file_name`, ignoring that of its compression."""
    path = PurePath(file_name)
    return PurePath(path.stem).suffix if get_path_compression(file_name) else path.suffix


def get_path_format(file_name: str) -> FileFormat | None:
    """Return the format that the extension of `file_name` selects, if any.

    Examples:
        >>> get_path_format("shard.NDJSON.gz")
        formats.JSONL
    """
    return _FORMATS_BY_EXTENSION.get(get_format_extension(file_name).lower())
