"""The collator that gives a user's module one feature vector per item."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from recrush.data.items import Rows, Texts
from recrush.features.table.encoder import TableEncoder
from recrush.features.table.scalers import VectorScaler
from recrush.nn.collators.base import INPUT_VARIANCE, Collator
from recrush.nn.subwords.encoder import SubwordEncoder


@dataclass(frozen=True)
class VectorCollator(Collator[Texts | Rows, Tensor], tag="collator.vectors"):
    """Converts each item to a standardized vector.

    Attributes:
        source: An encoder of texts, an encoder of rows with mixed column types, or the names of
            numeric columns in order. None in place of a name gives a column of zeros.
        scaler: The scaler, or None before `fit`.
    """

    source: SubwordEncoder | TableEncoder | list[str | None]
    scaler: VectorScaler | None = None

    def fit(self, items: Texts | Rows) -> Self:
        """Return a copy with a scaler that is fitted on `items`."""
        return replace(self, scaler=VectorScaler.fit([], self.compute_vectors(items)))

    def compute_vectors(self, items: Texts | Rows) -> np.ndarray:
        """Return the unscaled vectors, shape (item, feature)."""
        if isinstance(self.source, SubwordEncoder):
            assert isinstance(items, Texts)
            return self.source.embed(items.cleaned).numpy()
        assert isinstance(items, Rows)
        if isinstance(self.source, TableEncoder):
            return self.source.encode(items)
        return np.column_stack([_get_column_array(items, name) for name in self.source])

    def encode_items(self, items: Texts | Rows) -> Tensor:
        """Return the standardized vectors, shape (item, feature)."""
        assert self.scaler is not None
        vectors = self.scaler.encode(self.compute_vectors(items))
        return torch.from_numpy(vectors) * INPUT_VARIANCE**0.5


def _get_column_array(rows: Rows, name: str | None) -> np.ndarray:
    if name is None or name not in rows.columns:
        return np.zeros(len(rows))
    values = rows.columns[name]
    return values.vectors if values.dimension else values.numbers
