import shutil
from pathlib import Path

import pytest

import recrush
from recrush import RecrushError
from recrush.training import Checkpoint
from recrush.utils.filesystem import Location

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format_1"


def test_format_1_checkpoint_expires_and_is_discarded(tmp_path):
    directory = shutil.copytree(FIXTURE_DIRECTORY / "training_checkpoint", tmp_path / "checkpoint")

    checkpoint = Checkpoint("task", Location.parse(directory))
    assert checkpoint.snapshot is None

    checkpoint.discard()
    assert not directory.exists()


def test_checkpoint_rejects_model_directory():
    with pytest.raises(RecrushError, match="not a checkpoint"):
        Checkpoint("task", Location.parse(FIXTURE_DIRECTORY / "sieve_text"))


def test_load_rejects_checkpoint_directory():
    with pytest.raises(RecrushError, match="checkpoint, not a model"):
        recrush.load(FIXTURE_DIRECTORY / "training_checkpoint")
