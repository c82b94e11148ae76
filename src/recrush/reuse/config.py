"""The settings that affect how a search runs, but not what it finds."""

import os
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

from recrush.errors import RecrushError
from recrush.utils.filesystem import Location
from recrush.utils.validation import validate_integer

type CacheLike = bool | str | PathLike[str]


@dataclass(frozen=True)
class RuntimeConfig:
    """Where and how documents are read, encoded and aligned.

    Attributes:
        cache_directory: Where a pretrained encoder's vectors are cached, or None.
        worker_count: The number of processes that read and align documents.
        device: The device of the encoders.
        progress: Whether to show progress bars. None shows them only in a terminal.
    """

    cache_directory: Path | None = None
    worker_count: int = 1
    device: str = "auto"
    progress: bool | None = None

    @classmethod
    def from_arguments(
        cls, *, cache: CacheLike, workers: int, device: str, progress: bool | None
    ) -> Self:
        """Convert the arguments of `find_reuse` and `ReuseIndex`."""
        validate_integer("workers", workers, minimum=1)
        if isinstance(cache, str | PathLike):
            cache_directory = Location.parse(cache).local_path if cache else None
            if cache and cache_directory is None:
                raise RecrushError(f"cache must be a local directory, got {Location.parse(cache)}.")
        else:
            cache_directory = get_default_cache_directory() if cache else None
        return cls(cache_directory, workers, device, progress)


def get_default_cache_directory() -> Path:
    """Return `recrush/vectors` in the user's cache directory."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "recrush", "vectors")
