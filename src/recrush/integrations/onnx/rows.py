"""`TableEncoder` in operations that ONNX supports. Every export is verified against it."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from recrush.data.column_types import ColumnReason, ColumnType
from recrush.data.column_values import ColumnValues, ValueKind
from recrush.features.table.encoder import (
    EPOCH_WEEKDAY,
    MAX_MAGNITUDE,
    MISSING_DISTANCE,
    TableEncoder,
)
from recrush.features.table.scalers import (
    LINEAR_RANGE,
    MAX_SCALED_VALUE,
    MEDIAN_INDEX,
    CategoryScaler,
    NumberScaler,
)


class TableFeatures(nn.Module):
    """`TableEncoder.encode`. A category is its index in `get_categories`, or -1 if unknown."""

    def __init__(self, encoder: TableEncoder) -> None:
        """Convert the arrays of `encoder` to tensors."""
        super().__init__()
        self.encoder = encoder
        self.upper_bounds = torch.tensor(encoder.upper_bounds, dtype=torch.float64)
        self.varying_indices = torch.from_numpy(np.flatnonzero(encoder.is_varying))
        self.missing_indices = torch.from_numpy(np.flatnonzero(encoder.has_missing))
        self.number_features = _NumberFeatures(encoder.number_scaler)
        self.category_encodings = [
            (name, torch.from_numpy(_tabulate_categories(scaler)))
            for name, scaler in encoder.category_scalers
        ]
        self.vector_scalings = [
            (scaler.column_names, torch.tensor(scaler.center), torch.tensor(scaler.scale))
            for scaler in encoder.vector_scalers
        ]

    def forward(self, columns: Mapping[str, Tensor]) -> Tensor:
        """Return the features of the rows in `columns`, shape (row, dimension)."""
        parts = self._encode_numbers(columns) if self.encoder.numeric_columns else []
        for name, encodings in self.category_encodings:
            parts.append(encodings[columns[name] + 1])
        for names, center, scale in self.vector_scalings:
            scaled = (_stack_columns(columns, names).float() - center) * scale
            scaled = torch.where(scaled.isnan(), 0, scaled)
            parts.append(scaled.clamp(-MAX_SCALED_VALUE, MAX_SCALED_VALUE))
        return torch.cat(parts, 1)

    def _encode_numbers(self, columns: Mapping[str, Tensor]) -> list[Tensor]:
        numbers = self._extract_numbers(columns)
        indicators = MISSING_DISTANCE * numbers.isnan().float()
        parts = []
        if len(self.varying_indices):
            parts.append(self.number_features(numbers[:, self.varying_indices]))
        if len(self.missing_indices):
            parts.append(indicators[:, self.missing_indices])
        unexpected_indicators = indicators * torch.tensor(~self.encoder.has_missing)
        return [*parts, unexpected_indicators.sum(1, keepdim=True)]

    def _extract_numbers(self, columns: Mapping[str, Tensor]) -> Tensor:
        features = []
        first_days = None
        for column in self.encoder.numeric_columns:
            if column.type != ColumnType.DATE:
                features.append(_stack_columns(columns, [column.name]).double())
                continue
            days = columns[column.name][:, None]
            whole_days = days.floor()
            weeks = ((whole_days + (EPOCH_WEEKDAY + 0.5)) / 7).floor()
            features.append(_round_decimals((days - whole_days) * 24, 4))
            features.append(whole_days + EPOCH_WEEKDAY - 7 * weeks)
            if first_days is None:
                first_days = days
            else:
                features.append(_round_decimals(days - first_days, 5))
            if column.reason != ColumnReason.CYCLE_ONLY:
                features.append(days)
        numbers = torch.cat(features, 1)
        magnitudes = numbers.abs()
        is_rounded = (magnitudes > 1e-30) & (magnitudes < 1e5)  # as in `round_to_float32`
        numbers = torch.where(is_rounded, numbers.float().double(), numbers)
        numbers = torch.where(numbers > self.upper_bounds, self.upper_bounds, numbers)
        max_magnitude = torch.tensor([MAX_MAGNITUDE], dtype=torch.float64)
        return torch.where(magnitudes < max_magnitude, numbers, torch.nan)


class _NumberFeatures(nn.Module):
    """`NumberScaler.encode`."""

    def __init__(self, scaler: NumberScaler) -> None:
        super().__init__()
        self.quantiles = torch.tensor(scaler.quantiles, dtype=torch.float64)
        self.normal_scores = torch.tensor(scaler.normal_scores, dtype=torch.float64)
        self.scales = torch.tensor(scaler.scales, dtype=torch.float64)
        self.mean_magnitudes = torch.tensor(scaler.mean_magnitudes, dtype=torch.float32)

    def forward(self, numbers: Tensor) -> Tensor:
        medians = self.quantiles[:, MEDIAN_INDEX]
        numbers = torch.where(numbers.isnan(), medians, numbers)
        deviations = ((numbers - medians) / self.scales / LINEAR_RANGE).float()
        robust_scaled = LINEAR_RANGE * deviations.clamp(-1e18, 1e18).asinh()
        ranks = self._interpolate_ranks(numbers).float()
        rank_scaled = ranks / 2 + 0.75 * (robust_scaled / self.mean_magnitudes / 1.5).asinh()
        return torch.cat([robust_scaled, rank_scaled], 1)

    def _interpolate_ranks(self, numbers: Tensor) -> Tensor:
        """Apply `np.interp` to each column."""
        column_count, level_count = self.quantiles.shape
        levels_passed = (self.quantiles <= numbers[..., None]).sum(2)  # (row, column)
        column_offsets = level_count * torch.arange(column_count)
        low = (levels_passed - 1).clamp(min=0) + column_offsets
        high = levels_passed.clamp(max=level_count - 1) + column_offsets
        quantiles = self.quantiles.flatten()
        scores = self.normal_scores.flatten()
        fractions = (numbers - quantiles[low]) / (quantiles[high] - quantiles[low])
        fractions = torch.where(low == high, 0, fractions)
        return scores[low] + fractions * (scores[high] - scores[low])


def get_categories(scaler: CategoryScaler) -> dict[int, str]:
    """Return the name of each fingerprint. The missing value is first, even if it was not seen."""
    return {0: ""} | dict(zip(scaler.fingerprints.tolist(), scaler.names, strict=True))


def _tabulate_categories(scaler: CategoryScaler) -> np.ndarray:
    """Return the encoding of an unknown category, followed by those of `get_categories`."""
    candidates = range(1, len(scaler.fingerprints) + 2)
    unknown = next(candidate for candidate in candidates if candidate not in scaler.fingerprints)
    fingerprints = np.array([unknown, *get_categories(scaler)], np.uint64)
    return scaler.encode(ColumnValues.from_array(ValueKind.DIGESTS, fingerprints))


def _stack_columns(columns: Mapping[str, Tensor], names: list[str]) -> Tensor:
    if columns[names[0]].ndim == 2:
        return columns[names[0]]
    return torch.stack([columns[name] for name in names], 1)


def _round_decimals(numbers: Tensor, decimals: int) -> Tensor:
    return (numbers * 10**decimals).round() / 10**decimals
