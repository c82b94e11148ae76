"""The interface of an image encoder, and the cache of its vectors."""

from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from recrush.data.column_values import ColumnValues

if TYPE_CHECKING:
    from PIL.Image import Image

SCRATCH_ENCODER = "scratch"  # the name of the encoder whose vectors are the resized pixels
SCRATCH_IMAGE_SIZE = 32


@runtime_checkable
class ImageEmbedder(Protocol):
    """Converts images to vectors."""

    @property
    def name(self) -> str:
        """A hub name, a directory, or `SCRATCH_ENCODER`."""

    @property
    def image_size(self) -> int:
        """The width and height to which images are resized."""

    def to(self, device: str) -> None:
        """Select the device on which images are encoded."""

    def decode(self, content: bytes | Image) -> np.ndarray:
        """Return the pixels that `embed` derives its vector from, shape (height, width, RGB)."""

    def embed(
        self,
        images: Sequence[object],
        base_directory: Path,
        cache: MutableMapping[int, np.ndarray] | None = None,
    ) -> tuple[ColumnValues, dict[int, str]]:
        """Return the vectors and digests of `images`, and each read error by index.

        Args:
            images: Paths, bytes, arrays or PIL images. None is a missing image.
            base_directory: The directory of relative paths.
            cache: Vectors by content digest. It is read and extended.
        """


@dataclass(frozen=True, eq=False)
class ImageCache:
    """Image vectors by content digest, so that a second pass encodes no image again."""

    vectors: dict[int, np.ndarray] = field(default_factory=dict, repr=False)
    is_read_only: bool = False

    def as_read_only(self) -> ImageCache:
        """Return a view that does not grow, for inputs of unbounded size."""
        return ImageCache(self.vectors, is_read_only=True)

    def get_mapping(self) -> MutableMapping[int, np.ndarray]:
        """Return the `cache` argument for one call of `ImageEmbedder.embed`."""
        return ChainMap({}, self.vectors) if self.is_read_only else self.vectors

    def __reduce__(self) -> tuple[type[ImageCache], tuple[object, ...]]:
        """Pickle as an empty, read-only cache: a worker streams an input of unbounded size."""
        return ImageCache, ({}, True)
