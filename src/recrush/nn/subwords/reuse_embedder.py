"""The default sentence vectors of a format 1 reuse index."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.nn.subwords.pooling import mean_pool
from recrush.nn.subwords.tokenizer import get_subword_tokenizer
from recrush.serialization.serializable import Serializable

DIMENSION = 128


@dataclass(frozen=True)
class SubwordReuseEmbedder(Serializable, tag="reuse_subword_embedder"):
    """Embeds a sentence as the mean of the leading dimensions of its subword embeddings.

    Attributes:
        encoder: Loading it verifies that the installed embeddings are those of the index.
    """

    encoder: SubwordEncoder

    def embed_sentences(self, sentences: list[str]) -> np.ndarray:
        """Return a unit vector for each sentence."""
        texts = [sentence.lower().encode() for sentence in sentences]
        token_ids, offsets = get_subword_tokenizer().tokenize(texts)
        means = mean_pool(self._embeddings, torch.from_numpy(token_ids.view(np.int32)), offsets)
        return functional.normalize(means).numpy()

    @cached_property
    def _embeddings(self) -> Tensor:
        return get_subword_tokenizer().embeddings[:, :DIMENSION].contiguous()
