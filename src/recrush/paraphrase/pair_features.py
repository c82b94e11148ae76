"""The features of sentence pairs that the paraphrase classifier reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

import numpy as np

from recrush.autoencoder.codec import Codec
from recrush.autoencoder.latent_features import LatentTextEncoder
from recrush.data.items import Pairs
from recrush.encoders.sentence import PretrainedSentenceEncoder
from recrush.paraphrase.dynamic_pooling import compute_tree_features
from recrush.paraphrase.overlap import compute_overlap_features, extract_sentence
from recrush.utils.progress import show_progress

BATCH_SIZE = 1024
# Tokens whose best cosine similarity in the other sentence is below each of these are counted.
TOKEN_MATCH_THRESHOLDS = (0.6, 0.8)

type PairEncoder = PretrainedSentenceEncoder | LatentTextEncoder


class FeatureGroup(Enum):
    """A block of dense features that share a regularization strength."""

    POOLED_GRID = auto()
    PHRASE_MATCH = auto()
    OVERLAP = auto()
    ENCODER_MATCH = auto()
    ENCODER_DIFFERENCE = auto()


@dataclass(frozen=True)
class PairFeatures:
    """The features of some pairs. None of them depends on the order of a pair's sentences.

    Attributes:
        groups: The dense features, each of shape (pair, feature).
        indicators: The names of each pair's active binary features.
    """

    groups: dict[FeatureGroup, np.ndarray]
    indicators: list[list[str]]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the features of several batches of pairs."""
        groups = {
            group: np.vstack([part.groups[group] for part in parts]) for group in parts[0].groups
        }
        return cls(groups, [names for part in parts for names in part.indicators])

    def take(self, indices: np.ndarray) -> PairFeatures:
        """Return the features of the pairs at `indices`."""
        groups = {group: values[indices] for group, values in self.groups.items()}
        return PairFeatures(groups, [self.indicators[index] for index in indices])

    def stack_groups(self) -> np.ndarray:
        """Return all dense features as one matrix, shape (pair, feature)."""
        return np.hstack(list(self.groups.values()))


def compute_pair_features(
    pairs: Pairs, tree_codec: Codec, encoder: PairEncoder | None, *, progress: bool | None
) -> PairFeatures:
    """Compute the features of `pairs`, whose sentences must not be empty."""
    parts = []
    with show_progress("Computing features", len(pairs), progress) as advance:
        for start in range(0, len(pairs), BATCH_SIZE):
            batch = pairs.take(np.arange(start, min(start + BATCH_SIZE, len(pairs))))
            grids, phrase_matches = compute_tree_features(tree_codec, batch)
            overlaps, indicators = compute_overlap_features(batch)
            groups = {
                FeatureGroup.POOLED_GRID: grids,
                FeatureGroup.PHRASE_MATCH: phrase_matches,
                FeatureGroup.OVERLAP: overlaps,
            }
            if encoder:
                groups |= _compute_encoder_features(encoder, batch)
            parts.append(PairFeatures(groups, indicators))
            advance(len(batch))
    return PairFeatures.concatenate(parts)


def _compute_encoder_features(encoder: PairEncoder, pairs: Pairs) -> dict[FeatureGroup, np.ndarray]:
    texts = [
        extract_sentence(text).encode(errors="ignore")
        for column in pairs.columns
        for text in column
    ]
    if isinstance(encoder, PretrainedSentenceEncoder):
        vectors, token_vectors = encoder.embed_tokens(texts)
    else:
        vectors = encoder.embed(texts)
        token_vectors = []
    first, second = np.split(vectors, 2)
    distances = np.linalg.norm(first - second, axis=1, keepdims=True)
    blocks = [distances, distances**2]
    if token_vectors:
        token_pairs = zip(token_vectors[: len(pairs)], token_vectors[len(pairs) :], strict=True)
        token_matches = [
            _summarize_token_matches((first_tokens @ second_tokens.T).numpy())
            for first_tokens, second_tokens in token_pairs
        ]
        blocks.append(np.array(token_matches))
    return {
        FeatureGroup.ENCODER_MATCH: np.hstack(blocks),
        FeatureGroup.ENCODER_DIFFERENCE: abs(first - second),
    }


def _summarize_token_matches(similarities: np.ndarray) -> np.ndarray:
    """Summarize how well each contextual token vector matches one in the other sentence."""
    summaries = []
    for best in (similarities.max(0), similarities.max(1)):
        unmatched_counts = [(best < threshold).sum() for threshold in TOKEN_MATCH_THRESHOLDS]
        squared_error = ((1 - best) ** 2).sum()
        summaries.append([best.mean(), best.min(), *np.log1p([squared_error, *unmatched_counts])])
    # Sorting over the two sentences makes the result symmetric.
    return np.sort(summaries, 0).ravel()
