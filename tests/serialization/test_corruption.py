"""Models that were modified along with their checksum, which therefore cannot detect it."""

import json
import random
import shutil
from pathlib import Path

import pytest

import recrush
from recrush import RecrushError
from recrush.serialization.storage import INDEX_FILE_NAME, compute_checksum

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format_1"
FIXTURE_NAMES = [
    "sieve_text",
    "sieve_vectors_autoencoder_encoder",
    "autoencoder_tsdae_text",
    "autoencoder_bivae",
    "ranker_towers_recursive",
    "reuse_index",
]
UNEXPECTED_VALUES = [
    None,
    -1,
    0,
    10**9,
    70_000,
    1.5,
    "",
    "x",
    [],
    {},
    [10**9] * 3,
    {"$class": "Sieve"},
    {"$array": "x"},
]
# Constructor arguments are saved as arbitrary JSON, so their values have no declared type.
FREE_FORM_KEYS = ("config", "arguments")
TRIAL_COUNT = 25


class ModelEditor:
    """Rewrites the tree of a saved model with a matching checksum."""

    def __init__(self, directory):
        self.directory = directory
        [self._weights_path] = directory.glob("weights*")
        self._weights = self._weights_path.read_bytes()
        self._index_text = (directory / INDEX_FILE_NAME).read_text()

    def read_original_tree(self):
        return json.loads(self._index_text)["model"]

    def write_tree(self, tree):
        checksum = compute_checksum(tree, self._weights)
        index = json.loads(self._index_text) | {"checksum": checksum, "model": tree}
        (self.directory / INDEX_FILE_NAME).write_text(json.dumps(index))
        weights_path = self.directory / f"weights-{checksum[:16]}.safetensors"
        self._weights_path = self._weights_path.rename(weights_path)


def iter_slots(node, opaque_keys=("weights",)):
    """Yield the container and key of each value, except inside `opaque_keys` and list tails."""
    keys = list(node) if isinstance(node, dict) else range(min(len(node), 3))
    for key in keys:
        yield node, key
        if isinstance(node[key], dict | list) and key not in opaque_keys:
            yield from iter_slots(node[key], opaque_keys)


def copy_format_1_model(name, directory):
    return ModelEditor(shutil.copytree(FIXTURE_DIRECTORY / name, directory / "model"))


def resave_model(name, directory):
    recrush.load(FIXTURE_DIRECTORY / name).save(directory / "model")
    return ModelEditor(directory / "model")


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_load_raises_only_recrush_error_for_modified_format_1_model(name, tmp_path):
    editor = copy_format_1_model(name, tmp_path)
    editor.write_tree(editor.read_original_tree())
    recrush.load(editor.directory)  # rewriting alone does not cause a rejection

    rng = random.Random(0)
    rejected_count = 0
    for _ in range(TRIAL_COUNT):
        tree = editor.read_original_tree()
        container, key = rng.choice(list(iter_slots(tree)))
        container[key] = rng.choice(UNEXPECTED_VALUES)
        editor.write_tree(tree)
        try:
            recrush.load(editor.directory)
        except RecrushError:
            rejected_count += 1
    # The other modifications are valid values of their field, or affect a field that is dropped.
    assert rejected_count > TRIAL_COUNT / 2


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_load_rejects_every_typed_field_of_wrong_type(name, tmp_path):
    editor = resave_model(name, tmp_path)
    rng = random.Random(0)
    for _ in range(TRIAL_COUNT):
        tree = editor.read_original_tree()
        container, key = rng.choice(list(iter_slots(tree, ("weights", *FREE_FORM_KEYS))))
        container[key] = [[[[container[key]]]]]  # no field has lists of this depth
        editor.write_tree(tree)
        with pytest.raises(RecrushError):
            recrush.load(editor.directory)


@pytest.mark.parametrize(("key", "value"), [("n_words", 10**9), ("layers", 10**7)])
def test_load_rejects_network_larger_than_its_weights(key, value, tmp_path):
    editor = copy_format_1_model("autoencoder_tsdae_text", tmp_path)
    tree = editor.read_original_tree()
    [config] = [container[name] for container, name in iter_slots(tree) if name == "config"]
    assert key in config
    config[key] = value
    editor.write_tree(tree)
    with pytest.raises(RecrushError, match="larger than its weights"):
        recrush.load(editor.directory)
