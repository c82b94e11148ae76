"""Pretrained sentence encoders, from the Hugging Face hub or a local directory."""

from recrush.utils.requirements import require_extra

require_extra("encoders", "A pretrained sentence encoder", modules=["torch"])

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.encoders import hub
from recrush.encoders.prompts import select_prompt
from recrush.encoders.source import EncoderFiles, EncoderSource
from recrush.errors import RecrushError
from recrush.features.text.chunks import split_into_chunks
from recrush.serialization.serializable import Serializable
from recrush.training.devices import has_fast_bfloat16, resolve_device

MAX_SEQUENCE_LENGTH = 512
RESERVED_TOKEN_COUNT = 4  # for the special tokens that the model adds
MIN_CHUNK_TOKEN_COUNT = 4  # the bytes of one character
ESTIMATED_BYTES_PER_TOKEN = 4


class _Chunk(NamedTuple):
    """A part of a text that fits in the context of the model."""

    text_index: int
    text: str


class PretrainedSentenceEncoder(Serializable, tag="pretrained_sentence_encoder"):
    """A sentence-transformers model. A saved model identifies its files, but does not hold them.

    Attributes:
        name: The hub name or the absolute path.
        model: The `SentenceTransformer`.
        prompt: Precedes each text. None in format 1, where only a default prompt applies.
        files: None in format 1.
        checksum: Changes with anything that affects the vectors; in format 1, with the weights.
    """

    def __init__(
        self, name: str | EncoderSource, device: str = "cpu", prompt: str | None = None
    ) -> None:
        """Load the model with the hub name or directory `name` onto `device`.

        By default, `prompt` is the one that the model expects.
        """
        resolved_device = str(resolve_device(device))
        source = EncoderSource.from_name(name) if isinstance(name, str) else name
        source = replace(source, cache_directory=os.environ.get("SENTENCE_TRANSFORMERS_HOME"))
        with hub.guard_model_loading(source, "encoders"):
            from sentence_transformers import SentenceTransformer

            self.model = SentenceTransformer(
                source.path, revision=source.revision, device=resolved_device
            )
            if not self.model.supports("text"):
                raise RecrushError("it does not encode texts")
        self.name = source.name
        self.files = source.check_files()
        self.prompt = prompt
        if self.files is None:
            self.checksum = hub.compute_checksum(self.model.parameters())
            return
        if self.prompt is None:
            prompts = self.model.prompts
            self.prompt = prompts.get(self.model.default_prompt_name or "") or select_prompt(
                prompts, source.path, source.find_directory()
            )
        self.checksum = self.files.compute_checksum(self.prompt)
        if self._is_static:
            self.model.tokenizer.no_truncation()

    @property
    def _is_static(self) -> bool:
        """Whether the model averages token embeddings, so that it takes a text of any length."""
        return hasattr(self.model.tokenizer, "no_truncation")  # a bare `tokenizers.Tokenizer`

    def to(self, device: str) -> None:
        """Move the weights to `device`."""
        self.model.to(resolve_device(device))

    def embed(self, texts: Sequence[bytes]) -> np.ndarray:
        """Return unit embeddings. A long text gets the mean of its chunks and is not truncated."""
        chunks = self._split_texts(texts)
        chunk_embeddings = self.model.encode(
            [chunk.text for chunk in chunks],
            prompt=self.prompt,
            convert_to_tensor=True,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        return _pool_chunks(chunk_embeddings, chunks, len(texts)).numpy()

    def embed_in_mixed_precision(self, texts: Sequence[bytes]) -> np.ndarray:
        """Return `embed(texts)`, computed in bfloat16 on a CPU where that is faster."""
        with torch.autocast("cpu", enabled=has_fast_bfloat16(torch.device("cpu"))):
            return self.embed(texts)

    def embed_tokens(self, texts: Sequence[bytes]) -> tuple[np.ndarray, list[Tensor]]:
        """Return `embed(texts)` and, from the same pass, each text's unit token embeddings."""
        chunks = self._split_texts(texts)
        outputs = self.model.encode(
            [chunk.text for chunk in chunks],
            prompt=self.prompt,
            output_value=None,
            show_progress_bar=False,
        )
        token_embeddings: list[list[Tensor]] = [[] for _ in texts]
        for chunk, output in zip(chunks, outputs, strict=True):
            embeddings = _get_token_embeddings(output, self._prompt_token_count).float().cpu()
            token_embeddings[chunk.text_index].append(functional.normalize(embeddings))
        chunk_embeddings = torch.stack([output["sentence_embedding"] for output in outputs])
        text_embeddings = _pool_chunks(functional.normalize(chunk_embeddings), chunks, len(texts))
        return text_embeddings.numpy(), [torch.cat(parts) for parts in token_embeddings]

    def _split_texts(self, texts: Sequence[bytes]) -> list[_Chunk]:
        return [
            _Chunk(index, chunk)
            for index, text in enumerate(texts)
            for chunk in self._split_text(text)
        ]

    def _split_text(self, text: bytes) -> list[str]:
        """Return at least one chunk, from the last to the first, each within the token limit."""
        normalized = b" ".join(text.split())
        if self._is_static:
            return [normalized.decode()]
        sequence_length = min(self.model.max_seq_length or MAX_SEQUENCE_LENGTH, MAX_SEQUENCE_LENGTH)
        max_tokens = sequence_length - RESERVED_TOKEN_COUNT - self._prompt_token_count
        max_tokens = max(max_tokens, MIN_CHUNK_TOKEN_COUNT)
        pending = list(split_into_chunks(normalized, ESTIMATED_BYTES_PER_TOKEN * max_tokens))
        if not pending:
            return [""]
        chunks = []
        while pending:
            chunk = pending.pop()
            if len(chunk) <= max_tokens or self._count_tokens(chunk) <= max_tokens:
                chunks.append(chunk.decode().strip())
            else:
                pending += split_into_chunks(chunk, len(chunk) * 2 // 3)
        return chunks

    @cached_property
    def _prompt_token_count(self) -> int:
        if not self.prompt or self._is_static:
            return 0
        return self._count_tokens(self.prompt.strip().encode())

    def _count_tokens(self, text: bytes) -> int:
        return len(self.model.tokenizer.tokenize(text.decode(), verbose=False))

    def _get_saved_fields(self) -> dict[str, object]:
        return {
            "name": self.name,
            "checksum": self.checksum,
            "files": self.files,
            "prompt": self.prompt,
        }

    @classmethod
    def _from_saved_fields(
        cls,
        *,
        name: str,
        checksum: str,
        files: EncoderFiles | None = None,
        prompt: str | None = None,
    ) -> Self:
        encoder = cls(EncoderSource.from_saved(name, files), prompt=prompt)
        hub.verify_checksum(encoder.name, encoder.checksum, checksum)
        return encoder


def _get_token_embeddings(output: dict[str, Tensor], prompt_token_count: int) -> Tensor:
    """Return the embeddings of the text's own tokens, or else the sentence embedding."""
    if "token_embeddings" in output:  # a static model has none
        mask = output["attention_mask"].bool()
        if mask.sum() > 2 + prompt_token_count:
            return output["token_embeddings"][mask][1 + prompt_token_count : -1]
    return output["sentence_embedding"][None]


def _pool_chunks(chunk_embeddings: Tensor, chunks: list[_Chunk], text_count: int) -> Tensor:
    """Return each text's mean chunk embedding, weighted by length, at unit norm."""
    weights = torch.tensor([[len(chunk.text) + 1] for chunk in chunks])
    weighted = chunk_embeddings.float().cpu() * weights
    sums = torch.zeros(text_count, weighted.shape[1])
    sums.index_add_(0, torch.tensor([chunk.text_index for chunk in chunks]), weighted)
    return functional.normalize(sums)
