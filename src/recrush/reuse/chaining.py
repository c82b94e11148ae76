"""Alignment by sentence vectors: collinear chains of similar sentences, with no shared words."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from recrush.features.clustering import IvfIndex
from recrush.reuse.seeds import Seeds
from recrush.reuse.spans import Alignment, MatchKind, SpanPair, remove_overlaps
from recrush.reuse.tokenization import TokenizedText, convert_to_words

NEIGHBOR_COUNT = 6  # Retrieved for each suspect sentence.
MIN_ISOLATED_SEED_COSINE = 0.85  # For a seed that no other seed follows.
MARGIN_NEIGHBOR_COUNT = 4  # The runner-up matches that give a sentence's baseline similarity.
FULL_WEIGHT_WORDS = 10  # A shorter sentence has proportionally less weight.

# In standard deviations of the background similarity.
MIN_SEED_Z_SCORE = 3.0
ANCHOR_THRESHOLD = 1.2  # The margin from which a pair of sentences scores.
GAP_PENALTY = 1.5  # For each skipped sentence.
MIN_CHAIN_SCORE = 6.0

# In sentences.
MAX_STEP = 3
WINDOW_SIZE = 400  # Seeds are processed in square tiles of this size.
WINDOW_PADDING = 25

_MIN_STD = 0.01
_MAX_STD = 0.085  # With a larger one, no cosine would be significant.
_BACKGROUND_SAMPLE_SIZE = 300
_PRIOR_COSINES = [0.0, 0.2] * 10  # They stabilize the estimate when there are few sentences.

# A chain grows along the diagonal, with a skew of at most 2 sentences, or by 1 in a single text.
# The values are the penalties of the steps (in the suspect, in the source).
_STEP_PENALTIES = {
    (suspect_step, source_step): GAP_PENALTY
    * (max(suspect_step, source_step) - int(suspect_step == source_step))
    for suspect_step in range(MAX_STEP + 1)
    for source_step in range(MAX_STEP + 1)
    if suspect_step + source_step == 1 or min(suspect_step, source_step) > 0
}

type _SentencePair = tuple[int, int]


@dataclass(frozen=True)
class BackgroundSimilarity:
    """The distribution of the cosine of unrelated sentences, which depends on the encoder."""

    median: np.float64
    std: np.float64

    @classmethod
    def from_vectors(cls, suspect_vectors: np.ndarray, source_vectors: np.ndarray) -> Self:
        """Estimate it from quantiles, which the few related pairs do not affect."""
        cosines = _subsample_vectors(suspect_vectors) @ _subsample_vectors(source_vectors).T
        lower, median, upper = np.quantile(np.append(cosines, _PRIOR_COSINES), [0.16, 0.5, 0.84])
        return cls(median, np.clip((upper - lower) / 2, _MIN_STD, _MAX_STD))


class EmbeddedText(NamedTuple):
    """A text with a unit vector for each sentence."""

    tokens: TokenizedText
    vectors: np.ndarray


class _Anchor(NamedTuple):
    """A pair of sentences that can be part of a chain."""

    score: float
    cosine: float


class _Chain(NamedTuple):
    sentences: SpanPair
    cosine_sum: float
    anchor_count: int


def find_vector_seeds(
    index: IvfIndex,
    vectors: np.ndarray,
    sentence_lengths: np.ndarray,
    background: BackgroundSimilarity | None,
) -> Seeds:
    """Return the pairs of a suspect sentence and an indexed sentence that are nearly identical.

    With `background`, also return significantly similar pairs that another such pair follows.
    """
    if background is None:
        min_length = FULL_WEIGHT_WORDS
        min_cosine = MIN_ISOLATED_SEED_COSINE
    else:
        min_length = FULL_WEIGHT_WORDS // 2
        significant_cosine = background.median + MIN_SEED_Z_SCORE * background.std
        min_cosine = min(significant_cosine, MIN_ISOLATED_SEED_COSINE)
    query_indices = np.flatnonzero((sentence_lengths >= min_length) & vectors.any(1))
    cosines, neighbor_indices = index.search(vectors[query_indices], NEIGHBOR_COUNT)
    rows, columns = np.nonzero((neighbor_indices >= 0) & (cosines >= min_cosine))
    suspect_sentences = query_indices[rows]
    source_sentences = neighbor_indices[rows, columns]
    cosines = cosines[rows, columns]

    keys = suspect_sentences << 32 | source_sentences
    steps = range(1, MAX_STEP)
    key_steps = np.array([first << 32 | second for first in steps for second in steps])
    is_followed = np.isin(keys[:, None] + key_steps, keys).any(1)
    is_seed = is_followed | (cosines >= MIN_ISOLATED_SEED_COSINE)
    return Seeds(suspect_sentences[is_seed], source_sentences[is_seed], cosines[is_seed])


def align_vectors(
    suspect: EmbeddedText,
    source: EmbeddedText,
    seeds: np.ndarray,
    background: BackgroundSimilarity,
    min_words: int,
) -> list[Alignment]:
    """Return the best chains around `seeds`, each with its mean cosine as the similarity.

    Args:
        suspect: The text that may contain reuse.
        source: The text that it may come from.
        seeds: (suspect sentence, source sentence) rows.
        background: The similarity of unrelated sentences.
        min_words: The minimum length of a passage, in both texts.
    """
    if len(seeds) == 0:
        return []
    alignments = []
    for chain in _chain_anchors(_find_anchors(suspect, source, seeds, background)):
        words = convert_to_words(chain.sentences, suspect.tokens, source.tokens)
        if words.min_length >= min_words:
            mean_cosine = chain.cosine_sum / chain.anchor_count
            alignments.append(Alignment(words, MatchKind.REWORDED, mean_cosine))
    return remove_overlaps(alignments)


def _find_anchors(
    suspect: EmbeddedText, source: EmbeddedText, seeds: np.ndarray, background: BackgroundSimilarity
) -> dict[_SentencePair, _Anchor]:
    """Score all pairs of sentences in a window around the seeds, and keep the positive ones."""
    suspect_lengths = suspect.tokens.sentence_lengths
    source_lengths = source.tokens.sentence_lengths
    seed_tiles = seeds // WINDOW_SIZE
    anchors = {}
    for tile in np.unique(seed_tiles, axis=0):
        tile_seeds = seeds[(seed_tiles == tile).all(1)]
        suspect_start, source_start = (tile_seeds.min(0) - WINDOW_PADDING).clip(min=0).tolist()
        suspect_end, source_end = (tile_seeds.max(0) + WINDOW_PADDING + 1).tolist()
        rows = slice(suspect_start, suspect_end)
        columns = slice(source_start, source_end)

        suspect_vectors = suspect.vectors[rows].astype(np.float32)
        source_vectors = source.vectors[columns].astype(np.float32)
        cosines = suspect_vectors @ source_vectors.T  # (suspect sentence, source sentence)
        row_baselines = _compute_baselines(cosines, background)
        column_baselines = _compute_baselines(cosines.T, background)
        margins = cosines - (row_baselines[:, None] + column_baselines) / 2
        min_lengths = np.minimum(suspect_lengths[rows, None], source_lengths[columns])
        weights = np.minimum(min_lengths / FULL_WEIGHT_WORDS, 1)
        scores = (margins / background.std - ANCHOR_THRESHOLD) * weights
        for row, column in np.argwhere(scores > 0).tolist():
            anchor = _Anchor(float(scores[row, column]), float(cosines[row, column]))
            anchors[suspect_start + row, source_start + column] = anchor
    return anchors


def _chain_anchors(anchors: dict[_SentencePair, _Anchor]) -> list[_Chain]:
    """Return the best chain that ends at each anchor, if it is significant, the best first."""
    best_chains: dict[_SentencePair, _Chain] = {}
    for (suspect_index, source_index), anchor in sorted(anchors.items()):
        last_sentences = SpanPair(
            suspect_index, suspect_index + 1, source_index, source_index + 1, anchor.score
        )
        best = _Chain(last_sentences, anchor.cosine, anchor_count=1)
        for (suspect_step, source_step), penalty in _STEP_PENALTIES.items():
            previous = best_chains.get((suspect_index - suspect_step, source_index - source_step))
            if previous is None:
                continue
            score = previous.sentences.score + anchor.score - penalty
            if score > best.sentences.score:
                sentences = previous.sentences.merge_with(last_sentences)._replace(score=score)
                cosine_sum = previous.cosine_sum + anchor.cosine
                best = _Chain(sentences, cosine_sum, previous.anchor_count + 1)
        best_chains[suspect_index, source_index] = best
    chains = [chain for chain in best_chains.values() if chain.sentences.score >= MIN_CHAIN_SCORE]
    return sorted(chains, key=lambda chain: -chain.sentences.score)


def _compute_baselines(cosines: np.ndarray, background: BackgroundSimilarity) -> np.ndarray:
    """Return the mean of each row's runner-up cosines. It is high for hubs and shared topics."""
    padded = np.pad(
        cosines,
        [(0, 0), (0, MARGIN_NEIGHBOR_COUNT)],
        constant_values=background.median + background.std,
    )
    return np.sort(padded, 1)[:, -MARGIN_NEIGHBOR_COUNT - 1 : -1].mean(1)


def _subsample_vectors(vectors: np.ndarray) -> np.ndarray:
    stride = 1 + len(vectors) // _BACKGROUND_SAMPLE_SIZE
    return vectors[::stride].astype(np.float32)
