"""Exact nearest-neighbor search by dot product."""

import itertools
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

GRAPH_BLOCK_ROWS = 256  # query rows per block in `build_knn_indices`
TILE_SIZE = 2048  # rows and columns of one tile of the similarity matrix
MIN_BLOCK_ROWS = 64
TOP_K_GROUP_SIZE = 16  # columns per group in `select_top_k`
HUBNESS_NEIGHBOR_COUNT = 4


class TopK(NamedTuple):
    """The highest similarities of each query in descending order, and the indices of the points."""

    similarities: np.ndarray  # (query, k)
    indices: np.ndarray  # (query, k)

    @classmethod
    def create_empty(cls, query_count: int, k: int) -> Self:
        """Return placeholders that any result outranks: similarity -inf and index -1."""
        return cls(np.full((query_count, k), -np.inf, np.float32), np.full((query_count, k), -1))


class MutualNeighbors(NamedTuple):
    """Pairs of points, one from each of two sets. Every field has shape (pair,)."""

    first_indices: np.ndarray
    second_indices: np.ndarray
    similarities: np.ndarray
    margins: np.ndarray


def select_top_k(similarities: np.ndarray, k: int) -> TopK:
    """Return at most `k` of the highest values of each row, with their column indices.

    Only the k groups of columns with the highest maxima can hold the top k values, which makes
    this several times as fast as a partition on wide rows.
    """
    row_count, column_count = similarities.shape
    group_count = column_count // TOP_K_GROUP_SIZE
    if group_count < 4 * k:
        indices = _find_top_columns(similarities, k)
        return TopK(np.take_along_axis(similarities, indices, 1), indices)
    grouped_count = group_count * TOP_K_GROUP_SIZE
    groups = similarities[:, :grouped_count].reshape(row_count, TOP_K_GROUP_SIZE, group_count)
    top_groups = _find_top_columns(groups.max(1), k)
    group_offsets = group_count * np.arange(TOP_K_GROUP_SIZE)[:, None]
    grouped_columns = (top_groups[:, None] + group_offsets).reshape(-1, TOP_K_GROUP_SIZE * k)
    ungrouped_columns = np.tile(np.arange(grouped_count, column_count), (row_count, 1))
    candidates = np.hstack([grouped_columns, ungrouped_columns])
    return select_top_candidates(np.take_along_axis(similarities, candidates, 1), candidates, k)


def select_top_candidates(similarities: np.ndarray, indices: np.ndarray, k: int) -> TopK:
    """Return at most `k` of the highest `similarities` of each row, with their `indices`."""
    order = _find_top_columns(similarities, k)
    return TopK(np.take_along_axis(similarities, order, 1), np.take_along_axis(indices, order, 1))


def build_knn_indices(vectors: np.ndarray, sparse_vectors: csr_array | None, k: int) -> np.ndarray:
    """Return the indices of each row's `k` most similar other rows, nearest first.

    Similarity is the dot product of `vectors` plus that of any `sparse_vectors`. The search is
    exact: time is quadratic in the row count, and memory is linear.
    """
    sparse_transposed = None if sparse_vectors is None else sparse_vectors.T.tocsr()
    index_blocks = []
    for start in range(0, len(vectors), GRAPH_BLOCK_ROWS):
        block = slice(start, start + GRAPH_BLOCK_ROWS)
        similarities = vectors[block] @ vectors.T
        if sparse_vectors is not None:
            similarities += (sparse_vectors[block] @ sparse_transposed).toarray()
        np.fill_diagonal(similarities[:, block], -np.inf)
        index_blocks.append(select_top_k(similarities, k).indices)
    return np.concatenate(index_blocks)


def find_nearest_neighbors(
    queries: np.ndarray, points: np.ndarray, k: int, hubness: np.ndarray | None = None
) -> TopK:
    """Return each query's highest dot products with `points`, and the indices of those points.

    Args:
        queries: Shape (query, dimension).
        points: Shape (point, dimension).
        k: Maximum number of neighbors per query.
        hubness: Each point's value from `compute_hubness`. Half of it is subtracted for the
            ranking, as in CSLS, but not from the returned similarities.
    """
    block_rows = max(MIN_BLOCK_ROWS, TILE_SIZE**2 // len(points))
    similarity_blocks = []
    index_blocks = []
    for start in range(0, max(len(queries), 1), block_rows):
        similarities = queries[start : start + block_rows] @ points.T
        ranking_scores = similarities if hubness is None else similarities - hubness / 2
        indices = select_top_k(ranking_scores, k).indices
        index_blocks.append(indices)
        similarity_blocks.append(np.take_along_axis(similarities, indices, 1))
    return TopK(np.concatenate(similarity_blocks), np.concatenate(index_blocks))


def compute_hubness(
    points: np.ndarray, queries: np.ndarray, k: int = HUBNESS_NEIGHBOR_COUNT
) -> np.ndarray:
    """Return each point's mean similarity to its `k` nearest queries, which is high for a hub."""
    return find_nearest_neighbors(points, queries, k).similarities.sum(1) / k


def find_mutual_neighbors(first: np.ndarray, second: np.ndarray) -> MutualNeighbors:
    """Return the pairs of points that are each other's best match by ratio margin.

    The margin is the similarity over the mean hubness of both points (Artetxe and Schwenk, 2019).
    """
    forward, backward = _search_both_directions(first, second)
    first_hubness = forward.similarities.sum(1).clip(min=1e-6) / HUBNESS_NEIGHBOR_COUNT
    second_hubness = backward.similarities.sum(1).clip(min=1e-6) / HUBNESS_NEIGHBOR_COUNT
    matches, similarities, margins = _select_best_margin(forward, first_hubness, second_hubness)
    reverse_matches, _, _ = _select_best_margin(backward, second_hubness, first_hubness)
    mutual = np.flatnonzero(reverse_matches[matches] == np.arange(len(first)))
    return MutualNeighbors(mutual, matches[mutual], similarities[mutual], margins[mutual])


def _find_top_columns(values: np.ndarray, k: int) -> np.ndarray:
    """Return the column indices of at most `k` of the highest values of each row, highest first."""
    if k == 1:
        return values.argmax(1, keepdims=True)
    negated = np.negative(values, order="C")
    if values.shape[1] <= 4 * k:
        return negated.argsort(1)[:, :k]
    columns = negated.argpartition(k - 1, 1)[:, :k]
    return np.take_along_axis(columns, np.take_along_axis(negated, columns, 1).argsort(1), 1)


def _select_best_margin(
    neighbors: TopK, query_hubness: np.ndarray, point_hubness: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the index, similarity and margin of each query's neighbor with the highest margin."""
    hubness_sums = query_hubness[:, None] + point_hubness[neighbors.indices]
    margins = 2 * neighbors.similarities / hubness_sums
    best = (np.arange(len(margins)), margins.argmax(1))
    return neighbors.indices[best], neighbors.similarities[best], margins[best]


def _search_both_directions(first: np.ndarray, second: np.ndarray) -> tuple[TopK, TopK]:
    """Return the neighbors of `first` in `second` and the reverse, from one matrix product."""
    forward = TopK.create_empty(len(first), min(HUBNESS_NEIGHBOR_COUNT, len(second)))
    backward = TopK.create_empty(len(second), min(HUBNESS_NEIGHBOR_COUNT, len(first)))
    tile_origins = itertools.product(
        range(0, len(first), TILE_SIZE), range(0, len(second), TILE_SIZE)
    )
    for row, column in tile_origins:
        tile = first[row : row + TILE_SIZE] @ second[column : column + TILE_SIZE].T
        _merge_tile(forward, tile, row, column)
        _merge_tile(backward, tile.T, column, row)
    return forward, backward


def _merge_tile(best: TopK, tile: np.ndarray, first_row: int, first_column: int) -> None:
    """Update `best` in place with the similarities in `tile`."""
    rows = slice(first_row, first_row + len(tile))
    tile_best = select_top_k(tile, HUBNESS_NEIGHBOR_COUNT)
    best.similarities[rows], best.indices[rows] = select_top_candidates(
        np.hstack([best.similarities[rows], tile_best.similarities]),
        np.hstack([best.indices[rows], tile_best.indices + first_column]),
        best.indices.shape[1],
    )
