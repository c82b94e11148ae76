"""The output paths of a search, their validation, and the names of generated files."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from recrush.errors import RecrushError
from recrush.io.documents.dispatch import compute_path_hash
from recrush.io.output_checks import check_output_conflicts
from recrush.io.outputs import create_output_target
from recrush.utils.filesystem import Location, is_directory_name

_MAX_FILE_STEM_BYTES = 180
_UNSAFE_NAME_PATTERN = re.compile(r"^\W+|[^\w.-]+")


class OutputFile(NamedTuple):
    """A generated file for an output directory."""

    name: str
    content: str


@dataclass(frozen=True)
class OutputPaths:
    """Where to write each output. None skips it, and "-" writes a table to stdout.

    Raises:
        RecrushError: If `matches` or `summary` is a directory, or has a format without columns.
    """

    matches: str | None = None
    summary: str | None = None
    report: str | None = None
    printable_directory: str | None = None
    pan_directory: str | None = None

    def __post_init__(self) -> None:
        """Validate the table paths, so that a mistake is reported before the search."""
        for name in (self.matches, self.summary):
            if name and name != "-":
                _check_table_path(name)
        if "-" in (self.report, self.printable_directory, self.pan_directory):
            raise RecrushError("Only the matches and the summary can be written to stdout (-).")

    def list_paths(self) -> list[str]:
        """Return the files that will be written, and the directories with a trailing slash."""
        files = [name for name in (self.matches, self.summary, self.report) if name and name != "-"]
        directories = filter(None, (self.printable_directory, self.pan_directory))
        return [*files, *(f"{name.removesuffix('/')}/" for name in directories)]

    def check_directories(self, input_files: Iterable[Path], index_path: str | None) -> None:
        """Raise `RecrushError` if an output directory contains an input file, or is the index.

        The names of the files written there depend on the results, and could replace an input.
        """
        names = [name for name in (self.printable_directory, self.pan_directory) if name]
        if not names:
            return
        input_directories = {path.resolve().parent for path in input_files}
        if index_path is not None:
            input_directories.add(Path(index_path).resolve())
        for name in names:
            if Path(name).resolve() in input_directories:
                raise RecrushError(
                    f"The output directory {name} contains input files. Choose another one."
                )


@dataclass(frozen=True)
class ProtectedFiles:
    """The inputs of a search, which no output may replace.

    Attributes:
        paths: The absolute paths of the files that the search read.
        path_hashes: The `Document.path_hash` of each source, as an index stores no paths.
    """

    paths: Sequence[Path] = ()
    path_hashes: frozenset[str] = frozenset()

    def check_outputs(self, outputs: Sequence[Location]) -> None:
        """Raise `RecrushError` if one of `outputs` is an input."""
        check_output_conflicts(outputs, self.paths)
        for output in outputs:
            if output.local_path and compute_path_hash(output.local_path) in self.path_hashes:
                raise RecrushError(
                    f"Writing {output} would replace an indexed source. Choose another name."
                )


def iter_file_stems(names: Iterable[str]) -> Iterator[str]:
    """Yield a safe file stem for each name, unique even on a case-insensitive file system."""
    counts = Counter[str]()
    for name in names:
        stem_bytes = _UNSAFE_NAME_PATTERN.sub("_", name).encode(errors="ignore")
        stem = stem_bytes[:_MAX_FILE_STEM_BYTES].decode(errors="ignore")
        counts[stem.casefold()] += 1
        count = counts[stem.casefold()]
        yield stem if count == 1 else f"{stem} ({count})"


def _check_table_path(name: str) -> None:
    if is_directory_name(name) or not create_output_target(name).format.can_add_columns:
        raise RecrushError(
            f"The output must be a single .jsonl, .csv, .xlsx or .parquet file, got {name!r}."
        )
