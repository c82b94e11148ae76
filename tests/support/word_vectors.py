"""Random word vectors for the vocabulary of the synthetic corpus."""

import numpy as np

from tests.support.corpus import LINKS, OPENINGS, SUBJECTS

WORDS = sorted(set(" ".join([*SUBJECTS.values(), *OPENINGS, *LINKS]).split()))
WORD_VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 8)).round(2)
GLOVE_TEXT = "".join(
    f"{word} {' '.join(map(str, vector))}\n"
    for word, vector in zip(WORDS, WORD_VECTORS, strict=True)
)
