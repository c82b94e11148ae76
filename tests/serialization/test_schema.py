"""The snapshot of format 2: its tags, its typed fields, and the weight keys of its networks.

A failure means that saved models would change. After adding a migration, or while the format is
unreleased, update the snapshot with `python -m tests.serialization.test_schema`.
"""

import inspect
import json
import pkgutil
from collections import defaultdict
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, is_protocol

import numpy as np

import recrush
from recrush.nn.network import Network
from recrush.serialization import storage
from recrush.serialization.format_1 import migrate_format_1
from recrush.serialization.registry import MODULES_BY_TAG, resolve_tag
from recrush.serialization.serializable import JsonValue, Serializable, get_field_specs
from recrush.serialization.tree import list_declared_types

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"
SNAPSHOT_PATH = Path(__file__).with_name("format_2_schema.json")


def iter_subclasses(base):
    for subclass in base.__subclasses__():
        if subclass.__module__.startswith("recrush."):
            yield subclass
            yield from iter_subclasses(subclass)


def format_type(annotation):
    """Describe an annotation without Python's class names, which the format does not store."""
    if annotation is JsonValue:
        return "json"
    if annotation is Ellipsis:
        return "..."
    return " | ".join(sorted(set(map(format_alternative, list_declared_types(annotation)))))


def format_alternative(declared_type):
    origin = declared_type.origin
    assert origin is not Any
    if origin is Literal:
        return " | ".join(map(repr, declared_type.arguments))
    if origin is np.ndarray:
        return "array"
    if is_protocol(origin) or issubclass(origin, Serializable):
        return f"<{getattr(origin, '_tag', None) or 'tagged'}>"
    if issubclass(origin, Enum):
        return " | ".join(repr(member.value) for member in origin)
    arguments = ", ".join(map(format_type, declared_type.arguments))
    return f"{origin.__name__}[{arguments}]" if arguments else origin.__name__


def iter_objects(node):
    if isinstance(node, dict) and "$type" in node:
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from iter_objects(child)


def iter_migrated_objects():
    for path in FIXTURE_DIRECTORY.glob("format_1/*/model.json"):
        yield from iter_objects(migrate_format_1(storage.read_index(path.parent).tree))


def describe_schema():
    # Loading is strict about weight keys, so the migrated fixtures have those of the code.
    weight_keys = defaultdict(set)
    for node in iter_migrated_objects():
        if issubclass(resolve_tag(node["$type"]), Network):
            weight_keys[node["$type"]].update(node["weights"])
    schema = {}
    for tag in sorted(MODULES_BY_TAG):
        saved_type = resolve_tag(tag)
        if issubclass(saved_type, Network):
            schema[tag] = {
                "config": " ".join(inspect.signature(saved_type).parameters),
                "weights": sorted(weight_keys[tag]),
            }
        else:
            schema[tag] = {
                name if spec.is_required else f"{name}?": format_type(spec.annotation)
                for name, spec in get_field_specs(saved_type).items()
            }
    return schema


def test_schema_matches_snapshot():
    assert describe_schema() == json.loads(SNAPSHOT_PATH.read_text())


def test_registry_lists_every_tagged_class_once():
    for module in pkgutil.walk_packages(recrush.__path__, "recrush."):
        if not module.name.startswith(("recrush.integrations", "recrush.__main__")):
            import_module(module.name)

    tagged_types = {each for each in iter_subclasses(Serializable) if each._tag}

    actual = sorted((each._tag, each.__module__) for each in tagged_types)
    assert actual == sorted(MODULES_BY_TAG.items())


def test_every_network_has_a_fixture():
    network_tags = {tag for tag in MODULES_BY_TAG if issubclass(resolve_tag(tag), Network)}

    saved_tags = {node["$type"] for node in iter_migrated_objects()}

    # These two are only saved inside a classifier and inside tuned embeddings.
    assert network_tags - saved_tags == {"autoencoder.sparse", "network.recurrent"}


if __name__ == "__main__":
    SNAPSHOT_PATH.write_text(json.dumps(describe_schema(), indent=1) + "\n")
