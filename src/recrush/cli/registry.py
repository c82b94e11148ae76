"""The decorator that turns a function into a command."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, fields
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

import typer

from recrush.cli.conversion import LazyConversionCommand
from recrush.cli.terminal import log_to_stderr
from recrush.parallel.threads import THREAD_COUNT_VARIABLES, limit_threads

type CommandFunction = Callable[..., None]


@dataclass(frozen=True)
class OptionGroup:
    """The base of dataclasses whose fields are options that several commands share."""


def register_command(
    app: typer.Typer, name: str, *, common: Collection[str] = ()
) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that adds a function to `app` as a command.

    A parameter annotated with an `OptionGroup` becomes one option for each of the group's fields.
    While the function runs, `--quiet` sets the log level and `--workers` limits all thread pools.

    Args:
        app: The command group.
        name: The command's name.
        common: The names of the parameters or group fields that `--help` lists first, in order.
    """

    def register(function: CommandFunction) -> CommandFunction:
        parameters = list(signature(function).parameters.values())

        def run_command(**values: Any) -> None:
            arguments = {
                parameter.name: _build_argument(parameter, values) for parameter in parameters
            }
            with (
                log_to_stderr(quiet=values.get("quiet", False)),
                _limit_cpus(values.get("workers")),
            ):
                function(**arguments)

        options = _order_options(list(_expand_groups(parameters)), common)
        run_command.__signature__ = Signature(options)  # type: ignore[attr-defined]
        run_command.__annotations__ = {option.name: option.annotation for option in options}
        run_command.__doc__ = function.__doc__
        app.command(name, cls=LazyConversionCommand)(run_command)
        return function

    return register


@contextmanager
def _limit_cpus(cpu_count: int | None) -> Iterator[None]:
    """Limit the thread pools, including those of the libraries that the command will import."""
    variables = THREAD_COUNT_VARIABLES if cpu_count else ()
    previous_values = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(dict.fromkeys(variables, str(cpu_count)))
    try:
        with limit_threads(cpu_count):
            yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(previous_values)


def _is_group(parameter: Parameter) -> bool:
    annotation = parameter.annotation
    return isinstance(annotation, type) and issubclass(annotation, OptionGroup)


def _expand_groups(parameters: list[Parameter]) -> Iterator[Parameter]:
    """Yield keyword-only parameters, with each group replaced by its fields."""
    for parameter in parameters:
        members = [parameter]
        if _is_group(parameter):
            members = list(signature(parameter.annotation).parameters.values())
        for member in members:
            yield member.replace(kind=Parameter.KEYWORD_ONLY)


def _order_options(options: list[Parameter], common: Collection[str]) -> list[Parameter]:
    """Move the options named in `common` to the front, and into the first panel of `--help`."""
    remaining = {option.name: option for option in options}
    common_options = []
    for name in common:
        option = remaining.pop(name)
        value_type, option_info = get_args(option.annotation)
        option_info = copy(option_info)
        option_info.rich_help_panel = None
        common_options.append(option.replace(annotation=Annotated[value_type, option_info]))
    return [*common_options, *remaining.values()]


def _build_argument(parameter: Parameter, values: dict[str, Any]) -> object:
    if not _is_group(parameter):
        return values[parameter.name]
    group_class = parameter.annotation
    return group_class(**{field.name: values[field.name] for field in fields(group_class)})
