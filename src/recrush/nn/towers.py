"""A two-tower network, which compares questions and answers by the cosine of their embeddings."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.registry import AUTOENCODER_CLASSES
from recrush.nn.network import Network

INVERSE_TEMPERATURE = 10.0
MASKED_LOGIT = -1e4


class Tower(IntEnum):
    """The index of a tower, in the network's parameters and in a batch."""

    QUESTION = 0
    ANSWER = 1


class Relevance(IntEnum):
    """The label of an answer for one question."""

    INCORRECT = -1
    UNLABELED = 0
    CORRECT = 1


class TwoTowerNetwork(Network, tag="network.two_tower"):
    """Each tower is an optional autoencoder's encoder, then a residual linear map.

    A batch is `[questions, answers, relevance]`, where `relevance` is a (question, answer) matrix.
    """

    center: Tensor

    def __init__(
        self, dimension: int, kind: str | None, autoencoder_config: dict[str, Any] | None
    ) -> None:
        """Build identity towers, over two autoencoders of `kind` or else over given embeddings."""
        super().__init__(dimension=dimension, kind=kind, autoencoder_config=autoencoder_config)
        # The list keeps the element type, which `ModuleList` loses.
        self.autoencoders = (
            [AUTOENCODER_CLASSES[kind](**autoencoder_config or {}) for _ in Tower] if kind else []
        )
        self.encoders = nn.ModuleList(self.autoencoders)
        self.projections = nn.Parameter(torch.zeros(len(Tower), dimension, dimension))
        self.biases = nn.Parameter(torch.zeros(len(Tower), dimension))
        self.register_buffer("center", torch.zeros(dimension))

    @property
    def baseline_energy(self) -> float:
        """The energy of orthogonal embeddings."""
        return 1.0

    def project_latents(self, latents: Tensor, tower: Tower) -> Tensor:
        """Return the unit embeddings that one tower gives for its encoder's `latents`."""
        directions = functional.normalize(latents.float() - self.center)
        projected = directions + directions @ self.projections[tower] + self.biases[tower]
        return functional.normalize(projected).float()

    def compute_energy(self, batch: Sequence[Any]) -> Tensor:
        """Return the cosine distance of every pair, shape (question, answer)."""
        questions = self._embed_batch(batch[Tower.QUESTION], Tower.QUESTION)
        answers = self._embed_batch(batch[Tower.ANSWER], Tower.ANSWER)
        return 1 - (questions @ answers.T).float()

    def compute_loss(self, batch: Sequence[Any]) -> Tensor:
        """Return the contrastive loss among all answers, plus that among the labeled ones."""
        _, _, relevance = batch
        logits = -INVERSE_TEMPERATURE * self.compute_energy(batch)
        correct = logits.masked_fill(relevance != Relevance.CORRECT, MASKED_LOGIT).logsumexp(1)
        labeled = logits.masked_fill(relevance == Relevance.UNLABELED, MASKED_LOGIT).logsumexp(1)
        return (logits.logsumexp(1) + labeled - 2 * correct).mean()

    def _embed_batch(self, inputs: Any, tower: Tower) -> Tensor:
        latents = self.autoencoders[tower].encode(inputs) if self.autoencoders else inputs
        return self.project_latents(latents, tower)
