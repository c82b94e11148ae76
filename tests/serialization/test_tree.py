from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recrush.serialization import tree
from recrush.serialization.serializable import JsonValue, Serializable
from recrush.serialization.tree import decode_tree, encode_tree


class Color(StrEnum):
    RED = "red"


@dataclass(frozen=True)
class Leaf(Serializable, tag="leaf"):
    count: int


@dataclass(frozen=True)
class Root(Serializable, tag="root"):
    color: Color
    mode: Literal["fast", "exact"]
    interval: tuple[float, float]
    children: list[Leaf | None]
    weights: dict[str, np.ndarray]
    settings: JsonValue = None


@pytest.fixture(autouse=True, scope="module")
def register_test_types():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(tree, "resolve_tag", {"leaf": Leaf, "root": Root}.__getitem__)
        yield


def encode_root(settings=None):
    root = Root(Color.RED, "fast", (0, 0.5), [Leaf(np.int64(3)), None], {"a": np.eye(2)}, settings)
    arrays = {}
    return encode_tree(root, "model", arrays), arrays


def test_decode_restores_declared_types():
    root = decode_tree(*encode_root())

    assert root.color is Color.RED
    assert root.interval == (0, 0.5)
    assert root.children == [Leaf(3), None]
    np.testing.assert_array_equal(root.weights["a"], np.eye(2))


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("abc"), inner),
        max_leaves=8,
    )
)
def test_json_value_round_trips(settings):
    assert repr(decode_tree(*encode_root(settings)).settings) == repr(settings)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"color": "blue"}, "model.color must be"),
        ({"mode": "slow"}, "model.mode must be"),
        ({"interval": [0.5]}, "model.interval must have 2 items"),
        ({"interval": [0.5, "1"]}, "model.interval.1 must be"),
        ({"children": [{"$type": "leaf", "count": True}]}, "model.children.0.count must be"),
        ({"children": [{"$type": "leaf"}]}, "lacks the field 'count'"),
        ({"children": [{"$type": "root"}]}, "model.children.0 must be"),
        ({"weights": {"a": [1]}}, "model.weights.a must be"),
        ({"size": 1}, "unknown field 'size'"),
    ],
)
def test_decode_rejects_field_of_wrong_type(changes, message):
    node, arrays = encode_root()

    with pytest.raises(TypeError, match=message):
        decode_tree(node | changes, arrays)


def test_encode_rejects_untagged_object():
    with pytest.raises(TypeError, match=r"model\.0 has the type set"):
        encode_tree([set()], "model", {})


def test_mapping_keys_that_resemble_markers_are_restored():
    settings = {"$type": "leaf", "nested": {"$array": "a"}, "$$": 1}
    assert decode_tree(*encode_root(settings)).settings == settings
