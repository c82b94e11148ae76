"""Handling of records that cannot be read."""

from typing import IO, NoReturn, Self

from recrush.errors import RecrushError
from recrush.io.batch import BadRecord
from recrush.io.writers.columns import encode_json
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import Location, LocationLike, is_stream

_EXTENSION = ".bad.jsonl"


class BadRecordWriter:
    """A context manager that writes bad records to a JSONL file, created on the first record.

    Attributes:
        location: The file. If None, a bad record is an error.
        record_count: The number of records written so far.
    """

    def __init__(self, location: LocationLike | None, atomic_writer: AtomicWriter) -> None:
        """Stage the file at `location` through `atomic_writer`."""
        self.location = None if location is None else Location.parse(location)
        self.record_count = 0
        self._atomic_writer = atomic_writer
        self._file: IO[bytes] | None = None

    def write_record(self, bad_record: BadRecord) -> None:
        """Append `bad_record` to the file, or raise if `location` is None."""
        if self.location is None:
            raise_bad_record(bad_record)
        if self._file is None:
            self._file = self._atomic_writer.stage_file(self.location).open("wb")
        self._file.write(encode_json(bad_record.to_record()) + b"\n")
        self.record_count += 1

    def __enter__(self) -> Self:
        """Return this writer."""
        return self

    def __exit__(self, *_: object) -> None:
        """Close the file."""
        if self._file is not None:
            self._file.close()


def raise_bad_record(bad_record: BadRecord) -> NoReturn:
    """Raise the error that a bad record causes without `--skip-bad`."""
    raise RecrushError(f"{bad_record}. Fix the record, or skip bad records with --skip-bad.")


def get_bad_records_location(output: LocationLike | None) -> Location:
    """Return the file for the bad records of a run that writes to `output`. "-" is stdout."""
    if output is None or output == "-" or is_stream(output):
        return Location.parse(f"recrush{_EXTENSION}")
    location = Location.parse(output).resolve()
    if location.is_remote and len(location.pure_path.parts) < 2:  # a bucket has no siblings
        return location / _EXTENSION
    return Location.parse(f"{location}{_EXTENSION}")
