"""The bilingual VAE (Wei and Deng, 2017): one latent vector generates the words of both texts."""

import torch
from torch import Tensor, nn

from recrush.nn.autoencoders.base import DefaultHyperparameters
from recrush.nn.autoencoders.bilingual_base import (
    BilingualAutoencoderModule,
    compute_contrastive_loss,
)
from recrush.nn.collators.bilingual import LANGUAGE_INDICES, BilingualBatch
from recrush.nn.collators.token_ids import END_ID, SPECIAL_TOKEN_COUNT

MAX_DECODED_WORD_COUNT = 10
MAX_SCORE_RATIO = 30  # between the best and the worst decoded word
LOG_VARIANCE_SCALE = 10  # raises the effective learning rate of the variance


class BiVAE(BilingualAutoencoderModule, tag="autoencoder.bivae"):
    """A bag-of-words VAE with an added contrastive loss between translations.

    `rebuilding` weights the negative ELBO, `divergence` its KL term, and `contrast` the
    contrastive loss. The posterior mean has a fixed norm, and all texts share one variance.
    """

    DEFAULTS = DefaultHyperparameters(
        dimensions=256, epochs=12, batch_size=512, learning_rate=5e-3, length=256
    )

    def __init__(
        self,
        vocabulary_size: int,
        ngram_count: int,
        length: int,
        dimensions: int,
        *,
        noise: float = 0.15,
        rebuilding: float = 1.0,
        divergence: float = 1.0,
        contrast: float = 1.0,
    ) -> None:
        """Create the embeddings and the posterior variance, which starts at 1."""
        super().__init__(
            vocabulary_size,
            ngram_count,
            dimensions,
            length=length,
            noise=noise,
            rebuilding=rebuilding,
            divergence=divergence,
            contrast=contrast,
        )
        self.elbo_weight = rebuilding
        self.kl_weight = divergence
        self.contrastive_weight = contrast
        self.log_variance = nn.Parameter(torch.zeros(dimensions))

    def encode(self, batch: BilingualBatch) -> Tensor:
        """Return the posterior means, with the norm sqrt(dimensions), shape (text, dimensions)."""
        return self.embed_texts(batch) * self.dimensions**0.5

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return the most informative word ids, best first, shape (text, language, word).

        A word's score is its term in the KL divergence from the unigram distribution.
        """
        log_probabilities = torch.stack(
            [
                self._compute_logits(latents, language).log_softmax(1)
                for language in LANGUAGE_INDICES
            ],
            1,
        )  # (text, language, vocabulary_size)
        log_ratios = log_probabilities - self.output_bias.log_softmax(1)
        scores = (log_probabilities.exp() * log_ratios)[..., SPECIAL_TOKEN_COUNT:]
        top = scores.topk(min(MAX_DECODED_WORD_COUNT, scores.shape[2]))
        is_informative = top.values >= top.values[..., :1] / MAX_SCORE_RATIO
        return (top.indices + SPECIAL_TOKEN_COUNT).where(is_informative, END_ID)

    def compute_energy(self, batch: BilingualBatch) -> Tensor:
        """Return the negative log-likelihood per word, shape (text,)."""
        return self._compute_nll(self.encode(batch), batch) / batch.lengths

    def compute_loss(self, batch: BilingualBatch, progress: float = 1.0) -> Tensor:
        """Return the contrastive loss plus the negative ELBO per word, for a batch of pairs."""
        text_means = self.encode(batch)  # (2 * pair, dimensions)
        contrastive_loss = self.contrastive_weight * compute_contrastive_loss(text_means)
        if not self.elbo_weight:
            return contrastive_loss
        # The posterior sees one text of a pair; otherwise the languages would not have to agree.
        first_means, second_means = text_means.chunk(2)
        means = first_means.where(torch.rand_like(first_means[:, :1]) < 0.5, second_means)
        variance = (LOG_VARIANCE_SCALE * self.log_variance).exp()
        latents = means + variance.sqrt() * torch.randn_like(means)  # (pair, dimensions)
        kl = (means.square() + variance - 1 - variance.log()).sum(1).mean() / 2
        pair_nll = 2 * self._compute_nll(latents.repeat(2, 1), batch).mean()
        negative_elbo = pair_nll + self.kl_weight * kl
        return contrastive_loss + self.elbo_weight * negative_elbo / self.count_loss_terms(batch)
