"""Loading and verification that all pretrained encoders share."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from recrush.encoders.source import EncoderSource, create_change_error
from recrush.errors import RecrushError
from recrush.utils.hub import HubError, guard_downloads
from recrush.utils.requirements import require_extra

if TYPE_CHECKING:
    from transformers import PreTrainedModel


@contextmanager
def guard_model_loading(source: EncoderSource, extra: str, hint: str = "") -> Iterator[None]:
    """Silence `transformers` while a model loads, and convert any error to `RecrushError`.

    Args:
        source: The directory or repository of the model.
        extra: The extra that loading needs.
        hint: A sentence of further advice for error messages.
    """
    require_extra(extra, f"The encoder {source.name!r}", hint=hint)
    from transformers.utils import logging

    had_progress_bar = logging.is_progress_bar_enabled()
    verbosity = logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()  # or it lists the unused weights of a classification head
    try:
        with guard_downloads():
            source.download_saved_files()
            yield
    except HubError as error:
        name = source.name
        if source.saved_files:
            name = source.saved_files.pinned_name or name
            hint = ""
        raise RecrushError(f"Cannot load the encoder {name!r}: {error}. {hint}".strip()) from error
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bar:
            logging.enable_progress_bar()


def load_transformer(source: EncoderSource) -> tuple[PreTrainedModel, set[str]]:
    """Load a model from safetensors only, without running any code from its repository.

    Returns:
        The model, and the names of its weights that the checkpoint lacks.
    """
    from transformers import AutoModel

    model, loading_info = AutoModel.from_pretrained(
        source.path,
        revision=source.revision,
        use_safetensors=True,
        trust_remote_code=False,
        dtype=torch.float32,
        output_loading_info=True,
    )
    return model, set(loading_info["missing_keys"])


def compute_checksum(parameters: Iterable[Tensor]) -> str:
    """Return the SHA-256 of `parameters` as float32 values, in order."""
    digest = hashlib.sha256()
    for parameter in parameters:
        digest.update(parameter.detach().float().cpu().contiguous().numpy().data)
    return digest.hexdigest()


def verify_checksum(name: str, actual: str, expected: str) -> None:
    """Raise an error if the weights of the encoder `name` are not those of the saved model."""
    if actual != expected:
        raise create_change_error(name, "The weights or the preprocessing steps")
