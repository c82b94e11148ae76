"""The collator that converts texts to tf-idf vectors."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.data.items import Texts
from recrush.errors import RecrushError
from recrush.features.ragged import expand_ranges
from recrush.nn.collators.base import InvertibleCollator
from recrush.nn.collators.sequences import TokenSequences
from recrush.nn.collators.token_ids import build_token_sequences, sort_by_frequency
from recrush.nn.subwords.words import pack_words, split_words, unpack_words

VECTOR_NORM = 8.0
MAX_DOCUMENT_FREQUENCY = 0.5  # a word in a larger fraction of the texts is uninformative
DECODED_WORD_COUNT = 10


@dataclass(frozen=True)
class BagOfWordsCollator(InvertibleCollator[Texts, TokenSequences], tag="collator.bag_of_words"):
    """Converts texts to sublinear tf-idf vectors, and word scores to the top-scoring words.

    Attributes:
        packed_words: The vocabulary, most frequent first.
        idf: The inverse document frequency of each word.
    """

    packed_words: np.ndarray
    idf: np.ndarray

    @classmethod
    def fit(cls, texts: Texts, max_size: int) -> Self:
        """Return a collator for the `max_size` most frequent informative words of `texts`."""
        document_counts = Counter(chain.from_iterable(map(set, _iter_alphabetic_words(texts))))
        max_count = MAX_DOCUMENT_FREQUENCY * len(texts)
        informative = [word for word, count in document_counts.items() if 1 < count <= max_count]
        words = sort_by_frequency(informative or document_counts, document_counts)[:max_size]
        if not words:
            raise RecrushError(
                f"The {len(texts):,} texts contain no words. A bag-of-words autoencoder requires "
                "words that start with a letter."
            )
        idf = np.log((len(texts) + 1) / np.array([document_counts[word] for word in words]))
        return cls(pack_words(words), idf.astype(np.float32))

    @cached_property
    def words(self) -> list[str]:
        """The word of each id."""
        return unpack_words(self.packed_words)

    def encode_items(self, items: Texts) -> TokenSequences:
        """Return the ids of each text's in-vocabulary words."""
        word_to_id = self._word_to_id
        return build_token_sequences(
            [
                [word_to_id[word] for word in words if word in word_to_id]
                for words in _iter_alphabetic_words(items)
            ]
        )

    def get_valid_mask(self, dataset: TokenSequences) -> np.ndarray:
        """Return whether each text has an in-vocabulary word."""
        return dataset.lengths.numpy() > 0

    def decode_batch(self, batch: Tensor) -> list[str]:
        """Return the top-scoring words of each row, best first."""
        top_ids = batch.topk(min(DECODED_WORD_COUNT, batch.shape[1])).indices.tolist()
        return [" ".join(self.words[word_id] for word_id in row) for row in top_ids]

    def _collate_items(self, dataset: TokenSequences, indices: Tensor) -> Tensor:
        """Return the tf-idf vectors, shape (text, vocabulary)."""
        vocabulary_size = len(self.idf)
        starts = dataset.starts[indices].numpy()
        ends = starts + dataset.lengths[indices].numpy()
        row_indices, positions = map(torch.from_numpy, expand_ranges(starts, ends))
        flat_indices = row_indices * vocabulary_size + dataset.token_ids[positions]
        counts = flat_indices.bincount(minlength=len(indices) * vocabulary_size).float()
        weights = counts.view(-1, vocabulary_size).log1p_() * torch.tensor(self.idf)
        return functional.normalize(weights) * VECTOR_NORM

    @cached_property
    def _word_to_id(self) -> dict[str, int]:
        return {word: word_id for word_id, word in enumerate(self.words)}


def _iter_alphabetic_words(texts: Texts) -> Iterator[list[str]]:
    """Yield the words of each text that start with a letter."""
    for text in texts.cleaned:
        yield [word for word in split_words(text.decode()) if word[0].isalpha()]
