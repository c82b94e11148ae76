"""Model inputs: texts, text pairs and rows. Images and vectors are rows with one column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.text_cleaning import clean_text, compute_text_fingerprints
from recrush.utils.hashing import hash_bytes, mix_hashes

_CHARACTERS_PER_NUMBER = 4


class ItemCollection(Protocol):
    """Items that can be indexed, concatenated and sampled."""

    def __len__(self) -> int:
        """Return the number of items."""

    @classmethod
    def concatenate(cls, parts: Sequence[Any]) -> Self:
        """Join `parts`, which are instances of this class, in order."""

    def take(self, indices: np.ndarray) -> Self:
        """Return the items at `indices`."""

    def compute_sizes(self) -> np.ndarray:
        """Return the size of each item, in characters."""

    def compute_fingerprints(self) -> np.ndarray:
        """Return a 64-bit hash of each item: equal for duplicates, and 0 for an empty item."""


@dataclass(frozen=True)
class Texts:
    """An `ItemCollection` of texts."""

    texts: list[str]

    def __len__(self) -> int:
        """Return the number of texts."""
        return len(self.texts)

    @classmethod
    def concatenate(cls, parts: Sequence[Texts]) -> Texts:
        """Join `parts` in order."""
        return cls([text for part in parts for text in part.texts])

    @cached_property
    def cleaned(self) -> list[bytes]:
        """The texts after `clean_text`."""
        return list(map(clean_text, self.texts))

    def take(self, indices: np.ndarray) -> Texts:
        """Return the texts at `indices`."""
        return Texts([self.texts[index] for index in indices.tolist()])

    def compute_sizes(self) -> np.ndarray:
        """Return the length of each text."""
        return np.fromiter(map(len, self.texts), int, len(self))

    def compute_fingerprints(self) -> np.ndarray:
        """Return a hash of each cleaned text, or 0 if it is empty."""
        fingerprints = compute_text_fingerprints(self.cleaned)
        is_empty = fingerprints == compute_text_fingerprints([b""])
        return np.where(is_empty, np.uint64(0), fingerprints)


@dataclass(frozen=True)
class Pairs:
    """An `ItemCollection` of text pairs, such as translations or candidate paraphrases.

    Attributes:
        names: The names of the two columns.
        columns: The first texts and the second texts.
    """

    names: tuple[str, ...]
    columns: tuple[list[str], ...]

    def __len__(self) -> int:
        """Return the number of pairs."""
        return len(self.columns[0])

    @classmethod
    def concatenate(cls, parts: Sequence[Pairs]) -> Pairs:
        """Join `parts` in order, with the column names of the first."""
        first_texts = [text for part in parts for text in part.columns[0]]
        second_texts = [text for part in parts for text in part.columns[1]]
        return cls(parts[0].names, (first_texts, second_texts))

    def take(self, indices: np.ndarray) -> Pairs:
        """Return the pairs at `indices`."""
        return Pairs(self.names, tuple(Texts(texts).take(indices).texts for texts in self.columns))

    def compute_sizes(self) -> np.ndarray:
        """Return the combined length of each pair."""
        first_sizes, second_sizes = (Texts(texts).compute_sizes() for texts in self.columns)
        return first_sizes + second_sizes

    def compute_fingerprints(self) -> np.ndarray:
        """Return a hash of each pair, or 0 if either text is empty.

        The high bits come from the first text, so sorting keeps its translations adjacent.
        """
        first, second = (Texts(texts).compute_fingerprints() for texts in self.columns)
        return np.where((first != 0) & (second != 0), first ^ (second >> 32), np.uint64(0))


@dataclass(frozen=True)
class Rows:
    """An `ItemCollection` of table rows, stored by column."""

    size: int
    columns: dict[str, ColumnValues]

    def __len__(self) -> int:
        """Return the number of rows."""
        return self.size

    @classmethod
    def concatenate(cls, parts: Sequence[Rows]) -> Rows:
        """Join `parts` in order, with the columns of the first that has rows."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        columns = {
            name: ColumnValues.concatenate([part.columns[name] for part in parts])
            for name in parts[0].columns
        }
        return cls(sum(map(len, parts)), columns)

    def take(self, indices: np.ndarray) -> Rows:
        """Return the rows at `indices`."""
        if np.array_equal(indices, np.arange(self.size)):
            return self
        columns = {name: values.take(indices) for name, values in self.columns.items()}
        return Rows(len(indices), columns)

    def drop_empty(self) -> Rows:
        """Return the rows that have at least one value."""
        return self.take(np.flatnonzero(self.compute_fingerprints()))

    def compute_sizes(self) -> np.ndarray:
        """Return the size of each row in characters, with four for each number."""
        number_count = sum(max(values.dimension, 1) for values in self.columns.values())
        sizes = np.full(self.size, _CHARACTERS_PER_NUMBER * number_count)
        for values in self.columns.values():
            if ValueKind.STRINGS in values.arrays:
                lengths = (len(string or "") for string in values.strings)
                sizes += np.fromiter(lengths, int, self.size)
        return sizes

    def compute_fingerprints(self) -> np.ndarray:
        """Return a hash of each row, or 0 if it is empty. The result is cached."""
        return self._fingerprints

    def join_texts(self, names: Sequence[str]) -> Texts:
        """Return one text per row: the columns `names`, separated by newlines."""
        columns = [self.columns[name].to_strings() for name in names]
        return Texts(["\n".join(cells) for cells in zip(*columns, strict=True)])

    @cached_property
    def _fingerprints(self) -> np.ndarray:
        fingerprints = np.zeros(self.size, np.uint64)
        for column_index, values in enumerate(self.columns.values()):
            multiplier = np.uint64(hash_bytes(b"%d" % column_index) | 1)
            fingerprints += mix_hashes(values.compute_fingerprints() * multiplier)
        return fingerprints


Items = Texts | Rows


@dataclass(frozen=True)
class TaggedItems[T: ItemCollection]:
    """An `ItemCollection` whose items each have a tag, such as a label or a group."""

    items: T
    tags: np.ndarray

    def __len__(self) -> int:
        """Return the number of items."""
        return len(self.items)

    @classmethod
    def concatenate(cls, parts: Sequence[TaggedItems[T]]) -> TaggedItems[T]:
        """Join `parts` in order."""
        items = concatenate_items([part.items for part in parts])
        return cls(items, np.concatenate([part.tags for part in parts]))

    def take(self, indices: np.ndarray) -> TaggedItems[T]:
        """Return the items at `indices`, with their tags."""
        return TaggedItems(self.items.take(indices), self.tags[indices])

    def compute_sizes(self) -> np.ndarray:
        """Return the size of each item."""
        return self.items.compute_sizes()

    def compute_fingerprints(self) -> np.ndarray:
        """Return a hash of each item, without its tag."""
        return self.items.compute_fingerprints()


def concatenate_items[T: ItemCollection](parts: Sequence[T]) -> T:
    """Join one or more collections of the same type, which may be known only at run time."""
    return parts[0].concatenate(parts)
