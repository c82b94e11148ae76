"""Collators that convert texts to token ids, and back."""

import re
import unicodedata
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from recrush.data.items import Texts
from recrush.nn.collators.sequences import SequenceCollator, TokenSequences
from recrush.nn.subwords.words import join_words, pack_words, split_words, unpack_words

if TYPE_CHECKING:
    import tokenizers

END_ID = 0  # also the padding
UNKNOWN_ID = 1
SPECIAL_TOKEN_COUNT = 2
UNKNOWN_WORD = "<unk>"
UNKNOWN_CHARACTER = "?"
# In a corpus with more tokens than this, a word that occurs once is unknown.
LARGE_CORPUS_TOKEN_COUNT = 20_000
_WHITESPACE_PATTERN = re.compile(r"\s+")

type TokenizerName = Literal["words", "spaces", "characters"]


class _Tokenizer(NamedTuple):
    split: Callable[[str], list[str]]
    join: Callable[[Sequence[str]], str]


def _split_characters(text: str) -> list[str]:
    normalized = unicodedata.normalize("NFKC", text).lower()
    return list(_WHITESPACE_PATTERN.sub(" ", normalized).strip())


# The keys are the values of the `tokens` setting.
TOKENIZERS: dict[TokenizerName, _Tokenizer] = {
    "words": _Tokenizer(split_words, join_words),
    "spaces": _Tokenizer(str.split, " ".join),
    "characters": _Tokenizer(_split_characters, "".join),
}


class TokenIdCollator(SequenceCollator[Texts, TokenSequences]):
    """A collator whose batches hold token ids, shape (chunk, sequence), padded with `END_ID`."""

    @property
    @abstractmethod
    def vocabulary_size(self) -> int:
        """The number of token ids that a network can generate."""

    @abstractmethod
    def tokenize(self, texts: list[str]) -> list[list[int]]:
        """Return the token ids of each text."""

    def with_length(self, length: int) -> Self:
        """Return a copy with another chunk length. Every subclass is a dataclass."""
        return replace(self, length=length)  # type: ignore[type-var]

    def encode_items(self, items: Texts) -> TokenSequences:
        """Return the token ids of the texts."""
        return build_token_sequences(self.tokenize(items.texts))

    def count_tokens(self, dataset: TokenSequences, indices: np.ndarray) -> Tensor:
        """Return the unigram counts of the texts at `indices`, with one end token per text.

        `dataset` must be a full result of `encode_items`, not a subset of one.
        """
        is_selected = torch.from_numpy(np.isin(np.arange(len(dataset)), indices))
        token_ids = dataset.token_ids[:-1][is_selected.repeat_interleave(dataset.lengths)]
        counts = self._mask_input_only(token_ids).bincount(minlength=self.vocabulary_size).float()
        counts[END_ID] = len(indices)
        return counts

    def sample_batch(self, dataset: TokenSequences, indices: Tensor) -> Tensor:
        """Return a random chunk of each text. Input-only tokens are unknown in training."""
        return self._mask_input_only(super().sample_batch(dataset, indices))

    def collate_chunks(self, dataset: TokenSequences, indices: Tensor, offsets: Tensor) -> Tensor:
        """Return the token ids of the chunks, shape (chunk, sequence)."""
        positions, mask = self._locate_tokens(dataset, indices, offsets)
        return dataset.token_ids[positions] * mask

    def extract_token_ids(self, batch: Tensor) -> list[list[int]]:
        """Return the token ids before each row's first `END_ID`."""
        return truncate_at_end_token(batch)

    def _mask_input_only(self, token_ids: Tensor) -> Tensor:
        return token_ids.where(token_ids < self.vocabulary_size, UNKNOWN_ID)


@dataclass(frozen=True)
class WordVocabulary(TokenIdCollator, tag="collator.words"):
    """A vocabulary of words or characters that is built from the training texts.

    Attributes:
        tokenizer_name: How texts are split into tokens.
        packed_words: The tokens with ids from `SPECIAL_TOKEN_COUNT` on, most frequent first.
        length: Maximum number of tokens per chunk.
        input_only_count: Number of tokens at the end of the vocabulary that are encoded through
            external vectors and never generated.
    """

    tokenizer_name: TokenizerName
    packed_words: np.ndarray
    length: int
    input_only_count: int = 0

    @classmethod
    def fit(
        cls, texts: list[str], tokenizer_name: TokenizerName, max_size: int, length: int
    ) -> Self:
        """Return a vocabulary of at most `max_size` tokens, including the special ones."""
        counts = Counter(chain.from_iterable(map(TOKENIZERS[tokenizer_name].split, texts)))
        drops_singletons = counts.total() > LARGE_CORPUS_TOKEN_COUNT and tokenizer_name != "spaces"
        min_count = 2 if drops_singletons else 1
        del counts[UNKNOWN_WORD]
        words = sort_by_frequency((word for word in counts if counts[word] >= min_count), counts)
        return cls(tokenizer_name, pack_words(words[: max_size - SPECIAL_TOKEN_COUNT]), length)

    @cached_property
    def words(self) -> list[str]:
        """The token of each id."""
        unknown = UNKNOWN_CHARACTER if self.tokenizer_name == "characters" else UNKNOWN_WORD
        return ["", unknown, *unpack_words(self.packed_words)]

    @property
    def vocabulary_size(self) -> int:
        """The number of token ids that a network can generate."""
        return len(self.words) - self.input_only_count

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        """Return the token ids of each text."""
        split = TOKENIZERS[self.tokenizer_name].split
        return [self.get_token_ids(split(text)) for text in texts]

    def get_token_ids(self, words: Iterable[str]) -> list[int]:
        """Return the id of each word, or `UNKNOWN_ID`."""
        get_id = self._word_to_id.get
        return [get_id(word, UNKNOWN_ID) for word in words]

    def detokenize(self, token_ids: list[int]) -> str:
        """Return the text of these tokens."""
        words = [self.words[token_id] for token_id in token_ids]
        return TOKENIZERS[self.tokenizer_name].join(words)

    @cached_property
    def _word_to_id(self) -> dict[str, int]:
        words = self.words[SPECIAL_TOKEN_COUNT:]
        return {word: token_id for token_id, word in enumerate(words, SPECIAL_TOKEN_COUNT)}


@dataclass(frozen=True)
class SubwordCollator(TokenIdCollator, tag="collator.subwords"):
    """The tokenizer of a pretrained encoder, with its ids shifted by `SPECIAL_TOKEN_COUNT`.

    Attributes:
        tokenizer_json: The serialized tokenizer, as UTF-8 bytes.
        length: Maximum number of tokens per chunk.
    """

    tokenizer_json: np.ndarray
    length: int

    @property
    def vocabulary_size(self) -> int:
        """The number of token ids that a network can generate."""
        return self._tokenizer.get_vocab_size() + SPECIAL_TOKEN_COUNT

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        """Return the token ids of each text. Lone surrogates are dropped."""
        valid_texts = [text.encode(errors="ignore").decode() for text in texts]
        encodings = self._tokenizer.encode_batch_fast(valid_texts, add_special_tokens=False)
        return [
            [subword_id + SPECIAL_TOKEN_COUNT for subword_id in encoding.ids]
            for encoding in encodings
        ]

    def detokenize(self, token_ids: list[int]) -> str:
        """Return the text of these tokens, without the special ones."""
        subword_ids = [token_id - SPECIAL_TOKEN_COUNT for token_id in token_ids]
        return self._tokenizer.decode([subword_id for subword_id in subword_ids if subword_id >= 0])

    @cached_property
    def _tokenizer(self) -> tokenizers.Tokenizer:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(self.tokenizer_json.tobytes())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer


def sort_by_frequency(words: Iterable[str], counts: Counter[str]) -> list[str]:
    """Return `words` by descending count, with ties in code point order."""
    return sorted(words, key=lambda word: (-counts[word], word))


def build_token_sequences(texts: Sequence[Sequence[int]]) -> TokenSequences:
    """Concatenate the token ids of `texts`. A final `END_ID` keeps the tensor non-empty."""
    lengths = torch.tensor([len(token_ids) for token_ids in texts], dtype=torch.int64)
    token_ids = np.fromiter(chain(chain.from_iterable(texts), [END_ID]), np.int64)
    return TokenSequences(torch.from_numpy(token_ids), lengths.cumsum(0) - lengths, lengths)


def truncate_at_end_token(batch: Tensor) -> list[list[int]]:
    """Return each row of `batch` up to its first `END_ID`."""
    return [row[: row.index(END_ID)] if END_ID in row else row for row in batch.tolist()]
