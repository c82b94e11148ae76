"""Resolution of another model's `encoder` argument, which may be an autoencoder."""

from copy import copy
from os import PathLike
from pathlib import Path

from recrush.autoencoder.estimator import Autoencoder
from recrush.autoencoder.latent_features import LatentRowEncoder, LatentTextEncoder
from recrush.base import get_fitted_state, load_estimator
from recrush.encoders.loading import is_pretrained_name
from recrush.encoders.sentence import PretrainedSentenceEncoder
from recrush.errors import RecrushError


def load_latent_encoder(
    encoder: object, device: str
) -> LatentTextEncoder | LatentRowEncoder | None:
    """Wrap a fitted `Autoencoder`, or the one saved in a directory. Return None for anything else.

    Raises:
        RecrushError: If the autoencoder is not fitted, or the directory holds another estimator.
    """
    if isinstance(encoder, str | PathLike) and encoder and not is_pretrained_name(encoder):
        model = load_estimator(Path(encoder), device=device)
        if not isinstance(model, Autoencoder):
            raise RecrushError(
                f"{encoder} contains a {type(model).__name__}. "
                "Of recrush's models, only an autoencoder can be an encoder."
            )
        encoder = model
    if not isinstance(encoder, Autoencoder):
        return None
    reads_rows = get_fitted_state(encoder).input_spec.reads_rows
    # A copy keeps the current state, even if the user refits the original.
    autoencoder = copy(encoder)
    return LatentRowEncoder(autoencoder) if reads_rows else LatentTextEncoder(autoencoder)


def load_text_encoder(
    encoder: object, device: str
) -> LatentTextEncoder | PretrainedSentenceEncoder | None:
    """Load an autoencoder of texts, or a sentence encoder by its hub name or directory.

    Raises:
        RecrushError: If `encoder` is an autoencoder of rows or images.
    """
    if isinstance(encoder, LatentTextEncoder | PretrainedSentenceEncoder):
        return encoder
    if not encoder:
        return None
    latent_encoder = load_latent_encoder(encoder, device)
    if isinstance(latent_encoder, LatentRowEncoder):
        raise RecrushError(
            "encoder must be an autoencoder of texts, but it was fitted on rows or images."
        )
    return latent_encoder or PretrainedSentenceEncoder(str(encoder), device)
