"""Reading a ranker's arguments: conversations, histories and candidates."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from recrush.data.aliases import TableLike
from recrush.data.dataset import RecordDataset
from recrush.data.dialogues import DialogueFormat, DialogueSegment
from recrush.data.messages import Message, parse_conversation
from recrush.errors import RecrushError

MAX_CANDIDATE_COUNT = 200_000
MAX_MESSAGE_COUNT = 5_000_000

type ConversationLike = Iterable[Mapping[str, object] | Message] | Iterable[str]
type HistoryLike = ConversationLike | Mapping[str, object] | str
type DialoguesLike = (
    Iterable[ConversationLike | Mapping[str, object]] | TableLike | PathLike[str] | RecordDataset
)
type CandidatesLike = Iterable[str | None] | TableLike | PathLike[str] | RecordDataset


def read_segments(
    dialogues: DialoguesLike, dialogue_format: DialogueFormat
) -> list[DialogueSegment]:
    """Return one segment for each record of `dialogues`.

    Raises:
        RecrushError: If a record is invalid, or there are over `MAX_MESSAGE_COUNT` messages.
    """
    dataset = RecordDataset.from_items(_wrap_conversations(dialogues), dialogue_format.header_hints)
    segments: list[DialogueSegment] = []
    message_count = 0
    for _, batch_segments in dataset.iter_batches(dialogue_format.create_extractor):
        segments += batch_segments
        message_count += sum(segment.end - segment.start for segment in batch_segments)
        if message_count > MAX_MESSAGE_COUNT:
            raise RecrushError(f"There are over {MAX_MESSAGE_COUNT:,} messages. Fit on a sample.")
    return segments


def _wrap_conversations(dialogues: DialoguesLike) -> Any:
    """Turn each list of messages into a record. Tables, paths and datasets already are records."""
    if isinstance(dialogues, str):
        raise RecrushError("dialogues is one string. Pass Path(name) for a file.")
    is_table = isinstance(dialogues, Mapping) or hasattr(dialogues, "columns")
    if is_table or not isinstance(dialogues, Iterable):
        return dialogues
    return (
        {"messages": list(element)} if isinstance(element, list | tuple | np.ndarray) else element
        for element in dialogues
    )


def read_candidates(candidates: CandidatesLike, dialogue_format: DialogueFormat) -> list[Any]:
    """Return `candidates` as a list, which may contain missing values.

    Raises:
        RecrushError: If a file or table has over `MAX_CANDIDATE_COUNT` records.
    """
    if isinstance(candidates, list):
        return candidates
    if hasattr(candidates, "columns") or isinstance(candidates, str | PathLike | RecordDataset):
        dataset = RecordDataset.from_items(candidates, dialogue_format.header_hints)
        texts: list[str] = []
        for _, batch_texts in dataset.iter_batches(dialogue_format.create_candidate_extractor):
            texts += batch_texts
            check_candidate_count(len(texts))
        return texts
    values: Any = candidates
    return values.to_pylist() if hasattr(values, "to_pylist") else list(values)


def check_candidate_count(count: int) -> None:
    """Raise `RecrushError` if `count` exceeds `MAX_CANDIDATE_COUNT`."""
    if count > MAX_CANDIDATE_COUNT:
        raise RecrushError(
            f"There are over {MAX_CANDIDATE_COUNT:,} candidates. Give a shorter list."
        )


def has_text(candidate: object) -> bool:
    """Return whether `candidate` is a string that is not blank. None and NaN are missing values.

    Raises:
        RecrushError: If `candidate` is neither a string nor missing.
    """
    if isinstance(candidate, str):
        return bool(candidate.strip())
    if candidate is None or candidate != candidate:
        return False
    raise RecrushError(f"A reply must be a string, got {candidate!r:.60}.")


def parse_history(history: HistoryLike) -> Sequence[Message]:
    """Parse a conversation, a record with `messages`, or a single message or question."""
    messages: object = history
    if isinstance(history, Mapping):
        messages = history.get("messages", [history])
    try:
        return parse_conversation([messages] if isinstance(messages, str) else messages)
    except ValueError as error:
        raise RecrushError(f"The history {error}.") from None
