"""Resolve the `encoder` argument of a sieve or a router."""

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Self

from recrush.data.column_types import Column, ColumnType
from recrush.data.image_embedding import ImageEmbedder
from recrush.data.input_spec import InputSpec
from recrush.encoders.loading import is_pretrained_name, load_sentence_encoder
from recrush.errors import RecrushError
from recrush.features.protocols import SentenceEncoder
from recrush.io.fields import normalize_name
from recrush.sieve.state import ScoringState

if TYPE_CHECKING:
    from recrush.autoencoder.estimator import Autoencoder
    from recrush.autoencoder.latent_features import LatentRowEncoder, LatentTextEncoder
    from recrush.features.text.corpus_features import TextEncoders
    from recrush.nn.subwords.encoder import SubwordEncoder

type EncoderLike = str | PathLike[str] | Autoencoder | None


@dataclass(frozen=True)
class EncoderFactory:
    """Creates the encoders of one fit. Which one `argument` selects depends on the item type.

    Attributes:
        argument: The `encoder` argument.
        device: The `device` argument.
        latent_text_encoder: Set if `argument` is an autoencoder of texts.
        latent_row_encoder: Set if `argument` is an autoencoder of rows or images.
    """

    argument: EncoderLike
    device: str
    latent_text_encoder: LatentTextEncoder | None = None
    latent_row_encoder: LatentRowEncoder | None = None

    @classmethod
    def from_argument(cls, argument: EncoderLike, device: str) -> Self:
        """Load the autoencoder if `argument` is one, or is the directory of one."""
        if argument is None or is_pretrained_name(argument):
            return cls(argument, device)
        from recrush.autoencoder.as_encoder import load_latent_encoder
        from recrush.autoencoder.latent_features import LatentRowEncoder

        latent_encoder = load_latent_encoder(argument, device)
        if isinstance(latent_encoder, LatentRowEncoder):
            return cls(argument, device, latent_row_encoder=latent_encoder)
        return cls(argument, device, latent_text_encoder=latent_encoder)

    @property
    def is_autoencoder(self) -> bool:
        """Whether `argument` is an autoencoder."""
        return self.latent_text_encoder is not None or self.latent_row_encoder is not None

    @property
    def preset_spec(self) -> InputSpec | None:
        """The columns that an autoencoder of rows requires, in place of inferred ones."""
        return InputSpec(self.latent_row_encoder.schema) if self.latent_row_encoder else None

    def create_image_encoder(self) -> ImageEmbedder:
        """Create the image encoder that `argument` names, or the default one."""
        from recrush.encoders.image import ImageEncoder

        name = str(self.argument) if self.argument and not self.is_autoencoder else None
        return ImageEncoder(name, self.device)

    def create_sentence_encoder(self, input_spec: InputSpec) -> SentenceEncoder | None:
        """Create the encoder that replaces the default text embeddings, if `argument` is one.

        If the items have images, a named encoder applies to those.
        """
        if self.latent_text_encoder is not None:
            return self.latent_text_encoder
        if self.argument is None or self.is_autoencoder or input_spec.image_encoder:
            return None
        return load_sentence_encoder(str(self.argument), self.device)

    def create_text_encoders(self, input_spec: InputSpec) -> TextEncoders:
        """Create the pretrained encoders of the default text model. This may download a table."""
        from recrush.encoders.static_table import load_default_table
        from recrush.features.text.corpus_features import TextEncoders

        return TextEncoders(load_default_table(), self.create_sentence_encoder(input_spec))

    def create_subword_encoder(self, input_spec: InputSpec) -> SubwordEncoder:
        """Create the text encoder of the networks that require PyTorch."""
        from recrush.nn.subwords.encoder import SubwordEncoder

        return SubwordEncoder(self.create_sentence_encoder(input_spec))

    def check_applicable(self, input_spec: InputSpec) -> None:
        """Raise `RecrushError` if the items have nothing for `argument` to encode."""
        if not self.argument or self.latent_row_encoder is not None:
            return
        columns = input_spec.used_columns
        encodes_texts = not columns or has_text_column(columns)
        encodes_images = input_spec.image_encoder is not None and not self.is_autoencoder
        if not (encodes_texts or encodes_images):
            raise RecrushError(
                f"encoder={self.argument!r} does not apply: the items have no texts or images "
                "that it can encode. Omit encoder."
            )


def restore_encoder_argument(state: ScoringState) -> EncoderLike:
    """Return the `encoder` argument that selects the encoder of a loaded model."""
    encoder = state.custom_encoder
    if encoder is None:
        return None
    # An `isinstance` check would import the autoencoders, which other encoders do not require.
    return getattr(encoder, "autoencoder", encoder.name)


def has_text_column(columns: list[Column]) -> bool:
    """Return whether any of `columns` contains free text."""
    return any(column.type == ColumnType.TEXT for column in columns)


def sort_columns(columns: list[Column]) -> list[Column]:
    """Sort by name, so that the column order of the input does not affect the model."""
    return sorted(columns, key=lambda column: normalize_name(column.name))
