"""The collator that converts table rows to vectors, and back."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np
import torch
from torch import Tensor

from recrush.data.column_types import Column, ColumnType
from recrush.data.column_values import ColumnValues
from recrush.data.items import Rows
from recrush.data.parsing.dates import SECONDS_PER_DAY
from recrush.features.table.scalers import VectorScaler
from recrush.nn.collators.base import INPUT_VARIANCE, InvertibleCollator
from recrush.serialization.serializable import Serializable

MAX_CATEGORY_COUNT = 100
ONE_HOT_SCALE = 2**0.5
MAX_SCALED_MAGNITUDE = 100
MAX_RAW_MAGNITUDE = 1e30  # a larger value is treated as missing
ROWS_PER_BLOCK = 2048  # bounds the memory of the float64 intermediate
VECTOR_FIT_SAMPLE_SIZE = 10_000
EPOCH = datetime(1970, 1, 1)
MIN_DAY = -719_000  # in the year 2, as days since `EPOCH`
MAX_DAY = 2_932_000  # in the year 9997


@dataclass(frozen=True)
class CategoryLevels(Serializable, tag="category_levels"):
    """The one-hot encoded values of a categorical column, most frequent first."""

    fingerprints: np.ndarray
    names: list[str]

    @classmethod
    def from_values(cls, values: ColumnValues) -> Self:
        """Return the `MAX_CATEGORY_COUNT` most frequent of `values`."""
        fingerprints, first_indices, counts = np.unique(
            values.compute_fingerprints(), return_index=True, return_counts=True
        )
        top = np.argsort(-counts, kind="stable")[:MAX_CATEGORY_COUNT]
        return cls(fingerprints[top], values.take(first_indices[top]).to_strings())


@dataclass(frozen=True)
class TableCollator(InvertibleCollator[Rows, Tensor], tag="collator.table"):
    """Standardizes numbers, dates and vectors, and one-hot encodes categories.

    A missing number is imputed with the mean.

    Attributes:
        columns: The columns, in the order of their features.
        categories: The levels of each categorical column, and None for other columns.
        mean: The mean of each feature.
        scale: The factor of each centered feature.
    """

    columns: list[Column]
    categories: list[CategoryLevels | None]
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, rows: Rows, columns: list[Column]) -> Self:
        """Return a collator with the levels and the statistics of `rows`."""
        categories = []
        means = []
        scales = []
        for column in columns:
            values = rows.columns[column.name]
            levels = (
                CategoryLevels.from_values(values) if column.type == ColumnType.CATEGORY else None
            )
            stride = len(rows) // VECTOR_FIT_SAMPLE_SIZE + 1 if column.dimension else 1
            features = _encode_column(column, levels, values.take(np.arange(0, len(rows), stride)))
            # The scaler uses float32, so large values are shifted first to keep their precision.
            offset = np.nan_to_num(np.fmax.reduce(features))
            scaler = VectorScaler.fit([], features - offset)
            categories.append(levels)
            means.append(offset + scaler.center)
            scales.append(np.full(features.shape[1], ONE_HOT_SCALE) if levels else scaler.scale)
        scale = np.concatenate(scales) * INPUT_VARIANCE**0.5
        return cls(columns, categories, np.concatenate(means), scale)

    @property
    def is_array(self) -> bool:
        """Whether the rows came from an array: one vector column, or one unnamed number column."""
        if len(self.columns) > 1:
            return False
        column = self.columns[0]
        return column.type == ColumnType.VECTOR or column == Column("column1", ColumnType.NUMBER)

    def encode_items(self, items: Rows) -> Tensor:
        """Return the standardized vectors, shape (row, feature). An empty row gives NaN."""
        dataset = torch.empty(len(items), len(self.mean))
        for start in range(0, len(items), ROWS_PER_BLOCK):
            block = items.take(np.arange(start, min(start + ROWS_PER_BLOCK, len(items))))
            features = np.hstack(
                [
                    _encode_column(column, levels, block.columns[column.name])
                    for column, levels in zip(self.columns, self.categories, strict=True)
                ]
            )
            scaled = (features - self.mean) * self.scale
            clipped = scaled.clip(-MAX_SCALED_MAGNITUDE, MAX_SCALED_MAGNITUDE)
            dataset[start : start + ROWS_PER_BLOCK] = torch.from_numpy(clipped)
        dataset.nan_to_num_()
        dataset[items.compute_fingerprints() == 0] = torch.nan
        return dataset

    def get_valid_mask(self, dataset: Tensor) -> np.ndarray:
        """Return whether each row has a value."""
        return dataset[:, 0].isfinite().numpy()

    def decode_batch(self, batch: Tensor) -> np.ndarray | list[dict[str, object]]:
        """Return a float32 array if `is_array`, and otherwise one dict per row."""
        features = batch.double().numpy() / self.scale + self.mean
        if self.is_array:
            return features.astype(np.float32)
        decoded_columns = []
        start = 0
        for column, levels in zip(self.columns, self.categories, strict=True):
            end = start + (len(levels.names) if levels else column.dimension or 1)
            decoded_columns.append(_decode_column(column, levels, features[:, start:end]))
            start = end
        names = [column.name for column in self.columns]
        return [dict(zip(names, row, strict=True)) for row in zip(*decoded_columns, strict=True)]


def _encode_column(
    column: Column, levels: CategoryLevels | None, values: ColumnValues
) -> np.ndarray:
    """Return the unscaled features of one column, shape (row, feature), with NaN if missing."""
    if levels:
        return (values.compute_fingerprints()[:, None] == levels.fingerprints).astype(float)
    if not column.dimension:
        features = (values.days if column.type == ColumnType.DATE else values.numbers)[:, None]
    elif values.dimension:
        features = values.vectors
    else:
        features = np.full((values.size, column.dimension), np.nan)
    return np.where(np.abs(features) < MAX_RAW_MAGNITUDE, features, np.nan)


def _decode_column(
    column: Column, levels: CategoryLevels | None, features: np.ndarray
) -> list[object]:
    """Return the Python values of one column from its unscaled features."""
    if levels:
        return [levels.names[index] or None for index in features.argmax(1)]
    if column.type == ColumnType.DATE:
        timestamps = np.round(features[:, 0].clip(MIN_DAY, MAX_DAY) * SECONDS_PER_DAY)
        return [EPOCH + timedelta(seconds=timestamp) for timestamp in timestamps.tolist()]
    if column.type == ColumnType.BOOLEAN:
        return (features[:, 0] > 0.5).tolist()
    return features.tolist() if column.dimension else features[:, 0].tolist()
