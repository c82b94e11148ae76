"""An inverted index from terms to sentences, which finds seeds that share rare terms.

A term is a uint32 hash whose low three bits give its type: 1 to 6 for a word stem of that length,
7 for a bigram, and 0 for a prefix, which is the n-gram that starts at a sentence's first word.
Prefixes find a copy even if all its words are frequent.

A posting is a uint64 with the term in the high half and a sentence index in the low half. The
index is the sorted array of distinct postings. Saved indexes depend on the exact values.
"""

from typing import NamedTuple

import numpy as np

from recrush.features.ragged import expand_ranges
from recrush.reuse.exact_matches import hash_ngrams
from recrush.reuse.seeds import Seeds
from recrush.reuse.tokenization import STEM_LENGTH_MASK, TokenizedText

PREFIX_LENGTH = 12  # In words.
MAX_POSTING_COUNT = 64  # A term in more sentences than this is too frequent to search for.
FREQUENT_PREFIX_POSTING_COUNT = 6  # Of such a prefix, this many postings are used nevertheless.

# A word that occurs in a single sentence has a weight of about 1.
MIN_TERM_WEIGHT = 0.35
MIN_SEED_WEIGHT = 3.0  # For the sum over the terms that two sentences share.
BIGRAM_WEIGHT = 0.6  # Relative to a word of the same frequency.

# The prior probability of a word at any position, by term type. In every language the frequent
# words are short.
_PRIOR_RATES = np.array([0, 4e-3, 4e-3, 2e-3, 3e-4, 6e-5, 2e-5, 0])
_BIGRAM_RATE_FACTOR = 15  # Times the product of the rates of its words.
_MIN_BIGRAM_RATE = 1e-7
# The prior counts as this many sentences of this many words.
_PRIOR_SENTENCE_COUNT = 300
_PRIOR_SENTENCE_LENGTH = 20

_PREFIX_TYPE = 0
_BIGRAM_TYPE = 7
_SENTENCE_MASK = np.uint64(0xFFFFFFFF)
_BIGRAM_HASH_MULTIPLIER = np.uint32(0x85EBCA6B)

# A hit is a uint64: the query sentence (24 bits), the indexed sentence (32) and the weight (8).
_HIT_QUERY_SHIFT = 40
_HIT_SENTENCE_SHIFT = 8
_HIT_WEIGHT_MASK = 0xFF
_WEIGHT_SCALE = 64  # Quantization steps per unit of weight.
_QUERY_BLOCK_SIZE = 20_000  # In sentences.


class _TermMatches(NamedTuple):
    """For each term that the query and the index share: its two posting ranges and its weight."""

    query_starts: np.ndarray
    query_ends: np.ndarray
    index_starts: np.ndarray
    index_ends: np.ndarray
    weights: np.ndarray


def compute_terms(stems: np.ndarray) -> np.ndarray:
    """Return the stem and the bigram that start at each word, shape (word_count, 2)."""
    mixed = (stems ^ (stems >> 13)) * _BIGRAM_HASH_MULTIPLIER
    return np.column_stack([stems, (mixed + np.roll(stems, -1)) | _BIGRAM_TYPE])


def compute_prior_rates(stems: np.ndarray) -> np.ndarray:
    """Return the prior probability of each term of `compute_terms`, shape (word_count, 2)."""
    rates = _PRIOR_RATES[stems & STEM_LENGTH_MASK]
    bigram_rates = _BIGRAM_RATE_FACTOR * rates * np.roll(rates, -1) + _MIN_BIGRAM_RATE
    return np.column_stack([rates, bigram_rates])


def build_postings(tokens: TokenizedText) -> np.ndarray:
    """Return the inverted index of the sentences in `tokens`."""
    sentence_indices = np.arange(tokens.sentence_count, dtype=np.uint64)
    postings = compute_terms(tokens.stems).astype(np.uint64) << 32  # (word_count, 2)
    postings |= sentence_indices.repeat(tokens.sentence_lengths)[:, None]

    prefix_word_indices = tokens.sentence_bounds[:-1, None] + np.arange(PREFIX_LENGTH)
    prefix_stems = tokens.stems.take(prefix_word_indices, mode="clip").ravel()
    prefix_hashes = hash_ngrams(prefix_stems, PREFIX_LENGTH, stride=PREFIX_LENGTH)
    # Clearing 35 bits leaves the sentence half empty and sets the term type to 0.
    postings = np.append(postings, (prefix_hashes >> 35 << 35) | sentence_indices)
    postings.sort()
    return postings[_find_group_starts(postings)]


def find_lexical_seeds(
    postings: np.ndarray, indexed_sentence_count: int, query: TokenizedText
) -> Seeds:
    """Return the pairs of a `query` sentence and an indexed sentence that share rare terms."""
    if indexed_sentence_count == 0:
        return Seeds.concatenate([])
    blocks = []
    for start in range(0, query.sentence_count, _QUERY_BLOCK_SIZE):
        query_postings = build_postings(query.slice_sentences(start, start + _QUERY_BLOCK_SIZE))
        terms = _match_rare_terms(query_postings, postings, indexed_sentence_count)
        seeds = _sum_term_weights(terms, query_postings, postings)
        blocks.append(Seeds(seeds.suspect_sentences + start, seeds.source_sentences, seeds.scores))
    return Seeds.concatenate(blocks)


def _match_rare_terms(
    query_postings: np.ndarray, postings: np.ndarray, indexed_sentence_count: int
) -> _TermMatches:
    """Look up the distinct terms of the query, and keep those that are rare in the index."""
    query_terms = query_postings & ~_SENTENCE_MASK  # Still in the high half.
    query_starts = _find_group_starts(query_terms)
    query_ends = np.append(query_starts[1:], len(query_postings))
    terms = query_terms[query_starts]
    index_starts = postings.searchsorted(terms)

    is_indexed = postings.take(index_starts, mode="clip") >> 32 == terms >> 32
    terms = terms[is_indexed]
    query_starts = query_starts[is_indexed]
    query_ends = query_ends[is_indexed]
    index_starts = index_starts[is_indexed]
    index_ends = postings.searchsorted(terms | _SENTENCE_MASK)

    term_types = (terms >> 32) & STEM_LENGTH_MASK
    posting_counts = index_ends - index_starts
    weights = _compute_term_weights(term_types, posting_counts, indexed_sentence_count)
    is_frequent_prefix = (term_types == _PREFIX_TYPE) & (posting_counts > MAX_POSTING_COUNT)
    posting_counts[is_frequent_prefix] = FREQUENT_PREFIX_POSTING_COUNT

    rare = np.flatnonzero((posting_counts <= MAX_POSTING_COUNT) & (weights >= MIN_TERM_WEIGHT))
    return _TermMatches(
        query_starts=query_starts[rare],
        query_ends=query_ends[rare],
        index_starts=index_starts[rare],
        index_ends=index_starts[rare] + posting_counts[rare],
        weights=weights[rare],
    )


def _compute_term_weights(
    term_types: np.ndarray, posting_counts: np.ndarray, sentence_count: int
) -> np.ndarray:
    """Return a smoothed, normalized IDF for each term. A prefix is a seed by itself."""
    prior_counts = _PRIOR_SENTENCE_COUNT * _PRIOR_SENTENCE_LENGTH * _PRIOR_RATES[term_types]
    smoothed_sentence_count = sentence_count + _PRIOR_SENTENCE_COUNT
    frequencies = (posting_counts + prior_counts) / smoothed_sentence_count
    type_weights = np.where(term_types == _BIGRAM_TYPE, BIGRAM_WEIGHT, 1)
    weights = type_weights * (np.log(frequencies) + 2) / (2 - np.log(smoothed_sentence_count))
    weights[term_types == _PREFIX_TYPE] = MIN_SEED_WEIGHT
    return weights


def _sum_term_weights(
    terms: _TermMatches, query_postings: np.ndarray, postings: np.ndarray
) -> Seeds:
    """Return the pairs of sentences whose shared terms weigh at least `MIN_SEED_WEIGHT`."""
    term_indices, query_indices = expand_ranges(terms.query_starts, terms.query_ends)
    quantized_weights = (_WEIGHT_SCALE * terms.weights[term_indices]).clip(0, _HIT_WEIGHT_MASK)
    query_hits = (query_postings[query_indices] & _SENTENCE_MASK) << _HIT_QUERY_SHIFT
    query_hits |= quantized_weights.astype(np.uint64)

    hit_indices, posting_indices = expand_ranges(
        terms.index_starts[term_indices], terms.index_ends[term_indices]
    )
    hits = (postings[posting_indices] & _SENTENCE_MASK) << _HIT_SENTENCE_SHIFT
    hits |= query_hits[hit_indices]
    hits.sort()  # The packing lets one sort group the hits by their pair of sentences.

    pair_starts = _find_group_starts(hits >> _HIT_SENTENCE_SHIFT)
    total_weights = np.add.reduceat(hits & _HIT_WEIGHT_MASK, pair_starts) / _WEIGHT_SCALE
    is_seed = total_weights >= MIN_SEED_WEIGHT
    seed_hits = hits[pair_starts[is_seed]]
    return Seeds(
        suspect_sentences=(seed_hits >> _HIT_QUERY_SHIFT).astype(np.int64),
        source_sentences=((seed_hits >> _HIT_SENTENCE_SHIFT) & _SENTENCE_MASK).astype(np.int64),
        scores=total_weights[is_seed],
    )


def _find_group_starts(sorted_values: np.ndarray) -> np.ndarray:
    """Return the index of the first occurrence of each distinct value."""
    is_first = np.ones(len(sorted_values), bool)
    np.not_equal(sorted_values[1:], sorted_values[:-1], out=is_first[1:])
    return np.flatnonzero(is_first)
