import gzip

import numpy as np
import pytest

from recrush import RecrushError
from recrush.nn.collators import word_vectors
from recrush.nn.collators.word_vectors import WordVectors
from tests.support.word_vectors import GLOVE_TEXT, WORD_VECTORS, WORDS

WORD2VEC_TEXT = f"\ufeff{len(WORDS)} 8\r\n{GLOVE_TEXT.upper()}{GLOVE_TEXT}".replace("\n", " \n")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(GLOVE_TEXT.encode(), id="glove"),
        pytest.param(gzip.compress(GLOVE_TEXT.encode()), id="gzip"),
        pytest.param(WORD2VEC_TEXT.encode(), id="word2vec"),
        pytest.param(f"\n{GLOVE_TEXT}".replace(" ", "\t").encode(), id="tabs"),
    ],
)
def test_load_reads_words_and_vectors(tmp_path, content):
    path = tmp_path / "vectors.vec"
    path.write_bytes(content)

    vectors = WordVectors.load(path)

    assert list(vectors.word_to_index) == WORDS
    np.testing.assert_allclose(vectors.embeddings, WORD_VECTORS, atol=2e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1"),
        (b"a 1 2 3\nb 1 2\n", "line 2: expected a word and 3"),
        (b"a 1 2\nb 1 nan\n", "line 2"),
        (b"2 3\na " + np.float32([0.1, 0.2, 0.3]).tobytes(), "binary"),
        (b"PK\x03\x04", "not a single text file"),
    ],
)
def test_load_raises_for_invalid_file(tmp_path, content, message):
    path = tmp_path / "vectors.txt"
    path.write_bytes(content)

    with pytest.raises(RecrushError, match=message):
        WordVectors.load(path)


def test_load_keeps_words_of_texts_beyond_the_word_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "MAX_WORD_COUNT", 2)
    path = tmp_path / "vectors.txt"
    path.write_text("the 1 0\nof 0 1\nunused 2 2\nAorta 3 4\nThe 9 9\ne-mail 5 6\n")

    vectors = WordVectors.load(path, ["The aorta.", "(NP (NN e-mail))"])

    assert list(vectors.word_to_index) == ["the", "of", "aorta", "e-mail"]
    assert vectors.embeddings.tolist() == [[1, 0], [0, 1], [3, 4], [5, 6]]
