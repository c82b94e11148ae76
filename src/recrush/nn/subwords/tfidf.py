"""One dense vector of a text's embedding and its hashed tf-idf weights, for format 1 routers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.features.protocols import SentenceEncoder
from recrush.io.batch import iter_text_batches
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.nn.subwords.ngrams import BUCKET_COUNT, HashedNgrams
from recrush.serialization.serializable import Serializable
from recrush.utils.hashing import mix_hashes

TFIDF_DIMENSION = 1024
ORDER_WEIGHTS = (1.0, 0.7)  # of unigrams and bigrams; trigrams are unused
# The norm of the tf-idf part of the unit output vector.
TFIDF_NORM = 0.6
TFIDF_NORM_WITH_SENTENCE_ENCODER = 0.4


class _TermFrequencies(NamedTuple):
    """One entry for each distinct n-gram of each text."""

    text_indices: np.ndarray
    bucket_ids: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class SubwordTfidfEncoder(Serializable, tag="subword_tfidf_encoder"):
    """Concatenate a text's embedding with its tf-idf weights, hashed to `TFIDF_DIMENSION`."""

    text_encoder: SubwordEncoder
    bucket_ids: np.ndarray  # the n-grams that occur in several training texts
    document_frequencies: np.ndarray  # as fractions; the last one applies to every other n-gram

    @property
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The encoder that replaces the subword embeddings, if any."""
        return self.text_encoder.sentence_encoder

    @property
    def tfidf_norm(self) -> float:
        """The norm of the tf-idf part of each output vector."""
        return TFIDF_NORM_WITH_SENTENCE_ENCODER if self.sentence_encoder else TFIDF_NORM

    @cached_property
    def idf(self) -> np.ndarray:
        """The square root of each bucket's inverse document frequency, shape (BUCKET_COUNT,)."""
        frequencies = np.full(BUCKET_COUNT, self.document_frequencies[-1])
        frequencies[self.bucket_ids] = self.document_frequencies[:-1]
        return np.sqrt(-np.log(frequencies))

    def encode(self, texts: list[bytes]) -> np.ndarray:
        """Return a unit vector for each cleaned text, or NaN for an empty one."""
        return torch.cat([self._encode_batch(batch) for batch in iter_text_batches(texts)]).numpy()

    def _encode_batch(self, texts: list[bytes]) -> Tensor:
        features = self.text_encoder.encode(texts)
        text_indices, bucket_ids, weights = _compute_term_frequencies(features.ngrams)
        # The lowest bit of the hash is the sign, and the other bits select the dimension.
        hashes = mix_hashes(bucket_ids.astype(np.uint64) + np.uint64(1)) >> 32
        weights *= self.idf[bucket_ids] * np.where(hashes & 1, 1, -1)
        dimensions = ((hashes >> 1) % TFIDF_DIMENSION).astype(int)
        sums = np.bincount(
            text_indices * TFIDF_DIMENSION + dimensions, weights, len(texts) * TFIDF_DIMENSION
        )
        tfidf = functional.normalize(torch.from_numpy(sums).float().view(-1, TFIDF_DIMENSION))
        embedding_norm = (1 - self.tfidf_norm**2) ** 0.5
        vectors = torch.cat([features.vectors * embedding_norm, tfidf * self.tfidf_norm], 1)
        vectors[features.is_empty] = torch.nan
        return vectors


def _compute_term_frequencies(ngrams: HashedNgrams) -> _TermFrequencies:
    """Return the sublinear term frequencies, weighted by n-gram order."""
    token_text_indices = np.repeat(np.arange(len(ngrams.norms)), np.diff(ngrams.offsets))
    term_keys = []
    weights = []
    for order_bucket_ids, order_weight in zip(ngrams.bucket_ids, ORDER_WEIGHTS, strict=False):
        keys, counts = np.unique(
            token_text_indices * BUCKET_COUNT + order_bucket_ids, return_counts=True
        )
        term_keys.append(keys)
        weights.append(order_weight * (1 + np.log(counts)))
    text_indices, bucket_ids = np.divmod(np.concatenate(term_keys), BUCKET_COUNT)
    return _TermFrequencies(text_indices, bucket_ids, np.concatenate(weights))
