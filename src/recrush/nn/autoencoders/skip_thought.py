"""Skip-thought vectors (Kiros et al., 2015): a sentence's latent vector predicts its context."""

from enum import IntEnum

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.base import DefaultHyperparameters
from recrush.nn.autoencoders.sequence_base import (
    SequenceAutoencoderModule,
    compute_lengths,
    reverse_tokens,
    shift_right,
)
from recrush.nn.autoencoders.token_embedding import TiedEmbedding

LENGTH_BUCKET_COUNT = 2
UPDATE_GATE_BIAS = 2  # retains the hidden state early in training


class ContextSentence(IntEnum):
    """The sentence that a decoder predicts. The value is the decoder's index."""

    PREVIOUS = 0
    NEXT = 1


class SkipThought(SequenceAutoencoderModule, tag="autoencoder.skip_thought"):
    """A bidirectional GRU encoder, and one GRU decoder for each adjacent sentence.

    A training batch is a triple of batches: the sentences, the previous ones and the next ones.
    `decode` generates the next sentence.
    """

    DEFAULTS = DefaultHyperparameters(
        dimensions=512,
        epochs=8,
        batch_size=128,
        learning_rate=3e-3,
        max_gradient_norm=10,
        length=32,
    )
    RECONSTRUCTS_INPUT = False
    SUPPORTS_VOCABULARY_EXPANSION = True

    def __init__(
        self,
        vocabulary_size: int,
        length: int,
        dimensions: int,
        input_only_count: int = 0,
        *,
        embedding: int = 128,
        hidden: int = 128,
    ) -> None:
        """`embedding` is the size of a token embedding, and `hidden` that of a decoder state."""
        super().__init__(
            vocabulary_size,
            length,
            dimensions,
            input_only_count=input_only_count,
            embedding=embedding,
            hidden=hidden,
        )
        self.embedding_scale = embedding**0.5 / 2
        self.embedding = TiedEmbedding(vocabulary_size, embedding, input_only_count)
        self.encoders = _build_gru_pair(embedding, (dimensions + 1) // 2)  # forward, backward
        self.latent_projection = nn.Linear(dimensions, 2 * hidden, bias=False)
        self.decoders = _build_gru_pair(embedding + hidden, hidden)  # by `ContextSentence`
        self.output_projection = nn.Linear(hidden, embedding)

    def encode(self, batch: Tensor) -> Tensor:
        """Return the concatenated final states of both directions, shape (batch, dimensions)."""
        row_indices = torch.arange(len(batch))
        last_positions = compute_lengths(batch) - 1
        final_states = []
        for encoder, token_ids in zip(self.encoders, (batch, reverse_tokens(batch)), strict=True):
            states, _ = encoder(self.embedding(token_ids) * self.embedding_scale)
            final_states.append(states[row_indices, last_positions])
        return torch.cat(final_states, 1)[:, : self.dimensions]

    def compute_nll(
        self, latents: Tensor, batch: Tensor, context: ContextSentence = ContextSentence.NEXT
    ) -> Tensor:
        """Return the negative log-likelihood of `batch` as the `context` sentences, (batch,)."""
        conditions = self._project_latents(latents, context)
        # The neighbors of equally long sentences differ in length, so buckets reduce the padding.
        length_order = compute_lengths(batch).argsort()
        bucket_states = []
        for row_indices in length_order.chunk(LENGTH_BUCKET_COUNT):
            bucket_length = int(compute_lengths(batch[row_indices]).max()) + 1
            input_ids = shift_right(batch[row_indices, :bucket_length])
            inputs = self._build_decoder_inputs(input_ids, conditions[row_indices])
            states, _ = self.decoders[context](inputs)  # (bucket, bucket_length, hidden)
            padding = batch.shape[1] - input_ids.shape[1]
            bucket_states.append(functional.pad(states, (0, 0, 0, padding)))
        sorted_nll = self._sum_token_nll(
            torch.cat(bucket_states), batch[length_order], self.output_projection
        )
        return sorted_nll[length_order.argsort()]

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the mean negative log-likelihood of the previous and the next sentence."""
        sentences, previous_sentences, next_sentences = batch
        latents = self.encode(sentences)
        previous_nll = self.compute_nll(latents, previous_sentences, ContextSentence.PREVIOUS)
        next_nll = self.compute_nll(latents, next_sentences, ContextSentence.NEXT)
        return (previous_nll + next_nll).mean()

    def count_loss_terms(self, batch: Tensor) -> float:
        """Return the mean number of tokens in the two context sentences."""
        _, previous_sentences, next_sentences = batch
        previous_count = super().count_loss_terms(previous_sentences)
        return previous_count + super().count_loss_terms(next_sentences)

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return the token ids of the next sentences, shape (batch, sequence)."""
        conditions = self._project_latents(latents, ContextSentence.NEXT)
        decoder = self.decoders[ContextSentence.NEXT]
        state = None

        def decode_step(prefix: Tensor) -> Tensor:
            nonlocal state
            outputs, state = decoder(self._build_decoder_inputs(prefix[:, -1:], conditions), state)
            return self.output_projection(outputs[:, 0])

        return self._generate_tokens(decode_step, latents, temperature)

    def _project_latents(self, latents: Tensor, context: ContextSentence) -> Tensor:
        """Return the conditioning vectors of one decoder, shape (batch, hidden)."""
        return self.latent_projection(latents).chunk(2, 1)[context]

    def _build_decoder_inputs(self, token_ids: Tensor, conditions: Tensor) -> Tensor:
        """Append the conditioning vector to every embedding, so that it reaches each GRU gate."""
        embeddings = (self.embedding(token_ids) * self.embedding_scale).to(conditions.dtype)
        return torch.cat([embeddings, conditions[:, None].expand(-1, token_ids.shape[1], -1)], 2)


@torch.no_grad()
def _build_gru_pair(input_size: int, hidden_size: int) -> nn.ModuleList:
    """Return two GRUs with orthogonal recurrent weights."""
    grus = [nn.GRU(input_size, hidden_size, batch_first=True) for _ in range(2)]
    for gru in grus:
        for gate_weight in gru.get_parameter("weight_hh_l0").chunk(3):
            nn.init.orthogonal_(gate_weight)
        _, update_gate_bias, _ = gru.get_parameter("bias_hh_l0").chunk(3)
        update_gate_bias.fill_(UPDATE_GATE_BIAS)
    return nn.ModuleList(grus)
