"""Every layout of conversations gives the same messages."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

from recrush import RecrushError
from recrush.data.dialogues import DialogueFormat
from recrush.data.messages import Message, Role, parse_conversation
from recrush.ranker.inputs import read_candidates, read_segments
from tests.support.dialogues import format_jsonl, generate_bookings

pytestmark = pytest.mark.usefixtures("working_directory")

CONVERSATIONS = generate_bookings(6)
JSONL = format_jsonl(CONVERSATIONS)
PAIRS = [("is it open", "Yes, until five."), ("how much is it", "Two euros"), ("why", "42")]
MESSAGE_TABLE = pd.DataFrame(
    {"Chat ID": conversation_id, "turn": turn, **message}
    for conversation_id, messages in enumerate(CONVERSATIONS)
    for turn, message in enumerate(messages)
)
TICKET_TABLE = MESSAGE_TABLE.rename(columns={"Chat ID": "ticket_id"}).assign(
    shop_id=1, id=MESSAGE_TABLE.index
)


def read_conversations(file_name, content=None, **column_names):
    if content is not None:
        data = content.encode()
        Path(file_name).write_bytes(gzip.compress(data) if file_name.endswith("gz") else data)
    segments = read_segments(Path(file_name), DialogueFormat(**column_names))
    return [
        segment.messages for segment in segments if segment.start == 0 and not segment.is_incorrect
    ]


def format_babi(separator="\n"):
    blocks = []
    for messages in CONVERSATIONS:
        texts = [message["content"] for message in messages]
        pairs = enumerate(zip(texts[::2], texts[1::2], strict=True), 1)
        blocks.append("".join(f"{n} {question}\t{reply}\n" for n, (question, reply) in pairs))
    return separator.join(blocks)


def format_converted(convert_message):
    records = [{"Conversations": list(map(convert_message, chat))} for chat in CONVERSATIONS]
    return "".join(json.dumps(record) + "\n" for record in records)


def convert_to_sharegpt(message):
    return {"from": "Human" if message["role"] == "user" else "gpt", "value": message["content"]}


def convert_to_parts(message):
    return message | {"content": [{"type": "text", "text": message["content"]}]}


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("a.jsonl", JSONL),
        ("a.jsonl", JSONL.replace('{"messages"', '{"prompt": "hi", "messages"')),
        ("a.json", json.dumps({"data": [{"messages": chat} for chat in CONVERSATIONS]}, indent=1)),
        ("a.jsonl", format_converted(convert_to_sharegpt)),
        ("a.jsonl", format_converted(convert_to_parts)),
        ("a.jsonl", format_converted(lambda message: message["content"])),
        ("a.csv", pd.DataFrame({"messages": map(json.dumps, CONVERSATIONS)}).to_csv()),
        ("a.csv", MESSAGE_TABLE.to_csv(index=False)),
        ("a.csv", MESSAGE_TABLE.sort_values("turn", kind="stable").to_csv(index=False, sep=";")),
        ("a.csv", TICKET_TABLE.to_csv()),
        ("a.txt", format_babi()),
        ("a.txt.gz", format_babi("").replace("\n", "\r\n")),
    ],
    ids=lambda value: value[:12],
)
def test_conversations_are_equal_in_every_layout(file_name, content):
    assert read_conversations(file_name, content) == list(map(parse_conversation, CONVERSATIONS))


def test_conversations_are_read_from_parquet():
    pd.DataFrame({"messages": CONVERSATIONS}).to_parquet("a.parquet")

    assert read_conversations("a.parquet") == list(map(parse_conversation, CONVERSATIONS))


@pytest.mark.parametrize(
    ("columns", "preamble", "column_names"),
    [
        (["Question", "ANSWER"], "", {}),
        (["prompt", "completion"], "Our FAQ\n\n", {}),
        (["Frage", "Antwort"], "", {"question": "frage", "answer": "antwort"}),
    ],
)
def test_question_and_answer_columns_are_detected(columns, preamble, column_names):
    table = pd.DataFrame(PAIRS, columns=columns).assign(user="kim")

    actual = read_conversations("a.csv", preamble + table.to_csv(), **column_names)

    assert actual == list(map(parse_conversation, PAIRS))


def test_answer_labeled_incorrect_is_no_conversation():
    table = pd.DataFrame(PAIRS, columns=["question", "answer"]).assign(label=[1, 0, 1])

    assert read_conversations("a.csv", table.to_csv()) == list(map(parse_conversation, PAIRS[::2]))


def test_babi_line_without_reply_has_role_other():
    [messages] = read_conversations("a.txt", "1 rex R_age 3\n2 how old\tthree\n")

    assert messages[0] == Message(Role.OTHER, "rex R_age 3")


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("a.txt", "hello\nhi\n", "plain lines"),
        ("a.txt", "1 a\tb\nc\td\n", "line 2: does not start with its number"),
        ("a.csv", "left,right\n1,2\n", "name two columns .* left, right"),
        ("a.csv", "question,answer,reply\nx y,z,w\n", "Cannot tell"),
        ("a.jsonl", '{"q": "x", "a": "y"}\n{"q": "z"}\n', "line 2: lacks the field 'a'"),
        ("a.jsonl", JSONL + '{"id": 1}\n', "line 7: has no messages"),
        ("a.jsonl", format_jsonl([[{"role": "Ann", "content": "hi"}]]), "the role 'Ann'"),
    ],
)
def test_invalid_file_error_names_cause(file_name, content, message):
    with pytest.raises(RecrushError, match=message):
        read_conversations(file_name, content)


@pytest.mark.parametrize(
    ("file_name", "content", "expected"),
    [
        ("a.txt", "1 yes\n1 no\n", ["yes", "no"]),
        ("a.txt", "1 hour\n2 hours\n", ["1 hour", "2 hours"]),
        ("a.csv", "question,answer\nis it open now,yes\nis it far away,no\n", ["yes", "no"]),
    ],
)
def test_read_candidates_returns_reply_texts(file_name, content, expected):
    Path(file_name).write_text(content)

    assert read_candidates(Path(file_name), DialogueFormat()) == expected
