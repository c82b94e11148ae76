"""The features of words and texts that need no labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recrush.features.distances import normalize_rows
from recrush.features.protocols import SentenceEncoder
from recrush.features.text import pooling
from recrush.features.text.pooling import EMBEDDING_SIZE, SEMANTIC_SIZE, TOPIC_SIZE
from recrush.features.text.subword_table import SubwordTable, search_sorted, write_codes
from recrush.features.text.vocabulary import Words
from recrush.features.text.word_parts import NGRAM_BITS, WordParts
from recrush.serialization.serializable import Serializable
from recrush.utils.jit import jit

# The weight of an identifier that occurs in at most one training text, relative to other words.
RARE_IDENTIFIER_WEIGHT = 0.3
MAX_DOCUMENT_COUNT = np.iinfo(np.uint16).max


class WordFeatures(NamedTuple):
    """The features of distinct words. Arrays named `ngram_` follow `parts.ngram_buckets`."""

    parts: WordParts
    indices: np.ndarray  # into `TextFeaturizer.word_hashes`, or -1 for an unknown word
    document_counts: np.ndarray  # the number of training texts with each word
    values: np.ndarray  # each word's idf
    ngram_document_counts: np.ndarray
    ngram_values: np.ndarray  # each n-gram's idf
    embeddings: np.ndarray  # (word, EMBEDDING_SIZE)
    token_lengths: np.ndarray  # characters per token of the subword table, or 0


@dataclass(frozen=True, eq=False)
class TextFeaturizer(Serializable, tag="text_featurizer"):
    """Document frequencies and word embeddings. Words and n-grams are stored only as hashes.

    Attributes:
        text_count: The number of training texts.
        effective_length: The number of words that a longer text is scaled to.
        word_hashes: The words of those texts, ascending.
        word_document_counts: The number of texts with each word.
        ngram_buckets: The buckets of the character n-grams of those words.
        ngram_document_counts: The sum of `word_document_counts` over each bucket's words.
        embedded_hashes: The words that have an embedding from the corpus, ascending.
        corpus_embeddings: The trailing dimensions of those words' embeddings: all of them without
            a `subword_table`, and otherwise the topic dimensions.
        center: The mean embedding of the training texts.
        subword_table: The source of the semantic dimensions, if it was available and applicable.
        was_table_unavailable: Whether the fit would have used a table, but could not load one.
        ignored_punctuation: The characters to remove from each text.
        idf_exponent: The power of the inverse document frequency that weights a term.
        sentence_encoder: A model whose vector replaces the semantic dimensions.
        sentence_center: The mean of its vectors.
    """

    text_count: int
    effective_length: int
    word_hashes: np.ndarray
    word_document_counts: np.ndarray
    ngram_buckets: np.ndarray
    ngram_document_counts: np.ndarray
    embedded_hashes: np.ndarray
    corpus_embeddings: np.ndarray
    center: np.ndarray
    subword_table: SubwordTable | None = None
    was_table_unavailable: bool = False
    ignored_punctuation: str = ""
    idf_exponent: float = 1.0
    sentence_encoder: SentenceEncoder | None = None
    sentence_center: np.ndarray | None = None

    def __post_init__(self) -> None:
        """Check the shapes, because the kernels do not check their indices."""
        table = self.subword_table
        corpus_size = TOPIC_SIZE if table else EMBEDDING_SIZE
        if (
            min(self.effective_length, self.text_count) < 1
            or self.center.shape != (EMBEDDING_SIZE,)
            or self.word_hashes.shape != self.word_document_counts.shape
            or self.ngram_buckets.shape != self.ngram_document_counts.shape
            or self.corpus_embeddings.shape != (len(self.embedded_hashes), corpus_size)
            or (table and table.codes.shape[1] != SEMANTIC_SIZE)
        ):
            raise ValueError("the arrays of its text features have inconsistent shapes")

    @property
    def semantic_size(self) -> int:
        """The number of dimensions in a text's semantic embedding."""
        if self.sentence_encoder is None:
            return SEMANTIC_SIZE
        return np.asarray(self.sentence_center).size

    def describe_words(self, words: Words) -> WordFeatures:
        """Return the features of `words`, known or not."""
        parts = WordParts.from_words(words)
        if self.subword_table:
            table_embeddings, token_lengths = self.subword_table.embed_words(words)
        else:
            table_embeddings = np.empty((len(words.hashes), 0), np.float32)
            token_lengths = np.zeros(len(words.hashes))
        frequency_features = _look_up_frequencies(
            words.hashes,
            parts.is_identifier,
            parts.ngram_offsets,
            parts.ngram_buckets,
            self.word_hashes,
            self.word_document_counts,
            self._document_counts_by_bucket,
            self._idf_by_document_count,
        )
        embeddings = _join_embeddings(
            words.hashes,
            parts.is_identifier,
            table_embeddings,
            self.embedded_hashes,
            self._float_corpus_embeddings,
        )
        return WordFeatures(parts, *frequency_features, embeddings, token_lengths)

    def compute_term_values(self, document_counts: np.ndarray) -> np.ndarray:
        """Return the weights of the words or n-grams with `document_counts`."""
        return compute_idf(document_counts, self.text_count) ** np.float32(self.idf_exponent)

    def describe_limitations(self) -> list[str]:
        """Return a line for the summary if the fit lacked the pretrained table."""
        if not self.was_table_unavailable:
            return []
        return ["Fitted without pretrained embeddings, which could not be downloaded."]

    def replace_semantic_embeddings(
        self, embeddings: np.ndarray, texts: Sequence[bytes]
    ) -> np.ndarray:
        """Return the `embeddings` of `texts`, with the vectors of any `sentence_encoder`."""
        if self.sentence_encoder is None:
            return embeddings
        vectors = normalize_rows(self.sentence_encoder.embed(texts) - self.sentence_center)
        return np.hstack([vectors, embeddings[:, SEMANTIC_SIZE:]])

    @cached_property
    def _idf_by_document_count(self) -> np.ndarray:
        return self.compute_term_values(np.arange(min(self.text_count, MAX_DOCUMENT_COUNT) + 1))

    @cached_property
    def _float_corpus_embeddings(self) -> np.ndarray:
        return self.corpus_embeddings.astype(np.float32)

    @cached_property
    def _document_counts_by_bucket(self) -> np.ndarray:
        counts = np.zeros(1 << NGRAM_BITS, np.uint16)
        counts[self.ngram_buckets] = self.ngram_document_counts
        return counts


def compute_idf(document_counts: np.ndarray, text_count: int) -> np.ndarray:
    """Return inverse document frequencies.

    A term of one training text has that of an unknown term, so a held-out text gets the features
    that it would get as a new text.
    """
    counts = np.maximum(document_counts, 1, dtype=np.float32)
    return 1 + np.log(np.float32(text_count + 1) / counts)


def build_word_rows(features: WordFeatures) -> np.ndarray:
    """Return the rows that `pool_terms` reads, with scores and votes of 0."""
    rows = np.zeros((len(features.values), pooling.ROW_BYTES), np.int8)
    _write_word_rows(
        features.values,
        features.parts.ngram_offsets,
        features.ngram_values,
        features.embeddings,
        rows,
        rows.view(np.float32),
    )
    return rows


def remove_punctuation(texts: Sequence[bytes], punctuation: str) -> Sequence[bytes]:
    """Return cleaned `texts` as they would be typed without the ASCII `punctuation`."""
    if not punctuation:
        return texts
    # Without punctuation, people type "don't" as "dont", but "a,b" as "a b".
    to_spaces = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))
    deleted = b"'" if "'" in punctuation else b""
    return [text.translate(to_spaces, deleted) for text in texts]


@jit
def find_index(sorted_hashes: np.ndarray, word_hash: np.uint64) -> np.int64 | int:
    """Return the index of `word_hash` in `sorted_hashes`, or -1."""
    index = search_sorted(sorted_hashes, word_hash)
    return np.int64(index) if len(sorted_hashes) and sorted_hashes[index] == word_hash else -1


@jit
def _look_up_frequencies(
    hashes: np.ndarray,
    is_identifier: np.ndarray,
    ngram_offsets: np.ndarray,
    ngram_buckets: np.ndarray,
    known_hashes: np.ndarray,
    known_counts: np.ndarray,
    counts_by_bucket: np.ndarray,
    idf_by_count: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the fields of `WordFeatures` from `indices` to `ngram_values`."""
    indices = np.empty(len(hashes), np.int64)
    counts = np.empty(len(hashes), np.int32)
    values = np.empty(len(hashes), np.float32)
    ngram_counts = np.empty(len(ngram_buckets), np.uint16)
    ngram_values = np.empty(len(ngram_buckets), np.float32)
    max_count = len(idf_by_count) - 1
    for word in range(len(hashes)):
        indices[word] = find_index(known_hashes, hashes[word])
        counts[word] = max(known_counts[indices[word]], 0) if indices[word] >= 0 else 0
        is_rare_identifier = is_identifier[word] and counts[word] < 2
        weight = np.float32(RARE_IDENTIFIER_WEIGHT if is_rare_identifier else 1)
        values[word] = weight * idf_by_count[min(counts[word], max_count)]
        for ngram in range(ngram_offsets[word], ngram_offsets[word + 1]):
            ngram_counts[ngram] = counts_by_bucket[ngram_buckets[ngram]]
            ngram_values[ngram] = weight * idf_by_count[min(ngram_counts[ngram], max_count)]
    return indices, counts, values, ngram_counts, ngram_values


@jit
def _join_embeddings(
    hashes: np.ndarray,
    is_identifier: np.ndarray,
    table_embeddings: np.ndarray,
    embedded_hashes: np.ndarray,
    corpus_embeddings: np.ndarray,
) -> np.ndarray:
    """Return each word's embedding from the table, followed by that from the corpus."""
    embeddings = np.zeros((len(hashes), EMBEDDING_SIZE), np.float32)
    table_size = table_embeddings.shape[1]
    for word in range(len(hashes)):
        if not is_identifier[word]:
            for dimension in range(table_size):
                embeddings[word, dimension] = table_embeddings[word, dimension]
        index = find_index(embedded_hashes, hashes[word])
        if index >= 0:
            for dimension in range(corpus_embeddings.shape[1]):
                embeddings[word, table_size + dimension] = corpus_embeddings[index, dimension]
    return embeddings


@jit
def _write_word_rows(
    word_values: np.ndarray,
    ngram_offsets: np.ndarray,
    ngram_values: np.ndarray,
    embeddings: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
) -> None:
    scales = write_codes(embeddings, codes)
    for word in range(len(word_values)):
        squared_norm = 0.0
        for ngram in range(ngram_offsets[word], ngram_offsets[word + 1]):
            squared_norm += ngram_values[ngram] ** 2
        values[word, pooling.WORD_NORM] = word_values[word]
        values[word, pooling.NGRAM_NORM] = np.sqrt(squared_norm)
        values[word, pooling.EMBEDDING_SCALE] = scales[word]
