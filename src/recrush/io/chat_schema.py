"""Chat messages in OpenAI's schema, whose content may be a list of typed parts."""

# An assistant's message that has one of these needs no content.
CONTENT_ALTERNATIVES = ("tool_calls", "function_call", "refusal", "audio")
# The optional keys of a message, which describe no property of its conversation.
MESSAGE_METADATA_KEYS = frozenset({*CONTENT_ALTERNATIVES, "weight", "name", "tool_call_id"})
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
# The key that holds the text of each type of part.
_TEXT_KEYS_BY_TYPE = {
    "text": "text",
    "input_text": "text",
    "output_text": "text",
    "refusal": "refusal",
}
_MEDIA_TYPES = frozenset(
    {"image_url", "input_image", "image", "input_audio", "audio", "audio_url", "video", "video_url"}
    | {"file", "input_file", "document"}
)
# Where a media part has its data, unless that is under the name of its type.
_MEDIA_KEYS = frozenset({"image_url", "file_id", "file_data", "file_url", "source"})


def is_chat_message(record: dict[str, object]) -> bool:
    """Return whether `record` has a message's role, and content or an alternative to it."""
    role = record.get("role")
    has_content = not record.keys().isdisjoint(["content", *CONTENT_ALTERNATIVES])
    return isinstance(role, str) and role in _ROLES and has_content


def is_content_part(value: object) -> bool:
    """Return whether `value` is a text part or a media part."""
    if not isinstance(value, dict) or not isinstance(part_type := value.get("type"), str):
        return False
    if part_type in _TEXT_KEYS_BY_TYPE:
        return _TEXT_KEYS_BY_TYPE[part_type] in value
    return part_type in _MEDIA_TYPES and (part_type in value or not _MEDIA_KEYS.isdisjoint(value))


def is_content_part_list(value: object) -> bool:
    """Return whether `value` is a list of parts. Beside a media part, others may be unknown."""
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return False
    part_types = [part["type"] for part in value if is_content_part(part)]
    return len(part_types) == len(value) or not _MEDIA_TYPES.isdisjoint(part_types)


def join_text_parts(parts: list[object]) -> str:
    """Return the texts in `parts`, one per line. An image, a sound or a file has none."""
    texts = (
        part.get(_TEXT_KEYS_BY_TYPE.get(str(part.get("type")), "text"))
        if isinstance(part, dict)
        else part
        for part in parts
    )
    return "\n".join(text for text in texts if isinstance(text, str))
