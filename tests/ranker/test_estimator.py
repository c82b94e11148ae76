import io
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import recrush
from benchmarks.exhaustive_ranking import compute_exhaustive_energies
from recrush import Ranker, RecrushError
from recrush.ranker.reply_scorer import ReplyScorer
from tests.support.dialogues import (
    CITIES,
    WHICH_CITY,
    build_conversation,
    format_confirmation,
    format_jsonl,
    generate_bookings,
    list_replies,
    list_turns,
)

UNSEEN_CITIES = ["tromso", "plovdiv", "kaunas", "xqzzv", "київ"]
FAQ = {
    "how do i reset my password": "Follow the link that we email you.",
    "when are you open": "From nine to five on weekdays.",
    "can i get my money back": "Yes, within thirty days.",
    "do you ship abroad": "Only within Europe.",
    "where is my parcel": "See the tracking page.",
    "how can i delete my account": "Write to support, and we will do it.",
}
HISTORY = build_conversation("one seat please")


@pytest.fixture(scope="module")
def ranker():
    return Ranker(steps=100).fit(generate_bookings(200))


@pytest.fixture(scope="module")
def ranker_directory(ranker, tmp_path_factory):
    directory = tmp_path_factory.mktemp("ranker")
    ranker.save(directory)
    return directory


@pytest.mark.parametrize("cities", [CITIES, UNSEEN_CITIES])
def test_reply_is_correct_for_seen_and_unseen_names(ranker, cities):
    candidates = list_replies(CITIES + UNSEEN_CITIES)
    turns = list_turns(generate_bookings(40, cities, seed=1))

    actual = [ranker.reply(history, candidates) for history, _ in turns]

    assert actual == [reply for _, reply in turns]


def test_search_equals_exhaustive_scoring(ranker):
    rng = random.Random(0)
    words = " ".join(list_replies(UNSEEN_CITIES)).split()
    random_texts = [" ".join(rng.choices(words, k=rng.randint(1, 80))) for _ in range(60)]
    candidates = list(dict.fromkeys(list_replies(CITIES + UNSEEN_CITIES) + random_texts))
    histories = [history for history, _ in list_turns(generate_bookings(2, UNSEEN_CITIES, seed=2))]

    for history in [*histories, [], build_conversation("what is the weather like")]:
        expected = compute_exhaustive_energies(ranker, history, candidates)
        np.testing.assert_allclose(ranker.energy(history, candidates), expected, atol=1e-3)
        assert ranker.reply(history, candidates) == candidates[expected.argmin()]
        top_energies = [energy for _, energy in ranker.top(history, candidates, 7)]
        np.testing.assert_allclose(top_energies, np.sort(expected)[:7], atol=1e-3)


def test_index_is_cached_until_candidates_change(ranker, monkeypatch):
    indexed = []
    build_index = ReplyScorer.build_index

    def record_and_build(scorer, candidates):
        indexed.append(candidates)
        return build_index(scorer, candidates)

    monkeypatch.setattr(ReplyScorer, "build_index", record_and_build)
    candidates = list_replies([*CITIES, *map(str, range(50))])
    history = build_conversation("a seat in oslo on friday")
    expected = format_confirmation("oslo", "friday")

    for _ in range(3):
        ranker.reply(history, tuple(candidates))
    ranker.energy(history, ["hello"])
    assert ranker.reply(history, candidates) != expected
    assert len(indexed) == 2

    candidates[0] = expected
    assert ranker.reply(history, candidates) == expected


def test_energy_is_independent_of_case_spacing_and_other_replies(ranker):
    history = build_conversation("i want a ticket")
    expected = ranker.energy(history, WHICH_CITY)

    blank, upper_case, unknown, missing = ranker.energy(
        "I want a  ticket", ["", WHICH_CITY.upper(), "zzz \ud800", None]
    )

    np.testing.assert_allclose(upper_case, expected, atol=1e-4)
    assert 0 <= upper_case < unknown < blank == missing
    assert ranker.reply(history, [" ", WHICH_CITY.title(), WHICH_CITY]) == WHICH_CITY.title()
    assert ranker.energy(history, []).shape == (0,)


def test_energy_uses_only_end_of_long_history(ranker):
    history = build_conversation(*["blah " * 50_000, "hm"] * 20, "one seat please")
    earlier = build_conversation(*["other words"] * 10_000)

    np.testing.assert_array_equal(ranker.energy(earlier + history), ranker.energy(history))


def test_small_table_answers_reworded_and_new_questions():
    ranker = Ranker(steps=60).fit(pd.DataFrame({"Question": list(FAQ), "Answer": FAQ.values()}))
    new_answer = "Our gift cards are valid for two years."

    assert ranker.candidates_ == list(FAQ.values())
    assert [ranker.reply(question) for question in FAQ] == list(FAQ.values())
    reply = ranker.reply("i forgot my password, how to reset it?")
    assert reply == FAQ["how do i reset my password"]
    assert ranker.reply("how long is a gift card valid", [*FAQ.values(), new_answer]) == new_answer


def test_loaded_ranker_returns_same_energies(ranker, ranker_directory):
    loaded = recrush.load(ranker_directory)

    np.testing.assert_array_equal(loaded.energy(HISTORY), ranker.energy(HISTORY))


def test_seed_determines_fit_and_global_rng_is_untouched():
    rng_state = torch.get_rng_state()

    first, repeated, other = (
        Ranker(steps=3, seed=seed, device="cpu").fit(generate_bookings(12)).energy(HISTORY).tolist()
        for seed in (1, 1, 2)
    )

    assert first == repeated
    assert first != other
    assert torch.equal(rng_state, torch.get_rng_state())


def test_fit_accepts_conversations_in_any_container():
    conversations = generate_bookings(8)
    containers = [
        conversations,
        pd.DataFrame({"messages": conversations}),
        pd.Series(conversations),
        ({"messages": np.array(messages)} for messages in conversations),
        [tuple(message["content"] for message in messages) for messages in conversations],
    ]

    rankers = [Ranker(steps=1, device="cpu").fit(container) for container in containers]

    assert len({tuple(ranker.energy(HISTORY)) for ranker in rankers}) == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")
def test_fit_on_gpu_chooses_correct_reply():
    assert Ranker(device="cuda").fit(generate_bookings(100)).reply(HISTORY) == WHICH_CITY


@pytest.mark.parametrize(
    ("dialogues", "candidates", "message"),
    [
        ([build_conversation("hi")], None, "never replies"),
        ([build_conversation("", "yes")], None, "every question is empty"),
        ([], None, "no training data"),
        ("chats.jsonl", None, "Path"),
        (generate_bookings(3), [" "], "no candidates"),
    ],
)
def test_fit_rejects_invalid_data(dialogues, candidates, message):
    with pytest.raises(RecrushError, match=message):
        Ranker().fit(dialogues, candidates)


def test_fit_rejects_zero_steps():
    with pytest.raises(RecrushError, match=r"steps must .* got 0"):
        Ranker(steps=0).fit(generate_bookings(3))


def test_reply_raises_before_fit():
    with pytest.raises(RecrushError, match="Call fit first"):
        Ranker().reply("hi")


@pytest.mark.parametrize(
    ("history", "candidates", "message"),
    [
        ("hi", [], "no candidates"),
        ("hi", [3], "must be a string, got 3"),
        ("hi", ["a"] * 200_001, "over 200,000"),
        ([{"role": "chef", "content": "hi"}], None, "role 'chef'"),
        (pd.DataFrame(HISTORY), None, "no list of messages"),
        (None, None, "no list of messages"),
    ],
)
def test_reply_rejects_invalid_arguments(ranker, history, candidates, message):
    with pytest.raises(RecrushError, match=message):
        ranker.reply(history, candidates)


# The commands are tested here, to share the fitted ranker.


@pytest.fixture
def chat_file(working_directory):
    correct = build_conversation("one seat please", WHICH_CITY)
    incorrect = build_conversation("one seat please", format_confirmation("cork", "friday"))
    conversations = [correct, incorrect, correct[:1], [], correct + incorrect]
    Path("chats.jsonl").write_text(format_jsonl(conversations))
    return "chats.jsonl"


def test_rank_score_writes_energy_of_each_reply(run_cli, ranker_directory, chat_file):
    records = run_cli("rank", "score", ranker_directory, chat_file).records

    assert [len(record["energies"]) for record in records] == [1, 1, 0, 0, 2]
    assert records[0]["energy"] < records[1]["energy"]
    assert records[4]["energy"] == max(records[4]["energies"])


def test_rank_reply_writes_top_replies_and_accuracy(run_cli, ranker_directory, chat_file):
    result = run_cli("rank", "reply", ranker_directory, chat_file, "--top", 2)

    assert [record["reply"] for record in result.records[:4]] == [WHICH_CITY] * 3 + [None]
    assert result.records[0]["energy"] < result.records[0]["energy_2"]
    assert "recorded reply in 1 of 3 (33.3%)" in result.err


def test_rank_reply_keeps_input_columns_and_files(run_cli, ranker_directory):
    Path("questions.csv").write_text("id;question;reply\n007;a seat in oslo on friday;\n")
    Path("replies.txt").write_text("\n".join(list_replies(["cork", "oslo"])))
    command = ["rank", "reply", ranker_directory, "questions.csv", "-c", "replies.txt"]

    run_cli(*command, "-o", "output.csv")

    [row] = pd.read_csv("output.csv", sep=";", dtype=str).to_dict("records")
    assert (row["id"], row["recrush_reply"]) == ("007", format_confirmation("oslo", "friday"))
    run_cli(*command, "-o", "replies.txt", expected_error="plain text")
    run_cli(*command, "-o", "questions.csv", expected_error="would replace")


def test_rank_fit_stops_at_bad_record_unless_skipped(run_cli):
    bad_record = '{"messages": [{"role": "user"}]}\n'
    Path("chats.jsonl").write_text(format_jsonl(generate_bookings(5)) + bad_record)
    command = ["rank", "fit", "chats.jsonl", "-o", "model", "--steps", 2]

    run_cli(*command, expected_error="line 6: has a message with no content")
    assert not Path("model").exists()
    assert "1 bad record" in run_cli(*command, "--skip-bad").err
    assert run_cli("info", "model").out.startswith("Ranker")


def test_rank_chat_keeps_history_until_restart(run_cli, ranker_directory, monkeypatch):
    lines = ["one seat please on friday", "i am in cork", "/new", "one seat please", "/quit", "x"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))

    replies = run_cli("rank", "chat", ranker_directory).out.splitlines()

    assert replies == [WHICH_CITY, format_confirmation("cork", "friday"), WHICH_CITY]


def test_wrong_model_type_error_names_right_command(run_cli, ranker_directory, model_directory):
    Path("a.txt").write_text("hello\n")

    run_cli("score", ranker_directory, "a.txt", expected_error="is a ranker")
    run_cli(
        "rank", "reply", model_directory, "a.txt", expected_error="is a sieve. Use recrush score"
    )
