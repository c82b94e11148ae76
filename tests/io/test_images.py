import io
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from recrush import RecrushError
from recrush.data.dataset import RecordDataset
from recrush.data.schema import is_image_column
from recrush.io.images import decode_image, is_image, load_image_content
from tests.support.images import encode_image
from tests.support.tables import generate_images

COLOR = generate_images("disc", 1)[0].crop((0, 10, 40, 35))
GRAY = COLOR.convert("L")
WHITE = Image.new("RGB", (1, 1), "white")


def encode_rotated_image(image_format):
    """Encode `COLOR` rotated, with the EXIF orientation that undoes the rotation."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    rotated = COLOR.rotate(90, expand=True)
    return encode_image(rotated, image_format, exif=exif, quality=98, subsampling=0)


@pytest.mark.parametrize(
    ("image", "expected_image"),
    [
        *((encode_image(COLOR, name), COLOR) for name in ("PNG", "BMP", "TIFF", "GIF")),
        (encode_image(COLOR.convert("CMYK"), "JPEG", quality=98), COLOR),
        (encode_image(COLOR.quantize()), COLOR),
        *((encode_rotated_image(name), COLOR) for name in ("JPEG", "PNG", "TIFF")),
        (Image.open(io.BytesIO(encode_rotated_image("JPEG"))), COLOR),
        (encode_image(Image.fromarray(np.asarray(GRAY).astype("u2") * 257)), GRAY),
        (encode_image(Image.fromarray(np.asarray(GRAY) / np.float32(255)), "TIFF"), GRAY),
        (encode_image(GRAY.convert("LA")), GRAY),
        (encode_image(Image.new("RGBA", (9, 9), (0, 0, 0, 0))), WHITE),
        (encode_image(Image.new("P", (9, 9)), transparency=0), WHITE),
        (np.asarray(COLOR) / 255, COLOR),
        (np.asarray(COLOR).transpose(2, 0, 1), COLOR),
        (np.asarray(GRAY)[..., None], GRAY),
    ],
    ids=lambda value: type(value).__name__,
)
def test_decode_image_is_independent_of_representation(image, expected_image):
    actual = decode_image(load_image_content(image, Path()), 32)

    expected = decode_image(expected_image, 32)
    assert np.abs(actual.astype(int) - expected).mean() < 2


def encode_12_bit_tiff(samples):
    """Pack `samples` into a TIFF with BitsPerSample=12, which Pillow cannot write."""
    height, width = samples.shape
    bits = "".join(f"{sample:012b}" for sample in samples.flat)
    content = bytearray(encode_image(Image.new("I;16", (width, height)), "TIFF"))
    packed = int(bits, 2).to_bytes(len(bits) // 8)
    start = len(content) - 2 * samples.size
    content[start : start + len(packed)] = packed
    entry = struct.pack("<HHI", ExifTags.Base.BitsPerSample, 3, 1)
    return bytes(content).replace(entry + b"\x10", entry + b"\x0c")


def encode_array(array, **options):
    return encode_image(Image.fromarray(array), "TIFF", **options)


RAMP = np.linspace(0, 1, 64, dtype=np.float32).reshape(8, 8)
RAMP_12_BIT = (RAMP * 4095).astype(np.uint16)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(encode_array(RAMP * 4), id="float_0_to_4"),
        pytest.param(encode_array(RAMP / 1000), id="float_small"),
        pytest.param(encode_array(RAMP * 20 + 280), id="float_kelvin"),
        pytest.param(encode_array(RAMP * 2 - 1), id="float_signed"),
        pytest.param(encode_array(np.where(RAMP > 0, RAMP, np.nan)), id="float_nan"),
        pytest.param(
            encode_array(np.where(RAMP > 0, RAMP, -9999), tiffinfo={42113: "-9999"}), id="no_data"
        ),
        pytest.param(encode_array((RAMP * 255).astype(np.int32)), id="int32_8_bit"),
        pytest.param(encode_array((RAMP * 10**6).astype(np.int32)), id="int32_large"),
        pytest.param(encode_12_bit_tiff(RAMP_12_BIT), id="12_bit"),
        pytest.param(encode_array(RAMP_12_BIT), id="12_bit_in_16"),
        pytest.param(b"P5 8 8 4095\n" + RAMP_12_BIT.astype(">u2").tobytes(), id="12_bit_pgm"),
        pytest.param(encode_array(1 - RAMP, tiffinfo={262: 0}), id="white_is_zero"),
    ],
)
def test_deep_image_spans_black_to_white(content):
    assert np.abs(decode_image(content, 8)[..., 0] - 255 * RAMP).max() < 2


def test_dark_16_bit_image_stays_dark():
    pixels = (RAMP * 9).astype(np.uint16)
    np.testing.assert_array_equal(decode_image(encode_array(pixels * 257), 8)[..., 0], pixels)


def test_corrupt_exif_byte_does_not_prevent_decoding():
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "Maker", ExifTags.Base.Orientation: 6})
    valid = exif.tobytes()
    rotated = GRAY.rotate(90, expand=True)
    expected = [decode_image(encode_image(rotated, "JPEG", exif=data), 8) for data in (valid, b"")]

    for index in range(len(valid)):
        for byte in (b"\0", b"\xff"):
            corrupt = valid[:index] + byte + valid[index + 1 :]
            actual = decode_image(encode_image(rotated, "JPEG", exif=corrupt), 8)
            assert any(np.array_equal(actual, pixels) for pixels in expected)


@pytest.mark.parametrize("name", ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM"])
def test_bytes_of_each_format_are_an_image_column(name):
    batch = RecordDataset.from_items({"photo": [encode_image(COLOR, name)]}).peek_batch()
    assert is_image_column(batch, "photo")


@pytest.mark.parametrize("content", [b"BMW dealers near the station", b"P1 is urgent", b""])
def test_text_bytes_are_not_an_image(content):
    assert not is_image(content, Path())


@pytest.mark.parametrize("shape", [(32, 32, 3), (32, 32, 1)])
def test_array_of_one_image_is_not_read_as_many(shape):
    with pytest.raises(RecrushError, match="one image"):
        RecordDataset.from_items(np.zeros(shape, np.uint8)).peek_batch()


def test_standardized_array_is_rejected():
    with pytest.raises(ValueError, match="from -2 to 2"):
        load_image_content(RAMP * 4 - 2, Path())
