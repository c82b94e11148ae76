"""Selection of an encoder by name. Only the selected one is imported, and needs its extra."""

from os import PathLike
from pathlib import Path

from recrush.errors import RecrushError
from recrush.features.protocols import SentenceEncoder
from recrush.serialization.storage import INDEX_FILE_NAME
from recrush.utils.filesystem import Location
from recrush.utils.hub import is_hub_url

WORDLLAMA_NAME = "wordllama"


def is_pretrained_name(encoder: object) -> bool:
    """Return whether an `encoder` argument names a pretrained model, not one of recrush's own.

    Raises:
        RecrushError: If it is a `Path` to no directory. Its string could pass for a hub name.
    """
    if not isinstance(encoder, str | PathLike) or not encoder:
        return False
    if is_hub_url(encoder):
        return True
    if isinstance(encoder, PathLike) and not Path(encoder).is_dir():
        raise RecrushError(f"encoder must be a model directory, but {encoder} is not a directory.")
    return not (Location.parse(encoder) / INDEX_FILE_NAME).is_file()


def load_sentence_encoder(name: str, device: str) -> SentenceEncoder:
    """Load "wordllama", or a sentence-transformers model by its hub name or directory."""
    if name == WORDLLAMA_NAME:
        from recrush.encoders.wordllama import WordLlamaEncoder

        return WordLlamaEncoder()
    from recrush.encoders.sentence import PretrainedSentenceEncoder

    return PretrainedSentenceEncoder(name, device)
