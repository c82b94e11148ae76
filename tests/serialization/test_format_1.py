"""Models saved in format 1 must load and return the results that release 0.6.0 recorded.

This module uses only the documented public interface. `tests/fixtures/format_1/README.md`
describes the fixture files, which must never be regenerated.
"""

import hashlib
import json
import re
import warnings
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import recrush
from recrush.cli import run_command

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format_1"
CHECKSUM_PATH = FIXTURE_DIRECTORY / "SHA256SUMS"
FIXTURE_NAMES = sorted(path.parent.name for path in FIXTURE_DIRECTORY.glob("*/model.json"))
# A checkpoint is stored in format 1 but is not a model, so it is allowed to expire.
MODEL_NAMES = [name for name in FIXTURE_NAMES if name != "training_checkpoint"]

FORMAT_1_CLASSES = """
    Autoencoder Bags Bilingual Calibration CategoryScale ChosenScorer Clumps Codec Collection
    Column Flat ImageEncoder Judge Lexicon Member Mixture NumberScale Numbers Pace Paraphrase
    Pictures Pixels Precedents Pretrained Prose Ranker ReplyScorer ReuseIndex Router RowCodes
    RowEncoder RowScorer Schema Scorer Seen Sieve Snapshot Span Subwords TableEncoder TermEncoder
    TextCodes TextEncoder TowerScorer Trees Usual Values VectorIndex VectorScale Windows
    WordVectors Wording
""".split()
# `Reason.part` is omitted because it is display text.
REASON_ATTRIBUTES = ["column", "spans", "box", "expected", "energy"]
MATCH_ATTRIBUTES = """
    suspect source suspect_start suspect_end source_start source_end source_text source_page
    source_paragraph kind score quoted bibliography
""".split()


@pytest.fixture(autouse=True)
def use_fixture_directory(monkeypatch, tmp_path):
    """Change the working directory, because fixtures store relative paths to `encoders/`."""
    monkeypatch.chdir(FIXTURE_DIRECTORY)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def read_json(file_name):
    return json.loads((FIXTURE_DIRECTORY / file_name).read_text(encoding="utf-8"))


def load_model(directory, recording):
    """Load a model, passing a user module if it was fitted with one."""
    if "module" not in recording:
        return recrush.load(directory, device="cpu")
    dimension = recording["module"]["dimension"]
    module = nn.Sequential(nn.Linear(dimension, 3), nn.Tanh(), nn.Linear(3, dimension))
    if recording["module"]["sigmoid"]:
        module.append(nn.Sigmoid())
    return recrush.load(directory, network=module, device="cpu")


def decode_argument(argument, inputs):
    """Resolve the `$input` and `$images` placeholders of a recorded argument."""
    match argument:
        case {"$input": name, "index": index}:
            return decode_argument(inputs[name], inputs)[index]
        case {"$input": name}:
            return decode_argument(inputs[name], inputs)
        case {"$images": pixels}:
            return list(np.array(pixels, np.uint8))
        case _:
            return argument


def convert_to_json(value):
    match value:
        case np.ndarray() | np.generic():
            return convert_to_json(value.tolist())
        case datetime():
            # A nearby origin keeps the relative tolerance meaningful.
            return (value - datetime(2024, 1, 1)) / timedelta(days=1)
        case list() | tuple():
            return [convert_to_json(element) for element in value]
        case dict():
            return {key: convert_to_json(element) for key, element in value.items()}
        case _:
            return value


def get_attributes(instance, names):
    return {name: convert_to_json(getattr(instance, name)) for name in names}


def convert_explanation(explanation):
    """Convert an explanation to JSON. Reasons are sorted by location, as energies can tie."""
    converted = get_attributes(explanation, ["energy", "probability", "keep"])
    for direction in ("raising", "lowering"):
        reasons = [
            get_attributes(reason, REASON_ATTRIBUTES) for reason in getattr(explanation, direction)
        ]
        converted[direction] = sorted(
            reasons, key=lambda reason: str([reason["column"], reason["spans"], reason["box"]])
        )
    return converted


def search_index(directory, temporary_directory, suspects, added_sources=None):
    """Return the matches in a saved index, after adding `added_sources` to a copy of it."""
    if added_sources:
        index = recrush.load(directory, device="cpu")
        directory = temporary_directory / "extended_index"
        index.add(added_sources).save(directory)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Unreadable documents.
        result = recrush.find_reuse(suspects, directory, cache=False, device="cpu")
    return {
        "matches": [get_attributes(match, MATCH_ATTRIBUTES) for match in result],
        "problem_count": len(result.problems),
    }


def detect_drift(directory, temporary_directory, capture, records):
    """Run `recrush score` in this process, and return whether its summary reports drift."""
    input_path = temporary_directory / "records.jsonl"
    input_path.write_text("".join(json.dumps(record) + "\n" for record in records))
    arguments = ["score", str(directory), str(input_path), "--workers", "1"]
    capture.readouterr()
    assert run_command(arguments) == 0, capture.readouterr().err
    return bool(re.search(r"\bdrift\b", capture.readouterr().err, re.IGNORECASE))


def run_call(call, inputs, model, directory, temporary_directory, capture):
    """Run one recorded call and return its result as JSON values."""
    if "attribute" in call:
        return convert_to_json(getattr(model, call["attribute"]))
    arguments = [decode_argument(argument, inputs) for argument in call["args"]]
    if call["method"] == "find_reuse":
        return search_index(directory, temporary_directory, *arguments)
    if call["method"] == "detect_drift":
        return detect_drift(directory, temporary_directory, capture, *arguments)
    result = getattr(model, call["method"])(*arguments, **call["kwargs"])
    if call["method"] == "explain":
        return convert_explanation(result)
    if "result_attributes" in call:
        return get_attributes(result, call["result_attributes"])
    return convert_to_json(result)


def assert_json_close(actual, expected, tolerance, location):
    """Compare floats within `tolerance`, and all other values exactly."""
    match expected:
        case dict():
            assert actual.keys() == expected.keys(), location
            for key, element in expected.items():
                assert_json_close(actual[key], element, tolerance, f"{location}.{key}")
        case list():
            assert len(actual) == len(expected), location
            for index, element in enumerate(expected):
                assert_json_close(actual[index], element, tolerance, f"{location}[{index}]")
        case float():
            assert actual == pytest.approx(expected, nan_ok=True, **tolerance), location
        case _:
            assert (type(actual), actual) == (type(expected), expected), location


def assert_legacy_results(name, model):
    """Check the results that were recorded when the model was first saved, if there are any."""
    if name in ("paraphrase", "ranker_towers_recursive"):
        expected = read_json("paraphrase_and_towers.legacy.json")
        pairs = expected["pairs"]
        if name == "paraphrase":
            np.testing.assert_allclose(model.probability(pairs), expected["paraphrase"], atol=5e-3)
        else:
            energies = model.energy(pairs[0][0], [second for _, second in pairs])
            np.testing.assert_allclose(energies, expected["towers"], atol=5e-3)
    if not (FIXTURE_DIRECTORY / f"{name}.legacy.json").exists():
        return
    expected = read_json(f"{name}.legacy.json")
    if "history" in expected:
        energies = model.energy(expected["history"], expected["replies"])
        np.testing.assert_allclose(energies, expected["energy"], atol=5e-3)
    elif "codes" in expected:
        items = expected["items"]
        if np.ndim(items) == 3:
            items = list(np.array(items, np.uint8))
        np.testing.assert_allclose(model.encode(items), expected["codes"], atol=2e-3)
        if name != "autoencoder_skip_thought_text":  # It has no public `energy`.
            energies = model.energy(items)
            np.testing.assert_allclose(energies, expected["energy"], rtol=2e-3, atol=1e-5)
    else:
        items = expected["items"]
        np.testing.assert_allclose(model.energy(items), expected["energy"], rtol=5e-3)
        np.testing.assert_allclose(model.probability(items), expected["probability"], atol=0.01)
        assert model.predict(items).tolist() == expected["keep"]
        assert getattr(model, "share_", None) == expected["share"]


def assert_recorded_results(name, directory, temporary_directory, capture):
    recording = read_json(f"{name}.expected.json")
    model = load_model(directory, recording)
    assert isinstance(model, getattr(recrush, recording["class"]))
    for index, call in enumerate(recording["calls"]):
        actual = run_call(call, recording["inputs"], model, directory, temporary_directory, capture)
        location = f"calls[{index}] ({call.get('method') or call['attribute']})"

        if call.get("is_image"):
            # Pixel values are rounded to integers, so they can differ by 1 between CPUs.
            np.testing.assert_allclose(actual, call["expected"], atol=1, err_msg=location)
        else:
            assert_json_close(actual, call["expected"], recording["tolerance"], location)
    assert_legacy_results(name, model)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_loaded_model_returns_recorded_results(name, tmp_path, capfd):
    assert_recorded_results(name, FIXTURE_DIRECTORY / name, tmp_path, capfd)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_resaved_model_returns_recorded_results(name, tmp_path, capfd):
    model = load_model(FIXTURE_DIRECTORY / name, read_json(f"{name}.expected.json"))

    model.save(tmp_path / "model")

    assert_recorded_results(name, tmp_path / "model", tmp_path, capfd)


def test_fixtures_contain_every_format_1_class():
    class_names = set()
    for name in FIXTURE_NAMES:
        text = (FIXTURE_DIRECTORY / name / "model.json").read_text(encoding="utf-8")
        class_names.update(re.findall(r'"\$class": "(\w+)"', text))

    assert class_names == set(FORMAT_1_CLASSES)


def test_fixture_files_match_pinned_checksums():
    lines = [line.split() for line in CHECKSUM_PATH.read_text().splitlines()]
    expected = {relative_path: checksum for checksum, relative_path in lines}

    paths = [*FIXTURE_DIRECTORY.glob("*.json"), *FIXTURE_DIRECTORY.glob("*/**/*.*")]
    actual = {}
    for path in paths:
        relative_path = path.relative_to(FIXTURE_DIRECTORY).as_posix()
        actual[relative_path] = hashlib.sha256(path.read_bytes()).hexdigest()

    assert actual == expected
