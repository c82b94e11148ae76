import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest

import recrush
from recrush import RecrushError
from recrush.base import get_fitted_state
from recrush.serialization import storage
from recrush.serialization.serializable import Serializable
from recrush.sieve.state import PrevalenceEstimate
from recrush.utils.filesystem import Location

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format_1"


@pytest.fixture
def saved_model(tmp_path):
    return shutil.copytree(FIXTURE_DIRECTORY / "sieve_text", tmp_path / "model")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize(
    ("pattern", "corrupt"),
    [
        ("*.safetensors", lambda data: data[:-9]),
        ("*.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1])),
        ("model.json", lambda data: data[:99]),
        ("model.json", lambda data: data.replace(b'"salt": ', b'"salt": 1')),
        ("model.json", lambda data: data.replace(b'"checksum": "', b'"checksum": "../')),
        ("model.json", lambda data: b"[]"),
        ("model.json", lambda data: b"[" * 100_000),
    ],
)
def test_load_rejects_corrupt_file(saved_model, pattern, corrupt):
    [path] = saved_model.glob(pattern)
    path.write_bytes(corrupt(path.read_bytes()))

    with pytest.raises(RecrushError, match="is damaged"):
        recrush.load(saved_model)


def test_load_rejects_missing_weights_file(saved_model):
    [path] = saved_model.glob("*.safetensors")
    path.unlink()

    with pytest.raises(RecrushError, match="weights file is missing"):
        recrush.load(saved_model)


def test_load_requests_upgrade_for_newer_format(saved_model):
    (saved_model / "model.json").write_text(json.dumps({"format": storage.FORMAT_VERSION + 1}))

    with pytest.raises(RecrushError, match="upgrade"):
        recrush.load(saved_model)


def test_load_rejects_unregistered_tag(tmp_path):
    class Command(Serializable, tag="subprocess.Popen"):
        def _get_saved_fields(self):
            return {"args": "true"}

    with mock.patch.object(storage, "check_tree"):
        storage.save_object(Command(), tmp_path)

    with pytest.raises(RecrushError, match="does not know"):
        recrush.load(tmp_path)


def test_load_names_missing_package(monkeypatch):
    monkeypatch.setattr("recrush.utils.requirements.find_spec", lambda name: None)

    with pytest.raises(RecrushError, match=r"the extra \[.*pip install 'torch"):
        recrush.load(FIXTURE_DIRECTORY / "autoencoder_tsdae_pretrained")


def test_save_replaces_model_and_keeps_other_files(fitted_sieve, saved_model):
    (saved_model / "notes.txt").write_text("mine")

    fitted_sieve.save(saved_model)

    assert recrush.load(saved_model).share_ == fitted_sieve.share_
    extensions = sorted(path.suffix for path in saved_model.iterdir())
    assert extensions == [".json", ".md", ".safetensors", ".txt"]


def test_save_rejects_directory_with_other_files(fitted_sieve, saved_model):
    with pytest.raises(RecrushError, match="not a recrush model"):
        fitted_sieve.save(saved_model.parent)


def test_failed_save_keeps_earlier_model(fitted_sieve, saved_model, monkeypatch):
    expected = read_files(saved_model)

    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        fitted_sieve.save(saved_model)

    assert read_files(saved_model) == expected


def test_ranker_with_70_mb_of_candidates_loads(tmp_path):
    state = get_fitted_state(recrush.load(FIXTURE_DIRECTORY / "ranker_dialogue"))
    candidates = [f"{index} {'long reply ' * 33}" for index in range(190_000)]

    storage.save_object(replace(state, candidates=candidates), tmp_path)

    assert (tmp_path / "model.json").stat().st_size > 64 << 20
    assert storage.load_object(Location.parse(tmp_path)).candidates == candidates


def test_save_rejects_what_load_would_reject(fitted_sieve, saved_model, monkeypatch):
    expected = read_files(saved_model)

    with pytest.raises(RecrushError, match=r"Cannot save.*model\.low must be"):
        storage.save_object(PrevalenceEstimate("0.1", 0.2, 0.3), saved_model)
    monkeypatch.setattr(storage, "MAX_INDEX_BYTES", 100)
    with pytest.raises(RecrushError, match=r"Cannot save.*the limit is"):
        fitted_sieve.save(saved_model)

    assert read_files(saved_model) == expected


def test_concurrent_saves_and_loads_always_find_a_model(tmp_path):
    directory = Location.parse(tmp_path)
    storage.save_object(PrevalenceEstimate(0, 0, 0), directory)

    def save_and_load(index):
        storage.save_object(PrevalenceEstimate(0, 0, index), directory)
        return storage.load_object(directory)

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(save_and_load, range(60)))) == 60

    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors"]
