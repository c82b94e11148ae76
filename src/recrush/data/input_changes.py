"""Detection of input files that change while a run reads them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NoReturn

from recrush.errors import RecrushError
from recrush.io.readers.in_memory import RecordSource
from recrush.io.sources import FileSource
from recrush.utils.filesystem import FileSignature, Location, map_concurrently

type Signatures = Mapping[Location, FileSignature | None]


class ChangeDetector:
    """Checks that every pass over some sources reads the same files.

    A single pass needs the check too, since workers and S3 requests reopen a file for each block.
    It allows a local file to grow, as a log does.
    """

    def __init__(self, sources: Sequence[RecordSource], earlier: Signatures | None = None) -> None:
        """Watch the files of `sources`. `earlier` has their signatures, if a pass is complete."""
        self._locations = [
            location
            for source in sources
            if isinstance(source, FileSource) and source.pipe is None
            for location in source.get_input_locations()
        ]
        self._signatures = earlier
        self._is_first_pass = earlier is None

    def record_signatures(self) -> Signatures:
        """Return the signatures of the files at the first call, which must precede any read."""
        if self._signatures is None:
            self._signatures = _read_signatures(self._locations)
        return self._signatures

    @contextmanager
    def guard_pass(self) -> Iterator[None]:
        """Raise `RecrushError` if a file has changed, also in place of the error that it caused."""
        self.record_signatures()
        if not self._is_first_pass:
            self._check_files()
        try:
            yield
        except Exception:
            self._check_files()
            raise
        self._check_files()
        self._is_first_pass = False

    def _check_files(self) -> None:
        expected_signatures = self.record_signatures()
        for location, actual in _read_signatures(self._locations).items():
            expected = expected_signatures[location]
            if actual != expected and not (self._is_first_pass and _has_grown(expected, actual)):
                raise_input_changed(str(location))


def raise_input_changed(name: str) -> NoReturn:
    """Raise the error for the input `name`, whose content differs from what was read before."""
    raise RecrushError(
        f"The input changed during the run: {name}. Run the command again, or on a copy."
    )


def _has_grown(before: FileSignature | None, after: FileSignature | None) -> bool:
    if before is None or after is None or before.inode is None:
        return False
    return after.inode == before.inode and after.size > before.size


def _read_signatures(locations: Sequence[Location]) -> Signatures:
    signatures = map_concurrently(lambda location: location.get_signature(), locations)
    return dict(zip(locations, signatures, strict=True))
