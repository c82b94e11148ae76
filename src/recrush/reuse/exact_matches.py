"""Exact matches between two sequences of word stems, seeded by hashed n-grams."""

import numpy as np

from recrush.reuse.spans import SpanPair

SEED_NGRAM_LENGTH = 4  # In words.
MAX_CANDIDATE_COUNT = 8  # The number of source positions that are tried for one n-gram.

# Exact matches merge into one verbatim copy across gaps of at most this many words, as long as
# this fraction of the copy's words is in exact matches.
MAX_GAP_WORDS = 8
MIN_IDENTITY = 0.9

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_ngrams(stems: np.ndarray, length: int, stride: int = 1) -> np.ndarray:
    """Return a uint64 hash of the n-gram of `length` words that starts at every `stride` words."""
    ngram_count = max((len(stems) - length) // stride + 1, 0)
    hashes = np.zeros(ngram_count, np.uint64)
    for position in range(length):
        hashes = (hashes + stems[position::stride][:ngram_count]) * _HASH_MULTIPLIER
    return hashes


def find_exact_matches(suspect_stems: np.ndarray, source_stems: np.ndarray) -> list[SpanPair]:
    """Cover the suspect greedily, from left to right, with its longest matches in the source.

    The score of a match is its length in words.
    """
    suspect_hashes = hash_ngrams(suspect_stems, SEED_NGRAM_LENGTH)
    source_hashes = hash_ngrams(source_stems, SEED_NGRAM_LENGTH)
    suspect_starts = _prefilter_hashes(suspect_hashes, source_hashes)
    suspect_hashes = suspect_hashes[suspect_starts]
    source_starts = _prefilter_hashes(source_hashes, suspect_hashes)
    source_starts = source_starts[source_hashes[source_starts].argsort(kind="stable")]
    sorted_hashes = source_hashes[source_starts]
    range_starts = sorted_hashes.searchsorted(suspect_hashes, "left")
    range_ends = sorted_hashes.searchsorted(suspect_hashes, "right")
    seeds = np.column_stack([suspect_starts, range_starts, range_ends])[range_ends > range_starts]

    matches = []
    suspect_end = 0
    source_end = 0
    for suspect_start, range_start, range_end in seeds.tolist():
        if suspect_start < suspect_end:
            continue
        candidates = source_starts[range_start:range_end]
        if len(candidates) > MAX_CANDIDATE_COUNT:
            # Prefer the positions that follow the previous match.
            first_index = candidates.searchsorted(source_end) % len(candidates)
            candidates = candidates[first_index : first_index + MAX_CANDIDATE_COUNT]
        # The longest match wins, and then the one nearest to the previous match.
        length, _, source_start = max(
            (
                _measure_match(suspect_stems, suspect_start, source_stems, candidate),
                -abs(candidate - source_end),
                candidate,
            )
            for candidate in candidates.tolist()
        )
        suspect_end = suspect_start + length
        source_end = source_start + length
        matches.append(SpanPair(suspect_start, suspect_end, source_start, source_end, length))
    return matches


def merge_exact_matches(matches: list[SpanPair]) -> list[SpanPair]:
    """Merge matches that are close in both texts. A score counts the words that match exactly."""
    copies: list[SpanPair] = []
    for match in matches:
        current = match
        while copies and _is_mergeable(copies[-1], current):
            current = copies.pop().merge_with(current)
        copies.append(current)
    return copies


def _is_mergeable(previous: SpanPair, following: SpanPair) -> bool:
    suspect_gap = following.suspect_start - previous.suspect_end
    source_gap = following.source_start - previous.source_end
    if suspect_gap > MAX_GAP_WORDS or not -1 <= source_gap <= MAX_GAP_WORDS:
        return False
    merged = previous.merge_with(following)
    return merged.score >= MIN_IDENTITY * merged.max_length


def _prefilter_hashes(hashes: np.ndarray, reference_hashes: np.ndarray) -> np.ndarray:
    """Return the indices of the `hashes` that are in `reference_hashes`, with false positives.

    This is a Bloom filter with one hash function: the top 16 bits.
    """
    is_present = np.zeros(1 << 16, bool)
    is_present[reference_hashes.view(np.uint16)[3::4]] = True
    return np.flatnonzero(is_present.take(hashes.view(np.uint16)[3::4]))


def _measure_match(
    suspect_stems: np.ndarray, suspect_start: int, source_stems: np.ndarray, source_start: int
) -> int:
    """Return the length of the exact match that starts with a shared n-gram at these indices."""
    length = SEED_NGRAM_LENGTH
    max_length = min(len(suspect_stems) - suspect_start, len(source_stems) - source_start)
    while length < max_length:
        # The windows grow geometrically, so the cost is proportional to the match's length.
        window_end = min(4 * length + 64, max_length)
        suspect_window = suspect_stems[suspect_start + length : suspect_start + window_end]
        source_window = source_stems[source_start + length : source_start + window_end]
        is_mismatch = suspect_window != source_window
        first_mismatch = int(is_mismatch.argmax())
        if is_mismatch[first_mismatch]:
            return length + first_mismatch
        length = window_end
    return max_length
