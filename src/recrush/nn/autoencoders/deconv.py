"""The deconvolutional paragraph autoencoder (Zhang et al., 2017)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.base import DefaultHyperparameters
from recrush.nn.autoencoders.sequence_base import SequenceAutoencoderModule, sample_token
from recrush.nn.autoencoders.token_embedding import TiedEmbedding
from recrush.nn.collators.token_ids import END_ID

KERNEL_SIZE = (1, 5)
STRIDE = (1, 2)
# The paper's ReLU discards half of the signal to be copied, and trains many times slower.
NEGATIVE_SLOPE = 0.8


class _UnitNormEmbedding(TiedEmbedding):
    """A tied embedding whose softmax weights have unit norm."""

    def _to_output_weight(self, embeddings: Tensor) -> Tensor:
        return functional.normalize(embeddings, dim=-1)


class DeconvAutoencoder(SequenceAutoencoderModule, tag="autoencoder.deconv"):
    """Strided convolutions encode a text, and transposed ones decode all positions in parallel.

    A token's logit is the cosine similarity of its embedding to the output, over `temperature`.
    """

    DEFAULTS = DefaultHyperparameters(
        dimensions=512, epochs=12, batch_size=64, learning_rate=2e-3, length=60
    )

    def __init__(
        self,
        vocabulary_size: int,
        length: int,
        dimensions: int,
        *,
        embedding: int = 16,
        hidden: int = 64,
        temperature: float = 0.04,
    ) -> None:
        """`hidden` is the channel count of the first convolution. The second has twice as many."""
        super().__init__(
            vocabulary_size,
            length,
            dimensions,
            embedding=embedding,
            hidden=hidden,
            temperature=temperature,
        )
        self.softmax_temperature = temperature
        # The two transposed convolutions restore exactly the lengths 4k + 1 with k >= 3.
        self.padded_length = 4 * max(math.ceil(length / 4), 3) + 1
        feature_shape = (2 * hidden, 1, (self.padded_length - 9) // 4)  # (channel, 1, position)
        feature_size = math.prod(feature_shape)

        self.embedding = _UnitNormEmbedding(vocabulary_size, embedding)
        self.encoder = nn.Sequential(
            nn.Conv2d(embedding, hidden, KERNEL_SIZE, STRIDE),
            nn.LeakyReLU(NEGATIVE_SLOPE),
            nn.Conv2d(hidden, 2 * hidden, KERNEL_SIZE, STRIDE),
            nn.LeakyReLU(NEGATIVE_SLOPE),
            nn.Flatten(),
            nn.Linear(feature_size, dimensions),
            nn.Tanh(),
        )
        self.decoder = nn.Sequential(
            nn.Linear(dimensions, feature_size),
            nn.LeakyReLU(NEGATIVE_SLOPE),
            nn.Unflatten(1, feature_shape),
            nn.ConvTranspose2d(2 * hidden, hidden, KERNEL_SIZE, STRIDE),
            nn.LeakyReLU(NEGATIVE_SLOPE),
            nn.ConvTranspose2d(hidden, embedding, KERNEL_SIZE, STRIDE),
        )

    def encode(self, batch: Tensor) -> Tensor:
        """Return the latent vectors, in (-1, 1), shape (batch, dimensions)."""
        embeddings = functional.normalize(self.embedding(self._pad_batch(batch)), dim=2)
        inputs = embeddings[:, None].permute(0, 3, 1, 2)  # (batch, embedding, 1, padded_length)
        return self.encoder(inputs * embeddings.shape[2] ** 0.5)

    def compute_nll(self, latents: Tensor, batch: Tensor) -> Tensor:
        """Return the negative log-likelihood of each text, shape (batch,)."""
        outputs = self._compute_outputs(latents)
        return self._sum_token_nll(outputs, self._pad_batch(batch), self.normalize_outputs)

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return token ids, shape (batch, padded_length), with `END_ID` from the first one on."""
        outputs = self.normalize_outputs(self._compute_outputs(latents))
        columns = [
            sample_token(self.embedding.compute_logits(position_outputs), temperature)
            for position_outputs in outputs.unbind(1)
        ]
        token_ids = torch.stack(columns, 1)
        is_before_end = (token_ids != END_ID).cummin(1).values
        return token_ids * is_before_end

    def normalize_outputs(self, outputs: Tensor) -> Tensor:
        """Scale decoder outputs to the norm 1 / `temperature`."""
        return functional.normalize(outputs.float(), dim=-1) / self.softmax_temperature

    def _compute_outputs(self, latents: Tensor) -> Tensor:
        """Return the decoder outputs, shape (batch, padded_length, embedding)."""
        return self.decoder(latents)[:, :, 0].transpose(1, 2)

    def _pad_batch(self, batch: Tensor) -> Tensor:
        return functional.pad(batch, (0, self.padded_length - batch.shape[1]), value=END_ID)
