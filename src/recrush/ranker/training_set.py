"""The ranker's training conversations, and batches in which names are replaced by random words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.data.messages import Message, Role
from recrush.features.ragged import expand_ranges
from recrush.nn.collators.dialogues import (
    MAX_HISTORY_WORDS,
    MAX_REPLY_WORDS,
    EncodedDialogue,
    HistoryBatch,
    PrefixBatch,
    gather_context_ids,
    pad_arrays,
    split_message,
)
from recrush.nn.pointer import UNKNOWN_ID, BatchVocabulary, DialogueBatch
from recrush.nn.subwords.tokenizer import get_subword_tokenizer
from recrush.nn.subwords.words import END_WORD, WordSequences, pool_word_embeddings

MAX_OUTPUT_WORDS = 1500  # The network can copy any other word.
SPECIAL_WORD_COUNT = 2  # The end word and `UNKNOWN_ID`.
MAX_BATCH_REPLIES = 96
MAX_BATCH_REPLY_WORDS = 1000
MAX_BATCH_WORDS = 4000
MIN_COPY_RATE_OF_NAME = 0.8  # A word is a name if replies mostly repeat it from someone else.
NAME_REPLACEMENT_RATE = 0.4
OTHER_REPLACEMENT_RATE = 0.02  # For words that no reply contains.


class TrainingBatch(NamedTuple):
    """One step's dialogues, and the targets for the predicted reply embeddings."""

    dialogues: DialogueBatch
    turn_mask: Tensor  # (dialogue, turn): False for padding
    reply_embeddings: Tensor  # (unmasked turn, embedding)


class _Window(NamedTuple):
    """Consecutive messages that fit in one history, after an empty start message."""

    texts: list[list[str]]
    roles: list[int]
    turns: list[int]


class _WordCounts(NamedTuple):
    """For each word id, a number of dialogues."""

    in_reply: np.ndarray  # The assistant uses the word.
    copied: np.ndarray  # The assistant uses it after someone else has.
    total: np.ndarray  # Anyone uses it.


@dataclass(frozen=True)
class TrainingSet:
    """Encoded conversations, with the network's output vocabulary.

    Attributes:
        words: All the messages.
        dialogues: One per window of a conversation.
        output_words: The output vocabulary.
        output_ids: The index in `output_words` of each word id.
        replacement_rates: The probability that a batch replaces each word id.
    """

    words: WordSequences
    dialogues: list[EncodedDialogue]
    output_words: list[str]
    output_ids: np.ndarray
    replacement_rates: np.ndarray

    @classmethod
    def from_conversations(cls, conversations: Sequence[Sequence[Message]]) -> Self:
        """Encode `conversations`, and choose the output vocabulary and the names."""
        windows = [window for messages in conversations for window in _iter_windows(messages)]
        words = WordSequences.from_texts([text for window in windows for text in window.texts])
        dialogues = []
        start = 0
        for texts, roles, turns in windows:
            offsets = words.offsets[start : start + len(texts) + 1]
            word_ids = words.word_ids[offsets[0] : offsets[-1]]
            dialogues.append(
                EncodedDialogue(word_ids, offsets - offsets[0], np.array(roles), np.array(turns))
            )
            start += len(texts)

        counts = _count_words(dialogues, len(words.word_to_id))
        frequent_ids = _select_output_word_ids(counts)
        output_ids = np.full(len(words.word_to_id), UNKNOWN_ID)
        output_ids[0] = 0  # The end word.
        output_ids[frequent_ids] = SPECIAL_WORD_COUNT + np.arange(len(frequent_ids))
        all_words = list(words.word_to_id)
        output_words = [END_WORD] * SPECIAL_WORD_COUNT + [
            all_words[word_id] for word_id in frequent_ids
        ]

        is_name = counts.copied >= MIN_COPY_RATE_OF_NAME * np.maximum(counts.in_reply, 1)
        replacement_rates = np.select(
            [is_name, counts.in_reply == 0], [NAME_REPLACEMENT_RATE, OTHER_REPLACEMENT_RATE], 0.0
        )
        replacement_rates[0] = 0
        return cls(words, dialogues, output_words, output_ids, replacement_rates)

    def sample_buckets(self, rng: np.random.Generator) -> list[list[int]]:
        """Split the dialogues into batches of similar length, which need little padding."""
        lengths = np.array([len(dialogue.word_ids) for dialogue in self.dialogues])
        limits = (MAX_BATCH_REPLIES, MAX_BATCH_REPLY_WORDS, MAX_BATCH_WORDS)
        buckets: list[list[int]] = [[]]
        totals = np.zeros(len(limits))
        for index in np.argsort(lengths * rng.uniform(1, 1.4, len(lengths))).tolist():
            if (totals >= limits).any():
                buckets.append([])
                totals[:] = 0
            dialogue = self.dialogues[index]
            reply_lengths = np.diff(dialogue.offsets)[dialogue.turns].clip(max=MAX_REPLY_WORDS)
            buckets[-1].append(index)
            totals += (len(reply_lengths), reply_lengths.sum(), lengths[index])
        return buckets

    def iter_batches(self, rng: np.random.Generator) -> Iterator[TrainingBatch]:
        """Yield shuffled epochs of batches, without end."""
        while True:
            buckets = self.sample_buckets(rng)
            for bucket_index in rng.permutation(len(buckets)):
                dialogues = [self.dialogues[index] for index in buckets[bucket_index]]
                yield _collate_training_batch(*self._replace_names(dialogues, rng))

    def _replace_names(
        self, dialogues: list[EncodedDialogue], rng: np.random.Generator
    ) -> tuple[list[EncodedDialogue], BatchVocabulary]:
        """Give the dialogues batch-local word ids, with random embeddings for replaced words."""
        word_count = len(self.output_ids)
        word_ids = np.concatenate([dialogue.word_ids for dialogue in dialogues])
        lengths = [len(dialogue.word_ids) for dialogue in dialogues]
        # A replaced word gets one new id, which all its occurrences in that dialogue share.
        new_ids = np.arange(1, len(dialogues) + 1).repeat(lengths) * word_count + word_ids
        distinct_new_ids, inverse = np.unique(new_ids, return_inverse=True)
        rates = self.replacement_rates[distinct_new_ids % word_count]
        is_replaced = (rng.random(len(distinct_new_ids)) < rates)[inverse]
        batch_ids, local_ids = np.unique(
            np.where(is_replaced, new_ids, word_ids), return_inverse=True
        )

        kept_ids = batch_ids[batch_ids < word_count]
        replaced_count = len(batch_ids) - len(kept_ids)
        token_embeddings = get_subword_tokenizer().embeddings
        random_tokens = rng.integers(len(token_embeddings), size=replaced_count)
        output_ids = torch.from_numpy(self.output_ids[kept_ids])
        vocabulary = BatchVocabulary(
            torch.cat([self.words.embeddings[kept_ids], token_embeddings[random_tokens].float()]),
            functional.pad(output_ids, (0, replaced_count), value=UNKNOWN_ID),
        )
        pairs = zip(dialogues, np.split(local_ids, np.cumsum(lengths)[:-1]), strict=True)
        return [replace(dialogue, word_ids=ids) for dialogue, ids in pairs], vocabulary


def _iter_windows(messages: Sequence[Message]) -> Iterator[_Window]:
    """Yield windows that overlap by half. Each reply is a turn of exactly one of them."""
    texts = [split_message(message.content) for message in messages]
    offsets = np.cumsum([0, *(len(text) + 1 for text in texts)])
    first_new = 0
    while first_new < len(texts):
        start = int(np.searchsorted(offsets, offsets[first_new] - MAX_HISTORY_WORDS // 2))
        end = int(np.searchsorted(offsets, offsets[start] + MAX_HISTORY_WORDS, "right")) - 1
        turns = [index - start + 1 for index in range(first_new, end) if messages[index].is_target]
        if turns:
            roles = [Role.OTHER, *(message.role for message in messages[start:end])]
            yield _Window([[], *texts[start:end]], list(map(int, roles)), turns)
        first_new = end


def _count_words(dialogues: list[EncodedDialogue], word_count: int) -> _WordCounts:
    counts = _WordCounts(np.zeros(word_count), np.zeros(word_count), np.zeros(word_count))
    for dialogue in dialogues:
        word_ids, first_positions = np.unique(dialogue.word_ids, return_index=True)
        is_assistant = (dialogue.roles == Role.ASSISTANT).repeat(np.diff(dialogue.offsets))
        is_in_reply = np.isin(word_ids, dialogue.word_ids[is_assistant])
        counts.in_reply[word_ids] += is_in_reply
        counts.copied[word_ids] += is_in_reply & ~is_assistant[first_positions]
        counts.total[word_ids] += 1
    return counts


def _select_output_word_ids(counts: _WordCounts) -> np.ndarray:
    """Return the most useful word ids, best first, without the end word."""
    # Rare words stay unknown so that the network learns those, unless a reply cannot copy them.
    is_eligible = (counts.total > 1) | (counts.in_reply > counts.copied)
    priorities = np.where(is_eligible, counts.total + 2 * counts.in_reply, 0)[1:]
    selected_count = min(MAX_OUTPUT_WORDS, (priorities > 0).sum())
    return 1 + np.argsort(-priorities, kind="stable")[:selected_count]


def collate_dialogues(
    dialogues: Sequence[EncodedDialogue], vocabulary: BatchVocabulary
) -> DialogueBatch:
    """Return the batch of `dialogues` with every prefix of their replies."""
    turn_indices, lengths, context_ids, next_word_ids = [], [], [], []
    for dialogue in dialogues:
        starts = dialogue.offsets[dialogue.turns]
        ends = np.minimum(dialogue.offsets[dialogue.turns + 1], starts + MAX_REPLY_WORDS)
        segment_ids, positions = expand_ranges(starts, ends)
        prefix_lengths = positions - starts[segment_ids]
        turn_indices.append(segment_ids)
        lengths.append(prefix_lengths)
        context_ids.append(gather_context_ids(dialogue.word_ids, positions, prefix_lengths))
        next_word_ids.append(dialogue.word_ids[positions])
    prefixes = PrefixBatch(pad_arrays(turn_indices), pad_arrays(lengths), pad_arrays(context_ids))
    histories = HistoryBatch.from_dialogues(dialogues)
    return DialogueBatch(vocabulary, histories, prefixes, pad_arrays(next_word_ids, -1))


def _collate_training_batch(
    dialogues: list[EncodedDialogue], vocabulary: BatchVocabulary
) -> TrainingBatch:
    turn_mask = pad_arrays([np.ones(len(dialogue.turns), bool) for dialogue in dialogues])
    replies = [dialogue.get_message(turn) for dialogue in dialogues for turn in dialogue.turns]
    offsets = np.cumsum([0, *map(len, replies)])
    embeddings = pool_word_embeddings(vocabulary.embeddings, np.concatenate(replies), offsets)
    return TrainingBatch(collate_dialogues(dialogues, vocabulary), turn_mask, embeddings)
