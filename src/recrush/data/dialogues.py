"""Conversations in records: chat logs, tables of questions and answers, and the bAbI format."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from recrush.data.label_filter import NEGATIVE_LABELS, POSITIVE_LABELS, normalize_label
from recrush.data.messages import (
    CONTENT_FIELDS,
    ROLE_FIELDS,
    ROLES_BY_NAME,
    Message,
    Role,
    parse_conversation,
    parse_message,
)
from recrush.data.text_fields import TextFieldSelector, extract_texts
from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch, Row
from recrush.io.fields import MISSING, convert_to_text, get_field, normalize_name, normalize_value

# Normalized column names, most specific first.
MESSAGE_LIST_FIELDS = (
    "messages", "conversations", "conversation", "dialogue", "dialog", "chat", "turns",
)  # fmt: skip
QUESTION_FIELDS = ("question", "q", "instruction", "prompt", "query", "input", "user", "customer")
ANSWER_FIELDS = (
    "answer", "a", "reply", "response", "output", "completion", "assistant", "bot", "agent",
)  # fmt: skip
CONVERSATION_ID_FIELDS = (
    "conversationid", "dialogueid", "dialogid", "chatid", "sessionid", "threadid",
    *MESSAGE_LIST_FIELDS,
)  # fmt: skip
CORRECTNESS_FIELDS = ("label", "correct", "iscorrect")
# One-letter names also occur as data, so they do not identify a header row.
HEADER_HINTS = tuple(
    name for name in (*QUESTION_FIELDS, *ANSWER_FIELDS, "role", "messages") if len(name) > 1
)
MIN_ROLES_PER_CONVERSATION = 1.5  # On average, for an id column to identify conversations.
BABI_CANDIDATE_PREFIX = "1 "
_BABI_LINE_PATTERN = re.compile(r"\s*(\d{1,9}) (.*)", re.DOTALL)


class DialogueSegment(NamedTuple):
    """The messages `start:end` of a conversation, which one record contains.

    Later records may append to `messages`.
    """

    messages: list[Message]
    start: int
    end: int
    is_incorrect: bool = False  # The record labels its answer as incorrect.

    def get_reply_indices(self) -> list[int]:
        """Return the indices in `messages` of this segment's replies."""
        return [index for index in range(self.start, self.end) if self.messages[index].is_reply]

    def get_target_indices(self) -> list[int]:
        """Return the indices in `messages` of the replies to learn."""
        return [index for index in self.get_reply_indices() if self.messages[index].is_target]


@dataclass
class DialogueExtractor:
    """Extracts the segments of one source. Its batches must be passed in order."""

    parse_row: Callable[[Row], DialogueSegment]
    notes: tuple[str, ...] = ()
    has_full_conversations: bool = False  # Each record is a whole conversation.
    fields: tuple[str, ...] = ()

    def __call__(self, batch: RecordBatch) -> tuple[RecordBatch, list[DialogueSegment]]:
        """Return the batch without its invalid records, and one segment per remaining record."""
        segments = []
        errors = {}
        for index, row in enumerate(batch.to_rows()):
            try:
                segments.append(self.parse_row(row))
            except ValueError as error:
                errors[index] = str(error)
        if errors:
            batch, _ = batch.reject_rows(errors)
        return batch, segments


@dataclass(frozen=True)
class CandidateExtractor:
    """Extracts one candidate reply from each record."""

    paths: tuple[str, ...]
    prefix_length: int = 0  # Characters to drop from each text.
    fields: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __call__(self, batch: RecordBatch) -> tuple[RecordBatch, list[str]]:
        """Return the batch without its invalid records, and the text of each remaining record."""
        batch, texts = extract_texts(batch, self.paths)
        return batch, [text[self.prefix_length :] for text in texts]


@dataclass(frozen=True)
class DialogueFormat:
    """Detects how a source stores its conversations.

    Attributes:
        question: The column of questions, if the user named it.
        answer: The column of answers, if the user named it.
        requires_answers: False accepts records that contain only a question.
    """

    question: str | None = None
    answer: str | None = None
    requires_answers: bool = True

    @property
    def header_hints(self) -> tuple[str, ...]:
        """Column names that identify a file's header row."""
        return (*filter(None, [self.question, self.answer]), *HEADER_HINTS)

    def create_extractor(self, batch: RecordBatch) -> DialogueExtractor:
        """Return the extractor for the source whose first records are `batch`."""
        if batch.format.is_plain_text:
            return self._create_line_extractor(batch)
        if self.question or self.answer:
            return self._create_pair_extractor(batch)
        names = batch.get_column_names()
        if _match_columns(names, ROLE_FIELDS) and _match_columns(names, CONTENT_FIELDS):
            return _create_message_extractor(batch)
        list_columns = _match_columns(names, MESSAGE_LIST_FIELDS)
        list_column = next((name for name in list_columns if _contains_lists(batch, name)), None)
        if list_column is None:
            return self._create_pair_extractor(batch)
        return DialogueExtractor(
            lambda row: _parse_full_segment(get_field(row, list_column)),
            has_full_conversations=True,
        )

    def create_candidate_extractor(self, batch: RecordBatch) -> CandidateExtractor:
        """Return the extractor for a source of candidates whose first records are `batch`."""
        if batch.format.is_plain_text:
            is_babi = len(batch) > 1 and all(
                row["text"].startswith(BABI_CANDIDATE_PREFIX) for row in batch.to_rows()
            )
            return CandidateExtractor(("text",), len(BABI_CANDIDATE_PREFIX) if is_babi else 0)
        names = batch.get_column_names()
        required = (self.answer,) if self.answer and _match_columns(names, [self.answer]) else ()
        preferred = tuple(_match_columns(names, ("candidate", *ANSWER_FIELDS))[:1])
        selector = TextFieldSelector(required, preferred, option_name="--answer")
        return CandidateExtractor(selector.select_fields(batch))

    def _create_line_extractor(self, batch: RecordBatch) -> DialogueExtractor:
        lines = [row["text"] for row in batch.to_rows()]
        if lines[0].lstrip().startswith("1 ") and any("\t" in line for line in lines):
            return DialogueExtractor(_BabiParser().parse_row)
        if self.requires_answers:
            raise RecrushError(
                f"{batch.source_name} contains plain lines, not conversations. Give JSONL with "
                "`messages`, a table of questions and answers, or numbered lines in bAbI's format."
            )
        return DialogueExtractor(lambda row: _parse_full_segment([row["text"]]))

    def _create_pair_extractor(self, batch: RecordBatch) -> DialogueExtractor:
        question_columns = _find_columns(batch, self.question, QUESTION_FIELDS, "column1")
        answer_columns = _find_columns(batch, self.answer, ANSWER_FIELDS, "column2")
        is_instruction_pair = list(map(normalize_name, question_columns)) == [
            "instruction",
            "input",
        ]
        has_question = len(question_columns) == 1 or is_instruction_pair
        is_unanswered = not (answer_columns or self.requires_answers or self.answer)
        if not has_question or not (len(answer_columns) == 1 or is_unanswered):
            raise RecrushError(
                f"Cannot tell which columns of {batch.source_name} contain the conversations. "
                "Give a list called `messages`, or name two columns with --question and --answer "
                f"(question= and answer= in Python), from: "
                f"{', '.join(batch.get_column_names()[:40])}."
            )
        required_columns = question_columns[:1]
        if self.requires_answers:
            required_columns += answer_columns
        parser = _PairParser(
            question_columns, answer_columns, required_columns, _find_correctness_column(batch)
        )
        return DialogueExtractor(parser.parse_row, parser.describe_columns())


@dataclass(frozen=True)
class _PairParser:
    """Parses rows that contain one question and its answer."""

    question_columns: list[str]
    answer_columns: list[str]
    required_columns: list[str]
    correctness_column: str | None

    def parse_row(self, row: Row) -> DialogueSegment:
        for name in self.required_columns:
            if get_field(row, name) is MISSING:
                raise ValueError(f"lacks the field {name!r}")
        messages = [
            *_parse_cells([get_field(row, name) for name in self.question_columns], Role.USER),
            *_parse_cells([get_field(row, name) for name in self.answer_columns], Role.ASSISTANT),
        ]
        label = ""
        if self.correctness_column:
            label = normalize_label(get_field(row, self.correctness_column))
        is_incorrect = bool(label) and label in NEGATIVE_LABELS
        return DialogueSegment(messages, 0, len(messages), is_incorrect)

    def describe_columns(self) -> tuple[str, ...]:
        notes = [f"questions are in {' + '.join(map(repr, self.question_columns))}"]
        notes += [f"answers in {name!r}" for name in self.answer_columns]
        if self.correctness_column:
            notes.append(f"{self.correctness_column!r} labels the correct answers")
        return tuple(notes)


@dataclass
class _BabiParser:
    """Parses "N question<TAB>reply" and "N fact", where N restarts at each conversation."""

    messages: list[Message] = field(default_factory=list)
    line_number: int = 0

    def parse_row(self, row: Row) -> DialogueSegment:
        match = _BABI_LINE_PATTERN.fullmatch(row["text"])
        if not match:
            raise ValueError("does not start with its number in the conversation")
        line_number = int(match[1])
        if line_number <= self.line_number:
            self.messages = []
        self.line_number = line_number
        start = len(self.messages)
        question, reply, *_ = (cell.strip() for cell in [*match[2].split("\t"), ""])
        if reply:
            self.messages += parse_conversation([question, reply])
        else:
            self.messages.append(Message(Role.OTHER, question))
        return DialogueSegment(self.messages, start, len(self.messages))


def _create_message_extractor(batch: RecordBatch) -> DialogueExtractor:
    """Return the extractor for a table with one message per row."""
    id_column = _find_conversation_id_column(batch)
    conversations: dict[str, list[Message]] = {}

    def parse_row(row: Row) -> DialogueSegment:
        message = parse_message(row)
        conversation_id = convert_to_text(row.get(id_column or "")).strip()
        messages = conversations.setdefault(conversation_id, [])
        messages.append(message)
        return DialogueSegment(messages, len(messages) - 1, len(messages))

    grouping = f"grouped by {id_column!r}" if id_column else "all in one conversation"
    return DialogueExtractor(parse_row, (f"one message per row, {grouping}",))


def _find_columns(
    batch: RecordBatch, requested_name: str | None, known_names: Sequence[str], generated_name: str
) -> list[str]:
    """Return the columns for questions or for answers. Headerless tables use `generated_name`."""
    if requested_name:
        exists = any(get_field(row, requested_name) is not MISSING for row in batch.to_rows())
        return [requested_name] if exists else []
    if batch.get_column_names() == ["column1", "column2"]:
        return [generated_name]
    matches = _match_columns(batch.get_column_names(), known_names)
    # A column called "user" or "agent" may contain people's names, so any other match wins.
    return [name for name in matches if normalize_name(name) not in ROLES_BY_NAME] or matches


def _find_correctness_column(batch: RecordBatch) -> str | None:
    for name in _match_columns(batch.get_column_names(), CORRECTNESS_FIELDS):
        labels = {normalize_label(get_field(row, name)) for row in batch.to_rows()}
        if labels <= POSITIVE_LABELS | NEGATIVE_LABELS:
            return name
    return None


def _contains_lists(batch: RecordBatch, name: str) -> bool:
    values = (get_field(row, name) for row in batch.to_rows())
    return any(
        value.lstrip().startswith("[") if isinstance(value, str) else hasattr(value, "__iter__")
        for value in values
    )


def _find_conversation_id_column(batch: RecordBatch) -> str | None:
    """Return the column named for conversations, or the finest id that both speakers share."""
    names = batch.get_column_names()
    if matches := _match_columns(names, CONVERSATION_ID_FIELDS):
        return matches[0]
    rows = batch.to_rows()
    role_column = _match_columns(names, ROLE_FIELDS)[0]
    id_counts = {}
    for name in names:
        if not normalize_name(name).endswith("id"):
            continue
        speakers = {
            (normalize_value(row.get(name)), normalize_value(row.get(role_column))) for row in rows
        }
        id_count = len({conversation_id for conversation_id, _ in speakers})
        if len(speakers) > MIN_ROLES_PER_CONVERSATION * id_count:
            id_counts[name] = id_count
    return max(id_counts, key=id_counts.__getitem__, default=None)


def _parse_cells(cells: list[object], role: Role) -> list[Message]:
    """Return the list of messages in a prompt or a completion, or else its text as one message."""
    match cells:
        case [[{"role": str()}, *_] as messages]:
            return parse_conversation(messages)
    return [Message(role, convert_to_text(cells).strip())]


def _parse_full_segment(value: object) -> DialogueSegment:
    """Return the segment for a record that contains a whole conversation."""
    if value is MISSING:
        raise ValueError("has no messages")
    is_empty = value is None or (isinstance(value, str) and not value)
    messages = [] if is_empty else parse_conversation(value)
    return DialogueSegment(messages, 0, len(messages))


def _match_columns(names: Sequence[str], known_names: Sequence[str]) -> list[str]:
    """Return the columns that have a known name or its plural, in the order of `known_names`."""
    return [
        name
        for known_name in map(normalize_name, known_names)
        for name in names
        if normalize_name(name) in (known_name, f"{known_name}s")
    ]
