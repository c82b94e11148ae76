"""Tiny pretrained encoders, and saving an encoder by itself."""

import json
import shutil
from pathlib import Path

from recrush.serialization import storage
from recrush.utils.filesystem import Location

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures/format_1/encoders"


def copy_encoder(kind, directory):
    """Copy the tiny "sentence" or "image" encoder to `directory`."""
    return Path(shutil.copytree(FIXTURE_DIRECTORY / kind, directory))


def update_json(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def save_encoder(encoder):
    storage.save_object(encoder, "saved")


def load_saved_encoder():
    return storage.load_object(Location.parse("saved"))
