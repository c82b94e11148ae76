"""Tied input and output embeddings, with the sampled softmax that makes text models fast."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.collators.token_ids import UNKNOWN_ID

NEGATIVE_SAMPLE_COUNT = 700  # expected number of sampled tokens, besides the batch's targets
MAX_LOGITS_PER_CHUNK = 1 << 22  # in the full softmax


class TiedEmbedding(nn.Module):
    """Token embeddings that also are the weights of the output softmax.

    Attributes:
        weight: Embeddings, shape (vocabulary_size, embedding_size).
        bias: Output bias, shape (vocabulary_size,).
        sampling_probabilities: Probability that each token enters the sampled softmax.
        input_only_weight: Embeddings of the token ids from `vocabulary_size` on, which can be
            encoded but never generated.
    """

    sampling_probabilities: Tensor
    input_only_weight: Tensor

    def __init__(
        self, vocabulary_size: int, embedding_size: int, input_only_count: int = 0
    ) -> None:
        """Create random embeddings with an expected norm of 1, and a full softmax."""
        super().__init__()
        self.vocabulary_size = vocabulary_size
        self.weight = nn.Parameter(
            torch.randn(vocabulary_size, embedding_size) / embedding_size**0.5
        )
        self.bias = nn.Parameter(torch.zeros(vocabulary_size))
        self.register_buffer("sampling_probabilities", torch.ones(vocabulary_size))
        self.register_buffer(
            "input_only_weight", torch.zeros(input_only_count, embedding_size, dtype=torch.half)
        )

    @torch.no_grad()
    def initialize_from_counts(self, token_counts: Tensor) -> None:
        """Set the bias to the unigram log-probabilities, and the sampling probabilities."""
        smoothed_counts = token_counts + 1
        self.bias.copy_((smoothed_counts / smoothed_counts.sum()).log())
        if len(token_counts) > 2 * NEGATIVE_SAMPLE_COUNT:
            weights = smoothed_counts.sqrt()
            probabilities = NEGATIVE_SAMPLE_COUNT * weights / weights.sum()
            self.sampling_probabilities.copy_(probabilities.clamp(max=1))

    def forward(self, token_ids: Tensor) -> Tensor:
        """Return the embeddings, shape (*token_ids.shape, embedding_size)."""
        is_in_vocabulary = token_ids < self.vocabulary_size
        if self.training or is_in_vocabulary.all():
            return functional.embedding(token_ids, self.weight)
        input_only = self.input_only_weight[(token_ids - self.vocabulary_size).clamp(min=0)]
        trained = self.weight[token_ids * is_in_vocabulary]
        return trained.where(is_in_vocabulary[..., None], input_only)

    def compute_logits(self, states: Tensor) -> Tensor:
        """Return the logits of all tokens, shape (..., vocabulary_size)."""
        return functional.linear(states, self._to_output_weight(self.weight), self.bias)

    def compute_nll(self, states: Tensor, targets: Tensor) -> Tensor:
        """Return the negative log-likelihood of each target. Training uses the sampled softmax.

        Args:
            states: Decoder outputs, shape (token, embedding_size).
            targets: Token ids, shape (token,).
        """
        targets = targets.where(targets < self.vocabulary_size, UNKNOWN_ID)
        if self.training:
            return self._compute_sampled_nll(states, targets)
        return self._compute_full_nll(states, targets)

    def _to_output_weight(self, embeddings: Tensor) -> Tensor:
        """Return the softmax weights for these rows of `weight`."""
        return embeddings

    def _compute_full_nll(self, states: Tensor, targets: Tensor) -> Tensor:
        chunk_size = max(1, MAX_LOGITS_PER_CHUNK // self.vocabulary_size)
        losses = []
        for state_chunk, target_chunk in zip(
            states.split(chunk_size), targets.split(chunk_size), strict=True
        ):
            logits = self.compute_logits(state_chunk).float()
            losses.append(functional.cross_entropy(logits, target_chunk, reduction="none"))
        return torch.cat(losses)

    def _compute_sampled_nll(self, states: Tensor, targets: Tensor) -> Tensor:
        """Estimate the partition function from sampled tokens, with importance weights."""
        probabilities = self.sampling_probabilities.index_fill(0, targets, 1)
        is_sampled = torch.rand_like(probabilities) < probabilities
        sampled_ids = is_sampled.nonzero()[:, 0]
        weight = self._to_output_weight(self.weight.index_select(0, sampled_ids))
        corrected_bias = (self.bias - probabilities.log())[sampled_ids, None]
        # The bias is an extra column, so that the matrix product adds it.
        weight = torch.cat([weight, corrected_bias], 1)  # (sampled, embedding_size + 1)
        states = functional.pad(states, (0, 1), value=1)  # (token, embedding_size + 1)
        target_columns = is_sampled.cumsum(0)[targets] - 1
        return _FusedLinearCrossEntropy.apply(states, weight, target_columns)


class _FusedLinearCrossEntropy(torch.autograd.Function):
    """`cross_entropy(states @ weight.T, targets)` with one pass over the logits, not four."""

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
        logits = states @ weight.T  # (token, sampled)
        with torch.autocast(logits.device.type, enabled=False):
            logit_gradients = torch.softmax(logits, 1, out=logits)
        token_indices = torch.arange(len(targets), device=targets.device)
        target_probabilities = logit_gradients[token_indices, targets]
        logit_gradients[token_indices, targets] = target_probabilities - 1
        context.save_for_backward(states, weight.to(logit_gradients.dtype), logit_gradients)
        return -target_probabilities.float().clamp(min=1e-30).log()

    @staticmethod
    def backward(context: Any, output_gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        states, weight, logit_gradients = context.saved_tensors
        weighted_states = (states * output_gradients[:, None]).to(logit_gradients.dtype)
        state_gradients = (logit_gradients @ weight) * output_gradients[:, None]
        return state_gradients, logit_gradients.T @ weighted_states, None
