"""Conversion between objects and the JSON tree of a saved model.

In the tree, `{"$type": TAG, ...}` is a `Serializable` and `{"$array": KEY}` refers to a tensor in
the weights file. Decoding checks every value against the annotation of its field. A mapping's key
that starts with `$` is saved with a second one.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, EnumType
from functools import cache
from itertools import chain
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin, is_protocol

import numpy as np

from recrush.serialization.registry import resolve_tag
from recrush.serialization.serializable import (
    FieldSpec,
    JsonValue,
    Serializable,
    get_factory,
    get_field_specs,
)

TYPE_KEY = "$type"
ARRAY_KEY = "$array"


def encode_tree(value: object, path: str, arrays: dict[str, np.ndarray]) -> JsonValue:
    """Return `value` as JSON, adding its arrays to `arrays` under keys that start with `path`."""
    match value:
        case Serializable() if value._tag is not None:
            return {TYPE_KEY: value._tag, **_encode_fields(value._get_saved_fields(), path, arrays)}
        case np.ndarray():
            arrays[path] = np.asarray(value, order="C")
            return {ARRAY_KEY: path}
        case Enum():
            return encode_tree(value.value, path, arrays)
        case np.generic():
            return encode_tree(value.item(), path, arrays)
        case Mapping():
            fields = {_escape_key(str(key)): item for key, item in value.items()}
            return _encode_fields(fields, path, arrays)
        case list() | tuple():
            return [encode_tree(item, f"{path}.{i}", arrays) for i, item in enumerate(value)]
        case None | bool() | int() | float() | str():
            return value
    raise TypeError(f"{path} has the type {type(value).__name__}, which cannot be saved")


def _encode_fields(
    fields: Mapping[str, object], path: str, arrays: dict[str, np.ndarray]
) -> dict[str, JsonValue]:
    return {name: encode_tree(value, f"{path}.{name}", arrays) for name, value in fields.items()}


def _escape_key(key: str) -> str:
    return f"${key}" if key.startswith("$") else key


def _unescape_key(key: str) -> str:
    return key[1:] if key.startswith("$$") else key


def check_tree(tree: JsonValue, arrays: Mapping[str, np.ndarray]) -> None:
    """Raise as `decode_tree` would for the fields and their types, without building objects."""
    _TreeDecoder(arrays, builds_objects=False).decode_value(tree, Serializable, "model")


def decode_tree(tree: JsonValue, arrays: Mapping[str, np.ndarray]) -> Serializable:
    """Return the object that `tree` describes.

    Raises:
        TypeError: If a field is missing, unknown, or not of its declared type.
        RecrushError: If a tag is unknown.
    """
    decoded = _TreeDecoder(arrays).decode_value(tree, Serializable, "model")
    assert isinstance(decoded, Serializable)
    return decoded


@dataclass(frozen=True)
class DeclaredType:
    """One alternative of an annotation, such as `list` with the arguments `(str,)`."""

    origin: Any
    arguments: tuple[Any, ...]

    def accepts_node(self, node: JsonValue) -> bool:
        """Return whether `node` has this outer type. Its children are not checked."""
        origin = self.origin
        match node:
            case list():
                return origin in (list, tuple, Sequence)
            case {"$type": str(tag)}:
                # A protocol stands for classes in higher layers, which a field cannot name.
                return is_protocol(origin) or (
                    isinstance(origin, type) and issubclass(resolve_tag(tag), origin)
                )
            case {"$array": _}:
                return origin is np.ndarray
            case dict():
                return origin in (dict, Mapping)
        if origin is Literal:
            return node in self.arguments
        if isinstance(origin, EnumType):
            return node in origin
        return type(node) is origin or (type(node) is int and origin is float)


@cache
def list_declared_types(annotation: Hashable) -> tuple[DeclaredType, ...]:
    """Return the alternatives of `annotation`, with unions flattened and aliases resolved."""
    origin = get_origin(annotation) or annotation
    if isinstance(origin, TypeAliasType):
        return list_declared_types(origin.__value__)
    if origin is Union:
        return tuple(chain.from_iterable(map(list_declared_types, get_args(annotation))))
    return (DeclaredType(origin, get_args(annotation)),)


@dataclass(frozen=True)
class _TreeDecoder:
    arrays: Mapping[str, np.ndarray]
    builds_objects: bool = True

    def decode_value(self, node: JsonValue, annotation: Any, path: str) -> object:
        """Decode `node` as the first alternative of `annotation` that accepts it."""
        if type(node) is annotation:  # Most values are such scalars.
            return node
        for declared_type in list_declared_types(annotation):
            if declared_type.accepts_node(node):
                return self._decode_accepted(node, declared_type, path)
        raise TypeError(f"{path} must be of the type {annotation}, got {node!r:.60}")

    def _decode_accepted(self, node: JsonValue, declared_type: DeclaredType, path: str) -> object:
        match node:
            case list():
                return self._decode_sequence(node, declared_type, path)
            case dict() if TYPE_KEY in node:
                fields = {name: value for name, value in node.items() if name != TYPE_KEY}
                return self._decode_object(resolve_tag(str(node[TYPE_KEY])), fields, path)
            case {"$array": str(key)}:
                return self.arrays[key]
            case dict():
                _, value_type = declared_type.arguments
                return {
                    _unescape_key(name): self.decode_value(value, value_type, f"{path}.{name}")
                    for name, value in node.items()
                }
        is_enum = isinstance(declared_type.origin, EnumType)
        return declared_type.origin(node) if is_enum else node

    def _decode_sequence(
        self, nodes: list[JsonValue], declared_type: DeclaredType, path: str
    ) -> object:
        is_tuple = declared_type.origin is tuple
        item_types = declared_type.arguments
        if not is_tuple or item_types[-1] is Ellipsis:
            item_types = item_types[:1] * len(nodes)
        if len(item_types) != len(nodes):
            raise TypeError(f"{path} must have {len(item_types)} items, got {len(nodes)}")
        items = [
            self.decode_value(node, item_type, f"{path}.{index}")
            for index, (node, item_type) in enumerate(zip(nodes, item_types, strict=True))
        ]
        return tuple(items) if is_tuple else items

    def _decode_object(
        self, serializable_type: type[Serializable], fields: dict[str, JsonValue], path: str
    ) -> Serializable | None:
        specs = get_field_specs(serializable_type)
        if fields.keys() != specs.keys():
            _check_field_names(fields, specs, path)
        arguments = {
            name: self.decode_value(node, specs[name].annotation, f"{path}.{name}")
            for name, node in fields.items()
        }
        return get_factory(serializable_type)(**arguments) if self.builds_objects else None


def _check_field_names(
    fields: Mapping[str, JsonValue], specs: Mapping[str, FieldSpec], path: str
) -> None:
    if unknown_names := fields.keys() - specs.keys():
        raise TypeError(f"{path} has the unknown field {min(unknown_names)!r}")
    for name, spec in specs.items():
        if spec.is_required and name not in fields:
            raise TypeError(f"{path} lacks the field {name!r}")
