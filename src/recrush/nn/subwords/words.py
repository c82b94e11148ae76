"""Word-level tokenization, and embeddings for an open vocabulary of words."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.data.text_cleaning import ANSI_COLOR_PATTERN, UNSPACED_SCRIPT_RANGES
from recrush.nn.subwords.tokenizer import get_subword_tokenizer

END_WORD = ""  # follows the last word of a text, and has id 0 in every `WordSequences`
MAX_WORD_LENGTH = 100  # a longer sequence of letters counts as several words
# \w does not match combining marks.
_COMBINING_MARK_RANGES = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
# Contractions are split as in GloVe: "do" and "n't", "it" and "'s".
_CONTRACTION = r"n't\b|'(?:s|m|d|re|ve|ll)\b"
_LETTER = rf"(?:[^\W{UNSPACED_SCRIPT_RANGES}]|[{_COMBINING_MARK_RANGES}])"

_NEGATION_PATTERN = re.compile(r"n't\b")
_WORD_PATTERN = re.compile(rf"{_CONTRACTION}|{_LETTER}{{1,{MAX_WORD_LENGTH}}}|\S")
_ASCII_WORD_PATTERN = re.compile(rf"{_CONTRACTION}|\w{{1,{MAX_WORD_LENGTH}}}|\S")
_EXTRA_SPACE_PATTERN = re.compile(
    rf" (?=[.,;:!?%)\]”]|{_CONTRACTION})|(?<=[(\[$“]) |"
    rf"(?<=\d [.,:]) (?=\d)|(?<=[{UNSPACED_SCRIPT_RANGES}]) (?=[{UNSPACED_SCRIPT_RANGES}])"
)
_INVISIBLE_PATTERN = re.compile("[\0-\x08\x0e-\x1b\x7f\xad\u200b\u2060\ufeff]")


def split_words(text: str) -> list[str]:
    """Return the words and punctuation marks of `text`, in lower case."""
    if not text.isprintable():
        text = _INVISIBLE_PATTERN.sub("", ANSI_COLOR_PATTERN.sub("", text))
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.encode(errors="ignore").decode())
    text = _NEGATION_PATTERN.sub(" n't", text.lower().replace("’", "'"))
    pattern = _ASCII_WORD_PATTERN if text.isascii() else _WORD_PATTERN
    return pattern.findall(text)


def join_words(words: Sequence[str]) -> str:
    """Join `words` with conventional spacing. `split_words` returns the same words."""
    return _EXTRA_SPACE_PATTERN.sub("", " ".join(words))


def pack_words(words: Sequence[str]) -> np.ndarray:
    """Encode `words`, which contain no line breaks, as one byte array that can be saved."""
    return np.frombuffer("\n".join(words).encode(errors="surrogatepass"), np.uint8)


def unpack_words(packed_words: np.ndarray) -> list[str]:
    """Decode the result of `pack_words`."""
    return packed_words.tobytes().decode(errors="surrogatepass").split("\n")


@dataclass(frozen=True)
class WordSequences:
    """Texts as sequences of word ids. The ids are local to one instance."""

    word_to_id: dict[str, int]
    word_ids: np.ndarray  # the concatenated texts, each followed by END_WORD
    offsets: np.ndarray  # text i is word_ids[offsets[i]:offsets[i + 1]]

    @classmethod
    def from_texts(cls, texts: Sequence[Sequence[str]]) -> Self:
        """Number the words of tokenized `texts` in order of first occurrence."""
        word_to_id = {END_WORD: 0}
        words = chain.from_iterable((*text, END_WORD) for text in texts)
        word_ids = [word_to_id.setdefault(word, len(word_to_id)) for word in words]
        offsets = np.cumsum([0, *(len(text) + 1 for text in texts)])
        return cls(word_to_id, np.array(word_ids, np.int64), offsets)

    @cached_property
    def embeddings(self) -> Tensor:
        """The sum of each word's token embeddings. Informative words have larger norms."""
        tokenizer = get_subword_tokenizer()
        words = [word.replace("_", " ").encode() for word in self.word_to_id]
        token_ids, offsets = tokenizer.tokenize(words)
        return _sum_embeddings(tokenizer.embeddings, token_ids.astype(np.int64), offsets).float()

    def compute_mean_embeddings(self) -> Tensor:
        """Return each text's mean word embedding at unit length, shape (text, dimension)."""
        return pool_word_embeddings(self.embeddings, self.word_ids, self.offsets)


def pool_word_embeddings(embeddings: Tensor, word_ids: np.ndarray, offsets: np.ndarray) -> Tensor:
    """Return the mean embedding of each segment of `word_ids`, at unit length."""
    return functional.normalize(_sum_embeddings(embeddings, word_ids, offsets))


def _sum_embeddings(embeddings: Tensor, ids: np.ndarray, offsets: np.ndarray) -> Tensor:
    starts = torch.from_numpy(offsets[:-1])
    return functional.embedding_bag(torch.from_numpy(ids), embeddings, starts, mode="sum")
