"""Chat messages are read as OpenAI's schema defines them."""

from pathlib import Path

import pyarrow as pa
import pytest

from recrush import Ranker
from recrush.data.dataset import RecordDataset
from recrush.data.dialogues import DialogueFormat
from recrush.data.messages import Message, Role, parse_message
from recrush.io.flatten import get_flat_column_names
from recrush.ranker.inputs import read_segments
from tests.support.dialogues import build_conversation, format_jsonl, generate_bookings
from tests.support.records import read_records

IMAGE_PART = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
AUDIO_PART = {"type": "input_audio", "input_audio": {"data": "UklGRg==", "format": "wav"}}
FILE_PART = {"type": "file", "file": {"file_data": "JVBERg==", "filename": "a.pdf"}}
PARTS = [IMAGE_PART, {"type": "text", "text": "what is this"}, AUDIO_PART, FILE_PART]


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"function_call": {"name": "track", "arguments": "{}"}}, ""),
        ({"tool_calls": [], "content": None}, ""),
        ({"audio": {"id": "audio_1"}}, ""),
        ({"refusal": "I cannot.", "content": None}, "I cannot."),
        ({"content": [{"type": "refusal", "refusal": "I cannot."}]}, "I cannot."),
        ({"content": PARTS, "weight": 1}, "what is this"),
        ({"content": "yes", "weight": None}, "yes"),
    ],
)
def test_assistant_message_gives_its_text(fields, expected_text):
    assert parse_message({"role": "assistant"} | fields) == Message(Role.ASSISTANT, expected_text)


@pytest.mark.parametrize("fields", [(), ("messages.content",)])
def test_text_of_chat_omits_media_parts(working_directory, fields):
    contents = [PARTS, "what is this"]
    jsonl = format_jsonl(
        [{"role": "user", "content": content, "weight": 1}] for content in contents
    )

    assert read_records("chats.jsonl", jsonl, fields).texts == ["what is this"] * 2
    batch = RecordDataset.from_items(Path("chats.jsonl")).peek_batch()
    assert get_flat_column_names(batch) == ["messages.role", "messages.content"]


def test_prompt_and_completion_may_be_lists_of_messages():
    question, reply = build_conversation("is it open", "until five")
    table = pa.table({"prompt": [[question]], "completion": [[reply]]})

    [segment] = read_segments(table, DialogueFormat())

    assert segment.messages == [parse_message(question), parse_message(reply)]


@pytest.mark.parametrize("towers", [False, True])
def test_reply_with_weight_zero_is_only_context(towers):
    conversation = build_conversation("hello", "go away", "that was rude", "sorry")
    conversation[1]["weight"] = 0

    ranker = Ranker(steps=1, towers=towers).fit([*generate_bookings(3), conversation])

    replies = [reply for reply, _ in ranker.top("hello", None, 100)]
    assert "sorry" in replies
    assert "go away" not in replies
