"""Reading and writing a model directory: `model.json` and one safetensors file.

The weights file is named after the checksum and `model.json` is replaced last, so saving over a
model is atomic.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from recrush.errors import RecrushError, StorageError, get_first_line
from recrush.serialization import model_card
from recrush.serialization.serializable import JsonValue, Serializable
from recrush.serialization.tree import check_tree, decode_tree, encode_tree
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import FileSignature, Location, LocationLike
from recrush.utils.hub import HubError, HubName, download_file, is_hub_url, parse_hub_name
from recrush.utils.temporary_files import remove_stale_files

FORMAT_VERSION = 2
INDEX_FILE_NAME = "model.json"
MAX_INDEX_BYTES = 2 << 30

_WEIGHTS_FILE_PATTERN = re.compile(r"weights-[0-9a-f]{16}\.safetensors")
# What decoding and the constructors of saved types raise for inconsistent content.
_CORRUPTION_ERRORS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
    safetensors.SafetensorError,
)


@dataclass(frozen=True)
class ModelIndex:
    """The content of `model.json`. The checksum covers `tree` and the weights file."""

    format_version: int
    checksum: str
    tree: JsonValue

    def to_record(self) -> dict[str, JsonValue]:
        """Return the JSON object that `model.json` contains."""
        return {"format": self.format_version, "checksum": self.checksum, "model": self.tree}

    @property
    def weights_file_name(self) -> str:
        """The name of the weights file in the same directory."""
        return f"weights-{self.checksum[:16]}.safetensors"


def compute_checksum(tree: JsonValue, weights: bytes) -> str:
    """Return the hexadecimal SHA-256 of a tree and its weights file."""
    digest = hashlib.sha256(json.dumps(tree, sort_keys=True).encode())
    digest.update(weights)
    return digest.hexdigest()


def contains_model(path: LocationLike) -> bool:
    """Return whether the directory `path` has an index file."""
    return get_model_signature(path) is not None


def get_model_signature(path: LocationLike) -> FileSignature | None:
    """Return what every save to the directory `path` changes, or None if it has no model."""
    return (Location.parse(path) / INDEX_FILE_NAME).get_signature()


def check_model_directory(path: LocationLike) -> None:
    """Check that saving to `path` would not mix a model with unrelated files.

    Raises:
        RecrushError: If `path` is a file, or has other files and no model.
    """
    directory = Location.parse(path)
    local_path = directory.local_path
    is_directory = directory.is_local_directory()
    entries = local_path.iterdir() if local_path and is_directory else directory.list_files()
    names = [entry.name for entry in entries if not entry.name.startswith(".")]
    weights_names = [name for name in names if _WEIGHTS_FILE_PATTERN.fullmatch(name)]
    has_model = bool(weights_names) and INDEX_FILE_NAME in names
    has_other_files = len(weights_names) < len(names)
    is_other_file = local_path is not None and local_path.exists() and not is_directory
    if (has_other_files and not has_model) or is_other_file:
        raise RecrushError(
            f"{directory} exists and is not a recrush model. Save to a new directory."
        )


def save_object(root: Serializable, path: LocationLike, card: bytes | None = None) -> None:
    """Write `root` to the directory `path`, replacing any earlier model there.

    Args:
        root: The object to save.
        path: A local directory or an S3 URL.
        card: The model card. It does not replace a card that the user has edited.
    """
    with AtomicWriter() as writer:
        stage_object(root, path, card, writer)


def stage_object(
    root: Serializable, path: LocationLike, card: bytes | None, writer: AtomicWriter
) -> ModelIndex:
    """Stage the files of `save_object` in `writer`, and return the index that it will commit."""
    directory = Location.parse(path)
    check_model_directory(directory)
    arrays: dict[str, np.ndarray] = {}
    try:
        tree = encode_tree(root, "model", arrays)
        check_tree(tree, arrays)
    except TypeError as error:
        raise RecrushError(f"Cannot save the model: {error}.") from error
    weights = safetensors.numpy.save(arrays)
    index = ModelIndex(FORMAT_VERSION, compute_checksum(tree, weights), tree)
    # The text is ASCII, so its length is its size in bytes.
    index_text = json.dumps(index.to_record(), separators=(",", ":")) + "\n"
    if len(index_text) > MAX_INDEX_BYTES:
        raise RecrushError(
            f"Cannot save the model: its texts take {len(index_text) >> 20:,} MB, and the limit is "
            f"{MAX_INDEX_BYTES >> 20:,} MB. Fit it on fewer candidates or documents."
        )
    weights_path = directory / index.weights_file_name
    index_path = directory / INDEX_FILE_NAME
    card_path = directory / model_card.CARD_FILE_NAME
    writer.stage_file(weights_path).write_bytes(weights)
    if card is not None and model_card.is_replaceable(card_path):
        writer.stage_file(card_path).write_bytes(card)
    writer.stage_file(index_path).write_text(index_text)
    earlier_weights_name = _find_weights_name(directory) if directory.is_remote else None

    def remove_earlier_files() -> None:
        remove_stale_files([weights_path, index_path, card_path])
        if not directory.is_remote:  # The commit has locked the directory.
            _remove_weights_files(directory, current_name=index.weights_file_name)
        # S3 has no locks, and any other weights file may belong to a save that is in progress.
        elif earlier_weights_name and earlier_weights_name != _find_weights_name(directory):
            (directory / earlier_weights_name).remove_file()

    writer.add_commit_callback(remove_earlier_files)
    return index


def _find_weights_name(directory: Location) -> str | None:
    """Return the name of the weights file in use, or None if there is no readable index."""
    try:
        return read_index(directory).weights_file_name
    except StorageError:
        raise
    except RecrushError:
        return None


def delete_object(directory: Location) -> None:
    """Remove the index and weights files in `directory`, and the directory if that empties it."""
    (directory / INDEX_FILE_NAME).remove_file()
    _remove_weights_files(directory)
    directory.remove_empty_directory()


def _remove_weights_files(directory: Location, current_name: str | None = None) -> None:
    for path in directory.list_files():
        if _WEIGHTS_FILE_PATTERN.fullmatch(path.name) and path.name != current_name:
            path.remove_file()


def load_object(directory: Location) -> Serializable:
    """Read the object that `save_object` wrote, in this or an earlier format.

    Raises:
        RecrushError: If the model is missing, corrupt, or from a newer release.
    """
    index = read_index(directory)
    with report_corruption(directory):
        try:
            weights = (directory / index.weights_file_name).read_bytes()
        except FileNotFoundError:
            if read_index(directory).checksum != index.checksum:  # Another process has just saved.
                return load_object(directory)
            raise ValueError("its weights file is missing") from None
        if compute_checksum(index.tree, weights) != index.checksum:
            raise ValueError("its files do not match their checksum")
        tree = index.tree
        if index.format_version == 1:
            from recrush.serialization.format_1 import migrate_format_1

            tree = migrate_format_1(tree)
        return decode_tree(tree, safetensors.numpy.load(weights))


@contextmanager
def report_corruption(directory: Location) -> Iterator[None]:
    """Convert the errors that a corrupt model in `directory` causes to `RecrushError`."""
    try:
        yield
    except RecrushError:
        raise
    except _CORRUPTION_ERRORS as error:
        raise RecrushError(
            f"The model at {directory} is damaged ({get_first_line(error)}). Copy or fit it again."
        ) from error


def read_index(path: LocationLike) -> ModelIndex:
    """Read `model.json` in the directory `path`.

    Raises:
        RecrushError: If the file is missing, malformed, or in a newer format.
    """
    directory = Location.parse(path)
    signature = (directory / INDEX_FILE_NAME).get_signature()
    if not signature:
        raise RecrushError(
            f"No model at {directory}: a model is a directory that contains {INDEX_FILE_NAME}."
        )
    with report_corruption(directory):
        if signature.size > MAX_INDEX_BYTES:
            raise ValueError(f"{INDEX_FILE_NAME} exceeds {MAX_INDEX_BYTES >> 20:,} MB")
        match json.loads((directory / INDEX_FILE_NAME).read_bytes()):
            case {"format": int(version)} if version > FORMAT_VERSION:
                raise RecrushError(
                    f"{directory} has model format {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. It was saved by a newer recrush: upgrade to open it."
                )
            case {"format": int(version), "checksum": str(checksum), "model": tree}:
                index = ModelIndex(version, checksum, tree)
            case _:
                raise ValueError(f"{INDEX_FILE_NAME} lacks its format, checksum or model")
        if not _WEIGHTS_FILE_PATTERN.fullmatch(index.weights_file_name):
            raise ValueError("its checksum is malformed")
    return index


def locate_model(path: LocationLike) -> Location:
    """Return the directory of a model, downloading it first if `path` is an `hf://` URL.

    No other name reaches the hub, where a mistyped path could be a stranger's model.

    Raises:
        RecrushError: If the download fails, or `path` is a hub name without its scheme.
    """
    hub_name = parse_hub_name(path) if isinstance(path, str) else None
    if not is_hub_url(path):
        directory = Location.parse(path)
        if hub_name and "/" in hub_name.repository and not contains_model(directory):
            raise RecrushError(
                f"No model at {path}: a model is a directory that contains {INDEX_FILE_NAME}. "
                f"For a model on the Hugging Face hub, pass hf://{path}"
            )
        return directory
    if hub_name is None:
        raise RecrushError(f"A hub model has the form hf://OWNER/NAME[@REVISION], got {path}")
    try:
        directory = Location.parse(download_file(hub_name, INDEX_FILE_NAME).parent)
        commit = HubName(hub_name.repository, directory.name)
        download_file(commit, read_index(directory).weights_file_name)
    except HubError as error:
        raise RecrushError(f"Cannot download the model {path}: {error}.") from error
    return directory
