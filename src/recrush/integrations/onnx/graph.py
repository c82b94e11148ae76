"""A fitted sieve or router as one module, from plain tensors to its output columns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY, SelectionRule
from recrush.data.column_types import Column, ColumnType
from recrush.errors import RecrushError
from recrush.features.table.encoder import TableEncoder
from recrush.features.text.featurizer import TextFeaturizer
from recrush.inference.networks.gated import GatedAutoencoder
from recrush.inference.row_scorer import (
    MAX_TEXT_ENERGY,
    MIN_NETWORK_ENERGY,
    MIN_TEXT_ENERGY,
    RowNetwork,
    RowScorer,
)
from recrush.inference.text.scorer import TextScorer
from recrush.integrations.onnx.backend import TorchBackend
from recrush.integrations.onnx.class_texts import ClassLogEnergies
from recrush.integrations.onnx.rows import TableFeatures, get_categories
from recrush.integrations.onnx.subwords import SubwordEnergy, TfidfFeatures
from recrush.integrations.onnx.texts import TextEnergy, TextHead, compress_log_energies
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.nn.subwords.scorer import SubwordScorer
from recrush.nn.subwords.tfidf import SubwordTfidfEncoder
from recrush.router.state import RouterState
from recrush.sieve.state import ScoringState, SieveState

COLUMN_PREFIX = "column:"
# The graph looks probabilities up in a table, at evenly spaced log energies.
MIN_LOG_ENERGY = -14.0
MAX_LOG_ENERGY = 7.0
PROBABILITY_TABLE_SIZE = 1 << 14


class ScoringGraph(nn.Module, ABC):
    """A module that takes the inputs of a graph, or the outputs of `term_graph` for its tokens.

    Attributes:
        text_encoder: The encoder of the text, or None if the model reads none.
        text_scorer: The scorer of the text, which only a sieve has.
        table_encoder: The encoder of the columns, or None for a sieve of texts.
        ignored_text_names: The text columns that are not part of the text.
        columns: The used columns that are not text.
        output_names: The names of the tensors that `forward` returns.
        threshold: The default energy threshold.
    """

    def __init__(
        self,
        state: ScoringState,
        text_encoder: TextFeaturizer | SubwordEncoder | None,
        text_scorer: TextScorer | SubwordScorer | None,
        table_encoder: TableEncoder | None,
    ) -> None:
        """Tabulate the calibration of `state`."""
        super().__init__()
        self.text_encoder = text_encoder
        self.text_scorer = text_scorer
        self.table_encoder = table_encoder
        self.ignored_text_names: Sequence[str] = ()
        self.columns = [
            column for column in state.input_spec.used_columns if column.type != ColumnType.TEXT
        ]
        self.output_names = [name for name in state.SCORE_COLUMNS if name != "label"]
        self.threshold = float(state.calibration.get_cut(SelectionRule()).threshold)
        energies = np.exp(np.linspace(MIN_LOG_ENERGY, MAX_LOG_ENERGY, PROBABILITY_TABLE_SIZE))
        probabilities = state.calibration.compute_probability(energies)
        self.probabilities = torch.from_numpy(probabilities).float()

    @property
    def term_graph(self) -> onnx.ModelProto | None:
        """The sparse layers of the text model. A format 1 model takes its tokens directly."""
        heads = (module for module in self.children() if isinstance(module, TextHead))
        return next((head.term_graph for head in heads), None)

    @property
    def categories(self) -> dict[str, dict[int, str]]:
        """For each category column, the name of each fingerprint, in the order of their indices."""
        scalers = self.table_encoder.category_scalers if self.table_encoder else []
        return {name: get_categories(scaler) for name, scaler in scalers}

    @abstractmethod
    def compute_scores(
        self, text_inputs: Mapping[str, Tensor], columns: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        """Return the output "energy", and any other that does not depend on the calibration."""

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        """Return the outputs in the order of `output_names`."""
        columns = {column.name: inputs[COLUMN_PREFIX + column.name] for column in self.columns}
        outputs = self.compute_scores(inputs, columns)
        energies = outputs["energy"]
        outputs["probability"] = self._look_up_probabilities(energies)
        outputs["keep"] = (energies <= self.threshold) & (energies < EMPTY_ENERGY)
        return tuple(outputs[name] for name in self.output_names)

    def _look_up_probabilities(self, energies: Tensor) -> Tensor:
        is_valid = energies < GIBBERISH_ENERGY
        log_energies = torch.where(is_valid, energies, 1).log()
        last_index = PROBABILITY_TABLE_SIZE - 1
        positions = (log_energies - MIN_LOG_ENERGY) * last_index / (MAX_LOG_ENERGY - MIN_LOG_ENERGY)
        indices = positions.round().clamp(0, last_index).long()
        return torch.where(is_valid, self.probabilities[indices], 0)

    def _compute_presence_masks(self, columns: Mapping[str, Tensor]) -> list[Tensor]:
        return [_is_present(column, columns[column.name]) for column in self.columns]


class TextSieveGraph(ScoringGraph):
    """A sieve of texts."""

    def __init__(self, state: SieveState, scorer: TextScorer | SubwordScorer) -> None:
        """Convert `scorer`, which is that of `state`."""
        super().__init__(state, _get_text_encoder(scorer), scorer, None)
        self.text_energy = _build_text_energy(scorer)

    def compute_scores(
        self, text_inputs: Mapping[str, Tensor], columns: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        """Return the energies of the texts."""
        return {"energy": self.text_energy(text_inputs)}


class RowSieveGraph(ScoringGraph):
    """A sieve with a `RowScorer`. Every row counts as new, and is scored by all fold models."""

    def __init__(self, state: SieveState, scorer: RowScorer) -> None:
        """Convert `scorer`, which is that of `state`."""
        extractor = scorer.feature_extractor
        text_scorer = extractor.text_scorer
        if not isinstance(text_scorer, TextScorer | SubwordScorer | None):
            raise RecrushError(f"A {type(text_scorer).__name__} cannot be exported.")
        text_encoder = _get_text_encoder(text_scorer) if text_scorer else None
        super().__init__(state, text_encoder, text_scorer, extractor.table_encoder)
        self.ignored_text_names = extractor.ignored_text_names
        self.text_energy = _build_text_energy(text_scorer) if text_scorer else None
        self.missing_text_log_energy = extractor.missing_text_log_energy
        self.table_features = TableFeatures(extractor.table_encoder)
        self.fold_models = scorer.fold_models
        self.network_weight = scorer.network_weight
        # The exporter finds the weights of convolutional networks only in submodules.
        self.submodules = nn.ModuleList(
            network for network in scorer.fold_models if isinstance(network, nn.Module)
        )

    def compute_scores(
        self, text_inputs: Mapping[str, Tensor], columns: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        """Return the energies of the rows."""
        inputs = self.table_features(columns)
        presence_masks = self._compute_presence_masks(columns)
        text_term: Tensor | float = 0.0
        if self.text_energy:
            text_energies = self.text_energy(text_inputs)
            has_text = text_energies != EMPTY_ENERGY
            log_energies = text_energies.clamp(min=MIN_NETWORK_ENERGY).log()
            log_energies = torch.where(has_text, log_energies, self.missing_text_log_energy)
            clipped = log_energies.clamp(math.log(MIN_TEXT_ENERGY), math.log(MAX_TEXT_ENERGY))
            inputs = torch.cat([inputs, clipped[:, None]], 1)
            presence_masks.append(has_text)
            text_term = (1 - self.network_weight) * log_energies
        network_term = self.network_weight * _compute_mean_log_energies(self.fold_models, inputs)
        energies = compress_log_energies(network_term + text_term)
        return {"energy": torch.where(_is_empty(presence_masks), EMPTY_ENERGY, energies)}


class RouterGraph(ScoringGraph):
    """A router."""

    def __init__(self, state: RouterState) -> None:
        """Convert the encoders and the network of `state`."""
        tfidf_encoder = state.tfidf_encoder
        assert isinstance(tfidf_encoder, SubwordTfidfEncoder | None)
        scorer = state.text_scorer
        featurizer = scorer.term_model.featurizer if scorer else None
        text_encoder = tfidf_encoder.text_encoder if tfidf_encoder else featurizer
        super().__init__(state, text_encoder, None, state.table_encoder)
        self.text_log_energies = ClassLogEnergies(scorer) if scorer else None
        self.text_mixture = state.text_mixture
        self.tfidf_features = TfidfFeatures(tfidf_encoder) if tfidf_encoder else None
        self.tfidf_column = state.tfidf_column
        self.table_features = TableFeatures(state.table_encoder) if state.table_encoder else None
        self.networks = [state.network] if state.network else []
        self.inverse_temperature = state.inverse_temperature

    def compute_scores(
        self, text_inputs: Mapping[str, Tensor], columns: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        """Return each item's lowest energy, the index of that class, and its probability."""
        presence_masks = self._compute_presence_masks(columns)
        if self.tfidf_features and self.tfidf_column is not None:
            vectors = self.tfidf_features(text_inputs)
            columns = {**columns, self.tfidf_column: vectors}
            presence_masks.append(~vectors[:, 0].isnan())
        if self.table_features:
            log_energies = _compute_mean_log_energies(self.networks, self.table_features(columns))
        if self.text_log_energies:
            text_log_energies, is_empty = self.text_log_energies(text_inputs)
            presence_masks.append(~is_empty)
            if mixture := self.text_mixture:
                backend = TorchBackend()
                log_energies = mixture.combine(text_log_energies, is_empty, log_energies, backend)
            else:
                log_energies = text_log_energies
        class_energies = compress_log_energies(log_energies)
        class_energies = torch.where(
            _is_empty(presence_masks)[:, None], EMPTY_ENERGY, class_energies
        )
        energies, class_indices = class_energies.min(1)
        relative_odds = (energies[:, None] / class_energies) ** self.inverse_temperature
        return {
            "energy": energies,
            "nearest": torch.where(energies < EMPTY_ENERGY, class_indices, -1),
            "confidence": 1 / relative_odds.sum(1),
        }


def build_graph(state: ScoringState) -> ScoringGraph:
    """Return the graph of a fitted model, or raise an error if it cannot be exported."""
    if state.row_encoder:
        raise RecrushError("A model whose encoder is an autoencoder of rows cannot be exported.")
    match state:
        case RouterState():
            return RouterGraph(state)
        case SieveState(scorer=TextScorer() | SubwordScorer() as scorer):
            return TextSieveGraph(state, scorer)
        case SieveState(scorer=RowScorer() as scorer):
            return RowSieveGraph(state, scorer)
    raise RecrushError("Only a router, or a sieve with the default network, can be exported.")


def _compute_mean_log_energies(networks: Sequence[RowNetwork], inputs: Tensor) -> Tensor:
    energies = torch.stack([_trace_network(network, inputs) for network in networks])
    return energies.clamp(min=MIN_NETWORK_ENERGY).log().mean(0)


def _get_text_encoder(scorer: TextScorer | SubwordScorer) -> TextFeaturizer | SubwordEncoder:
    return scorer.term_model.featurizer if isinstance(scorer, TextScorer) else scorer.encoder


def _build_text_energy(scorer: TextScorer | SubwordScorer) -> nn.Module:
    return TextEnergy(scorer) if isinstance(scorer, TextScorer) else SubwordEnergy(scorer)


def _trace_network(network: RowNetwork, inputs: Tensor) -> Tensor:
    if isinstance(network, GatedAutoencoder):
        return network.compute_energies(inputs, TorchBackend())
    assert isinstance(network, nn.Module)
    return network(inputs)


def _is_present(column: Column, values: Tensor) -> Tensor:
    if column.type == ColumnType.CATEGORY:
        return values != 0
    is_observed = ~values.isnan()
    return is_observed.long().sum(1) > 0 if values.ndim > 1 else is_observed


def _is_empty(presence_masks: list[Tensor]) -> Tensor:
    return torch.stack(presence_masks).long().sum(0) == 0
