import random

from recrush.data.messages import parse_conversation
from recrush.nn.collators.dialogues import MAX_MESSAGE_WORDS
from recrush.ranker import training_set
from recrush.ranker.training_set import TrainingSet


def test_windows_of_long_conversation_contain_each_reply_once(monkeypatch):
    monkeypatch.setattr(training_set, "MAX_HISTORY_WORDS", 2 * MAX_MESSAGE_WORDS + 2)
    texts = [f"w{index} " * random.Random(index).randint(1, 400) for index in range(60)]

    encoded = TrainingSet.from_conversations([parse_conversation(texts)])

    words = list(encoded.words.word_to_id)
    first_words = [
        words[dialogue.get_message(turn)[0]]
        for dialogue in encoded.dialogues
        for turn in dialogue.turns
    ]
    assert first_words == [f"w{index}" for index in range(1, 60, 2)]
