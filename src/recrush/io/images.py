"""Decoding of images from files, bytes, arrays and PIL objects, and writing of PNG files."""

import io
import math
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from recrush.errors import RecrushError
from recrush.io.batch import MAX_RECORD_BYTES
from recrush.io.pixels import convert_array_to_image, reduce_bit_depth
from recrush.io.sources import is_image_name
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import Location, is_directory_name

if TYPE_CHECKING:
    from PIL.Image import Image

BATCH_IMAGES = 256
MAX_PIXELS = 160_000_000
# Pillow supports more formats, such as EPS, which it would pass to an external program.
_PILLOW_FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM"]
_IMAGE_SIGNATURES = (
    rb"\x89PNG",
    rb"\xff\xd8\xff",  # JPEG
    rb"GIF8[79]a",
    rb"RIFF....WEBP",
    rb"II[*+]\0|MM\0[*+]",  # TIFF and BigTIFF
    rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",  # BMP, with the size of its header
    rb"P[1-6f](?:\s|#[^\n]*+\n)++\d+\s+\d+\s",  # PPM and its relatives
    rb"....ftyp(?:avi[fs]|m[is]f1)",
    # These formats are unsupported. Recognizing them makes them errors, and not texts.
    rb"....ftyphe[iv][cx]",
    rb"\0\0\0\x0c(?:jP  |JXL )|\xff\x4f\xff\x51|\xff\x0a",  # JPEG 2000 and JPEG XL
    rb"8BPS\0|\x76\x2f\x31\x01|.{128}DICM",  # Photoshop, OpenEXR and DICOM
)
_IMAGE_MAGIC_PATTERN = re.compile(b"|".join(_IMAGE_SIGNATURES), re.DOTALL)
_TRANSPOSES_BY_ORIENTATION = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
_MAX_PATH_LENGTH = 4096
_MIN_GRID_COLUMNS = 16


def is_image(value: object, base_directory: Path) -> bool:
    """Return whether a cell holds an image, or the path of an existing image file."""
    if isinstance(value, str | Path):
        if len(str(value)) >= _MAX_PATH_LENGTH or not is_image_name(value):
            return False
        return _path_exists(resolve_image_path(value, base_directory))
    if isinstance(value, np.ndarray):
        return value.ndim > 1
    if isinstance(value, bytes):
        return bool(_IMAGE_MAGIC_PATTERN.match(value))
    return _is_pillow_image(value)


def resolve_image_path(name: str | Path, base_directory: Path) -> Path:
    """Resolve a relative path against `base_directory`, or else the working directory."""
    path = Path(name.strip() if isinstance(name, str) else name)
    if os.sep != "\\" and not _path_exists(path):  # the table may have been written on Windows
        path = Path(re.sub(r"\\+", "/", str(path)))
    return base_directory / path if _path_exists(base_directory / path) else path


def load_image_content(value: object, base_directory: Path) -> bytes | Image:
    """Return the encoded bytes or the PIL image that a cell holds or refers to.

    Raises:
        ValueError: If `value` is not an image, or its file is missing or too large.
        OSError: If its file cannot be read.
    """
    if isinstance(value, str | Path):
        path = resolve_image_path(value, base_directory)
        if not path.is_file():
            raise ValueError("there is no such file")
        if path.stat().st_size > MAX_RECORD_BYTES:
            raise ValueError(f"it is over the limit of {MAX_RECORD_BYTES >> 20} MB")
        return path.read_bytes()
    if isinstance(value, np.ndarray):
        return convert_array_to_image(value)
    if isinstance(value, bytes) or _is_pillow_image(value):
        return cast("bytes | Image", value)
    raise ValueError(f"it is of type {type(value).__name__}")


def read_image_size(value: object, base_directory: Path) -> int | None:
    """Return the larger of an image's width and height, or None if it cannot be read."""
    with suppress(OSError, ValueError):
        content = load_image_content(value, base_directory)
        with _guard_decoding():
            return max(_open_image(content).size)
    return None


def decode_rgb_image(content: bytes | Image, min_size: int) -> Image:
    """Decode an image to 8-bit RGB, apply its EXIF orientation and flatten it on white.

    Args:
        content: The result of `load_image_content`.
        min_size: A JPEG is decoded at a reduced scale that keeps both sides at least this long.

    Raises:
        ValueError: If the image is corrupt, in an unsupported format or over `MAX_PIXELS`.
    """
    from PIL import Image

    with _guard_decoding():
        image = _open_image(content)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if isinstance(content, bytes):
            image.draft(None, (min_size, min_size))
        image.load()
        if image.mode.startswith(("I", "F")):
            image = reduce_bit_depth(image)
        image = _apply_orientation(image)
        if image.has_transparency_data:
            background = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(background, image.convert("RGBA"))
        return image.convert("RGB")


def decode_image(content: bytes | Image, image_size: int) -> NDArray[np.uint8]:
    """Return the pixels of `decode_rgb_image`, resized to the shape (image_size, image_size, 3)."""
    from PIL import Image

    image = decode_rgb_image(content, image_size)
    size = (image_size, image_size)
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3))


def write_images(images: NDArray[np.uint8], name: str, atomic_writer: AtomicWriter) -> None:
    """Write `images` as numbered files if `name` is a directory, and otherwise as one PNG grid."""
    location = Location.parse(name)
    if is_directory_name(name):
        _write_numbered_images(images, location, atomic_writer)
    elif location.suffix.lower() == ".png":
        _create_image_grid(images).save(atomic_writer.stage_file(location), "PNG")
    else:
        raise RecrushError(
            f"Cannot write images to {name!r}. Set -o to a .png sheet, a .npy array or DIR/."
        )


def _write_numbered_images(
    images: NDArray[np.uint8], directory: Location, atomic_writer: AtomicWriter
) -> None:
    from PIL import Image

    for file in directory.list_files():
        if is_image_name(file.name):
            raise RecrushError(
                f"{directory} already holds images, such as {file.name}. Choose a new directory."
            )
    digit_count = len(str(len(images)))
    for number, image in enumerate(images, 1):
        path = atomic_writer.stage_file(directory / f"{number:0{digit_count}}.png")
        Image.fromarray(image).save(path, "PNG")


def _create_image_grid(images: NDArray[np.uint8]) -> Image:
    """Tile square images, with a white line of one pixel between them."""
    from PIL import Image

    stride = images.shape[1] + 1
    column_count = min(len(images), max(_MIN_GRID_COLUMNS, math.isqrt(len(images))))
    row_count = math.ceil(len(images) / column_count)
    grid = Image.new("RGB", (column_count * stride - 1, row_count * stride - 1), "white")
    for index, image in enumerate(images):
        row, column = divmod(index, column_count)
        grid.paste(Image.fromarray(image), (column * stride, row * stride))
    return grid


def _is_pillow_image(value: object) -> bool:
    return hasattr(value, "getexif")  # avoids importing Pillow


@contextmanager
def _guard_decoding() -> Iterator[None]:
    """Convert each way in which Pillow fails to `ValueError`, and silence its warnings."""
    from PIL import Image, UnidentifiedImageError

    # Not `catch_warnings`, which is unsafe in the threads that decode images.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # see MAX_PIXELS
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
    try:
        yield
    except UnidentifiedImageError:
        raise ValueError(f"it is damaged, or not one of {', '.join(_PILLOW_FORMATS)}") from None
    except Image.DecompressionBombError:
        raise ValueError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception as error:  # Its plugins raise many types, such as struct.error.
        raise ValueError(str(error) or type(error).__name__) from error


def _open_image(content: bytes | Image) -> Image:
    from PIL import Image

    if isinstance(content, bytes):
        return Image.open(io.BytesIO(content), formats=_PILLOW_FORMATS)
    return content


def _apply_orientation(image: Image) -> Image:
    """Apply the EXIF orientation. As in a viewer, corrupt metadata does not affect the pixels."""
    from PIL import ExifTags, Image

    # `ImageOps.exif_transpose` also rewrites all other tags, and raises if any is corrupt.
    with suppress(Exception):
        method_name = _TRANSPOSES_BY_ORIENTATION[image.getexif()[ExifTags.Base.Orientation]]
        return image.transpose(Image.Transpose[method_name])
    return image


def _path_exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises for a name that is too long)
