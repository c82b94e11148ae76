"""The base class and the tensor operations of autoencoders for token sequences.

A batch has the shape (batch, sequence). Each row holds token ids and then at least one `END_ID`.
"""

from abc import abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from recrush.nn.autoencoders.base import AutoencoderModule
from recrush.nn.autoencoders.token_embedding import TiedEmbedding
from recrush.nn.collators.token_ids import END_ID, UNKNOWN_ID

# In nats. Without it, a text of only unknown tokens would have the lowest energy of all.
UNKNOWN_TOKEN_PENALTY = 10.0


class SequenceAutoencoderModule(AutoencoderModule):
    """An autoencoder whose decoder predicts tokens through a `TiedEmbedding`."""

    embedding: TiedEmbedding
    unigram_entropy: Tensor

    def __init__(
        self, vocabulary_size: int, length: int, dimensions: int, **settings: object
    ) -> None:
        """Record the configuration. A subclass creates `embedding`."""
        super().__init__(
            vocabulary_size=vocabulary_size, length=length, dimensions=dimensions, **settings
        )
        self.length = length
        self.register_buffer("unigram_entropy", torch.tensor(float(vocabulary_size)).log())

    @abstractmethod
    def compute_nll(self, latents: Tensor, batch: Tensor) -> Tensor:
        """Return the negative log-likelihood of each text given its latent vector, (batch,)."""

    def initialize_from_counts(self, token_counts: Tensor) -> None:
        """Initialize the output layer and the baseline energy from the unigram counts."""
        self.embedding.initialize_from_counts(token_counts)
        self.unigram_entropy.copy_(torch.special.entr(token_counts / token_counts.sum()).sum())

    @property
    def baseline_energy(self) -> float:
        """The energy of a unigram model."""
        return float(self.unigram_entropy)

    def count_loss_terms(self, batch: Tensor) -> float:
        """Return the mean number of tokens per text, including the end token."""
        return float(compute_lengths(batch).float().mean()) + 1

    def compute_energy(self, batch: Tensor) -> Tensor:
        """Return the negative log-likelihood per token, including the end token, (batch,)."""
        is_unknown = (batch == UNKNOWN_ID) | (batch >= self.embedding.vocabulary_size)
        nll = self.compute_nll(self.encode(batch), batch)
        return (nll + UNKNOWN_TOKEN_PENALTY * is_unknown.sum(1)) / (compute_lengths(batch) + 1)

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the mean negative log-likelihood per text."""
        return self.compute_nll(self.encode(batch), batch).mean()

    def _sum_token_nll(
        self, states: Tensor, batch: Tensor, projection: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """Return the negative log-likelihood of each text, shape (batch,).

        Args:
            states: Decoder states, shape (batch, sequence, state_size).
            batch: Target token ids, shape (batch, sequence).
            projection: Maps states to the embedding space. Padding positions skip it and the
                softmax.
        """
        mask = compute_target_mask(batch)
        token_nll = self.embedding.compute_nll(projection(states[mask]), batch[mask])
        return token_nll.new_zeros(batch.shape).masked_scatter(mask, token_nll).sum(1)

    def _generate_tokens(
        self, decode_step: Callable[[Tensor], Tensor], latents: Tensor, temperature: float
    ) -> Tensor:
        """Return autoregressively generated token ids, shape (batch, sequence).

        Args:
            decode_step: Maps the prefix, shape (batch, prefix), to the output for the next token,
                shape (batch, embedding_size).
            latents: Latent vectors, shape (batch, dimensions).
            temperature: Sampling temperature, or 0 for greedy decoding.
        """
        prefix = torch.full((len(latents), 1), END_ID, device=latents.device)
        is_finished = torch.zeros_like(prefix[:, 0], dtype=torch.bool)
        while prefix.shape[1] <= self.length and not is_finished.all():
            logits = self.embedding.compute_logits(decode_step(prefix))
            if prefix.shape[1] == 1:  # no training text is empty
                logits[:, END_ID] = -torch.inf
            next_ids = sample_token(logits, temperature).masked_fill(is_finished, END_ID)
            prefix = torch.cat([prefix, next_ids[:, None]], 1)
            is_finished = next_ids == END_ID
        return functional.pad(prefix[:, 1:], (0, 1), value=END_ID)


def compute_lengths(batch: Tensor) -> Tensor:
    """Return the number of tokens before the end token, shape (batch,)."""
    return (batch != END_ID).sum(1)


def compute_target_mask(batch: Tensor) -> Tensor:
    """Return the mask of the tokens and the first end token, shape (batch, sequence)."""
    return torch.arange(batch.shape[1], device=batch.device) <= compute_lengths(batch)[:, None]


def shift_right(batch: Tensor) -> Tensor:
    """Return the decoder inputs for teacher forcing. `END_ID` is also the start token."""
    return functional.pad(batch[:, :-1], (1, 0), value=END_ID)


def reverse_tokens(batch: Tensor) -> Tensor:
    """Reverse the tokens of each text, and keep the padding at the end."""
    positions = torch.arange(batch.shape[1], device=batch.device)
    source_positions = compute_lengths(batch)[:, None] - 1 - positions
    return batch.gather(1, source_positions.clamp(min=0)) * (source_positions >= 0)


def delete_tokens(batch: Tensor, probability: float) -> Tensor:
    """Delete each token with `probability`, but keep at least one token per text."""
    priorities = torch.rand(batch.shape, device=batch.device) * (batch != END_ID)
    is_kept = (priorities > probability) | (priorities == priorities.amax(1, keepdim=True))
    kept_first_order = (~is_kept).byte().argsort(dim=1, stable=True)
    packed = (batch * is_kept).gather(1, kept_first_order)
    return packed[:, : int(compute_lengths(packed).max()) + 1]


def sample_token(logits: Tensor, temperature: float) -> Tensor:
    """Sample a token id along the last axis, or take the argmax if `temperature` is 0."""
    if not temperature:
        return logits.argmax(-1)
    cumulative_probabilities = (logits / temperature).softmax(-1).cumsum(-1)
    totals = cumulative_probabilities[..., -1:]
    quantiles = torch.rand_like(cumulative_probabilities[..., :1]) * totals
    return torch.searchsorted(cumulative_probabilities, quantiles)[..., 0]
