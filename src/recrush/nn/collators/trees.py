"""The collator that converts texts to trees with a fixed vector for each word."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.data.items import Texts
from recrush.features.neighbors import find_nearest_neighbors
from recrush.nn.collators.sequences import SequenceCollator, TokenSequences
from recrush.nn.collators.token_ids import SPECIAL_TOKEN_COUNT, sort_by_frequency
from recrush.nn.collators.tree_parser import ParseTree, parse_tree
from recrush.nn.collators.word_vectors import WordVectors
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.nn.subwords.words import (
    WordSequences,
    join_words,
    pack_words,
    split_words,
    unpack_words,
)


@dataclass(frozen=True, eq=False)
class EncodedTrees(TokenSequences):
    """Token sequences whose ids index `words` and `vectors`.

    Attributes:
        heights: The height of the gap after each token, or 0 throughout an unparsed text.
        words: The distinct words of the texts.
        vectors: The unit vector of each distinct word.
    """

    heights: Tensor
    words: list[str]
    vectors: Tensor


@dataclass(frozen=True)
class TreeCollator(SequenceCollator[Texts, EncodedTrees], tag="collator.trees"):
    """Builds batches of shape (chunk, word, dimension + 1).

    The channels hold the word's unit vector, and then 1 + the height of the gap after it, or 0 for
    padding. A word that `word_vectors` lacks gets a vector from its subwords.

    Attributes:
        dimension: Size of a word vector.
        length: Maximum number of words per chunk.
        arity: Maximum number of children in the training trees, or 0 if there were none.
        packed_words: The words that decoding can generate, most frequent first.
        word_vectors: The user's word vectors, if any.
        encoder: Stored so that loading verifies the checksum of the subword embeddings.
    """

    dimension: int
    length: int
    arity: int
    packed_words: np.ndarray
    word_vectors: WordVectors | None
    encoder: SubwordEncoder

    @classmethod
    def fit(
        cls,
        texts: list[str],
        dimension: int,
        length: int,
        max_size: int,
        word_vectors: WordVectors | None,
    ) -> Self:
        """Return a collator with the arity and the most frequent words of `texts`."""
        arity = max((tree.arity for tree in map(parse_tree, texts) if tree), default=0)
        counts = Counter(chain.from_iterable(_parse_text(text, arity).words for text in texts))
        words = sort_by_frequency(counts, counts)[: max_size - SPECIAL_TOKEN_COUNT]
        return cls(dimension, length, arity, pack_words(words), word_vectors, SubwordEncoder())

    @cached_property
    def words(self) -> list[str]:
        """The words that decoding can generate. The token id of `words[i]` is i + 1."""
        return unpack_words(self.packed_words)

    def encode_items(self, items: Texts) -> EncodedTrees:
        """Return the words, the word vectors and any parse trees of the texts."""
        trees = [_parse_text(text, self.arity) for text in items.texts]
        sequences = WordSequences.from_texts([tree.words for tree in trees])
        # `WordSequences` appends an end marker to each text.
        heights = np.fromiter(chain.from_iterable((*tree.heights, 0) for tree in trees), np.int32)
        offsets = torch.from_numpy(sequences.offsets)
        return EncodedTrees(
            token_ids=torch.from_numpy(sequences.word_ids),
            starts=offsets[:-1],
            lengths=offsets.diff() - 1,
            heights=torch.from_numpy(heights),
            words=list(sequences.word_to_id),
            vectors=self._embed_words(sequences),
        )

    def collate_chunks(self, dataset: EncodedTrees, indices: Tensor, offsets: Tensor) -> Tensor:
        """Return the chunks, shape (chunk, word, dimension + 1)."""
        positions, mask = self._locate_tokens(dataset, indices, offsets)
        has_next_word = mask.roll(-1, 1) * mask
        batch = torch.empty(*positions.shape, self.dimension + 1)
        batch[..., :-1] = functional.embedding(dataset.token_ids[positions] * mask, dataset.vectors)
        batch[..., -1] = mask + dataset.heights[positions] * has_next_word
        return batch

    def extract_token_ids(self, batch: Tensor) -> list[list[int]]:
        """Return the id of the nearest word to each nonzero vector in `batch`."""
        mask = batch.any(2).cpu()
        vectors = batch.detach().cpu()[mask].numpy()
        _, word_indices = find_nearest_neighbors(vectors, self._output_vectors.numpy(), 1)
        token_ids = torch.from_numpy(word_indices[:, 0] + 1)
        return [text_ids.tolist() for text_ids in token_ids.split(mask.sum(1).tolist())]

    def detokenize(self, token_ids: list[int]) -> str:
        """Return the text of these tokens."""
        return join_words([self.words[token_id - 1] for token_id in token_ids])

    def split_words(self, text: str) -> list[str]:
        """Return the leaves of a text or of a bracketed tree."""
        return _parse_text(text, self.arity).words

    @cached_property
    def _output_vectors(self) -> Tensor:
        return self._embed_words(WordSequences.from_texts([self.words]))[1:]

    def _embed_words(self, sequences: WordSequences) -> Tensor:
        """Return a unit vector for each distinct word, and zeros for the end marker."""
        vectors = self._resize_vectors(sequences.embeddings)
        if self.word_vectors:
            word_to_index = self.word_vectors.word_to_index
            indices = np.array([word_to_index.get(word, -1) for word in sequences.word_to_id])
            is_known = indices >= 0
            known_vectors = torch.from_numpy(self.word_vectors.embeddings[indices[is_known]])
            vectors[torch.from_numpy(is_known)] = self._resize_vectors(known_vectors.float())
        vectors[0] = 0
        return vectors

    def _resize_vectors(self, vectors: Tensor) -> Tensor:
        """Pad or truncate, and normalize. The first dimensions are the most informative."""
        resized = functional.pad(vectors, (0, self.dimension - vectors.shape[1]))
        return functional.normalize(resized)


def _parse_text(text: str, arity: int) -> ParseTree:
    """Return the lowercased tree of `text`. Plain text gets heights of 0."""
    tree = parse_tree(text, max(arity, 2), allow_single_word=arity > 0)
    if tree is not None:
        return tree._replace(words=[word.lower() for word in tree.words])
    words = split_words(text)
    return ParseTree(words, heights=[0] * len(words), arity=0)
