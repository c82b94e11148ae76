"""The character-level hybrid convolutional VAE (Semeniuta et al., 2017)."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.base import DefaultHyperparameters
from recrush.nn.autoencoders.gaussian import GaussianPosterior, compute_free_bits_kl
from recrush.nn.autoencoders.sequence_base import SequenceAutoencoderModule, shift_right
from recrush.nn.autoencoders.token_embedding import TiedEmbedding
from recrush.nn.collators.token_ids import END_ID

CHANNELS = (64, 96, 128)
KERNEL_SIZE = (1, 3)
STRIDE = (1, 2)
PADDING = (0, 1)
DOWNSAMPLING_FACTOR = 2 ** len(CHANNELS)


class HybridVAE(SequenceAutoencoderModule, tag="autoencoder.hybrid_vae"):
    """Transposed convolutions expand the latent vector to a context per position for an LSTM.

    The auxiliary loss, with the weight `auxiliary`, predicts each character from its context
    alone, which prevents the decoder from ignoring the latent vector.
    """

    DEFAULTS = DefaultHyperparameters(
        dimensions=32,
        epochs=15,
        batch_size=32,
        learning_rate=6e-3,
        max_gradient_norm=5,
        tokenizer_name="characters",
        length=255,
    )
    SUPPORTS_SAMPLING = True

    def __init__(
        self,
        vocabulary_size: int,
        length: int,
        dimensions: int,
        *,
        embedding: int = 32,
        hidden: int = 256,
        auxiliary: float = 0.3,
    ) -> None:
        """`embedding` is the size of a character embedding, and `hidden` that of the LSTM state."""
        super().__init__(
            vocabulary_size,
            length,
            dimensions,
            embedding=embedding,
            hidden=hidden,
            auxiliary=auxiliary,
        )
        self.auxiliary_weight = auxiliary
        self.embedding_scale = embedding**0.5
        downsampled_length = length // DOWNSAMPLING_FACTOR + 1
        self.padded_length = downsampled_length * DOWNSAMPLING_FACTOR
        feature_shape = (CHANNELS[-1], 1, downsampled_length)
        context_size = CHANNELS[0]

        self.embedding = TiedEmbedding(vocabulary_size, embedding)
        self.encoder = _build_convolutions(embedding)
        # Seeded runs depend on both orders: the upsampler is registered before the posterior, and
        # its weights are initialized after the posterior's.
        self.upsampler = nn.Sequential()
        self.posterior = GaussianPosterior(math.prod(feature_shape), dimensions)
        self.upsampler.extend(_build_transposed_convolutions(dimensions, feature_shape))
        self.decoder = nn.LSTM(context_size + embedding, hidden, batch_first=True)
        self.output_projection = nn.Linear(hidden, embedding)
        self.auxiliary_projection = nn.Linear(context_size, embedding)

    def encode(self, batch: Tensor) -> Tensor:
        """Return the posterior means, shape (batch, dimensions)."""
        return self.posterior.mean(self._extract_features(batch))

    def compute_nll(self, latents: Tensor, batch: Tensor) -> Tensor:
        """Return the teacher-forced negative log-likelihood of each text, shape (batch,)."""
        return self._compute_decoder_nll(self._compute_contexts(latents), batch)

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the negative ELBO with KL annealing, plus the auxiliary loss."""
        latents, kl = self.posterior(self._extract_features(batch))
        contexts = self._compute_contexts(latents)
        nll = self._compute_decoder_nll(contexts, batch)
        auxiliary_nll = self._sum_token_nll(
            contexts[:, : batch.shape[1]], batch, self.auxiliary_projection
        )
        reconstruction_loss = (nll + self.auxiliary_weight * auxiliary_nll).mean()
        return reconstruction_loss + compute_free_bits_kl(kl, free_nats=0, progress=progress)

    def compute_metrics(self, batch: Tensor) -> dict[str, Tensor]:
        """Return the negative ELBO (`bound`) and the KL divergence of each text."""
        latents, kl = self.posterior(self._extract_features(batch))
        return {"bound": self.compute_nll(latents, batch) + kl.sum(1), "kl": kl.sum(1)}

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return generated token ids, shape (batch, sequence)."""
        contexts = self._compute_contexts(latents)
        state = None

        def decode_step(prefix: Tensor) -> Tensor:
            nonlocal state
            position = prefix.shape[1] - 1
            inputs = torch.cat([contexts[:, position], self._embed_tokens(prefix[:, -1])], 1)
            outputs, state = self.decoder(inputs[:, None], state)
            return self.output_projection(outputs[:, 0])

        return self._generate_tokens(decode_step, latents, temperature)

    def _embed_tokens(self, token_ids: Tensor) -> Tensor:
        return self.embedding(token_ids) * self.embedding_scale

    def _extract_features(self, batch: Tensor) -> Tensor:
        padded = functional.pad(batch, (0, self.padded_length - batch.shape[1]), value=END_ID)
        embeddings = self._embed_tokens(padded)
        inputs = embeddings[:, None].permute(0, 3, 1, 2)  # (batch, embedding, 1, padded_length)
        return self.encoder(inputs).flatten(1)

    def _compute_contexts(self, latents: Tensor) -> Tensor:
        """Return the context of each position, shape (batch, padded_length, context_size)."""
        return self.upsampler(latents)[:, :, 0].transpose(1, 2)

    def _compute_decoder_nll(self, contexts: Tensor, batch: Tensor) -> Tensor:
        inputs = [contexts[:, : batch.shape[1]], self._embed_tokens(shift_right(batch))]
        states, _ = self.decoder(torch.cat(inputs, 2))
        return self._sum_token_nll(states, batch, self.output_projection)


def _build_convolutions(embedding_size: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for in_channels, out_channels in pairwise([embedding_size, *CHANNELS]):
        convolution = nn.Conv2d(in_channels, out_channels, KERNEL_SIZE, STRIDE, PADDING)
        layers += [convolution, nn.BatchNorm2d(out_channels), nn.ReLU()]
    return nn.Sequential(*layers)


def _build_transposed_convolutions(
    dimensions: int, feature_shape: tuple[int, int, int]
) -> list[nn.Module]:
    layers = [
        nn.Linear(dimensions, math.prod(feature_shape)),
        nn.ReLU(),
        nn.Unflatten(1, feature_shape),
    ]
    for in_channels, out_channels in pairwise([*reversed(CHANNELS), CHANNELS[0]]):
        convolution = nn.ConvTranspose2d(
            in_channels, out_channels, KERNEL_SIZE, STRIDE, PADDING, output_padding=PADDING
        )
        layers += [convolution, nn.BatchNorm2d(out_channels), nn.ReLU()]
    return layers
