"""The pretrained static embedding table of the default text model and of `reuse`."""

import functools
import json
import logging
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from recrush.utils.hub import HubError, download_files, get_snapshot_directory, probe_file

logger = logging.getLogger(__name__)

DEFAULT_TABLE_NAME = "minishlab/potion-base-8M"
DEFAULT_TABLE_REVISION = "bf8b056651a2c21b8d2565580b8569da283cab23"
VOCABULARY_FILE = "vocab.txt"
WEIGHTS_FILE = "model.safetensors"
FILE_SIZES = {VOCABULARY_FILE: 219_690, WEIGHTS_FILE: 30_236_760}  # bytes, at that revision
HEADER_LENGTH_BYTES = 8  # a safetensors file starts with the length of its JSON header


@dataclass(frozen=True, eq=False)
class StaticTable:
    """One pretrained embedding for each token of an uncased WordPiece vocabulary.

    Attributes:
        name: The hub name of the model.
        revision: The commit hash of the model.
        tokens: The vocabulary in id order. A token that continues a word starts with `##`.
        embeddings: Read-only, shape (token, dimension).
    """

    name: str
    revision: str
    tokens: list[str] = field(repr=False)
    embeddings: NDArray[np.float32] = field(repr=False)


@functools.cache
def load_default_table() -> StaticTable | None:
    """Return the default table, downloading it unless it is in the Hugging Face hub's cache.

    Returns:
        The table, or None after one warning if it cannot be downloaded or read. Either result is
        cached for the life of the process.
    """
    try:
        directory = get_snapshot_directory(DEFAULT_TABLE_NAME, DEFAULT_TABLE_REVISION)
        if missing_files := _find_missing_files(directory):
            directory = _download_table(missing_files)
        vocabulary = (directory / VOCABULARY_FILE).read_text(encoding="utf-8")
        embeddings = _map_embeddings(directory / WEIGHTS_FILE)
    except (HubError, OSError, ValueError, KeyError) as error:
        logger.warning(
            "Cannot load the embedding table %s (%s). Continuing without it.",
            DEFAULT_TABLE_NAME,
            error,
        )
        return None
    tokens = vocabulary.removesuffix("\n").split("\n")
    return StaticTable(DEFAULT_TABLE_NAME, DEFAULT_TABLE_REVISION, tokens, embeddings)


def _find_missing_files(directory: Path) -> list[str]:
    """Return the names of the files that are absent from `directory` or truncated."""
    return [
        name
        for name, size in FILE_SIZES.items()
        if not (directory / name).is_file() or (directory / name).stat().st_size != size
    ]


def _download_table(file_names: list[str]) -> Path:
    probe_file(DEFAULT_TABLE_NAME, DEFAULT_TABLE_REVISION, file_names[0])
    # By default, Python shows only warnings.
    level = logging.INFO if logger.isEnabledFor(logging.INFO) else logging.WARNING
    logger.log(
        level,
        "Downloading the embedding table %s (%.1f MB) into the Hugging Face cache.",
        DEFAULT_TABLE_NAME,
        sum(FILE_SIZES[name] for name in file_names) / 1e6,
    )
    return download_files(DEFAULT_TABLE_NAME, DEFAULT_TABLE_REVISION, file_names)


def _map_embeddings(path: Path) -> NDArray[np.float32]:
    """Memory-map the tensor `embeddings`, which the safetensors library would copy."""
    content = np.asarray(np.memmap(path, mode="r"))
    data_offset = HEADER_LENGTH_BYTES + int.from_bytes(content[:HEADER_LENGTH_BYTES], "little")
    tensor = json.loads(content[HEADER_LENGTH_BYTES:data_offset].tobytes())["embeddings"]
    start, end = tensor["data_offsets"]
    return content[data_offset + start : data_offset + end].view("<f4").reshape(tensor["shape"])
