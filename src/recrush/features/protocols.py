"""Interfaces of the learned encoders that later packages supply to feature extraction."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from recrush.data.column_types import Column
from recrush.data.items import Rows


@runtime_checkable
class SentenceEncoder(Protocol):
    """A model that embeds whole texts: a pretrained transformer or a fitted autoencoder."""

    @property
    def name(self) -> str:
        """The name that summaries and error messages show."""

    def to(self, device: str) -> None:
        """Move the weights to `device`: "auto", "cpu", "cuda" or "cuda:N"."""

    def embed(self, texts: Sequence[bytes]) -> np.ndarray:
        """Return float32 unit embeddings of cleaned `texts`, shape (text, dimension)."""


@runtime_checkable
class RowEncoder(Protocol):
    """A model that replaces all the columns of a row with one latent vector."""

    @property
    def name(self) -> str:
        """The name that summaries and error messages show."""

    @property
    def column(self) -> Column:
        """The vector column that `encode` returns."""

    def to(self, device: str) -> None:
        """Move the weights to `device`: "auto", "cpu", "cuda" or "cuda:N"."""

    def encode(self, rows: Rows) -> Rows:
        """Return rows whose only column is `column`."""


@runtime_checkable
class TextVectorizer(Protocol):
    """A fitted model that turns each text into one input vector of a format 1 router."""

    @property
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The encoder that replaces the default text embeddings, if any."""

    def encode(self, texts: list[bytes]) -> np.ndarray:
        """Return a vector for each cleaned text, or NaN for an empty one."""
