"""The base class of every type that a saved model can contain."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import ClassVar, get_type_hints

type JsonValue = bool | int | float | str | list[JsonValue] | dict[str, JsonValue] | None


class Serializable:
    """An object that is saved as a literal type tag and typed fields.

    A concrete subclass declares its tag as `class Column(Serializable, tag="column")`, so renaming
    the class does not change the format. The saved fields of a dataclass are its fields. A class
    that saves something else overrides `_get_saved_fields` and defines the class method
    `_from_saved_fields`, whose annotated keyword parameters then define the fields.
    """

    _tag: ClassVar[str | None] = None

    def __init_subclass__(cls, tag: str | None = None) -> None:
        """Record the subclass's tag. Tags are not inherited."""
        super().__init_subclass__()
        cls._tag = tag

    def _get_saved_fields(self) -> Mapping[str, object]:
        """Return the values to save, by field name."""
        return {name: getattr(self, name) for name in get_field_specs(type(self))}


@dataclasses.dataclass(frozen=True)
class FieldSpec:
    """The declared type of a saved field, and whether a file may omit it."""

    annotation: object
    is_required: bool


def get_factory(serializable_type: type[Serializable]) -> Callable[..., Serializable]:
    """Return the callable that builds an instance from its saved fields, passed as keywords."""
    return getattr(serializable_type, "_from_saved_fields", serializable_type)


def get_field_specs(serializable_type: type[Serializable]) -> dict[str, FieldSpec]:
    """Return the saved fields of `serializable_type`, by name."""
    return _inspect_factory(get_factory(serializable_type))


@cache
def _inspect_factory(factory: Callable[..., Serializable]) -> dict[str, FieldSpec]:
    annotations = get_type_hints(factory)
    return {
        name: FieldSpec(annotations[name], is_required=parameter.default is parameter.empty)
        for name, parameter in inspect.signature(factory).parameters.items()
    }
