"""Conversion of arrays, and of images with more than 8 bits per sample, to 8-bit images."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_CHANNELS = 4
_MAX_12_BIT_VALUE = 4095
_MAX_16_BIT_VALUE = 65_535
# A range of values that stays below this fraction of white would be displayed as black.
_MIN_PEAK_FRACTION = 0.25
_UNIT_RANGE_TOLERANCE = 0.05
_TIFF_BITS_PER_SAMPLE = 258
_TIFF_PHOTOMETRIC_INTERPRETATION = 262
_TIFF_WHITE_IS_ZERO = 0
_TIFF_GDAL_NO_DATA = 42_113


def convert_array_to_image(array: NDArray[Any]) -> Image:
    """Convert an array of shape (height, width), with optional channels first or last.

    Raises:
        ValueError: If the shape, the type or the range of values is not that of an image.
    """
    from PIL import Image

    if array.ndim == 3 and array.shape[2] > MAX_CHANNELS >= array.shape[0]:
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim not in (2, 3) or array.shape[2:] > (MAX_CHANNELS,) or not array.size:
        raise ValueError(
            f"an array of shape {array.shape} has no height, width and 1 to 4 channels"
        )
    if array.dtype.kind not in "buif":
        raise ValueError(f"it is an array of type {array.dtype}")
    if array.dtype != np.uint8:
        array = _rescale(array, 0, _infer_array_white_level(array))
    return Image.fromarray(array)


def reduce_bit_depth(image: Image) -> Image:
    """Convert a grayscale image of mode I, I;16 or F, which Pillow would clip at 255, to mode L."""
    from PIL import Image

    array = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    if tags.get(_TIFF_BITS_PER_SAMPLE) == (12,):
        pixels = _rescale(array, 0, _MAX_12_BIT_VALUE)
    elif image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        pixels = _rescale(array, 0, _infer_16_bit_white_level(array))
    else:
        has_value = np.isfinite(array)
        with suppress(TypeError, ValueError):
            has_value &= array != np.float32(tags.get(_TIFF_GDAL_NO_DATA, "nan"))
        black_level, white_level = _infer_display_range(array[has_value])
        pixels = _rescale(np.where(has_value, array, black_level), black_level, white_level)
    if tags.get(_TIFF_PHOTOMETRIC_INTERPRETATION) == _TIFF_WHITE_IS_ZERO:
        pixels = 255 - pixels
    reduced_image = Image.fromarray(pixels)
    if "exif" in image.info:
        reduced_image.info["exif"] = image.info["exif"]
    return reduced_image


def _infer_array_white_level(array: NDArray[Any]) -> int:
    """Return the value of white. Values may overshoot by half the range."""
    if array.dtype == np.uint16:
        return _infer_16_bit_white_level(array)
    low, high = float(array.min()), float(array.max())
    white_level = 1 if array.dtype.kind in "fb" and high <= 1.5 else 255
    # Pixels that were standardized for a network lie within a few units of zero.
    is_standardized = white_level == 255 and low < 0 and high < _MIN_PEAK_FRACTION * white_level
    if is_standardized or not (low >= -white_level / 2 and high <= 1.5 * white_level):
        raise ValueError(
            f"its values, from {low:g} to {high:g}, are neither from 0 to 1 nor from 0 to 255"
        )
    return white_level


def _infer_16_bit_white_level(array: NDArray[Any]) -> int:
    """Return the value of white. Cameras store 12-bit samples in 16 bits without scaling them."""
    if array.max() > _MAX_12_BIT_VALUE:
        return _MAX_16_BIT_VALUE
    is_scaled_8_bit = not (array % 257).any()
    return _MAX_16_BIT_VALUE if is_scaled_8_bit else _MAX_12_BIT_VALUE


def _infer_display_range(values: NDArray[Any]) -> tuple[float, float]:
    """Return the values of black and white, for a type that does not define them.

    They are 0 and 1, or 0 and 255, if `values` fill that range. Otherwise they are the extremes of
    `values`, as in viewers of scientific images.
    """
    if not values.size:
        return 0, 1
    low, high = float(values.min()), float(values.max())
    is_unit_range = low >= -_UNIT_RANGE_TOLERANCE and high <= 1 + _UNIT_RANGE_TOLERANCE
    if is_unit_range and (high >= _MIN_PEAK_FRACTION or low == high):
        return 0, 1
    is_8_bit = low >= 0 and _MIN_PEAK_FRACTION * 255 <= high <= 255 and not (values % 1).any()
    return (0, 255) if is_8_bit or low == high else (low, high)


def _rescale(array: NDArray[Any], black_level: float, white_level: float) -> NDArray[np.uint8]:
    scaled = np.subtract(array, black_level, dtype=np.float64)
    scaled *= 255 / (white_level - black_level)
    return scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
