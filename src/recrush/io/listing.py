"""Listing of directories and globs, locally and on S3, with a record of what is left out."""

import glob
import heapq
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Self

from recrush.errors import RecrushError
from recrush.utils.filesystem import Location

MANIFEST_NAME = "manifest.json"
JOURNAL_DIRECTORY_NAME = ".recrush-unfinished"
DUPLICATE_REASON = "listed twice"
_MANIFEST_PATTERN = re.compile(rb'\s*\{\s*"recrush"\s*:')
_MANIFEST_HEAD_BYTES = 64
_OWN_FILE_PREFIX = ".recrush-"
_TABLE_FORMATS_BY_LOG_DIRECTORY = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


@dataclass(frozen=True)
class SkippedFile:
    """A file or directory that a listing left out, with a short lowercase reason."""

    name: str
    reason: str


@dataclass(frozen=True)
class Listing:
    """What a directory contains, or what a name matches.

    Attributes:
        root: The directory, or the part of the name before its first wildcard.
        entries: The sorted files, and those in `directories`.
        directories: The entries that are directories. Only a name can match one.
        skipped_files: What was left out. A directory stands for all of its files.
    """

    root: Location
    entries: list[Location]
    directories: frozenset[Location] = frozenset()
    skipped_files: list[SkippedFile] = field(default_factory=list)

    def skip_entries(self, reason: str, predicate: Callable[[Location], object]) -> Self:
        """Return this listing without the entries for which `predicate` is true."""
        return self._skip(reason, lambda entry: entry if predicate(entry) else None)

    def skip_components(self, reason: str, predicate: Callable[[str], object]) -> Self:
        """Return this listing without whatever has such a path component below `root`."""
        root_depth = len(self.root.pure_path.parts)

        def find_skipped_ancestor(entry: Location) -> Location | None:
            parts = entry.pure_path.parts[root_depth:]
            for depth, part in enumerate(parts, 1):
                if predicate(part):
                    return self.root / PurePath(*parts[:depth]).as_posix()
            return None

        return self._skip(reason, find_skipped_ancestor)

    def _skip(self, reason: str, find_skipped: Callable[[Location], Location | None]) -> Self:
        entries = []
        skipped_files = dict.fromkeys(self.skipped_files)
        for entry in self.entries:
            skipped = find_skipped(entry)
            if skipped is None:
                entries.append(entry)
            elif not skipped.name.startswith(_OWN_FILE_PREFIX):
                skipped_files[SkippedFile(str(skipped), reason)] = None
        return replace(self, entries=entries, skipped_files=list(skipped_files))


def list_directory(directory: Location) -> Listing:
    """List the files under `directory`, except hidden ones and manifests.

    Raises:
        RecrushError: If there are none, or they are known not to be the directory's records.
    """
    listing = _list_tree(directory, include_hidden=False)
    manifest = directory / MANIFEST_NAME
    root_depth = len(directory.pure_path.parts)
    names = {part for entry in listing.entries for part in entry.pure_path.parts[root_depth:-1]}
    names.update(entry.name for entry in listing.entries)
    _check_table_format(directory, names)
    if manifest not in listing.entries and _has_journal(listing):
        raise RecrushError(
            f"{directory} is the output of an unfinished run. Finish that run, or select its "
            "finished shards with a glob."
        )
    listing = _remove_manifests(listing.skip_components("hidden", _is_hidden))
    listing = listing.skip_entries("dataset metadata", lambda entry: entry == manifest)
    if not listing.entries and directory.is_remote:
        raise RecrushError(f"No such file or directory: {directory}")
    if not listing.entries:
        raise RecrushError(f"The directory {directory} holds no files.")
    return listing


def list_visible_files(directory: Location) -> Listing:
    """List the files under `directory` that are not hidden, without following links."""
    listing = Listing(directory, directory.list_files(recursive=True))
    return listing.skip_components("hidden", _is_hidden)


def expand_name(name: str) -> Listing:
    """List the file or directory `name` if it exists, and otherwise its matches as a glob.

    A pattern with `**` matches only files. No wildcard matches a hidden name or a manifest.

    Raises:
        RecrushError: If nothing matches.
    """
    location = Location.parse(name)
    local_path = location.local_path
    if name != "-" and location.is_local_directory():
        return Listing(location, [location], frozenset([location]))
    if name == "-" or (local_path.exists() if local_path else location.is_file()):
        return Listing(location.parent, [location])

    root = location
    while glob.has_magic(str(root)):
        root = root.parent
    if root == location and location.is_remote:
        return Listing(location, [location], frozenset([location]))
    pattern = location.relative_to(root).as_posix()
    if "**" in PurePath(pattern).parts or root.is_remote:
        listing = _match_tree(root, pattern)
    else:
        listing = _match_local_glob(root, pattern)
    if name.endswith("/") and not pattern.endswith("**"):
        listing = replace(listing, entries=list(listing.directories))
    if glob.has_magic(location.name):
        listing = _remove_manifests(listing)
    if not listing.entries:
        raise RecrushError(f"No such file or directory: {name}")
    return replace(listing, entries=sorted(listing.entries, key=str))


def is_manifest(location: Location) -> bool:
    """Return whether the existing file `location` is a manifest that recrush wrote."""
    if location.name != MANIFEST_NAME:
        return False
    with location.open_binary(_MANIFEST_HEAD_BYTES) as file:
        return bool(_MANIFEST_PATTERN.match(file.read(_MANIFEST_HEAD_BYTES)))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") and name != ".."


def _has_journal(listing: Listing) -> bool:
    journal = listing.root / JOURNAL_DIRECTORY_NAME
    if journal.is_remote:
        return any(entry.parent == journal for entry in listing.entries)
    return bool(journal.list_files())


def _check_table_format(directory: Location, names: set[str]) -> None:
    for log_name, format_name in _TABLE_FORMATS_BY_LOG_DIRECTORY.items():
        if log_name in names:
            raise RecrushError(
                f"{directory} holds a {format_name} table, whose files include deleted and "
                "outdated rows. Export the table to Parquet."
            )


def _remove_manifests(listing: Listing) -> Listing:
    entries = [
        entry for entry in listing.entries if entry in listing.directories or not is_manifest(entry)
    ]
    return replace(listing, entries=entries)


def _match_local_glob(root: Location, pattern: str) -> Listing:
    # `Path.glob` would match hidden files.
    entries = [root / match for match in glob.glob(pattern, root_dir=str(root))]  # noqa: PTH207
    directories = frozenset(entry for entry in entries if entry.is_local_directory())
    return Listing(root, entries, directories)


def _match_tree(root: Location, pattern: str) -> Listing:
    """Match `pattern` against a full listing. `glob.glob` would follow link cycles."""
    parts = PurePath(pattern).parts
    if "**" not in parts:
        files, directories = root.list_entries(recursive=len(parts) > 1)
        listing = Listing(root, [*files, *directories], frozenset(directories))
    elif root.is_remote or root.is_local_directory():
        listing = _list_tree(root, include_hidden=any(map(_is_hidden, parts)))
    else:
        return Listing(root, [])
    regex = re.compile(glob.translate(pattern, recursive=True, include_hidden=False, seps="/"))
    entries = [
        entry for entry in listing.entries if regex.match(entry.relative_to(root).as_posix())
    ]
    return replace(listing, entries=entries, directories=listing.directories.intersection(entries))


def _list_tree(root: Location, *, include_hidden: bool) -> Listing:
    """List all files. Without `include_hidden`, a hidden local directory is one entry."""
    if root.local_path is None:
        return Listing(root, root.list_files(recursive=True))
    real_root = root.local_path.resolve()
    paths = []
    skipped_files = []
    visited_directories: set[Path] = set()
    # A directory with several names is listed under the first in this order: names that readers of
    # shards do not skip, and then those with the fewest links.
    queue = [(False, 0, root.local_path)]
    while queue:
        has_underscore, link_count, directory = heapq.heappop(queue)
        real_directory = directory.resolve()
        is_ancestor = real_root.is_relative_to(real_directory) and bool(visited_directories)
        if is_ancestor or real_directory in visited_directories:
            is_cycle = is_ancestor or directory.parent.resolve().is_relative_to(real_directory)
            reason = "link cycle" if is_cycle else DUPLICATE_REASON
            skipped_files.append(SkippedFile(str(directory), reason))
            continue
        visited_directories.add(real_directory)
        for path in directory.iterdir():
            if path.info.is_dir() and (include_hidden or not _is_hidden(path.name)):
                is_last = has_underscore or path.name.startswith("_")
                heapq.heappush(queue, (is_last, link_count + path.info.is_symlink(), path))
            else:
                paths.append(path)
    entries = [replace(root, pure_path=path) for path in sorted(paths)]
    return Listing(root, entries, skipped_files=skipped_files)
