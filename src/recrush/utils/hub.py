"""Access to the Hugging Face hub."""

import logging
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from recrush.errors import get_first_line

HUB_SCHEME = "hf://"
MAX_TIMEOUT_SECONDS = 86_400
PROBE_TIMEOUT_SECONDS = 4.0

_HUB_NAME_PATTERN = re.compile(r"((?:\w[\w.-]*/)?\w[\w.-]*)(?:@(\S+))?", re.ASCII)


class HubError(Exception):
    """A file cannot be downloaded. The message is one clause that gives the cause."""


class HubName(NamedTuple):
    """A repository, and optionally one of its branches, tags or commits."""

    repository: str
    revision: str | None


def parse_hub_name(name: str) -> HubName | None:
    """Parse `[hf://][OWNER/]NAME[@REVISION]`. Return None if `name` has another form."""
    match = _HUB_NAME_PATTERN.fullmatch(name.removeprefix(HUB_SCHEME))
    return HubName(match[1], match[2]) if match else None


def is_hub_url(name: object) -> bool:
    """Return whether `name` is a string that starts with `hf://`."""
    return isinstance(name, str) and name.startswith(HUB_SCHEME)


def clamp_hub_timeouts() -> None:
    """Limit the hub client's timeouts to one day.

    Some mirrors have users configure a timeout of decades, which overflows in the HTTP client.
    """
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_TIMEOUT_SECONDS)


def get_snapshot_directory(name: str, revision: str) -> Path:
    """Return the cache directory of the model `name` at the commit `revision`.

    This follows the hub's documented cache layout. The client's own lookup imports its HTTP
    stack, which takes ten times as long as `constants` does.
    """
    from huggingface_hub import constants

    repository_directory = f"models--{name.replace('/', '--')}"
    return Path(constants.HF_HUB_CACHE, repository_directory, "snapshots", revision)


def probe_file(name: str, revision: str, file_name: str) -> None:
    """Check with one request that the hub serves a file. A download would retry for minutes.

    Raises:
        HubError: If the request fails, or takes longer than `PROBE_TIMEOUT_SECONDS`.
    """
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE:
        raise HubError("HF_HUB_OFFLINE is set")

    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(name, file_name, revision=revision)
    errors: list[Exception] = []

    def request_metadata() -> None:
        try:
            get_hf_file_metadata(url, timeout=PROBE_TIMEOUT_SECONDS)
        except Exception as error:  # the types depend on the client's HTTP library
            errors.append(error)

    # The client's timeout does not cover name resolution, and restarts for each IP address.
    thread = threading.Thread(target=request_metadata, daemon=True)
    thread.start()
    thread.join(PROBE_TIMEOUT_SECONDS)
    if thread.is_alive():
        raise HubError(f"the hub did not respond within {PROBE_TIMEOUT_SECONDS:g} seconds")
    if errors:
        raise HubError(_describe_error(errors[0])) from errors[0]


@contextmanager
def guard_downloads() -> Iterator[None]:
    """Silence the hub client, which logs every retry, and convert any error to `HubError`."""
    from huggingface_hub.utils import logging as hub_logging
    from huggingface_hub.utils.tqdm import disable_progress_bars

    clamp_hub_timeouts()
    verbosity = hub_logging.get_verbosity()
    hub_logging.set_verbosity(logging.CRITICAL)
    try:
        with disable_progress_bars("huggingface_hub"):
            yield
    except Exception as error:  # the types depend on the client's HTTP library
        raise HubError(_describe_error(error)) from error
    finally:
        hub_logging.set_verbosity(verbosity)


def download_file(name: HubName, file_name: str, cache_directory: str | None = None) -> Path:
    """Return the path of a file in the hub's cache, downloading it unless it is there.

    The directory of a top-level file is named after the commit hash.

    Raises:
        HubError: If the download fails, or the cache is not writable.
    """
    from huggingface_hub import hf_hub_download

    with guard_downloads():
        path = hf_hub_download(
            name.repository, file_name, revision=name.revision, cache_dir=cache_directory
        )
    return Path(path)


def download_files(name: str, revision: str, file_names: Iterable[str]) -> Path:
    """Download files into the hub's cache, replacing cached copies, and return their directory.

    Raises:
        HubError: If a download fails, or the cache is not writable.
    """
    from huggingface_hub import hf_hub_download

    directory = get_snapshot_directory(name, revision)
    with guard_downloads():
        for file_name in file_names:
            is_cached = (directory / file_name).exists()
            hf_hub_download(name, file_name, revision=revision, force_download=is_cached)
    return directory


def _describe_error(error: Exception) -> str:
    from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError

    if isinstance(error, RevisionNotFoundError):
        return "the hub has no such revision"
    if isinstance(error, RepositoryNotFoundError):
        return "the hub has no such repository, or it requires a login"
    return get_first_line(error).rstrip(".") or type(error).__name__
