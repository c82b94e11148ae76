"""Conversations as padded tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.data.messages import Message, Role
from recrush.nn.subwords.words import split_words

MAX_MESSAGE_WORDS = 256  # A longer message keeps its start and its end.
MAX_HISTORY_WORDS = 2048
MAX_REPLY_WORDS = 64  # Only these are predicted word by word.
CONTEXT_WORD_COUNT = 4  # The preceding words of a reply from which the next is predicted.
MAX_AGE = 255  # Also the age of a word that the assistant has never used.


def split_message(text: str) -> list[str]:
    """Return the words of a message, at most `MAX_MESSAGE_WORDS`."""
    end_length = 20 * MAX_MESSAGE_WORDS  # In characters.
    if len(text) > 2 * end_length:
        text = f"{text[:end_length]} {text[-end_length:]}"
    return _split_short_message(text)


@lru_cache(1024)  # Each turn repeats the earlier history.
def _split_short_message(text: str) -> list[str]:
    words = split_words(text)
    if len(words) <= MAX_MESSAGE_WORDS:
        return words
    half_length = MAX_MESSAGE_WORDS // 2
    return words[:half_length] + words[-half_length:]


def get_history(messages: Sequence[Message], index: int) -> Sequence[Message]:
    """Return the messages before `index`, as far back as any can fit in a history."""
    return messages[max(index - MAX_HISTORY_WORDS, 0) : index]


def truncate_history(messages: Sequence[Message]) -> tuple[list[list[str]], list[Role]]:
    """Return the words and roles of the last messages that fit, after an empty start message."""
    texts = []
    remaining = MAX_HISTORY_WORDS
    for message in reversed(messages):
        words = split_message(message.content)
        remaining -= len(words) + 1
        if remaining < 0:
            break
        texts.append(words)
    roles = [message.role for message in messages[len(messages) - len(texts) :]]
    return [[], *reversed(texts)], [Role.OTHER, *roles]


@dataclass(frozen=True)
class EncodedDialogue:
    """One conversation as word ids.

    Attributes:
        word_ids: The messages, concatenated. Each ends with the end word.
        offsets: Where each message starts in `word_ids`, then the total length.
        roles: The role of each message.
        turns: The index of each reply to predict. A future reply has the index `len(roles)`.
    """

    word_ids: np.ndarray
    offsets: np.ndarray
    roles: np.ndarray
    turns: np.ndarray

    def get_message(self, index: int) -> np.ndarray:
        """Return the word ids of one message, with its end word."""
        return self.word_ids[self.offsets[index] : self.offsets[index + 1]]

    def compute_ages(self) -> np.ndarray:
        """Return how many replies ago the assistant last used each word, shape (turn, word, 2).

        The last axis has the word's own age, then the minimum over the words of its message.
        """
        distinct_ids, local_ids = np.unique(self.word_ids, return_inverse=True)
        reply_indices = np.flatnonzero(self.roles == Role.ASSISTANT)
        used_at = np.full((len(reply_indices) + 1, len(distinct_ids)), -MAX_AGE)
        for reply_number, index in enumerate(reply_indices, 1):
            reply_ids = local_ids[self.offsets[index] : self.offsets[index + 1] - 1]
            used_at[reply_number, reply_ids] = reply_number
        earlier_reply_counts = np.searchsorted(reply_indices, self.turns)  # (turn,)
        last_used_at = np.maximum.accumulate(used_at)[earlier_reply_counts]  # (turn, distinct)
        word_ages = (earlier_reply_counts[:, None] - last_used_at)[:, local_ids].clip(max=MAX_AGE)
        message_ages = np.minimum.reduceat(word_ages, self.offsets[:-1], 1)
        message_ages = message_ages.repeat(np.diff(self.offsets), 1)
        return np.stack([word_ages, message_ages], 2).astype(np.uint8)


class HistoryBatch(NamedTuple):
    """Padded dialogues. The padding words belong to a message after all the real ones."""

    word_ids: Tensor  # (dialogue, word)
    message_indices: Tensor  # (dialogue, word)
    roles: Tensor  # (dialogue, message)
    turns: Tensor  # (dialogue, turn)
    ages: Tensor  # (dialogue, turn, word, 2)

    @classmethod
    def from_dialogues(cls, dialogues: Sequence[EncodedDialogue]) -> Self:
        """Pad and stack `dialogues`."""
        message_count = max(len(dialogue.roles) for dialogue in dialogues)
        message_indices = [
            np.arange(len(dialogue.roles)).repeat(np.diff(dialogue.offsets))
            for dialogue in dialogues
        ]
        return cls(
            pad_arrays([dialogue.word_ids for dialogue in dialogues]),
            pad_arrays(message_indices, message_count),
            functional.pad(pad_arrays([dialogue.roles for dialogue in dialogues]), (0, 1)),
            pad_arrays([dialogue.turns for dialogue in dialogues], 1),
            pad_arrays([dialogue.compute_ages() for dialogue in dialogues]),
        )


class PrefixBatch(NamedTuple):
    """Prefixes of replies, whose next words are to be predicted."""

    turn_indices: Tensor  # (dialogue, prefix): indices into `HistoryBatch.turns`
    lengths: Tensor  # (dialogue, prefix)
    context_ids: Tensor  # (dialogue, prefix, CONTEXT_WORD_COUNT): the last words, latest first


def gather_context_ids(
    word_ids: np.ndarray, positions: np.ndarray, prefix_lengths: np.ndarray
) -> np.ndarray:
    """Return the words before each of `positions`, latest first, and 0 before its reply starts."""
    distances = np.arange(1, CONTEXT_WORD_COUNT + 1)
    context_ids = word_ids.take(positions[:, None] - distances, mode="clip")
    return context_ids * (distances <= prefix_lengths[:, None])


def pad_arrays(arrays: Sequence[np.ndarray], fill_value: int = 0) -> Tensor:
    """Stack arrays of different shapes, padding the end of every axis."""
    shape = np.max([array.shape for array in arrays], 0)
    padded = np.full((len(arrays), *shape), fill_value, arrays[0].dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return torch.from_numpy(padded)
