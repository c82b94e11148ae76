"""Reading and writing word vectors in the text formats of GloVe and word2vec."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from recrush.errors import RecrushError
from recrush.io.formats import TXT
from recrush.io.read_options import ReadOptions
from recrush.io.readers.text import iter_text_chunks
from recrush.io.sources import find_sources
from recrush.nn.subwords.words import pack_words, split_words, unpack_words
from recrush.serialization.serializable import Serializable

MAX_WORD_COUNT = 400_000  # the files list the most frequent words first
MAX_DIMENSION = 4096
MAX_MAGNITUDE = 6e4  # within the range of float16
_TREE_TOKEN_PATTERN = re.compile(r"[^\s()]+")
_WORD2VEC_HEADER_PATTERN = re.compile(rb"\s*\d+\s+(\d+)\s*")


@dataclass(frozen=True)
class WordVectors(Serializable, tag="word_vectors"):
    """Pretrained word vectors.

    Attributes:
        packed_words: The lowercased words.
        embeddings: Their float16 vectors, shape (word, dimension).
    """

    packed_words: np.ndarray
    embeddings: np.ndarray

    @classmethod
    def load(cls, path: str | PathLike[str], texts: Iterable[str] = ()) -> Self:
        """Read a GloVe or word2vec text file. Of words that differ only in case, keep the first.

        Args:
            path: The file.
            texts: Beyond the file's first `MAX_WORD_COUNT` words, only theirs are kept.

        Raises:
            RecrushError: If `path` is not one such file, or contains no vectors.
        """
        lines = _iter_numbered_lines(path)
        first_line_number, first_line = next(lines, (1, b""))
        if header := _WORD2VEC_HEADER_PATTERN.fullmatch(first_line):
            dimension = int(header[1])
        else:
            dimension = len(first_line.split()) - 1
            lines = chain([(first_line_number, first_line)], lines)
        if not 1 < dimension <= MAX_DIMENSION:
            raise _create_format_error(path, 1, f"2 to {MAX_DIMENSION:,}")

        vectors_by_word: dict[str, np.ndarray] = {}
        for line_number, line in chain(islice(lines, MAX_WORD_COUNT), _select_lines(lines, texts)):
            word, *fields = line.rsplit(None, dimension)  # some GloVe words contain spaces
            vector = _parse_vector(fields, dimension)
            if vector is None:
                raise _create_format_error(path, line_number, str(dimension))
            vectors_by_word.setdefault(word.strip().decode(errors="replace").lower(), vector)
        if not vectors_by_word:
            raise RecrushError(f"{path} contains no word vectors. Pass another file as vectors.")
        return cls(pack_words(list(vectors_by_word)), np.stack(list(vectors_by_word.values())))

    @cached_property
    def word_to_index(self) -> dict[str, int]:
        """The row of each word in `embeddings`."""
        return {word: index for index, word in enumerate(unpack_words(self.packed_words))}

    def get_word_indices(self, text: str) -> list[int]:
        """Return the row of each word of `text`, or -1 if it has none. Skip punctuation."""
        return [
            self.word_to_index.get(word, -1)
            for word in split_words(text)
            if len(word) > 1 or word.isalnum()
        ]


def write_word_vectors(words: list[str], embeddings: np.ndarray, path: Path) -> None:
    """Write word2vec's text format. Whitespace within a word becomes an underscore."""
    vector_format = " %.5g" * embeddings.shape[1] + "\n"
    with path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.write(f"{len(words)} {embeddings.shape[1]}\n")
        for word, vector in zip(words, embeddings, strict=True):
            file.write("_".join(word.split()) + vector_format % tuple(vector.tolist()))


def _iter_numbered_lines(path: str | PathLike[str]) -> Iterator[tuple[int, bytes]]:
    source, *other_sources = find_sources([str(path)], ReadOptions(TXT.name, encoding="utf-8"))
    if other_sources or source.format is not TXT or source.location.is_local_directory():
        raise RecrushError(
            f"{path} is not a single text file of word vectors. If it is an archive, extract it "
            "and pass one file as vectors."
        )
    for chunk in iter_text_chunks(source):
        yield from chunk.iter_lines()


def _select_lines(
    lines: Iterator[tuple[int, bytes]], texts: Iterable[str]
) -> Iterator[tuple[int, bytes]]:
    """Yield the `lines` whose word occurs in `texts`, which are split only if there is a line."""
    used_words = None
    for line_number, line in lines:
        if used_words is None:
            used_words = _collect_words(texts)
        if line.split(None, 1)[0].decode(errors="replace").lower() in used_words:
            yield line_number, line


def _collect_words(texts: Iterable[str]) -> set[str]:
    """Return the words of `texts`, also as they occur between spaces or in a parse tree."""
    words: set[str] = set()
    for text in texts:
        words.update(split_words(text), _TREE_TOKEN_PATTERN.findall(text.lower()))
    return words


def _parse_vector(fields: list[bytes], dimension: int) -> np.ndarray | None:
    """Return a float16 vector, or None unless `fields` are `dimension` numbers within range."""
    try:
        vector = np.array(fields, np.float32)
    except ValueError:
        return None
    is_valid = len(vector) == dimension and np.abs(vector).max() < MAX_MAGNITUDE  # rejects NaN
    return vector.astype(np.float16) if is_valid else None


def _create_format_error(
    path: str | PathLike[str], line_number: int, expected_count: str
) -> RecrushError:
    return RecrushError(
        f"{path}, line {line_number}: expected a word and {expected_count} numbers. vectors must "
        "be a GloVe or word2vec file in the text format, not the binary one."
    )
