"""The interface that local and cluster execution share."""

from collections.abc import Callable, Generator, Iterable
from typing import Protocol


class Executor(Protocol):
    """Runs a function over tasks, with a bounded number of them in memory."""

    def map[Context, Task, Result](
        self, function: Callable[[Context, Task], Result], context: Context, tasks: Iterable[Task]
    ) -> Generator[Result]:
        """Yield `function(context, task)` for each task, in the order of `tasks`.

        Args:
            function: A picklable function.
            context: The picklable argument that all tasks share. Each worker receives it once.
            tasks: Picklable tasks, which are consumed lazily.
        """
