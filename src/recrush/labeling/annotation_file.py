"""The JSONL file to which a review appends its labels."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from recrush.data.annotations import ANNOTATION_COLUMN
from recrush.data.dataset import RecordDataset
from recrush.data.item_view import ItemView
from recrush.errors import RecrushError
from recrush.io.read_options import ReadOptions
from recrush.io.sources import find_sources
from recrush.io.writers.columns import encode_json
from recrush.utils.filesystem import Location, LocationLike


def open_annotations(names: Iterable[LocationLike]) -> RecordDataset:
    """Return the dataset of the annotation files that `names` match."""
    return RecordDataset(find_sources(names, ReadOptions(columns=(ANNOTATION_COLUMN,))))


@dataclass(frozen=True)
class AnnotationFile:
    """An append-only log of labels, in which the last record for an item counts."""

    path: Path

    def __post_init__(self) -> None:
        """Check that `path` is a local JSONL file, which need not exist yet."""
        location = Location.parse(self.path)
        if location.suffix.lower() != ".jsonl":
            raise RecrushError(f"--marks must end in .jsonl, got {location}.")
        if location.is_remote:
            raise RecrushError(
                f"--marks must be local, since each label is appended at once; got {location}."
            )

    def open_dataset(self) -> RecordDataset:
        """Return the records that the file contains now."""
        return open_annotations([self.path] if self.path.exists() else [])

    def append_label(self, view: ItemView, label: str | None) -> None:
        """Append a label and sync it to disk. None revokes the item's earlier label."""
        line = encode_json(view.get_values() | {ANNOTATION_COLUMN: label}) + b"\n"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab+") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read(1) not in (b"", b"\n"):  # An editor may have removed the last newline.
                line = b"\n" + line
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
