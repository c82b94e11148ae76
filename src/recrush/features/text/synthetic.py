"""Synthetic negatives, which teach a network to reject kinds of text that it never saw."""

import re
from collections.abc import Sequence

import numpy as np

from recrush.features.text.corpus_features import PretrainedTable

MAX_WORD_COUNT = 40
MAX_TEMPLATE_BYTES = 400
ZIPF_OFFSET = 300
FUNCTION_WORD_COUNT = 200  # the leading whole words of a table
MAX_FUNCTION_WORD_BYTES = 2  # any word up to this length is one too
RANDOM_STRING_COUNT = 5000
RANDOM_STRING_LENGTHS = (3, 10)
TOKEN_PATTERN = re.compile(rb"[0-9a-z\x80-\xff]+|\S")


def generate_random_texts(
    templates: Sequence[bytes], table: PretrainedTable | None, rng: np.random.Generator
) -> list[bytes]:
    """Return the start of each cleaned template, with its content words replaced at random.

    The function words and the punctuation remain, because texts on other topics share them. The
    replacements are words of `table`, or else random strings.
    """
    if table is None:
        function_words = set()
        words = _generate_random_strings(rng)
    else:
        words = [token.encode() for token in table.tokens if token.isalpha() and len(token) > 1]
        function_words = set(words[:FUNCTION_WORD_COUNT])
        words = words[FUNCTION_WORD_COUNT:]
    weights = 1 / (np.arange(len(words)) + ZIPF_OFFSET)
    shape = (len(templates), MAX_WORD_COUNT)
    word_indices = rng.choice(len(words), shape, p=weights / weights.sum()).tolist()
    texts = []
    for template, indices in zip(templates, word_indices, strict=True):
        tokens = TOKEN_PATTERN.findall(template[:MAX_TEMPLATE_BYTES])
        replaced = [
            token
            if token in function_words
            or (len(token) <= MAX_FUNCTION_WORD_BYTES and token.isascii())
            else words[index]
            for token, index in zip(tokens, indices, strict=False)
        ]
        if replaced == tokens[:MAX_WORD_COUNT]:
            replaced = [words[index] for index in indices[: len(tokens)]]
        texts.append(b" ".join(replaced))
    return texts


def _generate_random_strings(rng: np.random.Generator) -> list[bytes]:
    lengths = rng.integers(*RANDOM_STRING_LENGTHS, RANDOM_STRING_COUNT)
    shape = (RANDOM_STRING_COUNT, lengths.max())
    letters = rng.integers(ord("a"), ord("z") + 1, shape, np.uint8)
    return [row[:length].tobytes() for row, length in zip(letters, lengths, strict=True)]
