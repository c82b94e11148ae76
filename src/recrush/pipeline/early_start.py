"""Starting the workers of a long run while the main process still imports and loads the model.

This module must therefore import nothing slow.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from recrush.parallel.local import count_cpus

LARGE_FILE_BYTES = 100 << 20
WORKER_MODULES = ("recrush.pipeline.partitions", "recrush.inference.text.scorer")


def has_large_file(paths: Iterable[str | Path]) -> bool:
    """Return whether any local file takes long enough to be worth starting workers at once."""
    for path in paths:
        with suppress(OSError):  # A glob, a URL or stdin.
            if Path(path).stat().st_size > LARGE_FILE_BYTES:
                return True
    return False


def start_workers_early(input_names: Iterable[str]) -> AbstractContextManager[None]:
    """Return a context in which a run over a large file finds its workers already started."""
    if not has_large_file(input_names):
        return nullcontext()
    from recrush.parallel.processes import keep_spare_processes

    return keep_spare_processes(count_cpus() - 1, WORKER_MODULES)
