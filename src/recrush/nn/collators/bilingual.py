"""The collator for two languages, with a vocabulary each and shared character n-grams."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from recrush.data.items import Pairs, Texts
from recrush.data.text_cleaning import HTML_TAG_PATTERN
from recrush.errors import RecrushError
from recrush.features.ragged import expand_ranges
from recrush.nn.collators.base import ChunkBatch
from recrush.nn.collators.character_ngrams import hash_character_ngrams
from recrush.nn.collators.sequences import SequenceCollator, TokenSequences
from recrush.nn.collators.token_ids import UNKNOWN_ID, WordVocabulary, truncate_at_end_token
from recrush.nn.subwords.words import WordSequences, split_words

LANGUAGE_INDICES = (0, 1)
MAX_NGRAM_COUNT = 50_000
MAX_LISTED_WORD_COUNT = 100_000  # per language, including input-only words
# A prior of this many neutral n-grams keeps the language score of a short text near 0.
LANGUAGE_PRIOR_NGRAM_COUNT = 20
BUCKET_BITS = 21
_ASCII_PUNCTUATION = (
    dict.fromkeys("“”„«»", '"') | dict.fromkeys("‐–—", "-") | dict.fromkeys("‘‚", "'")
)
_TYPOGRAPHIC_PUNCTUATION_PATTERN = re.compile(f"[{''.join(_ASCII_PUNCTUATION)}]")


@dataclass(frozen=True, eq=False)
class EncodedBitext(TokenSequences):
    """Texts or pairs. A token id is 2 * the index of a distinct word + its language index.

    For pairs, `starts` and `lengths` have the shape (pair, language).

    Attributes:
        vocabulary_ids: For each token id, the word's id in its language's vocabulary.
        ngram_ids: The concatenated n-grams of the distinct words.
        ngram_offsets: The range of each distinct word in `ngram_ids`, shape (word + 1,).
        language_scores: The result of `compute_language_scores` for each text given to
            `encode_items`. For pairs, the first column's texts come before the second's.
    """

    vocabulary_ids: Tensor
    ngram_ids: np.ndarray
    ngram_offsets: np.ndarray
    language_scores: np.ndarray

    @property
    def is_paired(self) -> bool:
        """Whether each item is a pair of translations."""
        return self.lengths.ndim == 2


class BilingualBatch(NamedTuple):
    """A batch of texts. For pairs, all first-language texts come before their translations."""

    word_indices: Tensor  # (token,), the concatenated texts as indices of the distinct words
    lengths: Tensor  # (text,)
    vocabulary_ids: Tensor  # (distinct word,)
    word_languages: Tensor  # (distinct word,)
    ngram_ids: Tensor  # (n-gram,), the concatenated n-grams of the distinct words
    ngram_counts: Tensor  # (distinct word,)

    def to(self, device: torch.device) -> BilingualBatch:
        """Return the batch on `device`."""
        return BilingualBatch(*(tensor.to(device) for tensor in self))

    def get_text_languages(self) -> Tensor:
        """Return the language index of each text."""
        last_positions = self.lengths.cumsum(0) - 1
        return self.word_languages[self.word_indices[last_positions]]


class _TokenizedTexts(NamedTuple):
    words: WordSequences
    ngram_ids: np.ndarray  # the concatenated known n-grams of the distinct words
    ngram_offsets: np.ndarray  # (distinct word + 1,)


@dataclass(frozen=True)
class BilingualCollator(SequenceCollator[Texts | Pairs, EncodedBitext], tag="collator.bilingual"):
    """Converts texts or pairs of translations to a `BilingualBatch`.

    Attributes:
        languages: The names of the two languages.
        vocabularies: The vocabulary of each language.
        ngram_hashes: The hashes of the known character n-grams, most frequent first.
        ngram_log_odds: For each n-gram, the log-odds of the second language.
        length: Maximum number of words per chunk.
        language_index: The language of single texts, or None to detect it for each text.
    """

    languages: list[str]
    vocabularies: list[WordVocabulary]
    ngram_hashes: np.ndarray
    ngram_log_odds: np.ndarray
    length: int
    language_index: int | None = None

    @classmethod
    def fit(cls, pairs: Pairs, max_size: int, length: int) -> Self:
        """Return a collator for `pairs`.

        Words beyond the `max_size` most frequent ones are input-only, encoded by their n-grams.
        """
        columns = [[_normalize_text(text) for text in column] for column in pairs.columns]
        vocabularies = []
        for texts in columns:
            listed_count = max(max_size, MAX_LISTED_WORD_COUNT)
            vocabulary = WordVocabulary.fit(texts, "words", listed_count, length)
            input_only_count = max(0, vocabulary.vocabulary_size - max_size)
            vocabularies.append(replace(vocabulary, input_only_count=input_only_count))

        hashes, counts = _count_ngrams(columns)
        top = np.argsort(-counts.sum(0), kind="stable")[:MAX_NGRAM_COUNT]
        smoothed_counts = counts[:, top] + 1  # (language, n-gram)
        probabilities = smoothed_counts / smoothed_counts.sum(1, keepdims=True)
        log_odds = np.log(probabilities[1] / probabilities[0]).astype(np.float32)
        return cls(list(pairs.names), vocabularies, hashes[top], log_odds, length)

    def with_language(self, language_index: int) -> Self:
        """Return a copy that treats single texts as this language."""
        collator = replace(self, language_index=language_index)
        vars(collator)["_ngram_buckets"] = self._ngram_buckets  # shares the cached property
        return collator

    def get_language_index(self) -> int:
        """Return `language_index`, or raise `RecrushError` if it is not set."""
        if self.language_index is None:
            names = " or ".join(self.languages)
            raise RecrushError(f"A language is required. Pass language= or --language: {names}.")
        return self.language_index

    def split_words(self, text: str) -> list[str]:
        """Return the words of `text` after normalization."""
        return split_words(_normalize_text(text))

    def compute_language_scores(self, texts: list[str]) -> np.ndarray:
        """Return each text's smoothed mean n-gram log-odds. Above 0 means the second language."""
        return self._score_languages(self._tokenize_texts(texts))

    def encode_items(self, items: Texts | Pairs) -> EncodedBitext:
        """Return the dataset. A pair with one empty text has the length 0 in both languages."""
        is_paired = isinstance(items, Pairs)
        texts = [*items.columns[0], *items.columns[1]] if isinstance(items, Pairs) else items.texts
        tokenized = self._tokenize_texts(texts)
        words = tokenized.words
        language_scores = self._score_languages(tokenized)
        text_languages: np.ndarray
        if is_paired:
            text_languages = np.arange(2).repeat(len(items))
        elif self.language_index is None:
            text_languages = language_scores > 0
        else:
            text_languages = np.full(len(texts), self.language_index)
        token_ids = 2 * words.word_ids + text_languages.repeat(np.diff(words.offsets))

        vocabulary_ids = np.column_stack(
            [vocabulary.get_token_ids(words.word_to_id) for vocabulary in self.vocabularies]
        )  # (distinct word, language)
        vocabulary_ids[vocabulary_ids >= self._vocabulary_sizes] = UNKNOWN_ID

        starts = torch.from_numpy(words.offsets[:-1])
        lengths = torch.tensor(words.offsets).diff() - 1  # without the end marker
        if is_paired:
            starts = starts.view(2, -1).T
            lengths = lengths.view(2, -1).T
            lengths = lengths * lengths.all(1, keepdim=True)
        return EncodedBitext(
            token_ids=torch.from_numpy(token_ids),
            starts=starts,
            lengths=lengths,
            vocabulary_ids=torch.from_numpy(vocabulary_ids.ravel()),
            ngram_ids=tokenized.ngram_ids,
            ngram_offsets=tokenized.ngram_offsets,
            language_scores=language_scores,
        )

    def count_tokens(self, dataset: EncodedBitext, indices: np.ndarray) -> Tensor:
        """Return the unigram counts of the pairs at `indices`, shape (language, vocabulary)."""
        starts = dataset.starts[indices].flatten().numpy()
        _, positions = expand_ranges(starts, starts + dataset.lengths[indices].flatten().numpy())
        token_ids = dataset.token_ids[positions]
        vocabulary_size = max(self._vocabulary_sizes)
        flat_indices = token_ids % 2 * vocabulary_size + dataset.vocabulary_ids[token_ids]
        return flat_indices.bincount(minlength=2 * vocabulary_size).view(2, -1).float()

    def get_item_lengths(self, dataset: EncodedBitext) -> np.ndarray:
        """Return the word counts. A pair is at most one chunk: training uses only its start."""
        lengths = dataset.lengths.numpy()
        return lengths[:, 0].clip(max=self.length) if dataset.is_paired else lengths

    def sample_batch(self, dataset: EncodedBitext, indices: Tensor) -> BilingualBatch:
        """Return a random chunk of each text, or the first chunks of each pair."""
        if not dataset.is_paired:
            return super().sample_batch(dataset, indices)
        text_indices = torch.cat([2 * indices, 2 * indices + 1])
        offsets = torch.zeros_like(text_indices)
        return self.collate_chunks(flatten_pairs(dataset), text_indices, offsets)

    def iter_chunk_batches(
        self, dataset: EncodedBitext, indices: np.ndarray, batch_size: int
    ) -> Iterator[ChunkBatch]:
        """Yield all chunks. The chunks of both texts of a pair belong to the pair."""
        if not dataset.is_paired:
            yield from super().iter_chunk_batches(dataset, indices, batch_size)
            return
        text_indices = np.append(2 * indices, 2 * indices + 1)
        for chunks in super().iter_chunk_batches(flatten_pairs(dataset), text_indices, batch_size):
            yield chunks._replace(item_indices=chunks.item_indices // 2)

    def collate_chunks(
        self, dataset: EncodedBitext, indices: Tensor, offsets: Tensor
    ) -> BilingualBatch:
        """Return the chunks, with the n-grams of each distinct word stored once."""
        positions, mask = self._locate_tokens(dataset, indices, offsets)
        distinct_ids, word_indices = np.unique(
            dataset.token_ids[positions[mask]].numpy(), return_inverse=True
        )
        ngram_starts = dataset.ngram_offsets[distinct_ids // 2]
        ngram_ends = dataset.ngram_offsets[distinct_ids // 2 + 1]
        _, ngram_positions = expand_ranges(ngram_starts, ngram_ends)
        return BilingualBatch(
            word_indices=torch.from_numpy(word_indices),
            lengths=mask.sum(1),
            vocabulary_ids=dataset.vocabulary_ids[distinct_ids],
            word_languages=torch.from_numpy(distinct_ids % 2),
            ngram_ids=torch.from_numpy(dataset.ngram_ids[ngram_positions]),
            ngram_counts=torch.from_numpy(ngram_ends - ngram_starts),
        )

    def extract_token_ids(self, batch: Tensor) -> list[list[int]]:
        """Return the selected language's word ids from a batch of shape (text, language, word)."""
        language = self.get_language_index()
        max_id = self._vocabulary_sizes[language] - 1
        return truncate_at_end_token(batch[:, language].clamp(max=max_id))

    def detokenize(self, token_ids: list[int]) -> str:
        """Return the text of these words of the selected language."""
        return self.vocabularies[self.get_language_index()].detokenize(token_ids)

    @property
    def _vocabulary_sizes(self) -> list[int]:
        return [vocabulary.vocabulary_size for vocabulary in self.vocabularies]

    @cached_property
    def _ngram_buckets(self) -> np.ndarray:
        """A hash table of n-gram ids. Of two colliding n-grams, the rarer one is never found."""
        buckets = np.zeros(1 << BUCKET_BITS, np.int32)
        bucket_ids, first_indices = np.unique(
            self.ngram_hashes >> (64 - BUCKET_BITS), return_index=True
        )
        buckets[bucket_ids] = first_indices
        return buckets

    def _tokenize_texts(self, texts: list[str]) -> _TokenizedTexts:
        words = WordSequences.from_texts([self.split_words(text) for text in texts])
        hashes, word_ids = hash_character_ngrams(list(words.word_to_id))
        ngram_ids = self._ngram_buckets[(hashes >> (64 - BUCKET_BITS)).view(np.int64)]
        # Word 0 is the end marker.
        is_known = (self.ngram_hashes[ngram_ids] == hashes) & (word_ids > 0)
        counts = np.bincount(word_ids[is_known], minlength=len(words.word_to_id))
        offsets = np.append(0, counts.cumsum())
        return _TokenizedTexts(words, ngram_ids[is_known].astype(np.int64), offsets)

    def _score_languages(self, tokenized: _TokenizedTexts) -> np.ndarray:
        words, ngram_ids, ngram_offsets = tokenized
        prefix_sums = np.append(0, self.ngram_log_odds[ngram_ids].cumsum(dtype=float))
        word_log_odds = np.diff(prefix_sums[ngram_offsets])
        word_ngram_counts = np.diff(ngram_offsets)
        text_starts = words.offsets[:-1]
        text_log_odds = np.add.reduceat(word_log_odds[words.word_ids], text_starts)
        text_ngram_counts = np.add.reduceat(word_ngram_counts[words.word_ids], text_starts)
        return text_log_odds / (text_ngram_counts + LANGUAGE_PRIOR_NGRAM_COUNT)


def flatten_pairs(dataset: EncodedBitext) -> EncodedBitext:
    """Return the pairs as single texts, each directly before its translation."""
    return replace(dataset, starts=dataset.starts.flatten(), lengths=dataset.lengths.flatten())


def _count_ngrams(columns: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct n-gram hashes, and their counts, shape (language, n-gram)."""
    words = WordSequences.from_texts([split_words(text) for texts in columns for text in texts])
    hashes, word_ids = hash_character_ngrams(list(words.word_to_id))
    distinct_hashes, ngram_ids = np.unique(hashes, return_inverse=True)
    counts = []
    for tokens in np.split(words.word_ids, [words.offsets[len(columns[0])]]):
        word_counts = np.bincount(tokens, minlength=len(words.word_to_id))
        word_counts[0] = 0  # the end marker
        counts.append(np.bincount(ngram_ids, word_counts[word_ids]))
    return distinct_hashes, np.array(counts)


def _normalize_text(text: str) -> str:
    """Remove HTML tags, and replace typographic quotation marks and dashes by ASCII ones."""
    if "<" in text:
        text = HTML_TAG_PATTERN.sub(" ", text)
    if text.isascii():
        return text
    return _TYPOGRAPHIC_PUNCTUATION_PATTERN.sub(lambda match: _ASCII_PUNCTUATION[match[0]], text)
