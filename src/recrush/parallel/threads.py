"""The sizes of the thread pools of BLAS, PyTorch and recrush itself."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

# Libraries read these when they are imported.
THREAD_COUNT_VARIABLES = (
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

_thread_limit = ContextVar[int | None]("thread_limit", default=None)


def get_thread_limit() -> int | None:
    """Return the limit that `limit_threads` or `set_thread_count` has set in this thread."""
    return _thread_limit.get()


def set_thread_count(thread_count: int) -> None:
    """Limit the libraries that are already imported to `thread_count` threads, permanently."""
    _apply_limit(thread_count)


@contextmanager
def limit_threads(thread_count: int | None) -> Iterator[None]:
    """Limit the libraries that are already imported to `thread_count` threads, if it is given."""
    with _apply_limit(thread_count) if thread_count else ExitStack():
        yield


def _apply_limit(thread_count: int) -> ExitStack:
    """Apply the limit, and return the callbacks that restore the previous ones."""
    restorers = ExitStack()
    restorers.callback(_thread_limit.set, _thread_limit.get())
    _thread_limit.set(thread_count)
    if torch := sys.modules.get("torch"):
        restorers.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(thread_count)
    if "numpy" in sys.modules:
        controller = _find_thread_pools(len(sys.modules))
        restorers.enter_context(controller.limit(limits=thread_count, user_api="blas"))
    return restorers


@lru_cache(1)
def _find_thread_pools(module_count: int) -> ThreadpoolController:
    """Scan the loaded libraries. That takes milliseconds, so it is repeated only after imports."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
