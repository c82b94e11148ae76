"""The LSTM sentence autoencoder, deterministic and variational (Bowman et al., 2016)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.base import DefaultHyperparameters
from recrush.nn.autoencoders.gaussian import GaussianPosterior, compute_free_bits_kl
from recrush.nn.autoencoders.sequence_base import (
    SequenceAutoencoderModule,
    compute_lengths,
    compute_target_mask,
    reverse_tokens,
    shift_right,
)
from recrush.nn.autoencoders.token_embedding import TiedEmbedding
from recrush.nn.collators.token_ids import UNKNOWN_ID

type LstmState = tuple[Tensor, Tensor]  # hidden and cell state, each (1, batch, hidden)


class LstmAutoencoderModule(SequenceAutoencoderModule):
    """An LSTM encoder over the reversed text, and an LSTM decoder.

    The latent vector sets the decoder's initial state and is added to each of its inputs.
    `settings` must contain `embedding`, `hidden` and `dropout`. It may contain `reader`, the
    encoder's hidden size, and `word_dropout`.
    """

    def __init__(self, vocabulary_size: int, length: int, dimensions: int, **settings: Any) -> None:
        """Create the layers that all subclasses share. A subclass adds the bottleneck."""
        super().__init__(vocabulary_size, length, dimensions, **settings)
        embedding_size: int = settings["embedding"]
        decoder_size: int = settings["hidden"]
        encoder_size: int = settings.get("reader", decoder_size)
        self.dropout: float = settings["dropout"]
        self.word_dropout: float = settings.get("word_dropout", 0.0)
        self.embedding_scale = embedding_size**0.5 / 2
        self.feature_size = 2 * encoder_size

        self.embedding = TiedEmbedding(vocabulary_size, embedding_size)
        self.encoder = nn.LSTM(embedding_size, encoder_size, batch_first=True)
        self.decoder = nn.LSTM(embedding_size, decoder_size, batch_first=True)
        self.latent_projection = nn.Linear(dimensions, embedding_size + 2 * decoder_size)
        self.output_projection = nn.Linear(decoder_size, embedding_size)
        with torch.no_grad():
            for lstm in (self.encoder, self.decoder):
                _, forget_gate_bias, _, _ = lstm.get_parameter("bias_ih_l0").chunk(4)
                forget_gate_bias.fill_(1)  # retains the cell state early in training

    def compute_nll(self, latents: Tensor, batch: Tensor) -> Tensor:
        """Return the teacher-forced negative log-likelihood of each text, shape (batch,)."""
        input_ids = shift_right(batch)
        if self.training and self.word_dropout:
            is_kept = torch.rand(input_ids.shape, device=input_ids.device) > self.word_dropout
            input_ids = input_ids.where(is_kept, UNKNOWN_ID)
        input_bias, initial_state = self._project_latents(latents)
        states, _ = self.decoder(self._embed_tokens(input_ids) + input_bias, initial_state)
        return self._sum_token_nll(self._apply_dropout(states), batch, self.output_projection)

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return generated token ids, shape (batch, sequence)."""
        input_bias, state = self._project_latents(latents)

        def decode_step(prefix: Tensor) -> Tensor:
            nonlocal state
            outputs, state = self.decoder(self._embed_tokens(prefix[:, -1:]) + input_bias, state)
            return self.output_projection(outputs[:, 0])

        return self._generate_tokens(decode_step, latents, temperature)

    def _extract_features(self, batch: Tensor) -> Tensor:
        """Return the encoder's final state and its mean state, shape (batch, feature_size)."""
        states, _ = self.encoder(self._embed_tokens(reverse_tokens(batch)))
        states = states.float()  # (batch, sequence, encoder_size)
        lengths = compute_lengths(batch)
        state_sums = (states * compute_target_mask(batch)[..., None]).sum(1)
        mean_states = state_sums / (lengths[:, None] + 1)
        final_states = states[torch.arange(len(batch)), lengths]
        return torch.cat([final_states, mean_states], 1)

    def _embed_tokens(self, token_ids: Tensor) -> Tensor:
        return self._apply_dropout(self.embedding(token_ids) * self.embedding_scale)

    def _apply_dropout(self, states: Tensor) -> Tensor:
        """Apply dropout with one mask per text, which is cheaper and regularizes as well."""
        if not self.training or not self.dropout:
            return states
        return states * functional.dropout(torch.ones_like(states[:, :1]), self.dropout)

    def _project_latents(self, latents: Tensor) -> tuple[Tensor, LstmState]:
        """Return the decoder's input bias, (batch, 1, embedding), and its initial state."""
        sizes = [self.decoder.input_size, self.decoder.hidden_size, self.decoder.hidden_size]
        input_bias, hidden, cell = self.latent_projection(latents).float().split(sizes, 1)
        return input_bias[:, None], (hidden.tanh()[None], cell[None].contiguous())


class LstmAutoencoder(LstmAutoencoderModule, tag="autoencoder.recurrent"):
    """The deterministic sentence autoencoder."""

    DEFAULTS = DefaultHyperparameters(
        dimensions=256, epochs=20, batch_size=64, learning_rate=6e-3, max_gradient_norm=5
    )

    def __init__(
        self,
        vocabulary_size: int,
        length: int,
        dimensions: int,
        *,
        embedding: int = 128,
        hidden: int = 256,
        dropout: float = 0.0,
    ) -> None:
        """`embedding` is the size of a token embedding, and `hidden` that of both LSTM states."""
        super().__init__(
            vocabulary_size, length, dimensions, embedding=embedding, hidden=hidden, dropout=dropout
        )
        self.bottleneck = nn.Linear(self.feature_size, dimensions)

    def encode(self, batch: Tensor) -> Tensor:
        """Return the latent vectors, shape (batch, dimensions)."""
        return self.bottleneck(self._extract_features(batch))


class LstmVAE(LstmAutoencoderModule, tag="autoencoder.vae_text"):
    """The sentence VAE, with KL annealing and free bits against posterior collapse."""

    DEFAULTS = DefaultHyperparameters(
        dimensions=16,
        epochs=20,
        batch_size=64,
        learning_rate=6e-3,
        weight_decay=0.15,
        max_gradient_norm=5,
    )
    SUPPORTS_SAMPLING = True

    def __init__(
        self,
        vocabulary_size: int,
        length: int,
        dimensions: int,
        *,
        embedding: int = 192,
        hidden: int = 320,
        reader: int = 96,
        dropout: float = 0.2,
        word_dropout: float = 0.0,
        free_nats: float = 6.0,
    ) -> None:
        """`reader` is the hidden size of the encoder, and `hidden` that of the decoder."""
        super().__init__(
            vocabulary_size,
            length,
            dimensions,
            embedding=embedding,
            hidden=hidden,
            reader=reader,
            dropout=dropout,
            word_dropout=word_dropout,
            free_nats=free_nats,
        )
        self.free_nats = free_nats
        self.posterior = GaussianPosterior(self.feature_size, dimensions)

    def encode(self, batch: Tensor) -> Tensor:
        """Return the posterior means, shape (batch, dimensions)."""
        return self.posterior.mean(self._extract_features(batch))

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the negative ELBO with free bits."""
        latents, kl = self.posterior(self._extract_features(batch))
        nll = self.compute_nll(latents, batch).mean()
        return nll + compute_free_bits_kl(kl, self.free_nats, progress)

    def compute_metrics(self, batch: Tensor) -> dict[str, Tensor]:
        """Return the negative ELBO (`bound`) and the KL divergence of each text."""
        latents, kl = self.posterior(self._extract_features(batch))
        return {"bound": self.compute_nll(latents, batch) + kl.sum(1), "kl": kl.sum(1)}
