"""Symmetric features of what two sentences share: n-grams, similar words, numbers and names."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import log1p

import numpy as np
from torch.nn import functional

from recrush.data.items import Pairs
from recrush.data.text_cleaning import ANSI_COLOR_PATTERN
from recrush.nn.collators.tree_parser import parse_tree
from recrush.nn.subwords.words import WordSequences, join_words, split_words

NEGATION_WORDS = frozenset({"not", "n't", "no", "never", "nor", "without"})
WORD_NGRAM_ORDERS = (1, 2, 3, 4)
CHARACTER_NGRAM_ORDERS = (1, 2, 3, 5)
# A word is unmatched if its best cosine similarity in the other sentence is below a threshold.
MATCH_THRESHOLDS = np.array([[0.3], [0.5], [0.7], [0.99]])  # (threshold, 1)
GAP_THRESHOLD = 0.6
NUMBER_PATTERN = re.compile(r"\d+(?:[.,]\d+)*")
# A candidate name: a word after the first one that does not start with a digit or with a-z.
NAME_PATTERN = re.compile(r"(?<=\s)[^\W\da-z]\w+")
# Saved models contain these prefixes, in the names of their binary features.
SHARED_WORD_PREFIX = "="
UNSHARED_WORD_PREFIX = "/"


@dataclass(frozen=True, slots=True)
class Sentence:
    """A tokenized sentence.

    Attributes:
        text: The sentence on one line.
        tokens: Its distinct tokens, including punctuation.
        words: Its tokens in order, without punctuation unless it has nothing else.
        vectors: The unit vector of each of `words`, shape (word, dimension).
        weights: The norm of each word's embedding, which reflects its importance.
    """

    text: str
    tokens: set[str]
    words: tuple[str, ...]
    vectors: np.ndarray
    weights: np.ndarray


def extract_sentence(text: str) -> str:
    """Return the words of a parse tree, or any other text with its whitespace normalized."""
    tree = parse_tree(text)
    if tree:
        return join_words(tree.words)
    return " ".join(ANSI_COLOR_PATTERN.sub("", text).split())


def compute_overlap_features(pairs: Pairs) -> tuple[np.ndarray, list[list[str]]]:
    """Return each pair's dense features, and one indicator per word: shared or unshared."""
    rows = []
    indicators = []
    for first, second in _iter_sentence_pairs(pairs):
        first_has_negation = not NEGATION_WORDS.isdisjoint(first.tokens)
        second_has_negation = not NEGATION_WORDS.isdisjoint(second.tokens)
        rows.append(
            [
                *_compute_ngram_features(first.words, second.words),
                *_compute_length_features(first.words, second.words),
                *_compute_embedding_features(first, second),
                *_compute_number_features(first, second),
                *_compute_name_features(first, second),
                first_has_negation != second_has_negation,
            ]
        )
        shared = [SHARED_WORD_PREFIX + token for token in first.tokens & second.tokens]
        unshared = [UNSHARED_WORD_PREFIX + token for token in first.tokens ^ second.tokens]
        indicators.append(shared + unshared)
    return np.array(rows, np.float32), indicators


def compute_lcs_length(first: Sequence[str], second: Sequence[str]) -> int:
    """Return the length of the longest common subsequence.

    This is the bit-parallel algorithm: one integer holds a row of the dynamic programming table.
    """
    position_masks: dict[str, int] = {}
    for index, word in enumerate(first):
        position_masks[word] = position_masks.get(word, 0) | 1 << index
    full_mask = (1 << len(first)) - 1
    row = full_mask
    for word in second:
        matches = row & position_masks.get(word, 0)
        row = ((row + matches) | (row - matches)) & full_mask
    return len(first) - row.bit_count()


def _iter_sentence_pairs(pairs: Pairs) -> Iterator[tuple[Sentence, Sentence]]:
    """Tokenize all sentences, and embed each distinct word once."""
    texts = [extract_sentence(text) for column in pairs.columns for text in column]
    text_tokens = [split_words(text) for text in texts]
    text_words = [
        [token for token in tokens if token[-1].isalnum()] or tokens for tokens in text_tokens
    ]
    sequences = WordSequences.from_texts(text_words)
    weights = sequences.embeddings.norm(dim=1).numpy()
    vectors = functional.normalize(sequences.embeddings).numpy()
    text_word_ids = np.split(sequences.word_ids, sequences.offsets[1:-1])

    def create_sentence(index: int) -> Sentence:
        word_ids = text_word_ids[index][:-1]  # Without the end-of-text word.
        return Sentence(
            text=texts[index],
            tokens=set(text_tokens[index]),
            words=tuple(text_words[index]),
            vectors=vectors[word_ids],
            weights=weights[word_ids],
        )

    for index in range(len(pairs)):
        yield create_sentence(index), create_sentence(len(pairs) + index)


def _compute_ngram_features(first: tuple[str, ...], second: tuple[str, ...]) -> Iterator[float]:
    for order in WORD_NGRAM_ORDERS:
        yield from _compute_ngram_overlap(first, second, order)
    first_text = " ".join(first)
    second_text = " ".join(second)
    for order in CHARACTER_NGRAM_ORDERS:
        yield from _compute_ngram_overlap(first_text, second_text, order)


def _compute_ngram_overlap(first: Sequence[str], second: Sequence[str], order: int) -> list[float]:
    """Return the fraction of each sequence's n-grams that the other has, in ascending order."""
    first_counts = _count_ngrams(first, order)
    second_counts = _count_ngrams(second, order)
    shared_ngrams = first_counts.keys() & second_counts.keys()
    shared_count = sum([min(first_counts[ngram], second_counts[ngram]) for ngram in shared_ngrams])
    return sorted((shared_count / first_counts.total(), shared_count / second_counts.total()))


def _count_ngrams(sequence: Sequence[str], order: int) -> Counter[Sequence[str]]:
    """Count n-grams. A sequence that is shorter than `order` counts as a single one."""
    ngrams = [sequence[start : start + order] for start in range(len(sequence) - order + 1)]
    return Counter(ngrams or [sequence])


def _compute_length_features(first: Sequence[str], second: Sequence[str]) -> list[float]:
    min_length, max_length = sorted((len(first), len(second)))
    lcs_length = compute_lcs_length(first, second)
    return [
        lcs_length / min_length,
        lcs_length / max_length,
        log1p(min_length),
        log1p(max_length),
        log1p(max_length - min_length),
    ]


def _compute_embedding_features(first: Sentence, second: Sentence) -> list[float]:
    """Compare the words one by one, and the sums of their embeddings."""
    similarities = first.vectors @ second.vectors.T  # (first word, second word)
    match_summaries = [
        _summarize_word_matches(similarities.max(1), first.weights),
        _summarize_word_matches(similarities.max(0), second.weights),
    ]
    first_sum = first.weights @ first.vectors
    second_sum = second.weights @ second.vectors
    norm_product = ((first_sum @ first_sum) * (second_sum @ second_sum)) ** 0.5
    cosine = first_sum @ second_sum / max(norm_product, 1e-9)
    distance = np.linalg.norm(first_sum - second_sum)
    # Sorting over the two sentences makes the result symmetric.
    return [*np.sort(match_summaries, 0).ravel(), cosine, log1p(distance)]


def _summarize_word_matches(best_similarities: np.ndarray, weights: np.ndarray) -> list[float]:
    """Return weighted mean similarities, unmatched weights, and the longest unmatched span."""
    means = [
        best_similarities @ weights**power / (weights**power).sum().clip(1e-9)
        for power in (0, 1, 2)
    ]
    unmatched_weights = (best_similarities < MATCH_THRESHOLDS) @ weights
    spans = groupby(best_similarities < GAP_THRESHOLD)
    longest_gap = max((len(list(span)) for is_unmatched, span in spans if is_unmatched), default=0)
    return [*means, *np.log1p(unmatched_weights / 10), log1p(longest_gap)]


def _compute_number_features(first: Sentence, second: Sentence) -> list[float]:
    first_numbers = set(NUMBER_PATTERN.findall(first.text))
    second_numbers = set(NUMBER_PATTERN.findall(second.text))
    are_equal = first_numbers == second_numbers
    is_proper_subset = first_numbers < second_numbers or second_numbers < first_numbers
    counts = _compute_log_counts(
        first_numbers - second_numbers,
        second_numbers - first_numbers,
        first_numbers & second_numbers,
    )
    return [are_equal, are_equal and bool(first_numbers), is_proper_subset, *counts]


def _compute_name_features(first: Sentence, second: Sentence) -> list[float]:
    first_names = _find_names(first.text)
    second_names = _find_names(second.text)
    # A name is not missing if the other sentence has it in lower case, or as its first word.
    return _compute_log_counts(
        first_names - second.tokens, second_names - first.tokens, first_names & second_names
    )


def _find_names(text: str) -> set[str]:
    return {word.lower() for word in NAME_PATTERN.findall(text) if word[0].isupper()}


def _compute_log_counts(
    only_first: set[str], only_second: set[str], shared: set[str]
) -> list[float]:
    counts = [*sorted((len(only_first), len(only_second))), len(shared)]
    return [log1p(count) for count in counts]
