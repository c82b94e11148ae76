"""K-means clustering, and approximate nearest-neighbor search with an inverted file index."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from recrush.features.distances import normalize_rows
from recrush.features.neighbors import TopK, find_nearest_neighbors, select_top_candidates
from recrush.serialization.serializable import Serializable

K_MEANS_ITERATIONS = 8
ASSIGNMENT_BATCH_SIZE = 512
MAX_EXACT_SEARCH_SIZE = 3000  # an index of up to this many vectors has one cluster
MAX_CLUSTER_COUNT = 2048
TRAINING_POINTS_PER_CLUSTER = 20
PROBE_COUNT = 4  # clusters searched per query


@dataclass(frozen=True)
class IvfIndex(Serializable, tag="ivf_index"):
    """Unit vectors, partitioned into clusters. A search visits only the nearest few clusters."""

    vectors: np.ndarray  # (vector, dimension), float16
    centroids: np.ndarray  # (cluster, dimension)
    cluster_ids: np.ndarray  # (vector,)

    @classmethod
    def from_vectors(cls, vectors: np.ndarray) -> Self:
        """Cluster `vectors` and index them. The result is deterministic."""
        centroids = _fit_centroids(vectors)
        return cls(vectors, centroids, assign_clusters(vectors, centroids))

    def search(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the similarities and indices of each query's `k` neighbors, nearest first.

        The index is -1 where the visited clusters hold fewer than `k` vectors.
        """
        query_vectors = queries.astype(np.float32)
        probe_count = min(PROBE_COUNT, len(self.centroids))
        nearest_clusters = find_nearest_neighbors(query_vectors, self.centroids, probe_count)
        # A probe is one query's visit to one cluster.
        probe_cluster_ids = nearest_clusters.indices.ravel()
        probes_by_cluster = _group_by_cluster(probe_cluster_ids, len(self.centroids))
        candidates = TopK.create_empty(len(probe_cluster_ids), k)
        for probes, members in zip(probes_by_cluster, self._members_by_cluster, strict=True):
            if len(probes) and len(members):
                similarities, indices = find_nearest_neighbors(
                    query_vectors[probes // probe_count],
                    self.vectors[members].astype(np.float32),
                    k,
                )
                candidates.similarities[probes, : len(members)] = similarities
                candidates.indices[probes, : len(members)] = members[indices]
        shape = (len(query_vectors), probe_count * k)
        best = select_top_candidates(
            candidates.similarities.reshape(shape), candidates.indices.reshape(shape), k
        )
        return best.similarities, best.indices

    @cached_property
    def _members_by_cluster(self) -> list[np.ndarray]:
        return _group_by_cluster(self.cluster_ids, len(self.centroids))


def fit_k_means(points: np.ndarray, k: int) -> np.ndarray:
    """Return `k` centroids. The first `k` points initialize them, so shuffle `points` first."""
    centroids = points[:k].copy()
    for _ in range(K_MEANS_ITERATIONS):
        members_by_cluster = _group_by_cluster(assign_clusters(points, centroids), len(centroids))
        for centroid, members in zip(centroids, members_by_cluster, strict=True):
            if len(members):
                centroid[:] = points[members].sum(0) / len(members)
    return centroids


def assign_clusters(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Return the index of each point's nearest centroid."""
    # The nearest centroid c maximizes p.c - |c|^2 / 2.
    half_squared_norms = np.square(centroids).sum(1) / 2
    cluster_ids = np.empty(len(points), np.int64)
    for start in range(0, len(points), ASSIGNMENT_BATCH_SIZE):
        block = slice(start, start + ASSIGNMENT_BATCH_SIZE)
        scores = points[block].astype(centroids.dtype, copy=False) @ centroids.T
        scores -= half_squared_norms
        cluster_ids[block] = scores.argmax(1)
    return cluster_ids


def _fit_centroids(vectors: np.ndarray) -> np.ndarray:
    """Return the unit centroids of an index, fitted on a sample of `vectors`."""
    if len(vectors) <= MAX_EXACT_SEARCH_SIZE:
        return np.zeros((1, vectors.shape[1]), np.float32)
    cluster_count = min(int(2 * len(vectors) ** 0.5), MAX_CLUSTER_COUNT)
    order = np.random.default_rng(0).permutation(len(vectors))
    sample = vectors[order[: TRAINING_POINTS_PER_CLUSTER * cluster_count]]
    return normalize_rows(fit_k_means(sample.astype(np.float32), cluster_count))


def _group_by_cluster(cluster_ids: np.ndarray, cluster_count: int) -> list[np.ndarray]:
    """Return, for each cluster, the indices at which `cluster_ids` holds its id."""
    cluster_ends = np.bincount(cluster_ids, minlength=cluster_count).cumsum()
    return np.split(cluster_ids.argsort(kind="stable"), cluster_ends[:-1])
