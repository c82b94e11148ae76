"""Input sources: files, globs, directories, S3 objects and pipes, compressed or not."""

import io
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, cast

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.compression import decompress_stream
from recrush.io.format_detection import detect_format
from recrush.io.formats import FileFormat
from recrush.io.hive import PartitionColumns, parse_partitions
from recrush.io.listing import DUPLICATE_REASON, Listing, SkippedFile, expand_name, list_directory
from recrush.io.read_options import ReadOptions
from recrush.utils.filesystem import (
    DEFAULT_READAHEAD_BYTES,
    Location,
    LocationLike,
    map_concurrently,
    to_absolute_path,
)

_IMAGE_EXTENSIONS = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif"}
    | {".ppm", ".pgm", ".heic", ".heif"}  # HEIC is unsupported; listing it makes that an error
)
_DATASET_METADATA_PATTERN = re.compile(
    r"(readme|licen[cs]e|_success|_metadata|_common_metadata)(\.\w+)?|.*_\$folder\$", re.IGNORECASE
)
# Spark and Hadoop keep their working files under such names. One with "=" is a partition.
_TEMPORARY_NAME_PATTERN = re.compile(r"_[^=]*")
_TEMPORARY_REASON = "name starts with _"
_HEAD_BYTES = 4096
_HEAD_READAHEAD_BYTES = 1 << 16


@dataclass(frozen=True)
class FileSource:
    """One file or stream of records, or a set of files that are one record each.

    Attributes:
        name: The name for messages and for the `source_file` column.
        location: The file, or the directory that contains `files`.
        format: The detected format.
        options: The user's instructions for reading.
        files: The files, if the source has several.
        pipe: An open, decompressed stream that can be read only once.
        notes: What was detected, for the user to verify.
        is_worker_readable: Whether a worker process can open `location` as a local file.
        partition_columns: The Hive partition keys and values in the file's path.
        skipped_files: What the search for sources left out. Only the first source has these.
    """

    name: str
    location: Location
    format: FileFormat
    options: ReadOptions
    files: tuple[Location, ...] = ()
    pipe: io.BufferedReader | None = None
    notes: tuple[str, ...] = ()
    is_worker_readable: bool = True
    partition_columns: PartitionColumns = ()
    skipped_files: tuple[SkippedFile, ...] = ()

    def get_input_locations(self) -> list[Location]:
        """Return every file that this source reads."""
        return list(self.files) or [self.location]

    def get_local_paths(self) -> tuple[Path, ...]:
        """Return the paths of `files`, for documents and images, which are always local."""
        return tuple(file.local_path for file in self.files if file.local_path is not None)

    @contextmanager
    def open_stream(
        self, readahead_bytes: int = DEFAULT_READAHEAD_BYTES
    ) -> Iterator[io.BufferedReader]:
        """Open the decompressed content. Each S3 request fetches at least `readahead_bytes`."""
        try:
            with self.pipe or decompress_stream(
                self.location.open_binary(readahead_bytes)
            ) as stream:
                yield stream
        except OSError as error:
            if error.errno:  # from the operating system, not from the decompressor
                raise
            raise RecrushError(f"{self.name} is corrupt or truncated: {error}") from error

    @contextmanager
    def open_seekable(self, *, require_local_file: bool = False) -> Iterator[IO[bytes]]:
        """Open the decompressed content for random access, through a temporary copy if needed."""
        with self.open_stream() as stream:
            if stream.seekable() and not (require_local_file and self.location.is_remote):
                yield stream
                return
            with tempfile.TemporaryFile() as temporary_file:
                shutil.copyfileobj(stream, temporary_file)
                temporary_file.seek(0)
                yield temporary_file


def find_sources(names: Iterable[LocationLike], options: ReadOptions) -> list[FileSource]:
    """Resolve paths, globs, S3 URLs and "-" (stdin) to sources.

    A file that is named twice is read once. Image files form a single source, which comes last.
    """
    search = _SourceSearch(options)
    for name in map(str, names):
        search.add_name(name)
    return search.create_sources()


def buffer_pipes(sources: Sequence[FileSource], directory: Path) -> list[FileSource]:
    """Copy the pipes among `sources` to files in `directory`, so that they can be read twice."""
    buffered_sources = list(sources)
    for index, source in enumerate(sources):
        if source.pipe:
            path = directory / f"pipe-{index}"
            with source.open_stream() as stream, path.open("wb") as file:
                shutil.copyfileobj(stream, file)
            buffered_sources[index] = replace(source, location=Location.parse(path), pipe=None)
    return buffered_sources


def is_image_name(name: str | Path) -> bool:
    """Return whether the file name or path `name` has the extension of an image."""
    return Path(str(name).strip()).suffix.lower() in _IMAGE_EXTENSIONS


def _create_file_source(location: Location, options: ReadOptions) -> FileSource:
    name = str(location)
    pipe = None
    if name == "-":
        name = "stdin"
        pipe = decompress_stream(cast(io.BufferedReader, sys.stdin.buffer))
    elif not location.is_remote and not location.is_file():
        pipe = decompress_stream(location.open_binary())

    # The format is provisional until the first bytes have been read.
    source = FileSource(
        name, location, formats.TXT, options, pipe=pipe, is_worker_readable=not location.is_remote
    )
    if pipe:
        head = pipe.peek()
    else:
        with source.open_stream(_HEAD_READAHEAD_BYTES) as stream:
            head = stream.read(_HEAD_BYTES)
    return replace(source, format=detect_format(name, head, options))


def _create_image_source(paths: tuple[Path, ...], options: ReadOptions) -> FileSource:
    root = os.path.commonpath([to_absolute_path(path.parent) for path in paths])
    name = str(paths[0])
    if len(paths) > 1:
        name += f" and {len(paths) - 1:,} more"
    files = tuple(map(Location.parse, paths))
    return FileSource(name, Location.parse(root), formats.IMAGES, options, files)


class _SourceSearch:
    """Collects the files that several names refer to, without opening any."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        # Files of records, and whole directories of images or documents, by real path.
        self._inputs: dict[Location, Location | FileSource] = {}
        self._image_files: dict[Location, Location] = {}
        self._roots: list[Location] = []
        self._skipped_files: list[SkippedFile] = []

    def add_name(self, name: str) -> None:
        listing = _skip_auxiliary_matches(expand_name(name), name)
        if not listing.entries:
            raise RecrushError(f"{name} matches only metadata and temporary files.")
        self._roots.append(listing.root)
        self._skipped_files += listing.skipped_files
        for entry in listing.entries:
            if entry in listing.directories:
                self._add_directory(entry)
            elif is_image_name(entry.name) and not entry.is_remote:
                self._add_once(self._image_files, entry, entry)
            else:
                self._add_once(self._inputs, entry, entry)

    def create_sources(self) -> list[FileSource]:
        files = [value for value in self._inputs.values() if isinstance(value, Location)]
        file_sources = map_concurrently(partial(_create_file_source, options=self._options), files)
        sources_by_file = {
            file: replace(source, partition_columns=columns)
            for file, source, columns in zip(
                files, file_sources, _parse_partitions(files, self._roots), strict=True
            )
        }
        sources = [
            sources_by_file[value] if isinstance(value, Location) else value
            for value in self._inputs.values()
        ]
        if self._image_files:
            paths = tuple(Path(file.pure_path) for file in self._image_files.values())
            sources.append(_create_image_source(paths, self._options))
        if sources:
            sources[0] = replace(sources[0], skipped_files=tuple(self._skipped_files))
        return sources

    def _add_once[Value](self, values: dict[Location, Value], file: Location, value: Value) -> None:
        real_file = file.resolve()
        if real_file in values:
            self._skipped_files.append(SkippedFile(str(file), DUPLICATE_REASON))
        else:
            values[real_file] = value

    def _add_directory(self, directory: Location) -> None:
        """Add a directory of images, shards or documents."""
        listing = list_directory(directory)
        file_format = formats.DOCUMENTS
        if not self._options.format and _is_mostly_images(listing.entries):
            file_format = formats.IMAGES
            listing = listing.skip_entries(
                "not an image", lambda file: not is_image_name(file.name)
            )
        elif (shards := _select_shards(listing, self._options)).entries:
            self._skipped_files += shards.skipped_files
            for shard in shards.entries:
                self._add_once(self._inputs, shard, shard)
            return
        if directory.is_remote:
            raise RecrushError(
                f"{directory} holds documents or images, but only files of records can be read "
                "from S3. Select such files with a glob, or copy the directory to this machine."
            )
        self._skipped_files += listing.skipped_files
        files = tuple(listing.entries)
        source = FileSource(str(directory), directory, file_format, self._options, files)
        self._add_once(self._inputs, directory, source)


def _is_mostly_images(files: Sequence[Location]) -> bool:
    # Captions, sidecar files and a table of labels may accompany the images.
    other_counts = Counter(file.suffix.lower() for file in files if not is_image_name(file.name))
    return len(files) - other_counts.total() >= max([len(files) / 3, *other_counts.values()])


def skip_auxiliary_files(listing: Listing) -> Listing:
    """Leave out what accompanies the shards of a dataset."""
    listing = listing.skip_entries(
        "dataset metadata", lambda file: _DATASET_METADATA_PATTERN.fullmatch(file.name)
    )
    return listing.skip_components(_TEMPORARY_REASON, _TEMPORARY_NAME_PATTERN.fullmatch)


def _skip_auxiliary_matches(listing: Listing, name: str) -> Listing:
    """Leave out the working files that only the wildcards in `name` selected, among shards."""
    location = Location.parse(name)
    pattern_parts = location.relative_to(listing.root).parts
    has_shards = bool(listing.directories) or any(is_shard_name(e.name) for e in listing.entries)
    if listing.entries == [location] or not has_shards:
        return listing
    if any(part.startswith("_") for part in pattern_parts):
        return listing
    if location.name in ("*", "**"):
        return skip_auxiliary_files(listing)
    # As in a shell, "*.csv" matches "_a.csv".
    matched_names = {entry.name for entry in listing.entries}
    return listing.skip_components(
        _TEMPORARY_REASON,
        lambda part: part not in matched_names and _TEMPORARY_NAME_PATTERN.fullmatch(part),
    )


def _select_shards(listing: Listing, options: ReadOptions) -> Listing:
    """Return the files of records in a directory. A directory of documents has none."""
    data = skip_auxiliary_files(listing)
    if options.format:
        return data
    shards = [file for file in data.entries if is_shard_name(file.name)]
    other_files = [file for file in data.entries if not is_shard_name(file.name)]
    if shards and other_files:
        raise RecrushError(
            f"The directory {listing.root} mixes files of records ({shards[0].name}) with other "
            f"files ({other_files[0].name}). Select the files with a glob, such as "
            f"'{listing.root}/*{shards[0].suffix}', or move one type of file out."
        )
    if not data.entries and any(is_shard_name(file.name) for file in listing.entries):
        raise RecrushError(
            f"The directory {listing.root} holds only metadata and temporary files, such as "
            f"{listing.entries[0]}. Name the files to read."
        )
    return replace(data, entries=shards)


def _parse_partitions(
    files: Sequence[Location], roots: Sequence[Location]
) -> list[PartitionColumns]:
    """Return each file's partition columns, from its directories below the common root."""
    if not any("=" in str(file.parent) for file in files):
        return [()] * len(files)
    relative_paths = []
    common_roots: dict[bool, str] = {}
    for file in files:
        if file.is_remote not in common_roots:
            common_roots[file.is_remote] = os.path.commonpath(
                root.to_absolute().pure_path for root in roots if root.is_remote == file.is_remote
            )
        absolute_path = file.to_absolute().pure_path
        relative_paths.append(absolute_path.relative_to(common_roots[file.is_remote], walk_up=True))
    return parse_partitions(relative_paths)


def is_shard_name(file_name: str) -> bool:
    """Return whether the file holds many records. Uncompressed plain text is one document."""
    file_format = formats.get_path_format(file_name)
    if file_format is None:
        return False
    return not file_format.is_plain_text or formats.get_path_compression(file_name) is not None
