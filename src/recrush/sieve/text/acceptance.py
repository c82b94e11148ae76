"""The rules by which a text is gibberish or in another script, fitted on the positives."""

import numpy as np
from scipy.sparse import csr_array

from recrush.features.text.characters import Script
from recrush.features.text.featurizer import WordFeatures
from recrush.features.text.readability import (
    compute_readability,
    tabulate_script_votes,
)

MAX_MIN_READABILITY = 0.25
READABILITY_QUANTILE = 0.01
READABILITY_FACTOR = 0.5


def fit_min_readability(positives: csr_array, words: WordFeatures) -> float:
    """Return a readability far below that of nearly all `positives`, given as term frequencies."""
    holdout_readability, masses = compute_readability(words, min_document_count=2)
    totals = positives @ masses  # 0 for a text of only ignored punctuation
    means = (positives @ (masses * holdout_readability))[totals > 0] / totals[totals > 0]
    lowest = np.quantile(means, READABILITY_QUANTILE, method="lower")
    return min(READABILITY_FACTOR * float(lowest), MAX_MIN_READABILITY)


def count_scripts(positives: csr_array, words: WordFeatures) -> dict[Script, int]:
    """Return the scripts that hold the majority in some `positives`, and in how many."""
    masses = compute_readability(words).masses
    counts = {}
    for script in Script:
        votes = masses * tabulate_script_votes([script], 0.5)[words.parts.script_indices]
        counts[script] = int((positives @ votes < 0).sum())
    return {script: count for script, count in counts.items() if count}
