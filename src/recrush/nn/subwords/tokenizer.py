"""The subword tokenizer and its token embeddings, both from the wordllama package."""

import hashlib
import math
import threading
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

import gigatoken
import msgspec
import numpy as np
import safetensors.torch
from torch import Tensor

from recrush.features.text.chunks import split_into_chunks
from recrush.nn.subwords.byte_level_bpe import (
    FIRST_BYTE_ID,
    FIRST_PREFIX_ID,
    TEXT_SEPARATOR,
    TEXT_SEPARATOR_ID,
    VOCABULARY_SIZE,
    ByteLevelBpe,
)

MAX_WORD_BYTES = 10_000  # gigatoken's time is superlinear in the length of a word
MEMORY_CHECK_INTERVAL_TOKENS = 4_000_000
MAX_CACHE_BYTES = 200 << 20


class SubwordTokenizer:
    """Token ids for cleaned texts, and an embedding for each id."""

    _tokens_since_check: int
    _min_memory_bytes: float  # the lowest resident set size seen with the current backend

    def __init__(self) -> None:
        """Load the tokenizer and the embeddings from wordllama's files."""
        # Importing wordllama would reset the root logger, so only its files are read.
        package = find_spec("wordllama")
        assert package is not None and package.origin is not None
        directory = Path(package.origin).parent
        self.config = (directory / "tokenizers/l2_supercat_tokenizer_config.json").read_bytes()
        weights = (directory / "weights/l2_supercat_256.safetensors").read_bytes()
        digest = hashlib.sha256(self.config)
        digest.update(weights)
        self.checksum = digest.hexdigest()
        self.embeddings: Tensor = safetensors.torch.load(weights)["embedding.weight"]
        model = msgspec.json.decode(self.config)["model"]
        self._token_names: list[str] = sorted(model["vocab"], key=model["vocab"].get)
        self._bpe = ByteLevelBpe.from_vocabulary(self._token_names, model["merges"])
        self._lock = threading.Lock()
        self._reset_backend()

    @cached_property
    def token_bytes(self) -> list[bytes]:
        """The bytes of each token. A token that starts a word starts with a space."""
        token_bytes = [name.replace("▁", " ").encode() for name in self._token_names]
        token_bytes[FIRST_BYTE_ID : FIRST_BYTE_ID + 256] = [bytes([byte]) for byte in range(256)]
        return token_bytes

    @cached_property
    def tokens(self) -> list[str]:
        """The text of each token, which is empty for a fragment of a character."""
        return [token.decode(errors="ignore") for token in self.token_bytes]

    def tokenize(self, texts: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
        """Return the concatenated token ids, without space tokens, and the offsets of the texts."""
        if max(map(len, texts), default=0) > MAX_WORD_BYTES:
            texts = [b" ".join(split_into_chunks(text, MAX_WORD_BYTES)) for text in texts]
        # One call for all texts is much faster than one call for each.
        joined_texts = (TEXT_SEPARATOR + b" ").join([b"", *texts, b""])
        with self._lock:
            self._limit_cache_memory()
            token_ids = self._backend.backend.encode(joined_texts)
            self._tokens_since_check += len(token_ids)
        if token_ids.max() >= FIRST_PREFIX_ID:
            token_ids = self._bpe.expand_prefixes(token_ids)
        is_vocabulary_token = token_ids < VOCABULARY_SIZE
        special_indices = np.flatnonzero(~is_vocabulary_token)
        # The rank of a separator among the special tokens is the number removed before it.
        separator_ranks = np.flatnonzero(token_ids[special_indices] == TEXT_SEPARATOR_ID)
        if len(separator_ranks) > len(texts) + 1:
            return self.tokenize([text.replace(TEXT_SEPARATOR, b" ") for text in texts])
        return token_ids[is_vocabulary_token], special_indices[separator_ranks] - separator_ranks

    def _limit_cache_memory(self) -> None:
        """Reset the backend if its unbounded word cache has grown. A refill takes a second."""
        if self._tokens_since_check <= MEMORY_CHECK_INTERVAL_TOKENS:
            return
        import psutil

        memory_bytes = psutil.Process().memory_info().rss
        self._tokens_since_check = 0
        self._min_memory_bytes = min(self._min_memory_bytes, memory_bytes)
        if memory_bytes > self._min_memory_bytes + MAX_CACHE_BYTES:
            self._reset_backend()

    def _reset_backend(self) -> None:
        self._backend = gigatoken.Tokenizer.from_json(self._bpe.config)
        self._tokens_since_check = 0
        self._min_memory_bytes = math.inf  # the process may have grown for other reasons


@cache
def get_subword_tokenizer() -> SubwordTokenizer:
    """Return the tokenizer of this process, loading it on first use."""
    return SubwordTokenizer()
