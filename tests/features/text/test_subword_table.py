import numpy as np
import pytest

from recrush.features.text.subword_table import SubwordTable, hash_tokens, split_into_tokens
from recrush.features.text.vocabulary import Vocabulary

TOKENS = ["un", "unbe", "##liev", "##able", "##a", "able", "caf"]


def get_words(text):
    vocabulary = Vocabulary()
    vocabulary.count_terms([text.encode()])
    return vocabulary.get_words()


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("unbelievable", ["unbe", "##liev", "##able"]),
        ("able", ["able"]),
        ("caféable", ["caf", "##able"]),
        ("жук", []),
    ],
)
def test_split_into_tokens_takes_the_longest_match_and_skips_unknown_characters(word, expected):
    hashes = hash_tokens(TOKENS)
    order = hashes.argsort()

    _, indices = split_into_tokens(get_words(word), hashes[order])

    assert [TOKENS[index] for index in order[indices]] == expected


def test_embed_words_sums_the_token_embeddings():
    embeddings = np.random.default_rng(0).normal(size=(len(TOKENS), 8)).astype(np.float32)
    hashes = hash_tokens(TOKENS)
    order = hashes.argsort()
    table = SubwordTable.from_embeddings("test", hashes[order], embeddings[order])

    vectors, token_lengths = table.embed_words(get_words("unbelievable жук"))

    np.testing.assert_allclose(vectors, [embeddings[1:4].sum(0), np.zeros(8)], atol=0.03)
    assert token_lengths.tolist() == [4, 0]
