"""The subword encoder: cleaned texts to embeddings and hashed n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.errors import RecrushError
from recrush.features.protocols import SentenceEncoder
from recrush.features.ragged import sum_segments
from recrush.io.batch import iter_text_batches
from recrush.nn.subwords.ngrams import HashedNgrams
from recrush.nn.subwords.pooling import mean_pool
from recrush.nn.subwords.tokenizer import get_subword_tokenizer
from recrush.serialization.serializable import Serializable


@dataclass(frozen=True)
class SubwordFeatures:
    """The features of a batch of texts."""

    vectors: Tensor  # (text, dimension), unit length
    ngrams: HashedNgrams
    keys: np.ndarray  # (text,), uint64; equal for texts with the same content
    is_empty: np.ndarray  # (text,); True for a text without tokens


@dataclass(frozen=True)
class SubwordEncoder(Serializable, tag="subword_encoder"):
    """Encode each cleaned text as a unit embedding and hashed n-grams.

    The embedding is the mean of the token embeddings, or else comes from `sentence_encoder`.
    """

    sentence_encoder: SentenceEncoder | None = None
    ignored_punctuation: str = ""
    tokenizer_checksum: str = field(default_factory=lambda: get_subword_tokenizer().checksum)

    def __post_init__(self) -> None:
        """Check that the installed token embeddings are those of the saved model."""
        if self.tokenizer_checksum != get_subword_tokenizer().checksum:
            raise RecrushError(
                "The token embeddings of the installed wordllama differ from those that this "
                "model was fitted with. Run: pip install --force-reinstall 'wordllama==0.4.*'"
            )

    def encode(self, texts: Sequence[bytes], embedded_count: int | None = None) -> SubwordFeatures:
        """Return the features of cleaned `texts`.

        Args:
            texts: Cleaned texts.
            embedded_count: Number of leading texts that need an embedding. A sentence encoder is
                slow, so the others then get zeros. By default, all texts need one.
        """
        tokenizer = get_subword_tokenizer()
        texts = self._remove_ignored_punctuation(texts)
        token_ids, offsets = tokenizer.tokenize(texts)
        token_counts = np.diff(offsets)
        means = mean_pool(tokenizer.embeddings, torch.from_numpy(token_ids.view(np.int32)), offsets)
        mean_norms = means.norm(dim=1).clamp_(min=1e-6)
        vectors = means.div_(mean_norms[:, None])
        if self.sentence_encoder:
            vectors = torch.from_numpy(self.sentence_encoder.embed(texts[:embedded_count]))
            vectors = functional.pad(vectors, (0, 0, 0, len(texts) - len(vectors)))
        # Like the norm of a tf-idf vector, the norm of the summed embeddings grows as the square
        # root of the number of new words, but it needs no count of each text's distinct tokens.
        sum_norms = (mean_norms.numpy() * np.maximum(token_counts, 1)).astype(np.float32)
        return SubwordFeatures(
            vectors=vectors,
            ngrams=HashedNgrams.from_token_ids(token_ids, offsets, sum_norms),
            keys=_compute_mean_id_keys(token_ids, offsets),
            is_empty=token_counts == 0,
        )

    def embed(self, texts: Sequence[bytes]) -> Tensor:
        """Return `encode(texts).vectors`, computed in batches."""
        return torch.cat([self.encode(batch).vectors for batch in iter_text_batches(texts)])

    def compute_keys(self, texts: Sequence[bytes]) -> np.ndarray:
        """Return `encode(texts).keys`, without computing the other features."""
        texts = self._remove_ignored_punctuation(texts)
        return _compute_mean_id_keys(*get_subword_tokenizer().tokenize(texts))

    def _remove_ignored_punctuation(self, texts: Sequence[bytes]) -> Sequence[bytes]:
        if not self.ignored_punctuation:
            return texts
        # Without punctuation, people type "don't" as "dont", but "a,b" as "a b".
        punctuation = self.ignored_punctuation.encode()
        to_spaces = bytes.maketrans(punctuation, b" " * len(punctuation))
        deleted = b"'" if b"'" in punctuation else b""
        return [text.translate(to_spaces, deleted) for text in texts]


def _compute_mean_id_keys(token_ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the bits of each text's mean token id, which repeating the text does not change."""
    means = sum_segments(token_ids, offsets, np.uint64) / np.maximum(np.diff(offsets), 1)
    return means.view(np.uint64)
