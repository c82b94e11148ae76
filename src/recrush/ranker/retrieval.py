"""Retrieval of the replies that similar questions received in training."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.data.messages import Role
from recrush.nn.collators.dialogues import split_message
from recrush.nn.subwords.words import WordSequences
from recrush.serialization.serializable import Serializable

MAX_PAIR_COUNT = 50_000
INVERSE_TEMPERATURE = 20.0
SIMILARITY_EXPONENT = 4  # How fast a retrieved reply loses weight as its question differs.


@dataclass(frozen=True)
class RetrievalMemory(Serializable, tag="retrieval_memory"):
    """The unit embeddings of the training questions and of their replies, in float16."""

    questions: np.ndarray
    replies: np.ndarray

    @classmethod
    def from_pairs(cls, pairs: Sequence[tuple[str, str]]) -> Self:
        """Embed up to `MAX_PAIR_COUNT` pairs. The replies to one question are averaged."""
        pairs = pairs[:MAX_PAIR_COUNT]
        question_ids: dict[str, int] = {}
        segment_ids = [question_ids.setdefault(text, len(question_ids)) for text, _ in pairs]
        questions = _embed_messages(question_ids)
        replies = _embed_messages(reply for _, reply in pairs)
        sums = torch.zeros_like(questions).index_add_(0, torch.tensor(segment_ids), replies)
        return cls(questions.half().numpy(), functional.normalize(sums).half().numpy())

    @cached_property
    def _float_tensors(self) -> tuple[Tensor, Tensor]:
        return torch.tensor(self.questions).float(), torch.tensor(self.replies).float()

    def retrieve_reply(self, question: Tensor) -> Tensor:
        """Return the mean reply to similar questions. Its norm is small if none is similar."""
        questions, replies = self._float_tensors
        similarities = questions @ question
        attention = (INVERSE_TEMPERATURE * similarities).softmax(0)
        reply = functional.normalize(attention @ replies, dim=0)
        return reply * similarities.max().clamp(min=0) ** SIMILARITY_EXPONENT


def find_last_question(roles: Sequence[Role]) -> int:
    """Return the index of the user's last message, or else of the last message."""
    user_indices = (index for index in reversed(range(len(roles))) if roles[index] == Role.USER)
    return next(user_indices, len(roles) - 1)


def _embed_messages(texts: Iterable[str]) -> Tensor:
    return WordSequences.from_texts(list(map(split_message, texts))).compute_mean_embeddings()
