"""The text scorer of format 1 sieves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY, MAX_REGULAR_ENERGY
from recrush.data.items import Items
from recrush.features.protocols import SentenceEncoder
from recrush.features.text.chunks import split_into_chunks
from recrush.inference.folds import assign_folds
from recrush.inference.scorer import get_cleaned_texts
from recrush.io.batch import iter_text_batches
from recrush.nn.network import Network
from recrush.nn.subwords.encoder import SubwordEncoder, SubwordFeatures
from recrush.nn.subwords.lexical_model import (
    CLASS_SCORE,
    GIBBERISH_SCORE,
    POSITIVE_COVERAGE,
    LexicalModel,
)
from recrush.nn.subwords.scripts import Script, is_foreign_script
from recrush.serialization.serializable import Serializable

MAX_CHUNK_ENERGY = 4.0  # so that one atypical chunk does not reject a long text
MAX_UNSPLIT_CHUNKS = 3  # a text of up to this many times `chunk_bytes` is scored whole
MAX_GIBBERISH_SCORE = 100
ENERGY_DECIMALS = 6  # so that an energy read from a file equals the one in memory


@dataclass(frozen=True)
class FoldModel(Serializable, tag="subword_fold_model"):
    """The network of one fold, and the standardization of its inputs."""

    network: Network
    center: np.ndarray  # (dimension,)
    scale: np.ndarray  # (dimension,)

    def compute_energies(self, inputs: Tensor) -> Tensor:
        """Return the energies of `inputs`, which this method overwrites."""
        inputs.sub_(torch.from_numpy(self.center)).mul_(torch.from_numpy(self.scale))
        return self.network.score_batch(inputs)


@dataclass(frozen=True)
class SubwordScorer(Serializable, tag="subword_scorer"):
    """Score each text with the fold model that its content selects."""

    encoder: SubwordEncoder
    fold_seed: int
    lexical_model: LexicalModel
    fold_models: list[FoldModel]
    scripts: list[Script]  # those of the positives
    # The embedding of a long text approaches the mean of all text, which an autoencoder
    # reconstructs well unless it was trained on enough real negatives. Without those, long texts
    # are scored in chunks of this size.
    chunk_bytes: int | None = None

    @property
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The encoder that replaces the default text embeddings, if any."""
        return self.encoder.sentence_encoder

    @property
    def row_encoder(self) -> None:
        """None, because this scorer reads no rows."""
        return None

    def compute_energies(self, items: Items, *, use_first_fold: bool = False) -> np.ndarray:
        """Return each text's energy. See `Scorer.compute_energies`."""
        return self.score_cleaned_texts(get_cleaned_texts(items), use_first_fold=use_first_fold)

    def embed(self, items: Items) -> np.ndarray:
        """Return each text's unit embedding."""
        return self.embed_cleaned_texts(get_cleaned_texts(items))

    def embed_cleaned_texts(self, texts: Sequence[bytes]) -> np.ndarray:
        """Return `embed` for texts that are already cleaned."""
        return self.encoder.embed(texts).numpy()

    def needs_chunking(self, text: bytes) -> bool:
        """Return whether the cleaned `text` is scored in chunks."""
        return self.chunk_bytes is not None and len(text) > MAX_UNSPLIT_CHUNKS * self.chunk_bytes

    def score_cleaned_texts(
        self, texts: Sequence[bytes], *, use_first_fold: bool = False
    ) -> np.ndarray:
        """Return `compute_energies` for texts that are already cleaned."""
        first_key = self.encoder.compute_keys(texts[:1]) if use_first_fold else None
        energies = [np.empty(0)]
        for batch in iter_text_batches(texts):
            keys = None if first_key is None else first_key.repeat(len(batch))
            if self.chunk_bytes is None:
                energies.append(self._score_whole_texts(batch, keys))
            else:
                energies.append(self._score_in_chunks(batch, keys, self.chunk_bytes))
        return np.concatenate(energies)

    @torch.inference_mode()
    def score_features(self, features: SubwordFeatures) -> np.ndarray:
        """Return the energy of each encoded text, without chunking."""
        folds = assign_folds(features.keys, self.fold_seed, len(self.fold_models))
        lexical_features = self.lexical_model.compute_features(features.ngrams, folds)
        inputs = build_network_inputs(features.vectors, lexical_features)
        energies = np.empty(len(folds))
        for fold in np.unique(folds):
            indices = np.flatnonzero(folds == fold)
            fold_inputs = inputs.index_select(0, torch.from_numpy(indices))
            energies[indices] = self.fold_models[fold].compute_energies(fold_inputs).numpy()

        gibberish_scores = lexical_features[:, GIBBERISH_SCORE].double().numpy()
        gibberish_scores[is_foreign_script(features.ngrams, self.scripts)] = MAX_GIBBERISH_SCORE
        energies = np.where(
            gibberish_scores > 0,
            GIBBERISH_ENERGY + gibberish_scores.clip(0, MAX_GIBBERISH_SCORE),
            energies.clip(0, MAX_REGULAR_ENERGY),
        )
        return np.where(features.is_empty, EMPTY_ENERGY, energies).round(ENERGY_DECIMALS)

    def _score_whole_texts(self, texts: list[bytes], keys: np.ndarray | None) -> np.ndarray:
        """Return the energies of one batch. Any `keys` override those of the texts."""
        features = self.encoder.encode(texts)
        return self.score_features(features if keys is None else replace(features, keys=keys))

    def _score_in_chunks(
        self, texts: list[bytes], keys: np.ndarray | None, chunk_bytes: int
    ) -> np.ndarray:
        """Return the length-weighted mean energy of each text's chunks, all in the text's fold."""
        texts = [b" ".join(text.split()) if self.needs_chunking(text) else text for text in texts]
        chunks_by_text = [
            list(split_into_chunks(text, chunk_bytes)) if self.needs_chunking(text) else [text]
            for text in texts
        ]
        chunks = list(chain.from_iterable(chunks_by_text))
        chunk_counts = np.array([len(text_chunks) for text_chunks in chunks_by_text])
        text_keys = self.encoder.compute_keys(texts) if keys is None else keys
        chunk_keys = np.repeat(text_keys, chunk_counts)

        energies = np.empty(len(chunks))
        batch_start = 0
        for batch in iter_text_batches(chunks):
            rows = slice(batch_start, batch_start + len(batch))
            energies[rows] = self._score_whole_texts(batch, chunk_keys[rows])
            batch_start = rows.stop

        starts = chunk_counts.cumsum() - chunk_counts
        weights = np.array([len(chunk) + 1 for chunk in chunks])
        weighted_sums = np.add.reduceat(weights * energies.clip(max=MAX_CHUNK_ENERGY), starts)
        means = weighted_sums / np.add.reduceat(weights, starts)
        minima = np.minimum.reduceat(energies, starts)
        use_minimum = (chunk_counts == 1) | (minima >= GIBBERISH_ENERGY)
        return np.where(use_minimum, minima, means.round(ENERGY_DECIMALS))


def build_network_inputs(embeddings: Tensor, lexical_features: Tensor) -> Tensor:
    """Append the class score and the positive coverage to each embedding."""
    # A long text can exceed the regression target of 1, which would only make it look atypical.
    clamped = lexical_features[:, [CLASS_SCORE, POSITIVE_COVERAGE]].clamp(max=1)
    return torch.cat([embeddings, clamped], 1)
