"""Hidden temporary files beside their targets, and the removal of abandoned ones.

An owner has a random token. Its files are `.STEM.INDEX.TOKEN.part`, and each of their directories
has a file `.recrush-TOKEN.lock`, which is locked for as long as the owner's process lives.
"""

import os
import platform
import secrets
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from recrush.utils.file_locks import try_lock_file
from recrush.utils.filesystem import Location, LocationLike
from recrush.utils.hashing import hash_bytes
from recrush.utils.interrupts import defer_interrupts

_LOCK_PREFIX = ".recrush-"
_MAX_STEM_PREFIX_LENGTH = 45


class TemporaryFiles:
    """The temporary files of one owner, and the directories that were created for them."""

    def __init__(self) -> None:
        """Start with no files."""
        self._token = secrets.token_hex(4)
        self._file_indices = count()
        self._lock_paths: dict[Path, Path] = {}
        self._cleanup_stack = ExitStack()

    def get_sibling(self, target: Location, suffix: str) -> Location:
        """Return a name beside `target` that is unique. No file is created."""
        return get_hidden_sibling(target, f".{next(self._file_indices)}.{self._token}{suffix}")

    @defer_interrupts
    def create_file(self, target: Location) -> Path:
        """Create an empty local file for `target`: beside it, or in the temporary directory."""
        directory = _get_local_directory(target)
        path = directory / self.get_sibling(target, ".part").name
        try:
            self._claim_directory(directory)
            self._cleanup_stack.callback(path.unlink, missing_ok=True)
            path.touch(0o600 if target.is_remote else 0o666, exist_ok=False)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(target)) from error
        return path

    @defer_interrupts
    def remove_all(self) -> None:
        """Remove the remaining files, and the new directories that are empty. Idempotent."""
        self._lock_paths.clear()
        self._cleanup_stack.close()

    def _claim_directory(self, directory: Path) -> None:
        if directory in self._lock_paths:
            return
        for ancestor in reversed([directory, *directory.parents]):
            if not ancestor.exists():
                ancestor.mkdir(exist_ok=True)  # Another worker may create it first.
                self._cleanup_stack.callback(Location.parse(ancestor).remove_empty_directory)

        lock_path = directory / f"{_LOCK_PREFIX}{self._token}.lock"
        self._cleanup_stack.callback(lock_path.unlink, missing_ok=True)
        try:  # Hard links share one lock, so many directories need only one descriptor.
            lock_path.hardlink_to(next(reversed(self._lock_paths.values())))
        except StopIteration, OSError:
            file = self._cleanup_stack.enter_context(lock_path.open("xb", buffering=0))
            if try_lock_file(file.fileno(), timeout_seconds=1):
                file.write(_get_host_id())  # Until then, its files are never taken as stale.
        self._lock_paths[directory] = lock_path


def get_hidden_sibling(target: Location, suffix: str) -> Location:
    """Return a hidden name that is unique to `target`, and short enough for any file system."""
    return target.with_name(f".{_get_stem(target.name)}{suffix}")


def remove_stale_files(targets: Iterable[LocationLike]) -> None:
    """Remove the temporary files that dead processes left in the directories of `targets`."""
    stems_by_directory: dict[Path, set[str]] = defaultdict(set)
    for target in targets:
        location = Location.parse(target).resolve()
        stems_by_directory[_get_local_directory(location)].add(_get_stem(location.name))
    for directory, stems in stems_by_directory.items():
        for lock_path in directory.glob(f"{_LOCK_PREFIX}{'[0-9a-f]' * 8}.lock"):
            with suppress(OSError):
                _remove_files_if_unlocked(lock_path, stems)


def _remove_files_if_unlocked(lock_path: Path, target_stems: Collection[str]) -> None:
    with lock_path.open("rb") as file:
        host_id = file.read()
        if not try_lock_file(file.fileno(), is_shared=True):
            return
    suffix = f".{lock_path.stem.removeprefix(_LOCK_PREFIX)}.part"
    paths = list(lock_path.parent.glob(f".*{suffix}"))
    if not host_id:
        # The owner has not locked it. If it is alive, it only loses the cleanup after a crash.
        if not paths:
            lock_path.unlink()
        return
    # Some network file systems keep each host's locks to itself. An owner on another host may then
    # be alive, so its files are left alone unless they are for the same targets.
    stems = {path.name.removeprefix(".").removesuffix(suffix).rpartition(".")[0] for path in paths}
    if host_id == _get_host_id() or not stems.isdisjoint(target_stems):
        for path in [*paths, lock_path]:
            path.unlink()


def _get_local_directory(target: Location) -> Path:
    return target.parent.local_path or Path(tempfile.gettempdir())


def _get_host_id() -> bytes:
    return os.fsencode(f"{platform.node()}\n")


def _get_stem(target_name: str) -> str:
    return f"{target_name[:_MAX_STEM_PREFIX_LENGTH]}.{hash_bytes(os.fsencode(target_name)):x}"
