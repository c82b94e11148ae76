"""Load the Dialog bAbI files, which may be gzipped."""

from pathlib import Path
from typing import NamedTuple

from recrush.data.dialogues import DialogueFormat
from recrush.data.messages import Message
from recrush.ranker.inputs import read_candidates, read_segments

DSTC2_TASK = 6  # It has its own candidates, and no out-of-vocabulary test split.


class Turn(NamedTuple):
    """One reply, with the messages that precede it."""

    dialogue_index: int
    history: list[Message]
    reply: str


def load_dialogues(data_directory: Path, task: int, split: str) -> list[list[Message]]:
    """Return the dialogues of `split`: "trn", "dev", "tst" or "tst-OOV"."""
    path = min(data_directory.glob(f"babi-dialog/dialog-babi-task{task}-*-{split}.txt*"))
    # The segments of one dialogue share its message list.
    segments = read_segments(path, DialogueFormat())
    return [segment.messages for segment in segments if segment.start == 0]


def load_candidates(data_directory: Path, task: int) -> list[str]:
    name = "task6-dstc2-candidates" if task == DSTC2_TASK else "candidates"
    path = min(data_directory.glob(f"babi-dialog/dialog-babi-{name}.txt*"))
    return [text.strip() for text in read_candidates(path, DialogueFormat())]


def list_turns(dialogues: list[list[Message]]) -> list[Turn]:
    return [
        Turn(dialogue_index, messages[:message_index], message.content)
        for dialogue_index, messages in enumerate(dialogues)
        for message_index, message in enumerate(messages)
        if message.is_reply
    ]
