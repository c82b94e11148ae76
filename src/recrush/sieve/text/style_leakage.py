"""Features of style that separate all labeled texts from all unlabeled ones.

Positives are often typed or exported elsewhere than the corpus: with a question mark at the end, or
"Customer:" at the start. A model would learn that style, and match nothing in the corpus.
"""

import math
import string
from collections import Counter, defaultdict
from functools import cached_property
from itertools import chain, cycle
from statistics import fmean

from recrush.features.text.characters import SEPARATORS
from recrush.sieve.fit_result import MIN_POSITIVE_COUNT

MIN_COMMON_PUNCTUATION_RATE = 0.25
TERMINATORS = ".?!"  # of sentences; they leak together, even if each one is infrequent
MAX_AFFIX_WORDS = 200
AFFIX_SAMPLE_SIZE = 2000
PUNCTUATION = string.punctuation.encode()
# A template is a set of affixes that nearly every text of one set has, and few of the other set.
MIN_TEMPLATE_RATE = 0.9
MIN_TEMPLATE_COUNT = 5
MAX_TEMPLATE_RATE_IN_UNLABELED = 0.002
MAX_TEMPLATE_RATE_IN_LABELED = 0.1
MIN_VARIANT_RATE = 0.04  # of one affix among several
# An optional affix, such as a greeting, is in only some of the labeled texts.
MIN_DISTINCT_NEIGHBOR_COUNT = 3
MAX_NEIGHBOR_RATE = 0.6  # with a more frequent next word, the affix is part of a longer phrase
MIN_RATE_RATIO = 4  # to its rate in the unlabeled texts
MIN_BOUNDARY_LOG_ODDS = 0.3
ABSENT_RATE_RATIO = 100
MIN_BOUNDARY_LOG_ODDS_IF_ABSENT = -0.2
MIN_ESTABLISHED_RATE = 0.4  # if this many texts have a likely affix, the unlikely ones count too
MAX_NESTED_AFFIX_COUNT = 3

type _Words = list[bytes]


def find_leaking_punctuation(positives: list[bytes], unlabeled: list[bytes]) -> str:
    """Return the punctuation that is common in one set and almost absent from the other."""
    leaking = ""
    for character, code in zip(string.punctuation, string.punctuation.encode(), strict=True):
        positive_rate = sum([code in text for text in positives]) / len(positives)
        unlabeled_rate = sum([code in text for text in unlabeled]) / len(unlabeled)
        if _is_leaking(positive_rate, unlabeled_rate):
            leaking += character
    if _is_leaking(*map(_compute_terminator_rate, (positives, unlabeled))):
        leaking = "".join(sorted({*leaking, *TERMINATORS}))
    ignored_bytes = leaking.encode() + SEPARATORS
    remaining_count = sum([bool(text.strip(ignored_bytes)) for text in positives])
    # Positives that mostly consist of that punctuation have nothing else to be recognized by.
    return leaking if remaining_count >= max(len(positives) / 2, MIN_POSITIVE_COUNT) else ""


def _is_leaking(positive_rate: float, unlabeled_rate: float) -> bool:
    # Positives can be rare, so their punctuation may legitimately be rare in the corpus.
    return max(positive_rate, unlabeled_rate) > MIN_COMMON_PUNCTUATION_RATE and (
        unlabeled_rate < positive_rate / 100 or positive_rate < unlabeled_rate / 10
    )


def _compute_terminator_rate(texts: list[bytes]) -> float:
    return fmean(chr(text[-1]) in TERMINATORS for text in texts)


def match_affixes(labeled: list[bytes], unlabeled: list[bytes]) -> list[bytes]:
    """Replace the prefixes and suffixes of the `labeled` texts with those of `unlabeled`."""
    if not labeled:
        return labeled
    sample = unlabeled[:AFFIX_SAMPLE_SIZE]
    with_prefixes = _match_prefixes(
        [text.split(b" ", MAX_AFFIX_WORDS) for text in labeled],
        [text.split(b" ", MAX_AFFIX_WORDS) for text in sample],
    )
    # A suffix is a prefix of the reversed words.
    with_suffixes = _match_prefixes(
        [b" ".join(words).rsplit(b" ", MAX_AFFIX_WORDS)[::-1] for words in with_prefixes],
        [text.rsplit(b" ", MAX_AFFIX_WORDS)[::-1] for text in sample],
    )
    return [b" ".join(reversed(words)) for words in with_suffixes]


def _match_prefixes(labeled: list[_Words], unlabeled: list[_Words]) -> list[_Words]:
    template = _extend_prefix([], labeled, MIN_TEMPLATE_COUNT)
    if template and _compute_rate([template], unlabeled) < MAX_TEMPLATE_RATE_IN_UNLABELED:
        labeled = _remove_prefixes([template], labeled)

    variants = _find_frequent_prefixes(unlabeled)
    if (
        _compute_rate(variants, unlabeled) >= MIN_TEMPLATE_RATE
        and _compute_rate(variants, labeled) < MAX_TEMPLATE_RATE_IN_LABELED
    ):
        prefixes = filter(None, (_select_prefix(variants, words) for words in unlabeled))
        # With a prefix, a text of only punctuation would no longer resemble its kind.
        return [
            prefix + words if any(map(_normalize, words)) else words
            for prefix, words in zip(cycle(prefixes), labeled)
        ]

    boundary_model = _BoundaryModel(unlabeled)
    for _ in range(MAX_NESTED_AFFIX_COUNT):
        prefixes_to_remove = _find_optional_prefixes(labeled, unlabeled, boundary_model)
        if not prefixes_to_remove:
            break
        labeled = _remove_prefixes(prefixes_to_remove, labeled)
    return labeled


class _BoundaryModel:
    """How typical each word is of the start of an unlabeled text."""

    def __init__(self, texts: list[_Words]) -> None:
        self._texts = texts

    @cached_property
    def _counts(self) -> tuple[Counter[bytes], Counter[bytes]]:
        first_counts = Counter(_normalize(words[0]) for words in self._texts)
        total_counts: Counter[bytes] = Counter()
        for word, count in Counter(chain.from_iterable(self._texts)).items():
            total_counts[_normalize(word)] += count
        return first_counts, total_counts

    def compute_log_odds(self, word: bytes) -> float:
        """Return the log ratio of observed to expected starts with `word`; 0 if it is unknown."""
        first_counts, total_counts = self._counts
        expected_count = total_counts[word] * len(self._texts) / total_counts.total()
        return math.log((first_counts[word] + 0.5) / (expected_count + 0.5))


def _find_optional_prefixes(
    labeled: list[_Words], unlabeled: list[_Words], boundary_model: _BoundaryModel
) -> list[_Words]:
    """Return prefixes that are rare in `unlabeled`, and are followed by what starts a text there.

    The second condition tells "hello," from "book a flight", which is also rare if positives are.
    """
    rare_prefixes = []
    likely_prefixes = []
    for prefix in _find_frequent_prefixes(labeled):
        texts = [words for words in labeled if _select_prefix([prefix], words)]
        neighbor_counts = Counter(_normalize(words[len(prefix)]) for words in texts)
        unlabeled_rate = _compute_rate([prefix], unlabeled) + 0.5 / len(unlabeled)
        rate_ratio = len(texts) / len(labeled) / unlabeled_rate
        if (
            rate_ratio < MIN_RATE_RATIO
            or len(neighbor_counts) < MIN_DISTINCT_NEIGHBOR_COUNT
            or max(neighbor_counts.values()) > MAX_NEIGHBOR_RATE * len(texts)
        ):
            continue
        rare_prefixes.append(prefix)
        log_odds = fmean(map(boundary_model.compute_log_odds, neighbor_counts.elements()))
        is_absent = rate_ratio >= ABSENT_RATE_RATIO
        if log_odds > (MIN_BOUNDARY_LOG_ODDS_IF_ABSENT if is_absent else MIN_BOUNDARY_LOG_ODDS):
            likely_prefixes.append(prefix)
    is_established = _compute_rate(likely_prefixes, labeled) >= MIN_ESTABLISHED_RATE
    return rare_prefixes if is_established else likely_prefixes


def _find_frequent_prefixes(texts: list[_Words]) -> list[_Words]:
    """Return the longest common prefix of the texts with each frequent first word."""
    texts_by_first_word = defaultdict(list)
    for words in texts:
        if len(words) > 1:
            texts_by_first_word[_normalize(words[0])].append(words)
    min_count = max(MIN_VARIANT_RATE * len(texts), MIN_DISTINCT_NEIGHBOR_COUNT)
    return [
        _extend_prefix(group[0][:1], group, MIN_DISTINCT_NEIGHBOR_COUNT)
        for group in texts_by_first_word.values()
        if len(group) >= min_count
    ]


def _extend_prefix(prefix: _Words, texts: list[_Words], min_count: float) -> _Words:
    """Append the words that `MIN_TEMPLATE_RATE` of the texts have next, and do not end with."""
    min_count = max(MIN_TEMPLATE_RATE * len(texts), min_count)
    while True:
        position = len(prefix)
        texts = [words for words in texts if len(words) > position + 1]
        if len(texts) < min_count:
            return prefix
        [(word, count)] = Counter(_normalize(words[position]) for words in texts).most_common(1)
        if count < min_count:
            return prefix
        texts = [words for words in texts if _normalize(words[position]) == word]
        prefix = [*prefix, texts[0][position]]


def _select_prefix(prefixes: list[_Words], words: _Words) -> _Words:
    """Return the first of `prefixes` that `words` start with and continue, or an empty list."""
    for prefix in prefixes:
        pairs = zip(prefix, words, strict=False)
        if len(words) > len(prefix) and all(_normalize(a) == _normalize(b) for a, b in pairs):
            return prefix
    return []


def _remove_prefixes(prefixes: list[_Words], texts: list[_Words]) -> list[_Words]:
    """Remove each text's prefix, and the comma that separates a suffix from the word before it."""
    results = []
    for words in texts:
        if length := len(_select_prefix(prefixes, words)):
            words = [words[length].removesuffix(b",") or words[length], *words[length + 1 :]]
        results.append(words)
    return results


def _compute_rate(prefixes: list[_Words], texts: list[_Words]) -> float:
    first_words = {_normalize(prefix[0]) for prefix in prefixes}
    candidates = [words for words in texts if _normalize(words[0]) in first_words]
    return sum(bool(_select_prefix(prefixes, words)) for words in candidates) / len(texts)


def _normalize(word: bytes) -> bytes:
    return word.strip(PUNCTUATION)
