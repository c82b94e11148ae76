"""Advisory locks between processes. The system releases a lock when its process dies."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

DIRECTORY_LOCK_TIMEOUT_SECONDS = 30
_POLL_INTERVAL_SECONDS = 0.01


def try_lock_file(descriptor: int, *, is_shared: bool = False, timeout_seconds: float = 0) -> bool:
    """Lock an open file until it is closed. Return False if it is locked, or cannot be locked."""
    if sys.platform == "win32":
        return False
    import fcntl

    deadline = time.monotonic() + timeout_seconds
    while True:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_INTERVAL_SECONDS)
        except OSError:
            return False
        else:
            return True


@contextmanager
def lock_directories(directories: Iterable[Path]) -> Iterator[None]:
    """Wait for other holders of `directories`, and hold them. Without locks, run the block anyway.

    The wait has a timeout, since the holder may be a parent process, such as `flock DIR recrush`.
    """
    with ExitStack() as stack:
        for directory in sorted(directories):  # One order for all processes prevents a deadlock.
            with suppress(OSError):
                descriptor = os.open(directory, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                try_lock_file(descriptor, timeout_seconds=DIRECTORY_LOCK_TIMEOUT_SECONDS)
        yield
