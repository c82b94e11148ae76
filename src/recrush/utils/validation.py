"""Checks of the arguments that several estimators share."""

import re
from numbers import Integral

from recrush.errors import RecrushError


def validate_seed(seed: int) -> None:
    """Raise `RecrushError` if `seed` is negative."""
    if seed < 0:
        raise RecrushError(f"seed must be 0 or greater, got {seed}.")


def validate_integer(name: str, value: object, *, minimum: int, maximum: int | None = None) -> None:
    """Raise `RecrushError` unless the parameter `name` is an integer within the given bounds."""
    is_valid = (
        isinstance(value, Integral)
        and int(value) >= minimum
        and (maximum is None or int(value) <= maximum)
    )
    if not is_valid:
        bounds = (
            f"of at least {minimum:,}" if maximum is None else f"from {minimum:,} to {maximum:,}"
        )
        raise RecrushError(f"{name} must be an integer {bounds}, got {value!r}.")


def validate_device(name: str) -> None:
    """Raise `RecrushError` unless `name` is a device name. The device itself may be absent."""
    if not isinstance(name, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]*)?", name):
        raise RecrushError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
