"""The default scorer for tables, vectors and images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from recrush.calibration.thresholds import EMPTY_ENERGY, compress_energies
from recrush.data.column_types import Column, ColumnType, compute_content_fingerprints
from recrush.data.items import Items, Rows
from recrush.features.protocols import RowEncoder, SentenceEncoder
from recrush.features.table.encoder import TableEncoder
from recrush.inference.folds import assign_folds
from recrush.inference.scorer import CleanedTextScorer
from recrush.serialization.serializable import Serializable
from recrush.utils.hashing import isin_sorted

TEXT_DISTANCE_WEIGHT = 3.0  # of a text's unit embedding in `RowScorer.embed`
# A text's energy is clipped to this range, so that it does not outweigh the other columns.
MIN_TEXT_ENERGY = 0.05
MAX_TEXT_ENERGY = 50
MIN_NETWORK_ENERGY = 1e-9
BATCH_ELEMENTS = 1 << 18
MIN_BATCH_ROWS = 256


@runtime_checkable
class RowNetwork(Protocol):
    """A trained network that takes encoded rows."""

    @property
    def input_size(self) -> int:
        """The number of input dimensions."""

    def compute_energies(self, batch: np.ndarray) -> np.ndarray:
        """Return each row's energy, or its energy under each class, independently of its batch."""


@dataclass(frozen=True)
class RowFeatures:
    """The network inputs of rows, and the unclipped log energies of their texts, if any."""

    inputs: np.ndarray  # (row, dimension)
    text_log_energies: np.ndarray | None = None  # (row,)


@dataclass(frozen=True)
class RowFeatureExtractor(Serializable, tag="row_feature_extractor"):
    """A row's table features, followed by the log energy of its text if it has text columns."""

    columns: list[Column]
    table_encoder: TableEncoder
    text_scorer: CleanedTextScorer | None = None
    missing_text_log_energy: float = 0.0
    ignored_text_names: Sequence[str] = ()  # text columns that did not improve the ranking
    # Whether `use_first_fold` applies to the text. Format 1 models explain rows without it.
    shares_text_fold: bool = True

    @property
    def dimension(self) -> int:
        """The number of features."""
        return self.table_encoder.dimension + (self.text_scorer is not None)

    def encode(self, rows: Rows, *, use_first_fold: bool = False) -> RowFeatures:
        """Return the features of `rows`. See `Scorer.compute_energies` for `use_first_fold`."""
        inputs = self.table_encoder.encode(rows)
        if not self.text_scorer:
            return RowFeatures(inputs)
        log_energies = self.compute_text_log_energies(rows, use_first_fold=use_first_fold)
        clipped = log_energies.clip(np.log(MIN_TEXT_ENERGY), np.log(MAX_TEXT_ENERGY))
        return RowFeatures(np.hstack([inputs, clipped[:, None]], dtype=np.float32), log_energies)

    def compute_text_log_energies(self, rows: Rows, *, use_first_fold: bool = False) -> np.ndarray:
        """Return the log energy of each row's text. It requires a `text_scorer`."""
        assert self.text_scorer is not None
        texts = self.extract_texts(rows)
        energies = self.text_scorer.score_cleaned_texts(
            texts, use_first_fold=use_first_fold and self.shares_text_fold
        )
        log_energies = np.log(energies.clip(min=MIN_NETWORK_ENERGY))
        return np.where(energies < EMPTY_ENERGY, log_energies, self.missing_text_log_energy)

    def extract_texts(self, rows: Rows) -> list[bytes]:
        """Return one cleaned text per row, joined from the text columns that are not ignored."""
        columns = [column for column in self.columns if column.name not in self.ignored_text_names]
        return extract_cleaned_texts(columns, rows)


@dataclass(frozen=True)
class RowScorer(Serializable, tag="row_scorer"):
    """Score a training row with the fold model that held it out, and a new row with all models.

    Training rows thus get the energies of new rows, and a small change to a new row changes its
    energy little.

    Attributes:
        feature_extractor: Encodes rows for the networks.
        fold_seed: Assigns training rows to `fold_models`.
        holdout_keys: The sorted keys of the training rows that one fold model held out.
        fold_models: One network per fold.
        network_weight: The weight of the networks in the log energy, from 0 to 1. The text has the
            remainder, so at 0 the other columns have no effect.
    """

    feature_extractor: RowFeatureExtractor
    fold_seed: int
    holdout_keys: np.ndarray
    fold_models: list[RowNetwork]
    network_weight: float = 1.0

    def __post_init__(self) -> None:
        """Raise `ValueError` if a fold model does not take the extractor's features."""
        dimension = self.feature_extractor.dimension
        input_sizes = {network.input_size for network in self.fold_models}
        if input_sizes != {dimension}:
            raise ValueError(f"fold_models must have {dimension} inputs, got {input_sizes}")

    @property
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The encoder that replaces the default embeddings of the text columns, if any."""
        text_scorer = self.feature_extractor.text_scorer
        return text_scorer.sentence_encoder if text_scorer else None

    @property
    def row_encoder(self) -> RowEncoder | None:
        """The encoder whose latent vector replaces each row, if any."""
        return self.feature_extractor.table_encoder.row_encoder

    @property
    def ineffective_columns(self) -> list[str]:
        """The names of the columns that have no effect, as they did not improve the ranking."""
        extractor = self.feature_extractor
        return [
            column.name
            for column in extractor.columns
            if column.name in extractor.ignored_text_names
            or (self.network_weight == 0 and column.type != ColumnType.TEXT)
        ]

    def compute_energies(self, items: Items, *, use_first_fold: bool = False) -> np.ndarray:
        """Return each row's energy. See `Scorer.compute_energies`."""
        rows = require_rows(items)
        keys = compute_content_fingerprints(self.feature_extractor.columns, rows.columns)
        if use_first_fold:
            keys = keys[:1].repeat(len(keys))
        features = self.feature_extractor.encode(rows, use_first_fold=use_first_fold)
        return self.score_features(features, keys)

    def embed(self, items: Items) -> np.ndarray:
        """Return each row's weighted features, with its text embedding in place of the energy."""
        rows = require_rows(items)
        extractor = self.feature_extractor
        features = extractor.table_encoder.encode(rows)
        weights = extractor.table_encoder.distance_weights
        features[:, : len(weights)] *= np.array(weights, np.float32)
        if not extractor.text_scorer:
            return features
        texts = extractor.extract_texts(rows)
        text_embeddings = extractor.text_scorer.embed_cleaned_texts(texts)
        return np.hstack([features, TEXT_DISTANCE_WEIGHT * text_embeddings])

    def score_features(self, features: RowFeatures, keys: np.ndarray) -> np.ndarray:
        """Return the energy of each encoded row. The key of an empty row is 0."""
        log_energies = np.zeros(len(keys))
        if self.network_weight > 0:
            log_energies += self.network_weight * self.run_fold_models(features.inputs, keys)
        if features.text_log_energies is not None:
            log_energies += (1 - self.network_weight) * features.text_log_energies
        return np.where(keys == 0, EMPTY_ENERGY, compress_energies(np.exp(log_energies)))

    def run_fold_models(self, inputs: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Return each row's mean log energy under the fold models that did not train on it."""
        is_holdout = isin_sorted(keys, self.holdout_keys)
        folds = assign_folds(keys, self.fold_seed, len(self.fold_models))
        log_energy_sums = np.zeros(len(keys))
        for fold, network in enumerate(self.fold_models):
            mask = ~is_holdout | (folds == fold)
            fold_inputs = inputs if mask.all() else inputs[mask]
            log_energy_sums[mask] += compute_log_energies(network, fold_inputs)
        return log_energy_sums / np.where(is_holdout, 1, len(self.fold_models))


def compute_log_energies(network: RowNetwork, inputs: np.ndarray) -> np.ndarray:
    """Return the log energies of `inputs` as float64, computed in batches."""
    batch_rows = max(MIN_BATCH_ROWS, BATCH_ELEMENTS // inputs.shape[1])
    batches = np.array_split(np.ascontiguousarray(inputs), len(inputs) // batch_rows + 1)
    energies = np.concatenate([network.compute_energies(batch) for batch in batches], dtype=float)
    return np.log(energies.clip(min=MIN_NETWORK_ENERGY))


def extract_cleaned_texts(columns: list[Column], rows: Rows) -> list[bytes]:
    """Return one cleaned text per row, joined from the text columns among `columns`."""
    names = [column.name for column in columns if column.type == ColumnType.TEXT]
    return rows.join_texts(names).cleaned


def require_rows(items: Items) -> Rows:
    """Return `items`, which must be rows."""
    if not isinstance(items, Rows):
        raise TypeError(f"items must be Rows, got {type(items).__name__}.")
    return items
