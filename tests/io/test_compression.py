"""Reading and writing of compressed streams."""

import gzip
import io
import struct
from compression import zstd

import pytest

from recrush import RecrushError
from recrush.io.compression import compress_stream, decompress_stream
from tests.support.records import JSONL, TEXTS, read_records

DATA = JSONL.encode()


def compress_with_long_window(data):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(data) + compressor.flush()


def compress_with_skippable_frame(data):
    frame = zstd.compress(data)
    return struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame


COMPRESSORS = {
    "long window": compress_with_long_window,
    "pzstd": compress_with_skippable_frame,
    "zero padding": lambda data: gzip.compress(data) + bytes(512),
}


@pytest.mark.parametrize("name", COMPRESSORS)
def test_every_member_of_a_valid_file_is_read(tmp_path, name):
    assert read_records(tmp_path / "a.jsonl", COMPRESSORS[name](DATA) * 2).texts == TEXTS * 2


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
@pytest.mark.parametrize(
    "corrupt",
    [lambda data: data[:-3], lambda data: data[:12] + b"\xff" * 40, lambda data: data + b"garbage"],
    ids=["truncated", "overwritten", "appended"],
)
def test_corrupt_file_is_an_error(tmp_path, compress, corrupt):
    with pytest.raises(RecrushError, match="corrupt or truncated"):
        read_records(tmp_path / "a.jsonl", corrupt(compress(DATA)))


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
@pytest.mark.parametrize("data", [b"", DATA], ids=["empty", "records"])
def test_compressed_output_can_be_read(compression, data):
    buffer = io.BytesIO()
    with compress_stream(buffer, compression) as file:
        file.writelines(data.splitlines(keepends=True))
    compressed_stream = io.BufferedReader(io.BytesIO(buffer.getvalue()))

    with decompress_stream(compressed_stream) as stream:
        assert stream is not compressed_stream
        assert not stream.seekable()
        assert stream.read() == data
    assert compressed_stream.closed
