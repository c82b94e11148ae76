"""Local paths and S3 URLs behind one type, `Location`."""

import errno
import io
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple, Self, final

from recrush.errors import RecrushError

if TYPE_CHECKING:
    from recrush.utils.s3 import S3Object
    from recrush.utils.s3_config import S3Config

DEFAULT_READAHEAD_BYTES = 8 << 20
_S3_SCHEME = "s3:"
_S3_THREAD_COUNT = 16
_STREAM_PATH_PREFIXES = (("/", "dev", "stdout"), ("/", "dev", "stderr"), ("/", "dev", "fd"))
# `Path` reduces the two slashes of a URL to one. A single letter is a Windows drive.
_URL_PATTERN = re.compile(r"(?P<scheme>[a-z][\w+.:-]+:)[/\\]", re.IGNORECASE)

type LocationLike = str | os.PathLike[str] | Location


class FileSignature(NamedTuple):
    """What changes when a file is modified or replaced.

    Attributes:
        size: The size in bytes.
        version: A local file's modification time, or an object's entity tag.
        inode: A local file's inode, which stays the same when the file only grows.
    """

    size: int
    version: str
    inode: int | None = None


@dataclass(frozen=True)
class Location(ABC):
    """A file or directory, either on this machine or on S3.

    A location is deliberately not `os.PathLike`, so an S3 URL cannot reach the local file system
    by accident. `str(location)` is the spelling that a user would write.

    Attributes:
        pure_path: The path without the URL scheme. On S3, its first component is the bucket.

    Examples:
        >>> location = Location.parse("s3://bucket/shards") / "0.jsonl"
        >>> str(location), location.is_remote, location.suffix
        ('s3://bucket/shards/0.jsonl', True, '.jsonl')
    """

    pure_path: PurePath

    @staticmethod
    def parse(value: LocationLike) -> Location:
        """Convert a path, an S3 URL or `Path("s3://...")` to a location. `~/` is expanded.

        Raises:
            RecrushError: If `value` is a URL with another scheme.
        """
        if isinstance(value, Location):
            return value
        path = Path(value)
        url_match = _URL_PATTERN.match(os.fspath(value))
        if url_match is None:
            return _LocalLocation(path.expanduser() if path.parts[:1] == ("~",) else path)
        if url_match["scheme"].lower() != _S3_SCHEME:
            # The rest of the URL is omitted, as it may contain a password or a token.
            raise RecrushError(
                f"{url_match['scheme']}// URLs cannot be read or written: only s3:// URLs and "
                "local paths are supported."
            )
        from recrush.utils.s3_config import read_s3_config

        return _S3Location(PurePosixPath(*path.parts[1:]), read_s3_config())

    def __truediv__(self, relative_path: str | PurePath) -> Self:
        """Return the location of `relative_path` under this directory."""
        return replace(self, pure_path=self.pure_path / relative_path)

    def __lt__(self, other: Location) -> bool:
        """Order by path components, with local locations first."""
        return (self.is_remote, self.pure_path.parts) < (other.is_remote, other.pure_path.parts)

    @property
    def name(self) -> str:
        """The last path component."""
        return self.pure_path.name

    @property
    def suffix(self) -> str:
        """The last extension, with its leading dot."""
        return self.pure_path.suffix

    @property
    def parent(self) -> Self:
        """The containing directory."""
        return replace(self, pure_path=self.pure_path.parent)

    @property
    def is_remote(self) -> bool:
        """Whether this location is on S3."""
        return self.local_path is None

    @property
    @abstractmethod
    def local_path(self) -> Path | None:
        """The path on this machine, or None for a remote location."""

    def with_name(self, name: str) -> Self:
        """Return the sibling called `name`."""
        return replace(self, pure_path=self.pure_path.with_name(name))

    def relative_to(self, base: Location) -> PurePath:
        """Return the path of this location under the directory `base`."""
        return self.pure_path.relative_to(base.pure_path)

    def is_relative_to(self, base: Location) -> bool:
        """Return whether this location is spelled as `base`, or as a path under it."""
        return self.is_remote == base.is_remote and self.pure_path.is_relative_to(base.pure_path)

    def is_file(self) -> bool:
        """Return whether a regular file or an object exists at this location."""
        return self.get_signature() is not None

    def is_local_directory(self) -> bool:
        """Return whether this location is an existing directory on this machine."""
        return self.local_path is not None and self.local_path.is_dir()

    def list_files(self, *, recursive: bool = False) -> list[Location]:
        """Return the files of `list_entries`."""
        files, _ = self.list_entries(recursive=recursive)
        return files

    def read_bytes(self) -> bytes:
        """Return the content of the file."""
        with self.open_binary() as file:
            return file.read()

    @abstractmethod
    def to_absolute(self) -> Location:
        """Return the normalized absolute location, without following symbolic links."""

    @abstractmethod
    def resolve(self) -> Location:
        """Return the absolute location, following symbolic links."""

    @abstractmethod
    def get_signature(self) -> FileSignature | None:
        """Return the file's signature, or None if there is no such file."""

    @abstractmethod
    def list_entries(self, *, recursive: bool = False) -> tuple[list[Location], list[Location]]:
        """Return the directory's sorted files and subdirectories. A missing directory has none."""

    @abstractmethod
    def open_binary(self, readahead_bytes: int = DEFAULT_READAHEAD_BYTES) -> io.BufferedReader:
        """Open the file for reading. Each S3 request fetches at least `readahead_bytes`."""

    @abstractmethod
    def check_writable(self) -> None:
        """Raise if this file cannot be written, without changing it."""

    @abstractmethod
    def copy_to(self, sibling: Self) -> None:
        """Give the new file `sibling` this file's content. Neither may then be edited in place."""

    @abstractmethod
    def replace_with_file(self, source: Location) -> None:
        """Atomically give this location the content of `source`, which may be consumed.

        `source` is a sibling, or a local file if this location is remote.
        """

    @abstractmethod
    def remove_file(self) -> None:
        """Remove the file if it exists."""

    @abstractmethod
    def remove_empty_directory(self) -> None:
        """Remove the directory if it exists and is empty."""


@final
@dataclass(frozen=True)
class _LocalLocation(Location):
    pure_path: Path

    def __str__(self) -> str:
        return str(self.pure_path)

    @property
    def local_path(self) -> Path:
        return self.pure_path

    def to_absolute(self) -> Location:
        return _LocalLocation(to_absolute_path(self.local_path))

    def resolve(self) -> Location:
        return _LocalLocation(self.local_path.resolve())

    def get_signature(self) -> FileSignature | None:
        if not self.local_path.is_file():
            return None
        status = self.local_path.stat()
        return FileSignature(status.st_size, str(status.st_mtime_ns), status.st_ino)

    def list_entries(self, *, recursive: bool = False) -> tuple[list[Location], list[Location]]:
        paths = sorted(self.local_path.glob("**/*" if recursive else "*"))
        return (
            [_LocalLocation(path) for path in paths if path.is_file()],
            [_LocalLocation(path) for path in paths if path.is_dir()],
        )

    def open_binary(self, readahead_bytes: int = DEFAULT_READAHEAD_BYTES) -> io.BufferedReader:
        return self.local_path.open("rb")

    def check_writable(self) -> None:
        path = self.local_path.resolve()
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(self))
        try:
            tempfile.TemporaryFile(dir=next(filter(Path.exists, path.parents))).close()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self)) from error

    def copy_to(self, sibling: Self) -> None:
        try:
            sibling.local_path.hardlink_to(self.local_path)
        except OSError:
            shutil.copy2(self.local_path, sibling.local_path)

    def replace_with_file(self, source: Location) -> None:
        assert source.local_path is not None
        source.local_path.replace(self.local_path)

    def remove_file(self) -> None:
        self.local_path.unlink(missing_ok=True)

    def remove_empty_directory(self) -> None:
        with suppress(OSError):
            self.local_path.rmdir()


@final
@dataclass(frozen=True)
class _S3Location(Location):
    # It is pickled with the location, so a worker on any machine uses the same server.
    config: S3Config = field(compare=False, repr=False)

    def __str__(self) -> str:
        return f"{_S3_SCHEME}//{self._arrow_path}"

    @property
    def local_path(self) -> None:
        return None

    @property
    def _arrow_path(self) -> str:
        """The location as pyarrow spells it: "bucket/key"."""
        return "/".join(self.pure_path.parts)

    @property
    def _object(self) -> S3Object:
        from recrush.utils.s3 import S3Object

        return S3Object(self._arrow_path, self.config)

    def to_absolute(self) -> Location:
        return self

    def resolve(self) -> Location:
        return self

    def get_signature(self) -> FileSignature | None:
        if len(self.pure_path.parts) == 1:  # A bucket.
            return None
        try:
            with self._object.open_reader() as reader:
                return FileSignature(reader.size, reader.etag)
        except FileNotFoundError:
            return None

    def list_entries(self, *, recursive: bool = False) -> tuple[list[Location], list[Location]]:
        from pyarrow.fs import FileSelector

        selector = FileSelector(self._arrow_path, allow_not_found=True, recursive=recursive)
        with self._object.open_filesystem("list") as filesystem:
            infos = filesystem.get_file_info(selector)
        files: list[Location] = []
        directories: list[Location] = []
        for info in infos:
            entry = replace(self, pure_path=PurePosixPath(info.path))
            (files if info.is_file else directories).append(entry)
        return sorted(files), sorted(directories)

    def open_binary(self, readahead_bytes: int = DEFAULT_READAHEAD_BYTES) -> io.BufferedReader:
        return io.BufferedReader(self._object.open_reader(), readahead_bytes)

    def check_writable(self) -> None:
        self._object.check_writable()

    def copy_to(self, sibling: Self) -> None:
        sibling.replace_with_file(self)

    def replace_with_file(self, source: Location) -> None:
        if isinstance(source, _S3Location):
            self._object.copy_from(source._object)
        else:
            with source.open_binary() as file:
                self._object.upload_stream(file)

    def remove_file(self) -> None:
        self._object.delete()

    def remove_empty_directory(self) -> None:
        # pyarrow leaves a marker object when it deletes a file under a prefix.
        if len(self.pure_path.parts) > 1 and not self.list_files(recursive=True):
            with suppress(FileNotFoundError), self._object.open_filesystem("delete") as filesystem:
                filesystem.delete_dir(self._arrow_path)


def map_concurrently[Result](
    function: Callable[[Location], Result], locations: Sequence[Location]
) -> list[Result]:
    """Return `function` of each location, using threads to hide the latency of S3 requests."""
    if sum(location.is_remote for location in locations) < 2:
        return list(map(function, locations))
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_S3_THREAD_COUNT)
    try:
        return list(pool.map(function, locations))
    finally:
        pool.shutdown(cancel_futures=True)


def remove_files(locations: Sequence[Location]) -> None:
    """Remove those of the files that exist."""
    map_concurrently(lambda location: location.remove_file(), locations)


def to_absolute_path(path: Path) -> Path:
    """Return `path` as a normalized absolute path, without following symbolic links."""
    return Path(os.path.normpath(path.absolute()))


def is_directory_name(name: str) -> bool:
    """Return whether an output's `name` ends with a slash or is an existing local directory."""
    return name.endswith(("/", os.sep)) or Location.parse(name).is_local_directory()


def is_stream(location: LocationLike) -> bool:
    """Return whether `location` is a pipe or a device, which is written to and never replaced."""
    path = Location.parse(location).local_path
    if path is None:
        return False
    if path.parts[:3] in _STREAM_PATH_PREFIXES:
        return True
    return path.exists() and not path.is_file() and not path.is_dir()
