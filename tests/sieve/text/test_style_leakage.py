import random

import pytest

from recrush.sieve.text.style_leakage import find_leaking_punctuation, match_affixes
from tests.support.corpus import generate_corpus, generate_requests

POSITIVES = [text.encode() for text in generate_requests("bank", 40)]
CORPUS = [text.encode() for text in generate_corpus(100, 900)[0]]
GREETINGS = [b"hi, ", b"hello ", b"dear support team, ", b""]
CLOSINGS = [b", thanks", b" thank you", b" cheers", b" best regards"]


def add_affixes(texts, prefixes=(b"",), suffixes=(b"",)):
    rng = random.Random(0)
    return [rng.choice(prefixes) + text + rng.choice(suffixes) for text in texts]


@pytest.mark.parametrize(
    "affixes",
    [
        {"prefixes": GREETINGS},
        {"suffixes": CLOSINGS},
        {"prefixes": GREETINGS, "suffixes": CLOSINGS},
        {"prefixes": [b"customer: "]},
        {},
    ],
)
def test_match_affixes_removes_those_that_only_the_positives_have(affixes):
    assert match_affixes(add_affixes(POSITIVES, **affixes), CORPUS) == POSITIVES


def test_match_affixes_adds_the_varied_closings_of_the_corpus():
    matched = match_affixes(POSITIVES, add_affixes(CORPUS, suffixes=CLOSINGS))

    suffixes = {text.removeprefix(body) for text, body in zip(matched, POSITIVES, strict=True)}
    assert suffixes == {closing.lstrip(b",") for closing in CLOSINGS}


def test_match_affixes_retains_a_topical_phrase_that_the_corpus_lacks():
    continuations = [b"to rome", b"with a stopover", b"for me", b"after noon", b"or a train"]
    positives = [b"book a flight " + words for words in continuations] + POSITIVES[:10]

    assert match_affixes(positives, CORPUS) == positives


def test_find_leaking_punctuation_treats_sentence_terminators_as_one():
    positives = add_affixes(POSITIVES, suffixes=[b"?", b".", b"!", b"", b""])

    assert find_leaking_punctuation(positives, CORPUS) == "!.?"
    assert find_leaking_punctuation(POSITIVES, CORPUS) == ""
