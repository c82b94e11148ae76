"""Nearest-neighbor search over items and phrases that fit in memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recrush.autoencoder.operations import validate_count
from recrush.autoencoder.phrases import (
    Phrases,
    deduplicate_phrases,
    extract_phrases,
    normalize_phrase,
)
from recrush.autoencoder.state import AutoencoderState, Capability
from recrush.data.aliases import FieldLike, ItemsLike
from recrush.errors import RecrushError
from recrush.features.neighbors import find_nearest_neighbors

# Texts with their scores, best first.
type RankedTexts = list[tuple[str, float]]


class Neighbors(NamedTuple):
    """The nearest items of each query, nearest first.

    Attributes:
        indices: The indices of the items, shape (query, k).
        similarities: Their cosine similarities, shape (query, k). An empty item has 0.
    """

    indices: np.ndarray
    similarities: np.ndarray


def read_phrases(state: AutoencoderState, items: ItemsLike, field: FieldLike) -> Phrases:
    """Return every phrase in a user's input."""
    state.require_capability(Capability.PHRASES)
    return extract_phrases(state.codec, state.read_texts(items, field))


def find_nearest_phrases(
    query_state: AutoencoderState,
    item_state: AutoencoderState,
    queries: ItemsLike,
    items: ItemsLike,
    *,
    k: int,
    field: FieldLike,
) -> list[RankedTexts]:
    """Return the `k` nearest distinct phrases of each query, other than the query itself."""
    validate_count("k", k)
    phrases = deduplicate_phrases(read_phrases(item_state, items, field), set())
    if not phrases.texts:
        raise RecrushError("There are no phrases to search.")
    query_texts = query_state.read_texts(queries, field)
    query_vectors = query_state.normalize_latents(query_state.encode(query_texts).numpy())
    phrase_vectors = item_state.normalize_latents(phrases.codes)
    similarities, indices = find_nearest_neighbors(
        query_vectors.numpy(), phrase_vectors.numpy(), k + 1
    )
    excluded_texts = [normalize_phrase(query_state.codec, text) for text in query_texts.texts]
    return rank_texts(phrases.texts, indices, similarities, excluded_texts, k)


def rank_texts(
    texts: Sequence[str],
    indices: np.ndarray,
    similarities: np.ndarray,
    excluded_texts: Sequence[str],
    k: int,
) -> list[RankedTexts]:
    """Convert search results to the first `k` texts per query, skipping its excluded text."""
    rankings = []
    for row_indices, row_similarities, excluded_text in zip(
        indices.tolist(), similarities.clip(-1, 1).tolist(), excluded_texts, strict=True
    ):
        ranking = [
            (texts[index], similarity)
            for index, similarity in zip(row_indices, row_similarities, strict=True)
            if texts[index] != excluded_text
        ]
        rankings.append(ranking[:k])
    return rankings
