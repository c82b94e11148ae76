"""Dynamic min-pooling of the distances between the nodes of two trees (Socher et al., 2011)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from recrush.autoencoder.codec import Codec
from recrush.autoencoder.phrases import encode_phrases
from recrush.data.items import Pairs, Texts

GRID_SIZE = 15
# Two phrases count as identical if their distance is below this.
MATCH_DISTANCE = 0.01


@dataclass(frozen=True, slots=True)
class TreeNodes:
    """The unit vectors of a tree's nodes.

    Attributes:
        vectors: The words in order, then the phrases from the shortest to the whole sentence.
        phrase_count: The number of phrases. A single word counts as its own phrase.
    """

    vectors: np.ndarray
    phrase_count: int


def compute_tree_features(codec: Codec, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's pooled distance grid, and a summary of its phrase distances.

    The grid is added to its transpose, so that the order of the sentences does not matter.
    """
    grids = []
    summaries = []
    upper_triangle = np.triu_indices(GRID_SIZE)
    first_texts, second_texts = pairs.columns
    for first, second in zip(
        _iter_tree_nodes(codec, first_texts), _iter_tree_nodes(codec, second_texts), strict=True
    ):
        distances = np.sqrt((2 - 2 * first.vectors @ second.vectors.T).clip(min=0))
        grid = compute_min_pooling(distances, GRID_SIZE)
        grids.append((grid + grid.T)[upper_triangle])
        phrase_distances = distances[-first.phrase_count :, -second.phrase_count :]
        summaries.append(_summarize_phrase_distances(phrase_distances))
    return np.array(grids, np.float32), np.array(summaries, np.float32)


def compute_min_pooling(matrix: np.ndarray, size: int) -> np.ndarray:
    """Return the minima of `size` by `size` non-overlapping windows that cover `matrix`."""
    row_count, column_count = matrix.shape
    row_indices, row_starts = _compute_windows(row_count, size)
    column_indices, column_starts = _compute_windows(column_count, size)
    pooled_rows = np.minimum.reduceat(matrix[row_indices], row_starts, 0)
    return np.minimum.reduceat(pooled_rows[:, column_indices], column_starts, 1)


@cache
def _compute_windows(count: int, window_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `count` indices, repeated until each window gets one, and the window starts."""
    indices = np.arange(count)
    while len(indices) < window_count:
        indices = indices.repeat(2)
    min_length, remainder = divmod(len(indices), window_count)
    lengths = np.full(window_count, min_length)
    lengths[window_count - remainder :] += 1
    return indices, lengths.cumsum() - lengths


def _summarize_phrase_distances(distances: np.ndarray) -> list[float]:
    """Return the mean nearest distances, the exact match rates, and the distance of the roots."""
    nearest_distances = (distances.min(0), distances.min(1))
    mean_distances = sorted(nearest.mean() for nearest in nearest_distances)
    match_rates = sorted((nearest < MATCH_DISTANCE).mean() for nearest in nearest_distances)
    return [*mean_distances, *match_rates, distances[-1, -1]]


def _iter_tree_nodes(codec: Codec, texts: list[str]) -> Iterator[TreeNodes]:
    dataset = codec.prepare_dataset(Texts(texts))
    phrases = encode_phrases(codec, dataset)
    order = np.lexsort((phrases.starts, phrases.ends - phrases.starts, phrases.text_indices))
    phrase_vectors = phrases.latents[order]
    phrase_offsets = phrases.text_indices[order].searchsorted(np.arange(len(texts) + 1))
    token_ids = dataset.token_ids.numpy()
    word_vectors = dataset.vectors.numpy()
    for start, length, (phrase_start, phrase_end) in zip(
        dataset.starts.tolist(), dataset.lengths.tolist(), pairwise(phrase_offsets), strict=True
    ):
        words = word_vectors[token_ids[start : start + length]]
        vectors = np.vstack([words, phrase_vectors[phrase_start:phrase_end]])
        yield TreeNodes(vectors, max(phrase_end - phrase_start, 1))
