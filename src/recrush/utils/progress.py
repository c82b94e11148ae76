"""Progress bars, on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from recrush.errors import escape_control_characters


@contextmanager
def show_progress(
    label: str, total: int | None, is_enabled: bool | None = None
) -> Iterator[Callable[[int], None]]:
    """Show a progress bar, and yield a function that advances it by a count.

    If `is_enabled` is None, the bar appears only if stderr is a terminal.
    """
    if not (sys.stderr.isatty() if is_enabled is None else is_enabled):
        yield lambda count: None
        return

    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.completed:,.0f}"),
        progress.TimeRemainingColumn() if total else progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(escape_control_characters(label), total=total)
        yield lambda count: display.advance(task, count)
