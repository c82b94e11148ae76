"""The default scorer for texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY, compress_energies
from recrush.data.items import Items
from recrush.features.protocols import SentenceEncoder
from recrush.features.text.featurizer import find_index
from recrush.features.text.pooling import TOPIC_SIZE
from recrush.inference.scorer import get_cleaned_texts
from recrush.inference.text.network import MAX_LOG_ENERGY, TextNetwork
from recrush.inference.text.term_model import TermModel
from recrush.serialization.serializable import Serializable
from recrush.utils.jit import jit

MAX_GIBBERISH_SCORE = 100
ENERGY_DECIMALS = 6  # so that an energy read from a file equals the one in memory
# The intermediate arrays of one block of texts fit in the CPU cache.
BLOCK_BYTES = 1 << 18
BLOCK_TEXT_COUNT = 512


@dataclass(frozen=True, eq=False)
class TextScorer(Serializable, tag="text_scorer"):
    """Score new texts with one network, and training texts with their out-of-fold energies.

    Attributes:
        term_model: The sparse layer of the network.
        network: The dense layers.
        training_keys: The `TermCounts.keys` of the training texts, ascending.
        training_log_energies: The log energy of each of those.
    """

    term_model: TermModel
    network: TextNetwork
    training_keys: np.ndarray
    training_log_energies: np.ndarray

    def __post_init__(self) -> None:
        """Check that each training text has an energy."""
        if not self.training_keys.shape == self.training_log_energies.shape != (0,):
            raise ValueError("its training keys and their energies differ in number")
        if self.network.autoencoder.input_size != self.term_model.featurizer.semantic_size:
            raise ValueError("its text features and its network differ in size")

    @property
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The encoder that replaces the default text embeddings, if any."""
        return self.term_model.featurizer.sentence_encoder

    @property
    def row_encoder(self) -> None:
        """None, because this scorer reads no rows."""
        return None

    def describe_limitations(self) -> list[str]:
        """Return lines for the summary, about what the fit lacked."""
        return self.term_model.describe_limitations()

    def compute_energies(self, items: Items, *, use_first_fold: bool = False) -> np.ndarray:
        """Return each text's energy. See `Scorer.compute_energies`."""
        return self.score_cleaned_texts(get_cleaned_texts(items), use_first_fold=use_first_fold)

    def embed(self, items: Items) -> np.ndarray:
        """Return each text's unit embedding."""
        return self.embed_cleaned_texts(get_cleaned_texts(items))

    def embed_cleaned_texts(self, texts: Sequence[bytes]) -> np.ndarray:
        """Return `embed` for texts that are already cleaned."""
        blocks = [self.term_model.encode(block)[0].embeddings for block in split_blocks(texts)]
        return np.concatenate(blocks)[:, :-TOPIC_SIZE]

    def score_cleaned_texts(
        self, texts: Sequence[bytes], *, use_first_fold: bool = False
    ) -> np.ndarray:
        """Return `compute_energies` for texts that are already cleaned."""
        blocks = [self._score_block(block, use_first_fold) for block in split_blocks(texts)]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def _score_block(self, texts: Sequence[bytes], treat_all_as_new: bool) -> np.ndarray:
        pooled, keys = self.term_model.encode(texts)
        known_count = 0 if treat_all_as_new else len(self.training_keys)
        return _convert_log_energies(
            self.network.compute_log_energies(pooled),
            pooled.gibberish_votes,
            pooled.foreign_script_votes,
            keys,
            self.training_keys[:known_count],
            self.training_log_energies,
        )


_compress_energy = jit(inline="always")(compress_energies)


@jit
def _convert_log_energies(
    log_energies: np.ndarray,
    gibberish_votes: np.ndarray,
    foreign_script_votes: np.ndarray,
    keys: np.ndarray,
    known_keys: np.ndarray,
    known_log_energies: np.ndarray,
) -> np.ndarray:
    """Return the energies. Empty, unreadable and known texts ignore their `log_energies`."""
    energies = np.empty(len(keys))
    for text in range(len(keys)):
        vote = MAX_GIBBERISH_SCORE if foreign_script_votes[text] > 0 else gibberish_votes[text]
        if keys[text] == 0:
            energies[text] = EMPTY_ENERGY
        elif vote > 0:
            score = min(vote, MAX_GIBBERISH_SCORE)
            energies[text] = np.round(GIBBERISH_ENERGY + score, ENERGY_DECIMALS)
        else:
            index = find_index(known_keys, keys[text])
            log_energy = log_energies[text] if index < 0 else known_log_energies[index]
            energies[text] = _compress_energy(np.exp(min(log_energy, MAX_LOG_ENERGY)))
    return energies


def split_blocks(texts: Sequence[bytes]) -> list[Sequence[bytes]]:
    """Return at least one block. Each has up to `BLOCK_BYTES`, plus the length of its last text."""
    if len(texts) <= 1:
        return [texts]
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    costs = np.maximum(lengths, BLOCK_BYTES // BLOCK_TEXT_COUNT)
    block_ids = (costs.cumsum() - costs) // BLOCK_BYTES
    starts = np.flatnonzero(np.diff(block_ids, prepend=-1)).tolist()
    return [texts[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
