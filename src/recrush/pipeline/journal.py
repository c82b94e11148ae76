"""The journal from which an interrupted run over shards resumes.

Each entry is a separate file, written by the worker that processed the shard.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from recrush.errors import RecrushError
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import Location, remove_files
from recrush.utils.hashing import hash_bytes
from recrush.utils.temporary_files import remove_stale_files


class _EntryFile(msgspec.Struct):
    run_settings: dict[str, str]
    entry: msgspec.Raw


@dataclass(frozen=True)
class Journal:
    """The entries of one run.

    Attributes:
        directory: Where the entries are stored.
        run_settings: What a resumed run must share with the interrupted one. An error message
            names the key whose value differs.
    """

    directory: Location
    run_settings: Mapping[str, str]

    def get_entry_location(self, shard_name: str, stage: str) -> Location:
        """Return the file of the entry for one stage of one shard."""
        name_digest = hash_bytes(shard_name.encode(errors="replace"))
        return self.directory / f"{name_digest:016x}.{stage}.json"

    def list_entries(self) -> set[Location]:
        """Return the files of the entries that an earlier run left.

        Raises:
            RecrushError: If that run had different settings.
        """
        locations = [file for file in self.directory.list_files() if file.suffix == ".json"]
        entry_file = _read_entry_file(locations[0]) if locations else None
        earlier_settings = entry_file.run_settings if entry_file else {}
        for name, value in self.run_settings.items():
            if earlier_settings.get(name, value) != value:
                raise RecrushError(
                    f"{self.directory.parent} contains an unfinished run with a different {name}. "
                    f"Finish that run, choose another directory, or delete {self.directory} "
                    "to start over."
                )
        return set(locations)

    def read_entry[Entry](self, location: Location, entry_type: type[Entry]) -> Entry | None:
        """Return an entry, or None if it is missing, corrupt or from a different run."""
        entry_file = _read_entry_file(location)
        if entry_file is None or entry_file.run_settings != self.run_settings:
            return None
        try:
            return msgspec.json.decode(entry_file.entry, type=entry_type)
        except msgspec.DecodeError:
            return None

    def write_entry(self, location: Location, entry: object) -> None:
        """Write a dataclass as an entry, atomically."""
        entry_file = _EntryFile(dict(self.run_settings), msgspec.Raw(msgspec.json.encode(entry)))
        with AtomicWriter() as writer:
            writer.stage_file(location).write_bytes(msgspec.json.encode(entry_file))

    def remove_entries(self, locations: Sequence[Location]) -> None:
        """Remove entries, and the directory if that empties it."""
        remove_files(locations)
        remove_stale_files(locations)
        self.directory.remove_empty_directory()


def _read_entry_file(location: Location) -> _EntryFile | None:
    try:
        return msgspec.json.decode(location.read_bytes(), type=_EntryFile)
    except FileNotFoundError, msgspec.DecodeError:
        return None
