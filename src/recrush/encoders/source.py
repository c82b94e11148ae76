"""Where a pretrained encoder comes from, and whether it has changed since a model was fitted."""

import hashlib
import json
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from recrush.errors import RecrushError
from recrush.serialization.serializable import Serializable
from recrush.utils import hub
from recrush.utils.hub import HubName

MODULES_FILE_NAME = "modules.json"  # the pipeline of a sentence-transformers model
# The hub names of sentence-transformers' own models may omit this owner.
DEFAULT_OWNER = "sentence-transformers"
_SAFETENSORS_PATTERNS = ("model.safetensors", "model-*.safetensors", "adapter_model.safetensors")
_PICKLED_WEIGHTS_PATTERNS = ("pytorch_model*.bin", "adapter_model.bin")
# The configurations of the network, its pooling, its prompts and its preprocessing; the tokenizer.
_SETTINGS_PATTERNS = (
    MODULES_FILE_NAME,
    "*config.json",
    "config_sentence_transformers.json",
    "*token*.json",
    "*vocab*",
    "merges.txt",
    "*.codes",
    "*.jinja",
    "*.model",
    "*.spm",
)


@dataclass(frozen=True)
class EncoderFiles(Serializable, tag="encoder_files"):
    """The files that determine the vectors of a pretrained encoder.

    Attributes:
        pinned_name: `OWNER/NAME@COMMIT`, or None for a local directory.
        checksums: The relative path and the SHA-256 of each file.
    """

    pinned_name: str | None
    checksums: tuple[tuple[str, str], ...]

    @property
    def has_weights(self) -> bool:
        """Whether the files include the weights, which the hub may convert in another commit."""
        patterns = _SAFETENSORS_PATTERNS + _PICKLED_WEIGHTS_PATTERNS
        return any(_matches_any(Path(name), patterns) for name, _ in self.checksums)

    def compute_checksum(self, *settings: str) -> str:
        """Return one SHA-256 of all files and of the `settings` that also affect the vectors."""
        return hashlib.sha256(json.dumps([self.checksums, settings]).encode()).hexdigest()


@dataclass(frozen=True)
class EncoderSource:
    """A local directory or a hub repository to load an encoder from.

    Attributes:
        name: An absolute path, or the hub name as the user gave it, without `hf://`.
        hub_name: None for a directory.
        saved_files: The files at the time of fitting, if a saved model names the encoder.
        is_format_1: Whether a format 1 model names it. That recorded only a checksum of the
            parameters, and its vectors ignored the encoder's own prompt, pooling and processor.
        cache_directory: Replaces the hub's default cache.
    """

    name: str
    hub_name: HubName | None
    saved_files: EncoderFiles | None = None
    is_format_1: bool = False
    cache_directory: str | None = None

    @classmethod
    def from_name(cls, name: str) -> Self:
        """Resolve a directory or `[hf://]OWNER/NAME[@REVISION]`.

        Raises:
            RecrushError: If `name` is neither, or is probably a mistyped path.
        """
        is_url = hub.is_hub_url(name)
        if not is_url and Path(name).is_dir():
            return cls(str(Path(name).resolve()), None)
        hub_name = hub.parse_hub_name(name)
        if hub_name is None or (not is_url and _resembles_path(hub_name)):
            raise RecrushError(
                f"No encoder at {name}. Pass a model directory, or hf://OWNER/NAME[@REVISION] for "
                "a model on the Hugging Face hub."
            )
        return cls(name.removeprefix(hub.HUB_SCHEME), hub_name)

    @classmethod
    def from_saved(cls, name: str, files: EncoderFiles | None) -> Self:
        """Return the source that a saved model names. `files` is None in format 1."""
        if files is not None and files.pinned_name is not None:
            return replace(
                cls.from_name(hub.HUB_SCHEME + files.pinned_name), name=name, saved_files=files
            )
        if Path(name).is_dir():
            return replace(cls.from_name(name), saved_files=files, is_format_1=files is None)
        hub_name = hub.parse_hub_name(name)
        if files is not None or hub_name is None:
            raise RecrushError(
                f"This model was fitted with the encoder in {name}, which does not exist. "
                "Restore that directory, or fit the model again."
            )
        return cls(name, hub_name, is_format_1=True)

    @property
    def path(self) -> str:
        """The directory or the repository, as `from_pretrained` takes it."""
        return self.hub_name.repository if self.hub_name else self.name

    @property
    def revision(self) -> str:
        """The branch, tag or commit, as `from_pretrained` takes it."""
        return (self.hub_name and self.hub_name.revision) or "main"

    def download_saved_files(self) -> None:
        """Complete the cache. A library would take a file that it cannot download to be absent.

        Raises:
            HubError: If a download fails.
        """
        if self.hub_name and self.saved_files:
            for file_name, _ in self.saved_files.checksums:
                hub.download_file(self.hub_name, file_name, self.cache_directory)

    def find_directory(self) -> Path:
        """Return the directory of an encoder that has been loaded."""
        return self._find_snapshot()[1] if self.hub_name else Path(self.name)

    def check_files(self) -> EncoderFiles | None:
        """Return the files of an encoder that has been loaded, or None in format 1.

        Raises:
            RecrushError: If they differ from `saved_files`.
        """
        if self.is_format_1:
            return None
        directory = self.find_directory()
        if self.saved_files is None:
            names = sorted(_list_files(directory))
            checksums = tuple((name, _hash_file(directory / name)) for name in names)
            files = EncoderFiles(None, checksums)
            if self.hub_name is None:
                return files
            repository, _ = self._find_snapshot()
            revision = directory.name if files.has_weights else self.revision
            return replace(files, pinned_name=f"{repository}@{revision}")
        expected = dict(self.saved_files.checksums)
        # Which files of a commit are in the cache depends on the libraries that have loaded it.
        present_names = {MODULES_FILE_NAME} if self.hub_name else _list_files(directory)
        for name in sorted(expected.keys() | present_names):
            path = directory / name
            if expected.get(name) != (_hash_file(path) if path.is_file() else None):
                raise create_change_error(self.name, f"The contents of {name}")
        return self.saved_files

    def _find_snapshot(self) -> tuple[str, Path]:
        """Return the full name of the repository, and its directory in the hub's cache."""
        from huggingface_hub import try_to_load_from_cache

        repositories = (
            [self.path] if "/" in self.path else [f"{DEFAULT_OWNER}/{self.path}", self.path]
        )
        for repository in repositories:
            for file_name in ("config.json", MODULES_FILE_NAME):
                path = try_to_load_from_cache(
                    repository, file_name, self.cache_directory, self.revision
                )
                if isinstance(path, str):
                    return repository, Path(path).parent
        raise RecrushError(f"The encoder {self.name!r} is missing from the hub's cache.")


def create_change_error(name: str, subject: str) -> RecrushError:
    """Return the error for a change since fitting. `subject` is a plural noun."""
    return RecrushError(
        f"{subject} of the encoder {name!r} have changed since this model was fitted. "
        "Restore that version of the encoder, or fit the model again."
    )


def _resembles_path(hub_name: HubName) -> bool:
    """Return whether a name starts with an existing file, and has never been downloaded."""
    if not Path(hub_name.repository.partition("/")[0]).exists():
        return False
    return not hub.get_snapshot_directory(hub_name.repository, "main").parent.is_dir()


def _list_files(directory: Path) -> set[str]:
    """Return the relative paths of the files that affect the vectors."""
    paths = list(directory.iterdir())
    if (directory / MODULES_FILE_NAME).is_file():
        for module in json.loads((directory / MODULES_FILE_NAME).read_bytes()):
            if module["path"] not in ("", "."):
                paths += (directory / module["path"]).rglob("*")
    paths = [path for path in paths if path.is_file() and not path.name.startswith(".")]
    selected = [path for path in paths if _matches_any(path, _SAFETENSORS_PATTERNS)]
    safetensors_directories = {path.parent for path in selected}  # Loaders prefer that format.
    selected += [
        path
        for path in paths
        if _matches_any(path, _SETTINGS_PATTERNS)
        or (
            _matches_any(path, _PICKLED_WEIGHTS_PATTERNS)
            and path.parent not in safetensors_directories
        )
    ]
    return {path.relative_to(directory).as_posix() for path in selected}


def _matches_any(path: Path, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path.name, pattern) for pattern in patterns)


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
