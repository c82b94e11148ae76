"""Groups of texts that differ in only a few words."""

import numpy as np
from scipy.sparse import csr_array

from recrush.utils.hashing import mix_hashes

MIN_OVERLAP = 0.7  # shared terms, as a fraction of those of the longer text
MAX_TERM_RATE = 0.5  # a term of more texts than this belongs to a template, and is ignored
MIN_TEMPLATE_TEXT_COUNT = 10
BAND_COUNT = 10
HASHES_PER_BAND = 2


def group_near_duplicates(terms: csr_array) -> np.ndarray:
    """Return, for each text, the index of the first text of its group.

    Every text is similar to the first of its group, so a chain of small edits joins no unrelated
    texts. MinHash finds the candidate pairs in linear time.

    Args:
        terms: Has an entry for each distinct term of each text, shape (text, term).
    """
    text_count = terms.shape[0]
    max_count = max(MAX_TERM_RATE * text_count, MIN_TEMPLATE_TEXT_COUNT)
    document_counts = np.bincount(terms.indices, minlength=terms.shape[1])
    terms = terms.astype(bool)[:, np.flatnonzero(document_counts <= max_count)]
    first_indices, second_indices = _find_candidate_pairs(terms)
    sizes = np.diff(terms.indptr)
    shared_counts = terms[first_indices].multiply(terms[second_indices]).sum(1)
    min_counts = MIN_OVERLAP * np.maximum(sizes[first_indices], sizes[second_indices])
    is_similar = shared_counts >= min_counts

    leaders = list(range(text_count))
    pairs = zip(
        first_indices[is_similar].tolist(), second_indices[is_similar].tolist(), strict=True
    )
    for first, second in pairs:
        if leaders[first] == first and leaders[second] == second:
            leaders[second] = first
    return np.array(leaders, int)


def _find_candidate_pairs(terms: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and the higher index of each pair that shares a band, in ascending order."""
    text_count = terms.shape[0]
    text_indices = np.flatnonzero(np.diff(terms.indptr))
    term_hashes = mix_hashes(terms.indices.astype(np.uint64) + np.uint64(1)).astype(np.uint32)
    multipliers = np.random.default_rng(0).integers(1 << 32, size=(BAND_COUNT, HASHES_PER_BAND))
    pair_ids = []
    for band_multipliers in multipliers.astype(np.uint32) | np.uint32(1):
        signatures = np.zeros(len(text_indices), np.uint64)
        for multiplier in band_multipliers:
            minima = np.minimum.reduceat(term_hashes * multiplier, terms.indptr[text_indices])
            signatures = signatures << np.uint64(32) | minima
        _, first_positions, groups = np.unique(signatures, return_index=True, return_inverse=True)
        first_indices = text_indices[first_positions[groups]]
        pair_ids.append((first_indices * text_count + text_indices)[first_indices != text_indices])
    return np.divmod(np.unique(np.concatenate(pair_ids)), max(text_count, 1))
