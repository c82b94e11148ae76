"""Atomic writes: the outputs of a run are all replaced, or all stay as they were."""

import logging
import os
import shutil
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Self

from recrush.errors import RecrushError, StorageError
from recrush.utils.file_locks import lock_directories
from recrush.utils.filesystem import (
    DEFAULT_READAHEAD_BYTES,
    FileSignature,
    Location,
    LocationLike,
    is_stream,
    map_concurrently,
    remove_files,
)
from recrush.utils.interrupts import defer_interrupts
from recrush.utils.temporary_files import TemporaryFiles

logger = logging.getLogger(__name__)

MAX_LOCKED_DIRECTORIES = 16


@dataclass
class _Change:
    """The replacement or removal of one file, and what is needed to undo it.

    Attributes:
        target: The file.
        source: Its new content, or None to remove it.
        is_move: Whether `source` is the caller's file, which is kept if the commit fails.
        earlier_signature: The signature before the change, or None if there was no file.
        backup: A copy of the earlier file.
        is_started: Whether the change may have taken effect. A request can do so and still fail.
    """

    target: Location
    source: Location | None
    is_move: bool = False
    earlier_signature: FileSignature | None = None
    backup: Location | None = None
    is_started: bool = False

    def apply(self) -> None:
        self.is_started = True
        if self.source is None:
            self.target.remove_file()
        else:
            self.target.replace_with_file(self.source)

    def undo(self) -> None:
        if not self.is_started or self.target.get_signature() == self.earlier_signature:
            return
        if self.backup is None:
            self.target.remove_file()
        else:
            self.target.replace_with_file(self.backup)


class AtomicWriter:
    """A context manager that writes to hidden temporary files and commits them on success.

    Changes are applied in the order in which they were staged, so stage the file that signals
    success last. If one fails, the earlier ones are undone.
    """

    def __init__(self) -> None:
        """Start with no staged files."""
        self._changes: list[_Change] = []
        self._commit_callbacks: list[Callable[[], None]] = []
        self._temporary_files = TemporaryFiles()
        weakref.finalize(self, self._temporary_files.remove_all)  # A signal can skip `__exit__`.

    def add_commit_callback(self, callback: Callable[[], None]) -> None:
        """Call the cleanup `callback` after a commit. A file error in it is only logged."""
        self._commit_callbacks.append(callback)

    def stage_file(self, target: LocationLike) -> Path:
        """Create and return an empty local file whose content becomes `target` on commit.

        A pipe or a device cannot be replaced, so its own path is returned.
        """
        location = Location.parse(target)
        if location.local_path and is_stream(location):
            return location.local_path
        location = location.resolve()
        temporary_path = self._temporary_files.create_file(location)
        self._changes.append(_Change(location, Location.parse(temporary_path)))
        if location.local_path and location.local_path.exists():
            shutil.copymode(location.local_path, temporary_path)  # A private file stays private.
        return temporary_path

    def stage_move(self, source: Location, target: Location) -> None:
        """Move `source` to its sibling `target` on commit. Consecutive moves run concurrently."""
        self._changes.append(_Change(target.resolve(), source, is_move=True))

    def stage_removal(self, target: Location) -> None:
        """Remove `target` on commit, if it exists."""
        self._changes.append(_Change(target.resolve(), None))

    def list_targets(self) -> list[Location]:
        """Return the files that a commit would create, replace or remove."""
        return [change.target for change in self._changes]

    def __enter__(self) -> Self:
        """Return this writer."""
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        """Commit the staged changes unless the block raised, then clean up."""
        try:
            if exception_type is None:
                self._commit_changes()
        finally:
            self._temporary_files.remove_all()

    def _commit_changes(self) -> None:
        for change in self._changes:
            if change.source and change.source.local_path and not change.target.is_remote:
                _flush_to_disk(change.source.local_path)
        if len(self._changes) == 1 and not self._changes[0].is_move:
            _apply_only_change(self._changes[0])
            self._finish_commit()
            return
        with lock_directories(self._select_locked_directories()):
            try:
                self._create_backups()
                for is_move, changes in groupby(self._changes, lambda change: change.is_move):
                    _apply_changes(list(changes), is_concurrent=is_move)
            except BaseException:
                self._undo_changes()
                raise
            self._finish_commit()

    def _select_locked_directories(self) -> list[Path]:
        """Return the topmost local directories, in which two runs must not commit at once."""
        directories = {path.parent for t in self.list_targets() if (path := t.local_path)}
        by_depth = sorted(directories, key=lambda directory: (len(directory.parts), directory))
        return by_depth[:MAX_LOCKED_DIRECTORIES]

    def _create_backups(self) -> None:
        def create_backup(target: Location) -> None:
            change = first_changes[target]
            change.earlier_signature = target.get_signature()
            if change.earlier_signature:
                change.backup = self._temporary_files.get_sibling(target, ".old")
                target.copy_to(change.backup)

        # A target has two changes only if the first one removes it.
        first_changes = {change.target: change for change in reversed(self._changes)}
        map_concurrently(create_backup, list(first_changes))

    def _undo_changes(self) -> None:
        try:
            # An error ends the loop. Continuing could remove a file that a later one refers to.
            for change in reversed(self._changes):
                change.undo()
        except (RecrushError, OSError) as error:
            logger.warning(
                "Could not restore the earlier outputs. Their copies are the hidden files that "
                "end in .old. %s",
                error,
            )
        else:
            _remove_unused_files(change.backup for change in self._changes)

    @defer_interrupts
    def _finish_commit(self) -> None:
        _remove_unused_files(change.backup for change in self._changes)
        _remove_unused_files(change.source for change in self._changes if change.is_move)
        for callback in self._commit_callbacks:
            with _log_cleanup_errors():
                callback()


def _apply_only_change(change: _Change) -> None:
    """Apply a change that has no backup. It succeeds if only the server's response is lost."""
    try:
        change.apply()
    except StorageError:
        if not (change.source and _have_equal_content(change.source, change.target)):
            raise


def _have_equal_content(first: Location, second: Location) -> bool:
    """Return whether both files can be read, and are equal."""
    try:
        with first.open_binary() as first_file, second.open_binary() as second_file:
            while chunk := first_file.read(DEFAULT_READAHEAD_BYTES):
                if second_file.read(len(chunk)) != chunk:
                    return False
            return not second_file.read(1)
    except StorageError, FileNotFoundError:
        return False


def _apply_changes(changes: Sequence[_Change], *, is_concurrent: bool) -> None:
    if is_concurrent:
        changes_by_target = {change.target: change for change in changes}
        map_concurrently(lambda target: changes_by_target[target].apply(), list(changes_by_target))
    else:
        for change in changes:
            change.apply()


def _remove_unused_files(locations: Iterable[Location | None]) -> None:
    with _log_cleanup_errors():
        remove_files(list(filter(None, locations)))


@contextmanager
def _log_cleanup_errors() -> Iterator[None]:
    """Log a file error, which leaves an unused file and does not affect the outputs."""
    try:
        yield
    except (RecrushError, OSError) as error:
        logger.warning("An unused file was not removed. %s", error)


def _flush_to_disk(path: Path) -> None:
    if path.is_symlink():
        return
    # Windows flushes only files that are open for writing, but a copied file may be read-only.
    with path.open("r+b" if os.access(path, os.W_OK) else "rb") as file:
        os.fsync(file.fileno())
