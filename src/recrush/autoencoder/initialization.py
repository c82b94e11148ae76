"""Initial weights of a sequence autoencoder: random, from word vectors, or from a transformer."""

import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from recrush.encoders import hub
from recrush.encoders.source import EncoderSource
from recrush.errors import RecrushError
from recrush.inference.networks.pca import compute_principal_axes
from recrush.nn.autoencoders.base import AutoencoderModule
from recrush.nn.autoencoders.sequence_base import SequenceAutoencoderModule
from recrush.nn.autoencoders.tsdae import PretrainedTSDAE
from recrush.nn.collators.token_ids import (
    SPECIAL_TOKEN_COUNT,
    SubwordCollator,
    TokenIdCollator,
    WordVocabulary,
)
from recrush.nn.collators.word_vectors import WordVectors
from recrush.nn.subwords.words import pack_words

MAX_INPUT_ONLY_WORDS = 100_000
SUPPORTED_MODEL_TYPES = ("bert", "distilbert", "roberta", "xlm-roberta")


class Initializer:
    """Supplies the collator, the constructor arguments and the initial weights of a network.

    Attributes:
        collator: Converts texts to the token ids that the initial weights refer to.
        module_arguments: Keyword arguments for the network's constructor.
    """

    collator: TokenIdCollator
    module_arguments: Mapping[str, object]

    def initialize_module(self, module: SequenceAutoencoderModule) -> None:
        """Set weights before training."""

    def finalize_module(self, module: AutoencoderModule) -> None:
        """Set the weights that are derived from the trained ones."""


class RandomInitializer(Initializer):
    """Keeps the network's random initial weights."""

    def __init__(self, vocabulary: WordVocabulary, dimensions: int) -> None:
        """Use `vocabulary` as the collator, and `dimensions` as the latent size."""
        self.collator = vocabulary
        self.module_arguments = {"dimensions": dimensions}


class WordVectorInitializer(Initializer):
    """Initializes the embeddings from pretrained word vectors."""

    def __init__(
        self,
        vocabulary: WordVocabulary,
        dimensions: int,
        word_vectors: WordVectors,
        *,
        expands_vocabulary: bool,
    ) -> None:
        """Match `vocabulary` with `word_vectors`.

        With `expands_vocabulary`, the other words of `word_vectors` become input-only tokens: the
        encoder reads them through a fitted linear map, and the decoder never emits them.

        Raises:
            RecrushError: If fewer than two words of `vocabulary` have a vector.
        """
        words = vocabulary.words[SPECIAL_TOKEN_COUNT:]
        word_to_index = word_vectors.word_to_index
        vector_indices = torch.tensor([word_to_index.get(word.lower(), -1) for word in words])
        has_vector = vector_indices >= 0
        if vocabulary.tokenizer_name == "characters" or has_vector.sum() < 2:
            raise RecrushError("The file in vectors= has no vectors for the words of these texts.")
        input_only_words = []
        if expands_vocabulary:
            training_words = set(words)
            unseen_words = [word for word in word_to_index if word not in training_words]
            input_only_words = unseen_words[:MAX_INPUT_ONLY_WORDS]

        embeddings = torch.from_numpy(word_vectors.embeddings)
        self._shared_token_ids = has_vector.nonzero()[:, 0] + SPECIAL_TOKEN_COUNT
        self._shared_vectors = embeddings[vector_indices[has_vector]].float()
        input_only_indices = [word_to_index[word] for word in input_only_words]
        self._input_only_vectors = embeddings[input_only_indices].float()
        self.collator = replace(
            vocabulary,
            packed_words=pack_words(words + input_only_words),
            input_only_count=len(input_only_words),
        )
        self.module_arguments = {"dimensions": dimensions}
        if input_only_words:
            self.module_arguments |= {"input_only_count": len(input_only_words)}

    @torch.no_grad()
    def initialize_module(self, module: SequenceAutoencoderModule) -> None:
        """Project the word vectors onto their principal axes, at a root-mean-square norm of 1."""
        weight = module.embedding.weight  # (vocabulary, embedding)
        _, axes = compute_principal_axes(self._shared_vectors.numpy(), weight.shape[1])
        projected = (self._shared_vectors - self._shared_vectors.mean(0)) @ torch.from_numpy(axes).T
        rms_norm = projected.square().sum(1).mean().sqrt().clamp(min=1e-9)
        weight[self._shared_token_ids] = projected / rms_norm
        self.finalize_module(module)

    @torch.no_grad()
    def finalize_module(self, module: AutoencoderModule) -> None:
        """Map the vectors of the input-only words into the network's embedding space."""
        assert isinstance(module, SequenceAutoencoderModule)
        if len(self._input_only_vectors):
            trained_vectors = module.embedding.weight[self._shared_token_ids]
            module.embedding.input_only_weight.copy_(
                expand_vocabulary(self._shared_vectors, trained_vectors, self._input_only_vectors)
            )


class PretrainedInitializer(Initializer):
    """Initializes a TSDAE from a BERT-like model, whose tokenizer it adopts."""

    def __init__(self, model_name: str, max_length: int, dimensions: int | None) -> None:
        """Load `model_name` from the Hugging Face hub or a directory.

        Raises:
            RecrushError: If the model's type is unsupported, or its size is not `dimensions`.
        """
        source = EncoderSource.from_name(model_name)
        with hub.guard_model_loading(source, "encoders"):
            from transformers import AutoTokenizer

            tokenizer = AutoTokenizer.from_pretrained(
                source.path, revision=source.revision, trust_remote_code=False
            )
            self._transformer, _ = hub.load_transformer(source)
        config = self._transformer.config
        if config.model_type not in SUPPORTED_MODEL_TYPES:
            raise RecrushError(
                f"encoder={model_name!r} has the model type {config.model_type!r}. "
                f"Supported types: {', '.join(SUPPORTED_MODEL_TYPES)}."
            )
        if dimensions not in (None, config.hidden_size):
            raise RecrushError(
                f"encoder={model_name!r} requires dimensions={config.hidden_size}, "
                f"got {dimensions}."
            )
        tokenizer_json = np.frombuffer(tokenizer.backend_tokenizer.to_str().encode(), np.uint8)
        length = min(max_length, config.max_position_embeddings - 4)
        self.collator = SubwordCollator(tokenizer_json, length)
        self.module_arguments = {
            "dimensions": config.hidden_size,
            "architecture": json.loads(config.to_json_string()),
            "boundary_token_ids": [tokenizer.cls_token_id, tokenizer.sep_token_id],
        }

    def initialize_module(self, module: SequenceAutoencoderModule) -> None:
        """Copy the pretrained weights."""
        assert isinstance(module, PretrainedTSDAE)
        module.load_pretrained(self._transformer)


def expand_vocabulary(source_vectors: Tensor, target_vectors: Tensor, inputs: Tensor) -> Tensor:
    """Fit an affine map from `source_vectors` to `target_vectors`, and apply it to `inputs`."""
    source_mean = source_vectors.mean(0)
    target_mean = target_vectors.mean(0)
    least_squares = torch.linalg.lstsq(
        source_vectors - source_mean, target_vectors - target_mean, 1e-3, driver="gelsd"
    )
    return (inputs - source_mean) @ least_squares.solution + target_mean
