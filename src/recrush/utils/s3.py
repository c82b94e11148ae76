"""S3 requests through `pyarrow.fs`, arranged so that every failure raises `StorageError`.

The functions here guard against three properties of pyarrow:

- `copy_files` discards the error of an upload.
- An output stream cannot be aborted. Closing it, even in its destructor, publishes the bytes that
  were written so far.
- A failed read raises an `OSError` without `errno`, as corrupt compressed data does.
"""

import ctypes
import errno
import io
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import urlsplit

from recrush.errors import RecrushError, StorageError
from recrush.utils.interrupts import defer_interrupts
from recrush.utils.s3_config import S3Config, read_s3_config

if TYPE_CHECKING:
    from pyarrow import NativeFile
    from pyarrow.fs import FileSystem

logger = logging.getLogger(__name__)

MAX_SERVER_COPY_BYTES = 5 * 10**9
UPLOAD_CHUNK_BYTES = 80 << 20  # pyarrow uploads the 10 MB parts of one chunk in parallel.
_DEFAULT_REGION = "us-east-1"
_CREDENTIAL_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_PROFILE_VARIABLES = ("AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE")


@dataclass(frozen=True)
class S3Object:
    """An object or a prefix on a server.

    Attributes:
        path: The bucket and the key, as "bucket/key".
        config: The server.
    """

    path: str
    config: S3Config

    @contextmanager
    def open_filesystem(self, action: str) -> Iterator[FileSystem]:
        """Yield the bucket's client. Errors name this object and the verb `action`."""
        with self.translate_errors(action):
            if not self.path:
                raise ValueError("The URL has no bucket name.")
            yield _connect_to_bucket(self.path.partition("/")[0], self.config)

    @contextmanager
    def translate_errors(self, action: str) -> Iterator[None]:
        """Convert pyarrow's errors to `FileNotFoundError` and `StorageError`."""
        url = f"s3://{self.path}"
        try:
            yield
        except RecrushError:
            raise
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url) from None
        except (OSError, ValueError) as error:
            server = self.config.endpoint_url or "AWS"
            raise StorageError(
                f"Cannot {action} {url}. Check the bucket, the credentials and the endpoint "
                f"({server}). {error}"
            ) from error

    def open_reader(self) -> S3Reader:
        """Open the object for unbuffered reading, with one request."""
        with self.open_filesystem("read") as filesystem:
            return S3Reader(self, filesystem.open_input_file(self.path))

    def upload_stream(self, file: IO[bytes]) -> None:
        """Replace the object with all of `file`, or else leave it unchanged."""
        with self.open_filesystem("write") as filesystem:
            _upload_stream(filesystem, self.path, file)

    def check_writable(self) -> None:
        """Write and delete a hidden sibling, since pyarrow has no way to ask for a permission."""
        directory, _, _ = self.path.rpartition("/")
        probe = S3Object(f"{directory}/.recrush-{secrets.token_hex(4)}.probe", self.config)
        with self.open_filesystem("write") as filesystem:
            if not directory:
                raise ValueError("The URL has no key.")
            _upload_stream(filesystem, probe.path, io.BytesIO(b"\n"))
        try:
            probe.delete()
        except StorageError as error:
            logger.warning("An unused file was not removed. %s", error)

    def delete(self) -> None:
        """Delete the object if it exists."""
        with suppress(FileNotFoundError), self.open_filesystem("delete") as filesystem:
            filesystem.delete_file(self.path)

    def copy_from(self, source: S3Object) -> None:
        """Replace the object with a copy of `source`, on the server if its size allows that."""
        with source.open_reader() as reader:
            if reader.size > MAX_SERVER_COPY_BYTES:
                self.upload_stream(io.BufferedReader(reader))
                return
        with self.open_filesystem("write") as filesystem:
            filesystem.copy_file(source.path, self.path)


class S3Reader(io.RawIOBase):
    """A seekable object. Each read is one request.

    Attributes:
        size: The object's size when it was opened.
        etag: Its entity tag at that time, which changes with its content.
    """

    def __init__(self, s3_object: S3Object, file: NativeFile) -> None:
        """Wrap the open `file` of `s3_object`."""
        self._s3_object = s3_object
        self._file = file
        self.size: int = file.size()
        self.etag: str = file.metadata().get("ETag", b"").decode()

    def readable(self) -> bool:
        """Return True."""
        return True

    def seekable(self) -> bool:
        """Return True."""
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Move to `offset`, and return the new position."""
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        """Fill `buffer`, and return the number of bytes."""
        with self._s3_object.translate_errors("read"):
            return self._file.readinto(buffer)

    def readall(self) -> bytes:
        """Return the remaining bytes."""
        with self._s3_object.translate_errors("read"):
            return self._file.read()


def get_worker_environment() -> dict[str, str]:
    """Return the variables that give a worker this process's credentials, if it has used S3."""
    if not _connect_to_bucket.cache_info().currsize:
        return {}
    if os.environ.get("AWS_ACCESS_KEY_ID"):
        return {name: os.environ.get(name, "") for name in _CREDENTIAL_VARIABLES}
    if read_s3_config().endpoint_url:  # A node's own role is valid only on AWS.
        return {name: os.environ[name] for name in _PROFILE_VARIABLES if name in os.environ}
    return {}


def _upload_stream(filesystem: FileSystem, path: str, file: IO[bytes]) -> None:
    stream = _start_upload(filesystem, path)
    while chunk := file.read(UPLOAD_CHUNK_BYTES):
        stream.write(chunk)
        stream.flush()  # Waits for the parts in flight, and raises their errors.
    stream.close()
    ctypes.pythonapi.Py_DecRef(ctypes.py_object(stream))


@defer_interrupts
def _start_upload(filesystem: FileSystem, path: str) -> NativeFile:
    """Open a stream with an extra reference, which is released only if the upload succeeds.

    The destructor of an unfinished stream would publish a truncated object, or deadlock if it ran
    while the interpreter exits. So no Python container can hold that reference.
    """
    # By default, pyarrow would compress a key that ends in ".gz" a second time.
    stream = filesystem.open_output_stream(path, compression=None)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(stream))
    return stream


@cache
def _connect_to_bucket(bucket: str, config: S3Config) -> FileSystem:
    from pyarrow import fs

    # A worker uses its own endpoint if the process that created `config` had none.
    endpoint_url = config.endpoint_url or read_s3_config().endpoint_url
    if endpoint_url is None:
        scheme = None
        region = fs.resolve_s3_region(bucket)
    else:
        scheme = "http" if urlsplit(endpoint_url).scheme == "http" else "https"
        region = config.region or _DEFAULT_REGION
    return fs.S3FileSystem(
        endpoint_override=endpoint_url,
        scheme=scheme,
        region=region,
        allow_delayed_open=True,  # A small object then takes one request.
        # This strategy counts only the retries.
        retry_strategy=fs.AwsDefaultS3RetryStrategy(config.max_attempts - 1),
    )
