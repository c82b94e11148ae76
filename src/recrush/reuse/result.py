"""The result of a search, and the files that it can be written to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike, fspath
from typing import NamedTuple, overload

from recrush.errors import RecrushError
from recrush.io.documents.document import DocumentError
from recrush.io.output_checks import check_no_stale_files
from recrush.io.outputs import write_items
from recrush.reuse.html_report import iter_printable_pages, render_report
from recrush.reuse.outputs import OutputFile, OutputPaths, ProtectedFiles
from recrush.reuse.pan import iter_pan_files
from recrush.reuse.records import DocumentKey, Match, Summary
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import Location


@dataclass(frozen=True, repr=False)
class ReuseResult(Sequence[Match]):
    """What `find_reuse` found: a sequence of matches, ordered by suspect and by position.

    Every `write_` method raises `RecrushError`, and writes nothing, if it would replace an input.

    Attributes:
        matches: The matches, as a list.
        documents: A summary of every suspect, the most reused first.
        texts: The text that the offsets refer to, by `(is_suspect, id)`, for every suspect that
            was read and every source with a match.
        suspect_problems: The `problems` of suspects.
        source_problems: The `problems` of sources.
        source_count: The number of sources that were searched, without the suspects.

    Examples:
        >>> import tempfile
        >>> from pathlib import Path
        >>> from recrush import find_reuse
        >>> passage = "The old lighthouse keeper climbed the stairs every evening."
        >>> result = find_reuse({"essay": passage}, {"story": passage}, min_words=5)
        >>> result
        Matches: 1, in 1 of 1 suspects.
        >>> result[0].source_text == result.texts[False, "story"]
        True
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     result.write_matches(Path(directory, "matches.jsonl"))
        ...     result.write_summary(Path(directory, "summary.csv"))
        ...     result.write_report(Path(directory, "report.html"))
        ...     result.write_printable(directory)
        ...     result.write_pan(directory)
        ...     sorted(path.name for path in Path(directory).iterdir())
        ['essay-story.xml', 'essay.html', 'matches.jsonl', 'report.html', 'summary.csv']
    """

    matches: list[Match]
    documents: list[Summary]
    texts: dict[DocumentKey, str]
    suspect_problems: list[DocumentError]
    source_problems: list[DocumentError]
    source_count: int
    _protected_files: ProtectedFiles = field(default_factory=ProtectedFiles, compare=False)

    @property
    def problems(self) -> list[DocumentError]:
        """A `(document, reason)` pair for everything that could not be read or compared."""
        return self.suspect_problems + self.source_problems

    def __len__(self) -> int:
        """Return the number of matches."""
        return len(self.matches)

    @overload
    def __getitem__(self, index: int) -> Match: ...

    @overload
    def __getitem__(self, index: slice) -> list[Match]: ...

    def __getitem__(self, index: int | slice) -> Match | list[Match]:
        """Return the match at `index`, or a list of them for a slice."""
        return self.matches[index]

    def __iter__(self) -> Iterator[Match]:
        """Iterate over the matches."""
        return iter(self.matches)

    def __repr__(self) -> str:
        """Return the counts of matches, suspects and problems."""
        compared = [summary for summary in self.documents if summary.reused is not None]
        matched_count = sum(summary.matches > 0 for summary in compared)
        text = f"Matches: {len(self):,}, in {matched_count:,} of {len(compared):,} suspects."
        if self.problems:
            problem_count = len({problem.document for problem in self.problems})
            text += f" Documents not fully compared: {problem_count:,}."
        return text

    def write_matches(self, path: str | PathLike[str]) -> None:
        """Write one record per match.

        Args:
            path: The output file. Its extension selects the format, such as .jsonl or .csv.

        Raises:
            RecrushError: If `path` is a directory, or its format has no columns.
        """
        self._write_outputs(OutputPaths(matches=fspath(path)))

    def write_summary(self, path: str | PathLike[str]) -> None:
        """Write one record per suspect, as in `documents`.

        Args:
            path: The output file. Its extension selects the format, such as .jsonl or .csv.

        Raises:
            RecrushError: If `path` is a directory, or its format has no columns.
        """
        self._write_outputs(OutputPaths(summary=fspath(path)))

    def write_report(self, path: str | PathLike[str]) -> None:
        """Write an interactive HTML report, which contains every document that has a match.

        Args:
            path: The output file. It is self-contained, and makes no network request.
        """
        self._write_outputs(OutputPaths(report=fspath(path)))

    def write_printable(self, output_directory: str | PathLike[str]) -> None:
        """Write one HTML page per suspect, without the ids or texts of the other suspects.

        Args:
            output_directory: The directory for the files. It is created if necessary.
        """
        self._write_outputs(OutputPaths(printable_directory=fspath(output_directory)))

    def write_pan(self, output_directory: str | PathLike[str]) -> None:
        """Write one XML file per pair of documents with a match, in PAN's text alignment format.

        Args:
            output_directory: The directory for the files. It is created if necessary.
        """
        self._write_outputs(OutputPaths(pan_directory=fspath(output_directory)))

    def _write_outputs(self, paths: OutputPaths) -> None:
        with AtomicWriter() as writer:
            stage_outputs(self, paths, writer)
            self._protected_files.check_outputs(writer.list_targets())


def check_any_compared(result: ReuseResult) -> None:
    """Raise `RecrushError` if no suspect could be compared with any document."""
    if any(summary.reused is not None for summary in result.documents):
        return
    if result.suspect_problems:
        raise RecrushError(f"Nothing was compared: {result.suspect_problems[-1]}.")
    raise RecrushError("Nothing was compared: the only source is the suspect itself.")


def stage_outputs(result: ReuseResult, paths: OutputPaths, writer: AtomicWriter) -> None:
    """Write the outputs that `paths` selects. They appear together when `writer` commits."""
    if paths.summary:
        write_items((summary.to_record() for summary in result.documents), paths.summary, writer)
    if paths.matches:
        write_items((match.to_record() for match in result), paths.matches, writer)
    if paths.report:
        report = render_report(
            result.matches,
            result.documents,
            result.texts,
            headline=repr(result),
            source_count=result.source_count,
            suspect_problems=result.suspect_problems,
            source_problems=result.source_problems,
        )
        writer.stage_file(paths.report).write_text(report, "utf-8")
    if paths.printable_directory:
        pages = iter_printable_pages(result.matches, result.documents, result.texts)
        _stage_files(pages, paths.printable_directory, writer)
    if paths.pan_directory:
        _stage_files(iter_pan_files(result.matches), paths.pan_directory, writer)
    _check_no_stale_files(paths, writer)


def _stage_files(files: Iterable[OutputFile], directory: str, writer: AtomicWriter) -> None:
    for file in files:
        writer.stage_file(Location.parse(directory) / file.name).write_text(file.content, "utf-8")


class _FileMarker(NamedTuple):
    """What tells a file of results from the user's own files and from the report."""

    extension: str
    content: bytes


_PRINTABLE_MARKER = _FileMarker(".html", b'<body class="printable">')
_PAN_MARKER = _FileMarker(".xml", b"<document reference=")


def _check_no_stale_files(paths: OutputPaths, writer: AtomicWriter) -> None:
    """Raise if a directory holds an earlier search's results. The new names are known only now."""
    targets = set(writer.list_targets())
    for name, marker in (
        (paths.printable_directory, _PRINTABLE_MARKER),
        (paths.pan_directory, _PAN_MARKER),
    ):
        if name:
            directory = Location.parse(name)
            files = [
                file
                for file in directory.list_files()
                if file.suffix == marker.extension
                and file.resolve() not in targets
                and marker.content in file.read_bytes()
            ]
            check_no_stale_files(directory, files, targets)
