"""The interface between a sieve and its fitted networks."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from recrush.data.items import Items, Texts
from recrush.features.protocols import RowEncoder, SentenceEncoder


@runtime_checkable
class Scorer(Protocol):
    """Map items to energies with cross-fitted networks. A low energy indicates a positive."""

    @property
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The encoder that replaces the default text embeddings, if any."""

    @property
    def row_encoder(self) -> RowEncoder | None:
        """The encoder whose latent vector replaces each row, if any."""

    def compute_energies(self, items: Items, *, use_first_fold: bool = False) -> np.ndarray:
        """Return each item's energy, shape (item,).

        Args:
            items: Items of the type that the scorer was fitted on.
            use_first_fold: Whether to score all items with the fold models of the first item,
                which makes the energies of perturbed copies of that item comparable.
        """

    def embed(self, items: Items) -> np.ndarray:
        """Return vectors that are close for similar items, shape (item, dimension)."""


@runtime_checkable
class CleanedTextScorer(Protocol):
    """A scorer of texts that are already cleaned, such as the joined text columns of rows."""

    @property
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The encoder that replaces the default text embeddings, if any."""

    def score_cleaned_texts(
        self, texts: Sequence[bytes], *, use_first_fold: bool = False
    ) -> np.ndarray:
        """Return each text's energy, shape (text,). See `Scorer.compute_energies`."""

    def embed_cleaned_texts(self, texts: Sequence[bytes]) -> np.ndarray:
        """Return each text's unit embedding, shape (text, dimension)."""


@runtime_checkable
class LimitedScorer(Protocol):
    """A scorer that knows what its fit lacked."""

    def describe_limitations(self) -> list[str]:
        """Return lines for the summary."""


def get_cleaned_texts(items: Items) -> list[bytes]:
    """Return the cleaned form of `items`, which must be texts."""
    if not isinstance(items, Texts):
        raise TypeError(f"items must be Texts, got {type(items).__name__}.")
    return items.cleaned
