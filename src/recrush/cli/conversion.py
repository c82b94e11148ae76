"""Commands that handle strings, plain numbers and default values without Typer's conversion.

That conversion imports Pydantic, which takes a tenth of the time of a small job.
"""

import re
from functools import partial
from typing import Any

from typer.core import TyperCommand, TyperGroup

_NUMBER_PATTERNS: dict[object, str] = {int: r"[0-9]{1,18}", float: r"[0-9]{1,18}(\.[0-9]+)?"}


class LazyConversionCommand(TyperCommand):
    """A command that converts only the values that need it."""

    def get_params(self, ctx: Any) -> list[Any]:
        """Return the parameters, including `--help`."""
        return _skip_needless_conversions(super().get_params(ctx))


class LazyConversionGroup(TyperGroup):
    """A command group that converts only the values that need it."""

    def get_params(self, ctx: Any) -> list[Any]:
        """Return the parameters, including `--help`."""
        return _skip_needless_conversions(super().get_params(ctx))


def _skip_needless_conversions(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        descriptor = getattr(parameter, "type_descriptor", None)
        if annotation := getattr(descriptor, "validation_annotation", None):
            parameter.process_value = partial(_process_value, parameter, annotation)
    return parameters


def _process_value(parameter: Any, annotation: object, context: object, value: object) -> object:
    if value is None and not parameter.required:
        return None  # The callbacks of `--help` and `--version` ignore it too.
    if parameter.callback is None:
        if type(value) is annotation and (annotation is str or value is parameter.default):
            return value
        if annotation == list[str] and isinstance(value, list | tuple) and value:
            return list(value)
        if (number := _parse_valid_number(parameter, annotation, value)) is not None:
            return number
    return type(parameter).process_value(parameter, context, value)


def _parse_valid_number(parameter: Any, annotation: Any, value: object) -> float | None:
    """Return a plain decimal number within its option's range. Typer handles any other value."""
    pattern = _NUMBER_PATTERNS.get(annotation)
    if not (pattern and isinstance(value, str) and re.fullmatch(pattern, value)):
        return None
    number = annotation(value)
    info = parameter.type_descriptor.parameter_info
    is_too_low = info.min is not None and number < info.min
    is_too_high = info.max is not None and number > info.max
    return None if is_too_low or is_too_high else number
