"""The base class of autoencoders with one latent space for two languages."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.base import AutoencoderModule
from recrush.nn.collators.bilingual import LANGUAGE_INDICES, BilingualBatch

INITIAL_EMBEDDING_STD = 0.01
CONTRASTIVE_INVERSE_TEMPERATURE = 15.0
CONTRASTIVE_MARGIN = 0.3  # by which a translation's cosine similarity must exceed the others


class BilingualAutoencoderModule(AutoencoderModule):
    """An autoencoder for `BilingualBatch` inputs, with a bag-of-words output layer per language.

    A word's vector is the sum of its own embedding and those of its character n-grams, which the
    languages share. Training drops each of these embeddings with the probability `noise`.
    """

    REQUIRES_PAIRS = True

    def __init__(
        self, vocabulary_size: int, ngram_count: int, dimensions: int, **settings: float
    ) -> None:
        """Create the embeddings. `settings` must contain `noise`."""
        super().__init__(
            vocabulary_size=vocabulary_size,
            ngram_count=ngram_count,
            dimensions=dimensions,
            **settings,
        )
        self.vocabulary_size = vocabulary_size
        self.embedding_dropout = settings["noise"]
        self.word_embeddings = nn.Parameter(
            INITIAL_EMBEDDING_STD * torch.randn(2, vocabulary_size, dimensions)
        )
        self.ngram_embeddings = nn.Parameter(
            INITIAL_EMBEDDING_STD * torch.randn(ngram_count, dimensions)
        )
        self.output_bias = nn.Parameter(torch.zeros(2, vocabulary_size))

    @torch.no_grad()
    def initialize_from_counts(self, token_counts: Tensor) -> None:
        """Set the output bias from the unigram counts, shape (language, vocabulary_size)."""
        probabilities = token_counts / token_counts.sum(1, keepdim=True)
        self.output_bias.copy_((probabilities + 1e-9).log())

    @property
    def baseline_energy(self) -> float:
        """The mean unigram entropy of the two languages."""
        return float(torch.special.entr(self.output_bias.detach().softmax(1)).sum() / 2)

    def count_loss_terms(self, batch: BilingualBatch) -> float:
        """Return the mean number of words per pair."""
        return 2 * float(batch.lengths.float().mean())

    def embed_texts(self, batch: BilingualBatch) -> Tensor:
        """Return the normalized sum of each text's word vectors, shape (text, dimensions)."""
        text_starts = batch.lengths.cumsum(0) - batch.lengths
        sums = functional.embedding_bag(
            batch.word_indices, self._embed_words(batch), text_starts, mode="sum"
        )
        return functional.normalize(sums)

    def _embed_words(self, batch: BilingualBatch) -> Tensor:
        """Return the vectors of the batch's distinct words, shape (distinct word, dimensions)."""
        dropout = self.embedding_dropout if self.training else 0.0
        ngram_mask = None
        if dropout:
            ngram_mask = (torch.rand(len(batch.ngram_ids)) >= dropout).to(self.ngram_embeddings)
        ngram_sums = functional.embedding_bag(
            batch.ngram_ids,
            self.ngram_embeddings,
            batch.ngram_counts.cumsum(0) - batch.ngram_counts,
            mode="sum",
            per_sample_weights=ngram_mask,
        )
        row_indices = batch.word_languages * self.vocabulary_size + batch.vocabulary_ids
        word_vectors = self.word_embeddings.flatten(0, 1).index_select(0, row_indices)
        if dropout:
            word_vectors = word_vectors * (torch.rand_like(word_vectors[:, :1]) >= dropout)
        return (ngram_sums + word_vectors) * (batch.ngram_counts[:, None] + 1).rsqrt()

    def _compute_logits(self, latents: Tensor, language: int) -> Tensor:
        """Return the word logits of one language, shape (text, vocabulary_size)."""
        weight = self.word_embeddings[language]
        return functional.linear(latents, weight, self.output_bias[language]).float()

    def _compute_nll(self, latents: Tensor, batch: BilingualBatch) -> Tensor:
        """Return each text's bag-of-words negative log-likelihood, with one softmax per text."""
        text_languages = batch.get_text_languages()
        text_indices = torch.arange(len(latents)).to(text_languages)
        token_texts = text_indices.repeat_interleave(batch.lengths)  # (token,)
        nll = latents.new_zeros(len(latents), dtype=torch.float)
        for language in LANGUAGE_INDICES:
            text_mask = text_languages == language
            token_mask = text_mask[token_texts]
            log_probabilities = self._compute_logits(latents[text_mask], language).log_softmax(1)
            rows = (text_mask.cumsum(0) - 1)[token_texts[token_mask]]
            columns = batch.vocabulary_ids[batch.word_indices[token_mask]]
            flat_indices = rows * self.vocabulary_size + columns
            token_nll = -log_probabilities.flatten().index_select(0, flat_indices)
            nll = nll.index_add(0, token_texts[token_mask], token_nll)
        return nll


def compute_contrastive_loss(latents: Tensor) -> Tensor:
    """Return the bidirectional additive-margin softmax loss with in-batch negatives.

    Args:
        latents: The texts of the first language and then their translations, shape
            (2 * pair, dimensions).
    """
    first, second = functional.normalize(latents.float()).chunk(2)
    targets = torch.arange(len(first), device=latents.device)
    margins = CONTRASTIVE_MARGIN * (targets[:, None] == targets)
    logits = CONTRASTIVE_INVERSE_TEMPERATURE * ((first @ second.T).float() - margins)
    return functional.cross_entropy(logits, targets) + functional.cross_entropy(logits.T, targets)
