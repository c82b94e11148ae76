"""Sentence segmentation."""

import re
from itertools import accumulate, pairwise

import sentencex

# sentencex would treat everything inside quotes or brackets as one sentence, and would end a
# sentence at a line break.
_MASKED_CHARACTERS = "\"'()[]{}<>`«»‹›„“”‚‘’「」『』《》\r\n"
# sentencex assumes that whitespace before a period is one byte long, and panics if it is not.
_WIDE_SPACE_PATTERN = re.compile(r"[^\S\0-\x7f]\.")


def find_sentence_ends(text: str) -> list[int]:
    """Return the offset after each sentence, including its trailing whitespace."""
    for character in _MASKED_CHARACTERS:
        text = text.replace(character, " ")
    if not text.isascii():
        text = _WIDE_SPACE_PATTERN.sub(" .", text)
    sentences = sentencex.segment("en", text.encode(errors="replace").decode())
    return list(accumulate(map(len, sentences)))


def split_sentences(text: str) -> list[str]:
    """Return the sentences of `text`, each with its trailing whitespace."""
    return [text[start:end] for start, end in pairwise([0, *find_sentence_ends(text)])]
