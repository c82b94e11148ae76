"""Each word's evidence that its text is gibberish, or is written in another script."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recrush.features.text.characters import NO_SCRIPT, Script
from recrush.features.text.featurizer import WordFeatures
from recrush.utils.jit import jit

# Characters per subword token: random letters have about 2, and real words 4 or more.
RANDOM_TOKEN_LENGTH = 2.5
READABLE_TOKEN_LENGTH = 4
KNOWN_NGRAM_EXPONENT = 2  # a random n-gram often shares its bucket with a known one
MAX_WORD_MASS = 8
NON_WORD_MASS = 0.25  # of punctuation, a number or an identifier
FOREIGN_FRACTION = 0.7  # of a text's letters, above which it is in another script


class WordReadability(NamedTuple):
    """How much each word looks like a real one, from 0 to 1, and its weight in a text's mean."""

    scores: np.ndarray
    masses: np.ndarray


def compute_readability(words: WordFeatures, min_document_count: int = 1) -> WordReadability:
    """Return the readability of `words`.

    Args:
        words: The words.
        min_document_count: The number of training texts in which a term must occur to be known.
            For the words of a training text, 2 leaves that text out.
    """
    parts = words.parts
    return WordReadability(
        *_compute_readability(
            parts.ngram_offsets,
            words.ngram_document_counts,
            words.token_lengths,
            parts.lengths,
            parts.script_indices,
            parts.is_identifier,
            min_document_count,
        )
    )


def tabulate_script_votes(
    scripts: Sequence[Script], foreign_fraction: float = FOREIGN_FRACTION
) -> np.ndarray:
    """Return the vote of a word of mass 1, by script index.

    The votes of a text sum above 0 if over `foreign_fraction` of it is outside `scripts`.
    """
    return np.array([*((script not in scripts) - foreign_fraction for script in Script), 0])


@jit
def _compute_readability(
    ngram_offsets: np.ndarray,
    ngram_document_counts: np.ndarray,
    token_lengths: np.ndarray,
    lengths: np.ndarray,
    script_indices: np.ndarray,
    is_identifier: np.ndarray,
    min_document_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    scores = np.empty(len(lengths), np.float64)
    masses = np.empty(len(lengths), np.float64)
    for word in range(len(lengths)):
        if script_indices[word] == NO_SCRIPT or is_identifier[word]:
            scores[word], masses[word] = 0, NON_WORD_MASS
            continue
        known_count = 0
        for ngram in range(ngram_offsets[word], ngram_offsets[word + 1]):
            known_count += ngram_document_counts[ngram] >= min_document_count
        known_fraction = known_count / (ngram_offsets[word + 1] - ngram_offsets[word])
        token_score = (token_lengths[word] - RANDOM_TOKEN_LENGTH) / (
            READABLE_TOKEN_LENGTH - RANDOM_TOKEN_LENGTH
        )
        is_token = token_lengths[word] == lengths[word] > 1
        scores[word] = max(
            known_fraction**KNOWN_NGRAM_EXPONENT, 1 if is_token else min(token_score, 1)
        )
        masses[word] = min(lengths[word], MAX_WORD_MASS)
    return scores, masses
