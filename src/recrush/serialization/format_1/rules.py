"""The rule that maps one format 1 class to its format 2 type."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

type Fields = dict[str, Any]


@dataclass(frozen=True)
class TypeRule:
    """How to migrate the objects of one class.

    Attributes:
        tag: The format 2 type tag.
        renamed_fields: The format 2 name of each field whose name differs.
        convert: Any further change. It receives the renamed fields, whose values are already
            migrated, and returns the final fields.
    """

    tag: str
    renamed_fields: Mapping[str, str] = field(default_factory=dict)
    convert: Callable[[Fields], Fields] | None = None


def rename_keys(fields: Fields, new_names: Mapping[str, str]) -> Fields:
    """Return `fields` with the keys in `new_names` replaced."""
    return {new_names.get(name, name): value for name, value in fields.items()}
