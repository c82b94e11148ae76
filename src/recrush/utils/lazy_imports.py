"""Libraries that many modules use, but that filtering lines of text does not need.

Importing them takes longer than filtering a small file. Python 3.15's `lazy import` does the same.
"""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["hide_modules", "keep_arrow_from_importing_pandas", "pa", "pc"]


@contextmanager
def hide_modules(module_names: Iterable[str]) -> Iterator[None]:
    """Make the first import of these modules fail in this thread, as if they were not installed."""
    finder = _HidingFinder(module_names)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def keep_arrow_from_importing_pandas() -> None:
    """Make Arrow act as in the base install. Only a process with no pandas objects may call this.

    Arrow's first conversion imports pandas to check for a Series, which takes a tenth of a small
    fit's time. If that fails, it tries again only for a function that requires pandas.
    """

    def convert_without_pandas() -> None:
        with hide_modules(["pandas"]):
            import_module("pyarrow").array([])

    pa.import_hooks.append(convert_without_pandas)


class _HidingFinder:
    def __init__(self, module_names: Iterable[str]) -> None:
        self._module_names = frozenset(module_names)
        self._thread_id = threading.get_ident()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._module_names and threading.get_ident() == self._thread_id:
            raise ModuleNotFoundError(name=name)


class _LazyModule:
    """Imports a module when one of its attributes is first read."""

    def __init__(self, module_name: str) -> None:
        self.import_hooks: list[Callable[[], None]] = []  # Each runs once, before the first use.
        self._module_name = module_name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # doctest and inspect probe every global for such names.
            raise AttributeError(name)
        while self.import_hooks:
            self.import_hooks.pop()()
        value = getattr(import_module(self._module_name), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.compute as pc
else:
    pa = _LazyModule("pyarrow")
    pc = _LazyModule("pyarrow.compute")
