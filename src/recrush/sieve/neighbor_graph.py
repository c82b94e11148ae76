"""The nearest-neighbor graph of the training items, and label propagation on it."""

import numpy as np
from scipy.sparse import csr_array

from recrush.features.neighbors import build_knn_indices
from recrush.inference.roles import Role

MAX_POSITIVES_FOR_GRAPH = 1500  # with more, the model's score suffices, and the graph is slow
NEIGHBOR_COUNT = 30
MUTUAL_WEIGHT = 6  # of an edge in both directions, in addition to 1 for each
PROPAGATION_DAMPING = 0.9
PROPAGATION_ITERATIONS = 20


def build_neighbor_graph(vectors: np.ndarray, sparse_vectors: csr_array | None = None) -> csr_array:
    """Return a symmetric k-NN graph, with higher weights for near and for mutual neighbors."""
    item_count = len(vectors)
    k = min(NEIGHBOR_COUNT, item_count - 1)
    edge_weights = np.tile(1 / np.arange(1, k + 1, dtype=np.float32), item_count)
    neighbor_indices = build_knn_indices(vectors, sparse_vectors, k).ravel()
    row_offsets = np.arange(item_count + 1) * k
    edges = csr_array((edge_weights, neighbor_indices, row_offsets), (item_count, item_count))
    return edges + edges.T + MUTUAL_WEIGHT * edges.multiply(edges.T).sqrt()


def propagate_labels(graph: csr_array, roles: np.ndarray, train_mask: np.ndarray) -> np.ndarray:
    """Return how often a random walk from each item visits a positive. Negatives end the walk.

    Args:
        graph: The result of `build_neighbor_graph`.
        roles: Each item's role, shape (item, fold) or (item, 1).
        train_mask: Which items a walk may visit, shape (item, fold).
    """
    train_mask = train_mask.astype(np.float32)
    degrees = graph @ train_mask + 1e-6
    positive_mask = train_mask * (roles == Role.POSITIVE)
    transient_mask = train_mask * (roles != Role.NEGATIVE)
    visits = np.zeros_like(positive_mask)  # (item, fold)
    for _ in range(PROPAGATION_ITERATIONS):
        visits = graph @ (PROPAGATION_DAMPING * visits * transient_mask + positive_mask) / degrees
    return visits
