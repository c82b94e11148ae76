"""The optional extras, and the error for a feature whose extra is not installed."""

import shlex
from collections.abc import Iterable
from importlib.util import find_spec

from recrush.errors import RecrushError

_TORCH = {"torch": "torch>=2.13"}
_SUBWORDS = {
    "wordllama": "wordllama>=0.4,<0.5",
    "gigatoken": "gigatoken>=0.10,<0.11",
    "psutil": "psutil>=6",
}
_SKLEARN = {"sklearn": "scikit-learn>=1.6"}
# By extra, the requirement that provides each module. A test compares this with pyproject.toml.
EXTRAS = {
    "torch": _TORCH | _SUBWORDS,
    "encoders": _TORCH | {"sentence_transformers": "sentence-transformers>=6.2"},
    "images": _TORCH | {"transformers": "transformers>=5"},
    "sklearn": _SKLEARN,
    "pyod": _SKLEARN | {"pyod": "pyod>=2"},
    "ray": {"ray": "ray[data]>=2.61"},
    "datatrove": {"datatrove": "datatrove>=0.10", "orjson": "orjson", "regex": "regex"},
    "onnx": {
        **_TORCH,
        **_SUBWORDS,
        "onnxruntime": "onnxruntime>=1.32",
        "onnxscript": "onnxscript>=0.7",
        "tokenizers": "tokenizers>=0.23,<1",
    },
}


class MissingExtraError(RecrushError, ImportError):
    """A feature needs packages that are not installed. The message has the install command."""


def is_installed(module_name: str) -> bool:
    """Return whether a top-level module can be imported, without importing it."""
    try:
        return find_spec(module_name) is not None
    except ImportError:
        return False


def require_extra(
    extra: str, feature: str, *, modules: Iterable[str] | None = None, hint: str = ""
) -> None:
    """Check that an extra is installed. A module that needs one calls this before its imports.

    Args:
        extra: A key of `EXTRAS`.
        feature: The subject of the error message.
        modules: The modules that the feature needs. By default, all those of the extra.
        hint: An alternative to installing, as a sentence.

    Raises:
        MissingExtraError: If a module is missing.
    """
    requirements = EXTRAS[extra]
    if all(map(is_installed, modules or requirements)):
        return
    # recrush is not on PyPI, so the command names the packages. It works in any directory.
    command = shlex.join(["pip", "install", *requirements.values()])
    sentences = [f"{feature} requires the extra [{extra}].", hint, f"To install it, run: {command}"]
    raise MissingExtraError(" ".join(filter(None, sentences)))
