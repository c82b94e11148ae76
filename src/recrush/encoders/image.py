"""The image encoder: embeddings from a pretrained network, or downscaled raw pixels."""

from recrush.utils.requirements import require_extra

require_extra("images", "A model of images", modules=["torch"])

from collections import deque
from collections.abc import Callable, Container, Iterator, MutableMapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import torch

from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.image_embedding import SCRATCH_ENCODER, SCRATCH_IMAGE_SIZE
from recrush.encoders import hub
from recrush.encoders.image_backbones import MODEL_ALIASES, Backbone, load_backbone
from recrush.encoders.source import EncoderFiles, EncoderSource
from recrush.io.images import decode_image, load_image_content
from recrush.serialization.serializable import Serializable
from recrush.training.devices import resolve_device
from recrush.utils.hashing import hash_bytes
from recrush.utils.hub import HUB_SCHEME

if TYPE_CHECKING:
    from PIL.Image import Image

BATCH_SIZE = 16
PREFETCH_COUNT = 2 * BATCH_SIZE
MAX_DECODER_THREADS = 8


@dataclass(frozen=True)
class _DecodedImage:
    digest: int  # of the content
    pixels: np.ndarray | None  # None if the embedding is cached


class ImageEncoder(Serializable, tag="image_encoder"):
    """Embed images. A saved model identifies the encoder's files, but does not hold them."""

    def __init__(
        self,
        name: str | EncoderSource | None = None,
        device: str = "cpu",
        image_size: int = SCRATCH_IMAGE_SIZE,
    ) -> None:
        """Load the encoder.

        Args:
            name: A hub name, a model directory, a key of `MODEL_ALIASES`, or "scratch" for raw
                pixels. By default, DINOv2-small.
            device: "auto", "cpu" or "cuda".
            image_size: Width and height of raw pixels. A pretrained model sets its own.
        """
        self._device = resolve_device(device)
        self._backbone: Backbone | None = None
        self.name = SCRATCH_ENCODER
        self.image_size = image_size
        self.files: EncoderFiles | None = None
        self.checksum = ""
        if name == SCRATCH_ENCODER:
            return
        source = name if isinstance(name, EncoderSource) else _resolve_source(name or "default")
        self._backbone = load_backbone(source)
        self.name = source.name
        self.image_size = self._backbone.image_size
        self.files = source.check_files()
        if self.files and self.files.has_weights:
            self.checksum = self.files.compute_checksum(self._backbone.preprocessing)
        else:
            self.checksum = self._backbone.compute_checksum()

    def to(self, device: str) -> None:
        """Select the device. The first image fixes the device and the precision."""
        self._device = resolve_device(device)

    def decode(self, content: bytes | Image) -> np.ndarray:
        """Return the pixels that `embed` derives its vector from, shape (height, width, RGB)."""
        if self._backbone:
            return self._backbone.decode(content)
        return decode_image(content, self.image_size)

    def embed(
        self,
        images: Sequence[object],
        base_directory: Path,
        cache: MutableMapping[int, np.ndarray] | None = None,
    ) -> tuple[ColumnValues, dict[int, str]]:
        """Embed each distinct image once.

        Args:
            images: Paths, encoded bytes, arrays or PIL images. None or a blank string is missing.
            base_directory: The directory that relative paths start from.
            cache: Embeddings by content digest. Hits skip decoding, and misses are added.

        Returns:
            The vectors and digests of the images, and an error message for the index of each
            image that cannot be read. A missing or unreadable image has a vector of NaN.
        """
        cache = {} if cache is None else cache
        digests = np.zeros(len(images), np.uint64)
        errors: dict[int, str] = {}
        embeddings: dict[int, np.ndarray] = {}
        pending_pixels: dict[int, np.ndarray] = {}
        for index, decoded in self._iter_decoded(images, base_directory, cache):
            if isinstance(decoded, Exception):
                errors[index] = str(decoded)
                continue
            digests[index] = decoded.digest
            if decoded.pixels is None:
                embeddings[decoded.digest] = cache[decoded.digest]
            elif decoded.digest not in embeddings:
                pending_pixels[decoded.digest] = decoded.pixels
            if len(pending_pixels) == BATCH_SIZE:
                embeddings |= self._embed_batch(pending_pixels)
                pending_pixels = {}
        embeddings |= self._embed_batch(pending_pixels)
        cache.update(embeddings)
        return _build_column_values(digests, embeddings), errors

    def _iter_decoded(
        self, images: Sequence[object], base_directory: Path, cached_digests: Container[int]
    ) -> Iterator[tuple[int, _DecodedImage | Exception]]:
        """Yield the images in order. Threads decode ahead while the caller runs the network."""
        queue: deque[tuple[int, Future[_DecodedImage | Exception]]] = deque()
        with ThreadPoolExecutor(min(torch.get_num_threads(), MAX_DECODER_THREADS)) as pool:
            for index, image in enumerate(images):
                if not _is_missing(image):
                    future = pool.submit(self._decode_image, image, base_directory, cached_digests)
                    queue.append((index, future))
                if len(queue) > PREFETCH_COUNT:
                    oldest_index, future = queue.popleft()
                    yield oldest_index, future.result()
            for index, future in queue:
                yield index, future.result()

    def _decode_image(
        self, image: object, base_directory: Path, cached_digests: Container[int]
    ) -> _DecodedImage | Exception:
        try:
            content = load_image_content(image, base_directory)
            if isinstance(content, bytes):
                digest = hash_bytes(content)
                if digest in cached_digests:
                    return _DecodedImage(digest, None)
                return _DecodedImage(digest, self.decode(content))
            pixels = self.decode(content)
            digest = hash_bytes(pixels.tobytes())
            return _DecodedImage(digest, None if digest in cached_digests else pixels)
        except (OSError, ValueError) as error:
            return error

    @torch.inference_mode()
    def _embed_batch(self, pixels_by_digest: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        if not pixels_by_digest:
            return {}
        images = list(pixels_by_digest.values())
        if self._backbone:
            vectors = self._backbone.embed(images, self._device)
        else:
            vectors = torch.from_numpy(np.stack(images)).flatten(1) / 255
        return dict(zip(pixels_by_digest, vectors.half().cpu().numpy(), strict=True))

    def __reduce__(self) -> tuple[Callable[..., ImageEncoder], tuple[object, ...]]:
        """Pickle by name: every batch sent to a worker refers to the encoder, which loads once."""
        return _load_shared_encoder, (self.name, self.checksum, self.image_size, self.files)

    def _get_saved_fields(self) -> dict[str, object]:
        return {
            "name": self.name,
            "checksum": self.checksum,
            "image_size": self.image_size,
            "files": self.files,
        }

    @classmethod
    def _from_saved_fields(
        cls, *, name: str, checksum: str, image_size: int, files: EncoderFiles | None = None
    ) -> Self:
        encoder = cls(name if name == SCRATCH_ENCODER else EncoderSource.from_saved(name, files))
        hub.verify_checksum(encoder.name, encoder.checksum, checksum)
        encoder.image_size = image_size
        return encoder


@lru_cache(2)
def _load_shared_encoder(
    name: str, checksum: str, image_size: int, files: EncoderFiles | None
) -> ImageEncoder:
    return ImageEncoder._from_saved_fields(
        name=name, checksum=checksum, image_size=image_size, files=files
    )


def _resolve_source(name: str) -> EncoderSource:
    if name in MODEL_ALIASES:
        name = HUB_SCHEME + MODEL_ALIASES[name]
    return EncoderSource.from_name(name)


def _is_missing(image: object) -> bool:
    return image is None or (isinstance(image, str) and not image.strip())


def _build_column_values(digests: np.ndarray, embeddings: dict[int, np.ndarray]) -> ColumnValues:
    if not embeddings:
        return ColumnValues(len(digests), {ValueKind.DIGESTS: digests})
    missing_vector = np.full_like(next(iter(embeddings.values())), np.nan)
    vectors = np.stack([embeddings.get(digest, missing_vector) for digest in digests.tolist()])
    return ColumnValues(len(digests), {ValueKind.VECTORS: vectors, ValueKind.DIGESTS: digests})
