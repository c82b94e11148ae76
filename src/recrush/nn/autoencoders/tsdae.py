"""TSDAE (Wang et al., 2021): a transformer reconstructs a sentence from some of its tokens."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.base import DefaultHyperparameters
from recrush.nn.autoencoders.sequence_base import (
    SequenceAutoencoderModule,
    compute_target_mask,
    delete_tokens,
    shift_right,
)
from recrush.nn.autoencoders.token_embedding import TiedEmbedding
from recrush.nn.collators.token_ids import SPECIAL_TOKEN_COUNT
from recrush.utils.requirements import require_extra

if TYPE_CHECKING:
    from transformers import PreTrainedModel

MIN_HEAD_SIZE = 64


class TransformerDenoiserModule(SequenceAutoencoderModule):
    """A transformer whose encoder and decoder share their layers.

    The latent vector is the mean of the encoder's states.
    """

    deletion_probability: float
    output_projection: nn.Linear

    @abstractmethod
    def _compute_decoder_states(self, latents: Tensor, input_ids: Tensor) -> Tensor:
        """Return the causally masked decoder states, shape (batch, sequence, dimensions)."""

    def compute_nll(self, latents: Tensor, batch: Tensor) -> Tensor:
        """Return the teacher-forced negative log-likelihood of each text, shape (batch,)."""
        states = self._compute_decoder_states(latents, shift_right(batch))
        return self._sum_token_nll(states, batch, self.output_projection)

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the loss of reconstructing the batch after deleting tokens from it."""
        latents = self.encode(delete_tokens(batch, self.deletion_probability))
        return self.compute_nll(latents, batch).mean()

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return generated token ids, shape (batch, sequence)."""

        def decode_step(prefix: Tensor) -> Tensor:
            return self.output_projection(self._compute_decoder_states(latents, prefix)[:, -1])

        return self._generate_tokens(decode_step, latents, temperature)


class TransformerBlock(nn.Module):
    """A pre-norm transformer layer with optional cross-attention to one latent vector."""

    def __init__(self, model_size: int) -> None:
        """Create the layers, with the most heads that have at least `MIN_HEAD_SIZE` channels."""
        super().__init__()
        max_head_count = max(model_size // MIN_HEAD_SIZE, 1)
        self.head_count = next(
            count for count in range(max_head_count, 0, -1) if model_size % count == 0
        )
        self.qkv_projection = nn.Sequential(
            nn.LayerNorm(model_size), nn.Linear(model_size, 3 * model_size)
        )
        self.output_projection = nn.Linear(model_size, model_size)
        # Cross-attention to a single key is a linear map of its value.
        self.latent_projection = nn.Linear(model_size, model_size)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(model_size),
            nn.Linear(model_size, 2 * model_size),
            nn.ReLU(),
            nn.Linear(2 * model_size, model_size),
        )

    def forward(self, states: Tensor, attention_mask: Tensor, latents: Tensor | None) -> Tensor:
        """Return the updated states.

        Args:
            states: Shape (batch, sequence, model_size).
            attention_mask: True where a query may attend to a key. It must broadcast to
                (batch, head, sequence, sequence).
            latents: Shape (batch, model_size) when decoding, and None when encoding.
        """
        qkv = self.qkv_projection(states).unflatten(2, (3, self.head_count, -1))
        # Each is (batch, head, sequence, head_size).
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4).contiguous()
        # For short texts on a CPU, this is several times faster than PyTorch's fused attention.
        scores = (queries @ keys.mT).div_(keys.shape[3] ** 0.5)
        attended = scores.masked_fill_(~attention_mask, -torch.inf).softmax(3) @ values
        states = states + self.output_projection(attended.transpose(1, 2).flatten(2))
        if latents is not None:
            states = states + self.latent_projection(latents)[:, None]
        return states + self.feed_forward(states)


class TSDAE(TransformerDenoiserModule, tag="autoencoder.tsdae"):
    """TSDAE with a small transformer that is trained from scratch."""

    DEFAULTS = DefaultHyperparameters(
        dimensions=256, epochs=8, batch_size=64, learning_rate=3e-3, max_gradient_norm=5, length=48
    )
    SUPPORTS_VOCABULARY_EXPANSION = True

    def __init__(
        self,
        vocabulary_size: int,
        length: int,
        dimensions: int,
        input_only_count: int = 0,
        *,
        embedding: int = 128,
        layers: int = 2,
        noise: float = 0.6,
    ) -> None:
        """`noise` is the token deletion probability. The model size is `dimensions`."""
        super().__init__(
            vocabulary_size,
            length,
            dimensions,
            input_only_count=input_only_count,
            embedding=embedding,
            layers=layers,
            noise=noise,
        )
        self.deletion_probability = noise
        self.embedding_scale = embedding**0.5
        self.embedding = TiedEmbedding(vocabulary_size, embedding, input_only_count)
        self.input_projection = nn.Linear(embedding, dimensions)
        self.position_embeddings = nn.Parameter(torch.randn(length + 1, dimensions) / 10)
        self.blocks = nn.ModuleList(TransformerBlock(dimensions) for _ in range(layers))
        self.final_norm = nn.LayerNorm(dimensions)
        self.output_projection = nn.Linear(dimensions, embedding)

    def encode(self, batch: Tensor) -> Tensor:
        """Return the mean-pooled encoder states, shape (batch, dimensions)."""
        mask = compute_target_mask(batch)
        return _pool_states(self._run_transformer(batch, mask[:, None, None], None), mask)

    def _compute_decoder_states(self, latents: Tensor, input_ids: Tensor) -> Tensor:
        return self._run_transformer(input_ids, _build_causal_mask(input_ids), latents)

    def _run_transformer(
        self, token_ids: Tensor, attention_mask: Tensor, latents: Tensor | None
    ) -> Tensor:
        states = self.input_projection(self.embedding(token_ids) * self.embedding_scale)
        states = states + self.position_embeddings[: token_ids.shape[1]]
        for block in self.blocks:
            states = block(states, attention_mask, latents)
        return self.final_norm(states)


class PretrainedTSDAE(TransformerDenoiserModule, tag="autoencoder.tsdae_pretrained"):
    """TSDAE that fine-tunes a BERT-like encoder.

    `architecture` is the encoder's transformers configuration, and `boundary_token_ids` holds the
    ids of its [CLS] and [SEP] tokens. The encoder determines `dimensions`.
    """

    DEFAULTS = DefaultHyperparameters(
        dimensions=0,
        epochs=1,
        batch_size=16,
        learning_rate=3e-5,
        weight_decay=0,
        max_gradient_norm=5,
        length=75,
    )

    def __init__(
        self,
        vocabulary_size: int,
        length: int,
        dimensions: int,
        architecture: dict[str, Any],
        boundary_token_ids: list[int],
        *,
        noise: float = 0.6,
    ) -> None:
        """Create the architecture with random weights, which `load_pretrained` replaces."""
        require_extra("encoders", "The encoder of this autoencoder", modules=["transformers"])
        from transformers import AutoConfig, AutoModel

        super().__init__(
            vocabulary_size,
            length,
            dimensions,
            architecture=architecture,
            boundary_token_ids=boundary_token_ids,
            noise=noise,
        )
        self.deletion_probability = noise
        self.cls_token_id, self.sep_token_id = boundary_token_ids
        self.transformer = AutoModel.from_config(
            AutoConfig.for_model(**architecture), dtype=torch.float32
        )
        self.transformer.set_input_embeddings(nn.Embedding(1, 1))  # replaced by `self.embedding`
        self.embedding = TiedEmbedding(vocabulary_size, dimensions)
        self.latent_projection = nn.Linear(dimensions, dimensions)
        self.output_projection = nn.Linear(dimensions, dimensions)

    @torch.no_grad()
    def load_pretrained(self, pretrained: PreTrainedModel) -> None:
        """Copy the weights of `pretrained`, which loses its input embeddings."""
        subword_count = self.embedding.vocabulary_size - SPECIAL_TOKEN_COUNT
        embeddings = pretrained.get_input_embeddings().weight[:subword_count]
        self.embedding.weight[SPECIAL_TOKEN_COUNT:] = embeddings
        # `END_ID` takes the role of [SEP].
        self.embedding.weight[:SPECIAL_TOKEN_COUNT] = embeddings[self.sep_token_id]
        pretrained.set_input_embeddings(self.transformer.get_input_embeddings())
        self.transformer.load_state_dict(pretrained.state_dict())
        nn.init.eye_(self.output_projection.weight)
        nn.init.eye_(self.latent_projection.weight).div_(10)

    def encode(self, batch: Tensor) -> Tensor:
        """Return the mean-pooled states from [CLS] to [SEP], shape (batch, dimensions)."""
        token_ids = functional.pad(batch, (1, 0), value=self.cls_token_id + SPECIAL_TOKEN_COUNT)
        mask = compute_target_mask(token_ids)
        outputs = self.transformer(inputs_embeds=self.embedding(token_ids), attention_mask=mask)
        return _pool_states(outputs[0], mask)

    def _compute_decoder_states(self, latents: Tensor, input_ids: Tensor) -> Tensor:
        inputs = self.embedding(input_ids) + self.latent_projection(latents)[:, None]
        causal_mask = _build_causal_mask(input_ids).expand(len(input_ids), 1, -1, -1)
        return self.transformer(inputs_embeds=inputs, attention_mask=causal_mask)[0]


def _build_causal_mask(token_ids: Tensor) -> Tensor:
    """Return the lower triangular mask, shape (sequence, sequence)."""
    length = token_ids.shape[1]
    return token_ids.new_ones(length, length, dtype=torch.bool).tril()


def _pool_states(states: Tensor, mask: Tensor) -> Tensor:
    """Return the mean of the states where `mask` is true, shape (batch, dimensions)."""
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
