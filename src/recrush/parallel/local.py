"""An executor that uses the processes of this machine.

Threads would not do: reading, parsing and cleaning hold the GIL for a third of the time.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING

from recrush.parallel.threads import get_thread_limit

if TYPE_CHECKING:
    from concurrent.futures import Future

MAX_QUEUED_TASKS_PER_WORKER = 3


def count_cpus() -> int:
    """Return the number of CPUs that this process may use, which `--workers` overrides."""
    return get_thread_limit() or os.process_cpu_count() or 1


@dataclass(frozen=True)
class LocalExecutor:
    """An `Executor` that starts in this process, and shares a long run with worker processes.

    Attributes:
        worker_count: The number of tasks that run at once. With 1, all run in this process.
        start_delay_seconds: The time between the first result and the start of the workers. The
            default is about what they take to load, during which this process runs more tasks.
        has_long_tasks: Whether to start the workers first, and run every task in them.
    """

    worker_count: int
    start_delay_seconds: float = 1.0
    has_long_tasks: bool = False

    def map[Context, Task, Result](
        self, function: Callable[[Context, Task], Result], context: Context, tasks: Iterable[Task]
    ) -> Generator[Result]:
        """Yield `function(context, task)` for each task, in order.

        Raises:
            RecrushError: If a worker process is killed.
        """
        task_function = partial(function, context)
        remaining_tasks = iter(tasks)
        if self.worker_count == 1:
            yield from map(task_function, remaining_tasks)
            return
        if not self.has_long_tasks:  # The first task also loads or compiles the kernels.
            yield from map(task_function, islice(remaining_tasks, 1))
        start_time = time.monotonic() + self.start_delay_seconds
        for task in remaining_tasks:
            if self.has_long_tasks or time.monotonic() >= start_time:
                yield from self._map_in_pool(task_function, chain([task], remaining_tasks))
                return
            yield task_function(task)

    def _map_in_pool[Task, Result](
        self, function: Callable[[Task], Result], tasks: Iterator[Task]
    ) -> Generator[Result]:
        from recrush.parallel.processes import ProcessPool, run_in_this_process

        # This process runs a short task whenever the workers have enough. During a long one, they
        # would run out.
        process_count = self.worker_count if self.has_long_tasks else self.worker_count - 1
        queue_length = 1 if self.has_long_tasks else MAX_QUEUED_TASKS_PER_WORKER
        max_pending_count = (queue_length + 1) * self.worker_count
        pending: deque[Future[Result]] = deque()
        with closing(ProcessPool(function, queue_length)) as pool:
            pool.start_workers(process_count)
            for task in tasks:
                future = pool.submit(task, wait=self.has_long_tasks)
                pending.append(future or run_in_this_process(function, task))
                while pending and (pending[0].done() or len(pending) > max_pending_count):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
