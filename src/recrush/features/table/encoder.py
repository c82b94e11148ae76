"""The table encoder: rows of numbers, categories, dates and vectors to one matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recrush.data.column_types import Column, ColumnReason, ColumnType
from recrush.data.column_values import round_to_float32
from recrush.data.items import Rows
from recrush.features.protocols import RowEncoder
from recrush.features.table.scalers import CategoryScaler, NumberScaler, VectorScaler
from recrush.io.readers.npy import MIN_VECTOR_DIMENSION
from recrush.serialization.serializable import Serializable

MAX_NUMBER_COLUMNS = 400  # more columns than this form a vector, even if their scales differ
# The ratio of the 90th to the 10th percentile of the standard deviations of the dimensions.
MAX_EMBEDDING_STD_RATIO = 4
EMBEDDING_TEST_ROW_COUNT = 5000
RANK_DISTANCE_WEIGHT = 0.5  # of a rank-scaled number, where the robust-scaled one has weight 1
MAX_MAGNITUDE = 1e150  # a number this large counts as missing, like infinity
MISSING_DISTANCE = 2.0  # between a missing number and any other
EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday

_NUMERIC_TYPES = (ColumnType.NUMBER, ColumnType.BOOLEAN, ColumnType.DATE, ColumnType.VECTOR)


@dataclass(frozen=True)
class TableEncoder(Serializable, tag="table_encoder"):
    """Encode each row as one vector. Text columns are left to the caller.

    The output holds, in order: the robust-scaled numbers, the rank-scaled numbers, the
    missing-value indicators, the categories and the embeddings.
    """

    numeric_columns: list[Column]
    # The next three have one entry for each number that `numeric_columns` yield.
    upper_bounds: np.ndarray  # the latest time seen, so that no row is anomalous for being newer
    is_varying: np.ndarray
    has_missing: np.ndarray
    number_scaler: NumberScaler
    category_scalers: list[tuple[str, CategoryScaler]]  # with the name of the column
    vector_scalers: list[VectorScaler]
    row_encoder: RowEncoder | None = None  # its latent vector replaces the whole row

    @classmethod
    def fit(cls, columns: list[Column], rows: Rows, row_encoder: RowEncoder | None = None) -> Self:
        """Fit a scaler for each of `columns`, or for the output of `row_encoder`."""
        if row_encoder:
            rows = row_encoder.encode(rows)
            columns = [row_encoder.column]
        vector_scalers = _fit_vector_scalers(columns, rows)
        embedding_names = {name for scaler in vector_scalers for name in scaler.column_names}
        numeric_columns = [
            column
            for column in columns
            if column.type in _NUMERIC_TYPES and column.name not in embedding_names
        ]
        numbers, is_timestamp = _extract_numbers(numeric_columns, rows)
        maxima = np.fmax.reduce(numbers)
        is_varying = maxima > np.fmin.reduce(numbers)
        return cls(
            numeric_columns=numeric_columns,
            upper_bounds=np.where(is_timestamp, maxima, np.inf),
            is_varying=is_varying,
            has_missing=np.isnan(numbers).any(0),
            number_scaler=NumberScaler.fit(numbers[:, is_varying]),
            category_scalers=[
                (column.name, CategoryScaler.fit(rows.columns[column.name]))
                for column in columns
                if column.type == ColumnType.CATEGORY
            ],
            vector_scalers=vector_scalers,
            row_encoder=row_encoder,
        )

    @property
    def number_count(self) -> int:
        """The count of numbers that are scaled. Each takes two output dimensions."""
        return int(self.is_varying.sum())

    @property
    def distance_weights(self) -> list[float]:
        """The weight in a distance of each output dimension before the embeddings."""
        weights = [1.0] * self.number_count + [RANK_DISTANCE_WEIGHT] * self.number_count
        if self.numeric_columns:
            weights += [1.0] * (int(self.has_missing.sum()) + 1)
        for _, scaler in self.category_scalers:
            weights += scaler.distance_weights
        return weights

    @property
    def embedding_dimension(self) -> int:
        """The total number of output dimensions that hold embeddings."""
        return sum(len(scaler.center) for scaler in self.vector_scalers)

    @property
    def dimension(self) -> int:
        """The number of output dimensions."""
        return len(self.distance_weights) + self.embedding_dimension

    def encode_zero_embedding(self) -> np.ndarray:
        """Return the scaled form of all-zero embeddings: an item that is similar to no other."""
        parts = [
            scaler.encode(np.zeros((1, len(scaler.center))))[0] for scaler in self.vector_scalers
        ]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def encode(self, rows: Rows) -> np.ndarray:
        """Return the features of `rows`, shape (row, dimension)."""
        if self.row_encoder:
            rows = self.row_encoder.encode(rows)
        parts = [np.empty((len(rows), 0), np.float32)]
        if self.numeric_columns:
            numbers, _ = _extract_numbers(self.numeric_columns, rows)
            numbers = np.minimum(numbers, self.upper_bounds)
            parts.append(self.number_scaler.encode(numbers[:, self.is_varying]))
            is_missing = np.isnan(numbers)
            # Numbers that were never missing in training share one indicator.
            unexpected_counts = is_missing[:, ~self.has_missing].sum(1, keepdims=True)
            indicators = [is_missing[:, self.has_missing], unexpected_counts]
            parts.append(MISSING_DISTANCE * np.hstack(indicators, dtype=np.float32))
        parts += [scaler.encode(rows.columns[name]) for name, scaler in self.category_scalers]
        parts += [
            scaler.encode(_stack_columns(rows, scaler.column_names))
            for scaler in self.vector_scalers
        ]
        return np.ascontiguousarray(np.hstack(parts))


def _fit_vector_scalers(columns: list[Column], rows: Rows) -> list[VectorScaler]:
    """Fit a scaler for each embedding: an image, a vector, or all number columns together."""
    scalers = []
    for column in columns:
        if column.type in (ColumnType.VECTOR, ColumnType.IMAGE):
            vectors = _stack_columns(rows, [column.name])
            if column.type == ColumnType.IMAGE or _is_embedding(vectors):
                scalers.append(VectorScaler.fit([column.name], vectors))
    number_names = [column.name for column in columns if column.type == ColumnType.NUMBER]
    if number_names:
        vectors = _stack_columns(rows, number_names)
        if _is_embedding(vectors):
            scalers.append(VectorScaler.fit(number_names, vectors))
    return scalers


def _stack_columns(rows: Rows, names: list[str]) -> np.ndarray:
    """Return one vector column, or several number columns, as a matrix."""
    columns = [rows.columns[name] for name in names]
    if len(columns) == 1 and columns[0].dimension:
        return columns[0].vectors
    return np.column_stack([values.numbers for values in columns])


def _is_embedding(matrix: np.ndarray) -> bool:
    """Return whether `matrix` has enough columns, on similar enough scales, to be one vector."""
    if matrix.shape[1] < MIN_VECTOR_DIMENSION:
        return False
    if matrix.shape[1] > MAX_NUMBER_COLUMNS:
        return True
    sample = matrix[:EMBEDDING_TEST_ROW_COUNT]
    complete_rows = sample[np.isfinite(sample).all(1)]
    if len(complete_rows) < len(sample) / 2:
        return False
    low_std, high_std = np.quantile(complete_rows.std(0, dtype=float), [0.1, 0.9])
    return bool(high_std <= MAX_EMBEDDING_STD_RATIO * low_std)


def _extract_numbers(columns: list[Column], rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers that `columns` yield, shape (row, number), and which are timestamps.

    A date yields its hour, its weekday, its offset from the first date column, and itself.
    """
    features: list[np.ndarray] = []
    timestamp_indices = []
    first_days = None
    for column in columns:
        if column.type != ColumnType.DATE:
            features.extend(_stack_columns(rows, [column.name]).T)
            continue
        days = rows.columns[column.name].days
        features.append(np.round(days % 1 * 24, 4))
        features.append((np.floor(days) + EPOCH_WEEKDAY) % 7)
        if first_days is None:
            first_days = days
        else:
            features.append(np.round(days - first_days, 5))
        if column.reason != ColumnReason.CYCLE_ONLY:
            timestamp_indices.append(len(features))
            features.append(days)
    numbers = round_to_float32(np.array(features, float).reshape(len(features), len(rows)).T)
    is_timestamp = np.isin(np.arange(len(features)), timestamp_indices)
    return np.where(np.abs(numbers) < MAX_MAGNITUDE, numbers, np.nan), is_timestamp
