"""The messages of a conversation, parsed from the forms in which people store them."""

import json
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from recrush.io.chat_schema import CONTENT_ALTERNATIVES, is_content_part, join_text_parts
from recrush.io.fields import MISSING, convert_to_text, get_field, normalize_name


class Role(IntEnum):
    """Who wrote a message. The values index the ranker's role embeddings."""

    USER = 0
    ASSISTANT = 1
    OTHER = 2


class Message(NamedTuple):
    """One turn of a conversation.

    Attributes:
        role: Who wrote it.
        content: Its text.
        is_excluded: It has `weight: 0`, so it is context and must not be learned.
    """

    role: Role
    content: str
    is_excluded: bool = False

    @property
    def is_reply(self) -> bool:
        """Whether this is an assistant's message that has text."""
        return self.role == Role.ASSISTANT and bool(self.content.strip())

    @property
    def is_target(self) -> bool:
        """Whether this is a reply to learn."""
        return self.is_reply and not self.is_excluded


ROLES_BY_NAME = {
    **dict.fromkeys(["user", "human", "customer", "client", "prompter"], Role.USER),
    **dict.fromkeys(["assistant", "bot", "agent", "gpt", "model", "ai", "chatbot"], Role.ASSISTANT),
    **dict.fromkeys(["system", "developer", "tool", "function", "observation"], Role.OTHER),
}
ROLE_FIELDS = ("role", "from", "speaker")
CONTENT_FIELDS = ("content", "value", "text", "message", "utterance")
_ZERO_WEIGHTS = (0, "0", "0.0")


def parse_message(record: object) -> Message:
    """Return the message in a mapping that has a role and content.

    Raises:
        ValueError: If `record` is no such mapping. The text continues "The record ...".
    """
    if isinstance(record, Message):
        return record
    if not isinstance(record, Mapping):
        raise ValueError(f"has {record!r:.60} where a message with a role and content should be")
    role_name = _get_first_field(dict(record), ROLE_FIELDS)
    content = _get_first_field(dict(record), CONTENT_FIELDS)
    if role_name is MISSING:
        raise ValueError("has a message with no role")
    if content is MISSING and not any(name in record for name in CONTENT_ALTERNATIVES):
        raise ValueError("has a message with no content")
    role = ROLES_BY_NAME.get(normalize_name(str(role_name)))
    if role is None:
        raise ValueError(
            f"has the role {role_name!r:.60}, which is not user, assistant, system or tool"
        )
    if is_content_part(content):
        content = [content]
    if isinstance(content, list | tuple | np.ndarray):
        content = join_text_parts(list(content))
    text = convert_to_text(content).strip() or convert_to_text(record.get("refusal")).strip()
    is_excluded = role == Role.ASSISTANT and get_field(dict(record), "weight") in _ZERO_WEIGHTS
    return Message(role, text, is_excluded)


def parse_conversation(value: object) -> list[Message]:
    """Parse a list of messages, its JSON, or texts that alternate starting with the user's.

    Raises:
        ValueError: If `value` is none of these. The text continues "The record ...".
    """
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError:
            raise ValueError("has messages that are neither a list nor the JSON of one") from None
    is_table = hasattr(value, "columns")
    if isinstance(value, str | Mapping) or is_table or not isinstance(value, Iterable):
        raise ValueError("has no list of messages")
    elements = list(value)
    if all(isinstance(element, str) for element in elements):
        return [Message(Role(index % 2), text.strip()) for index, text in enumerate(elements)]
    return [parse_message(element) for element in elements]


def _get_first_field(record: dict[str, object], names: tuple[str, ...]) -> object:
    values = (get_field(record, name) for name in names)
    return next((value for value in values if value is not MISSING), MISSING)
