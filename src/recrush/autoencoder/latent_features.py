"""Adapters that make a fitted autoencoder the text or row encoder of another model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recrush.autoencoder.estimator import Autoencoder
from recrush.autoencoder.state import LATENT_COLUMN_NAME, AutoencoderState
from recrush.base import get_fitted_state, set_device
from recrush.data.column_types import Column, ColumnType
from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.items import Rows, Texts
from recrush.data.schema import Schema
from recrush.serialization.serializable import Serializable


@dataclass(frozen=True)
class LatentEncoder(Serializable):
    """A fitted autoencoder that is saved as part of another model."""

    autoencoder: Autoencoder

    @property
    def state(self) -> AutoencoderState:
        """The autoencoder's fitted state."""
        return get_fitted_state(self.autoencoder)

    @property
    def name(self) -> str:
        """A description of the encoder, for summaries."""
        return f"an autoencoder of the kind {self.state.kind}"

    def to(self, device: str) -> None:
        """Move the autoencoder to `device`."""
        set_device(self.autoencoder, device)


class LatentTextEncoder(LatentEncoder, tag="latent_text_encoder"):
    """Implements `SentenceEncoder`."""

    @property
    def vocabularies(self) -> list[list[str]]:
        """The words of each language, most frequent first. Empty unless the kind is bilingual."""
        if not self.state.languages:
            return []
        return [vocabulary.words for vocabulary in self.state.get_bilingual_collator().vocabularies]

    def embed(self, texts: Sequence[bytes]) -> np.ndarray:
        """Return the centered latent vectors at unit length, shape (text, dimensions)."""
        items = Texts([text.decode() for text in texts])
        return self.state.normalize_latents(self.state.encode(items).numpy()).numpy()


class LatentRowEncoder(LatentEncoder, tag="latent_row_encoder"):
    """Implements `RowEncoder`."""

    @property
    def schema(self) -> Schema:
        """The columns that the autoencoder reads."""
        schema = self.state.input_spec.schema
        assert schema is not None
        return schema

    @property
    def column(self) -> Column:
        """The single column of the rows that `encode` returns."""
        return Column(LATENT_COLUMN_NAME, ColumnType.VECTOR, self.state.codec.dimensions)

    def encode(self, rows: Rows) -> Rows:
        """Replace each row with its centered latent vector."""
        latents = self.state.encode(rows).numpy() - self.state.center
        values = ColumnValues.from_array(ValueKind.VECTORS, latents)
        return Rows(len(rows), {LATENT_COLUMN_NAME: values})
