"""Extraction of two texts from each record."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from typing import Self, cast

from recrush.data.aliases import PairsLike
from recrush.data.dataset import RecordDataset
from recrush.data.input_options import InputOptions
from recrush.data.items import Pairs
from recrush.data.language_columns import Variants, select_languages
from recrush.data.schema import format_names
from recrush.data.text_fields import collect_leaf_values, is_free_text
from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch
from recrush.io.fields import MISSING, convert_to_text, get_field_values, normalize_name
from recrush.io.read_options import ReadOptions
from recrush.io.readers.bitext import (
    PAIR_SEPARATOR_PATTERN,
    create_aligned_source,
    get_language,
    has_pair_separators,
)
from recrush.io.sources import FileSource, find_sources

DEFAULT_PAIR_NAMES = ("column1", "column2")
_LETTER_PATTERN = re.compile(r"[^\W\d_]")
_LANGUAGE_TAG_PATTERN = re.compile(r"(?P<language>[a-z]{2,3})(?P<region>[-_][a-z]{2})?")


@dataclass(frozen=True)
class PairExtractor:
    """An `ItemExtractor` of text pairs.

    Attributes:
        paths: The dotted paths of the two fields.
        variants: For each of `paths`, the TMX columns that it stands for. Otherwise empty.
        is_swapped: Whether the second field becomes the first text.
        fields: Always empty.
    """

    paths: tuple[str, ...]
    variants: tuple[Variants, ...] = ()
    is_swapped: bool = False
    fields: tuple[str, ...] = ()

    @classmethod
    def from_batch(
        cls, options: InputOptions, preferred_fields: Sequence[str], batch: RecordBatch
    ) -> Self:
        """Select `options.fields`, or else `preferred_fields`, or else the only two text fields."""
        if batch.format.is_plain_text:
            lines = (row["text"].strip() for row in batch.to_rows()[:50])
            if not any(map(PAIR_SEPARATOR_PATTERN.search, lines)):
                raise RecrushError(
                    f"{batch.source_name} holds single texts, but pairs are required. Pass a "
                    "table with two columns, a TMX file, or two line-aligned files."
                )
            return cls(DEFAULT_PAIR_NAMES)
        if batch.format.has_language_columns:
            variants = select_languages(batch, options.fields or preferred_fields)
            if variants is None and not options.fields:
                variants = select_languages(batch, ())
            if variants is None:
                raise _create_selection_error(batch, options, batch.columns)
            names = [get_language(group[0]) if len(group) > 1 else group[0] for group in variants]
            return cls(tuple(names), tuple(variants))
        leaf_values = collect_leaf_values(batch)
        paths = _find_named_paths(list(leaf_values), options.fields or preferred_fields)
        if paths is None and not options.fields:
            paths = _find_text_paths(leaf_values, options)
        if paths is None:
            raise _create_selection_error(batch, options, list(leaf_values))
        return cls(paths)

    @property
    def names(self) -> tuple[str, ...]:
        """The last component of each path, in output order."""
        return tuple(path.rpartition(".")[2].strip() for path in self._apply_order(self.paths))

    @property
    def notes(self) -> tuple[str, ...]:
        """The selected fields, for the user to check."""
        groups = self.variants or [(path,) for path in self.paths]
        first, second = (" or ".join(map(repr, group)) for group in groups)
        return (f"the pairs are in {first} and {second}",)

    def swap_columns(self) -> Self:
        """Return an extractor with the opposite output order."""
        return replace(self, is_swapped=not self.is_swapped)

    def __call__(self, batch: RecordBatch) -> tuple[RecordBatch, Pairs]:
        """Return the records that have at least one of the fields, and their pairs."""
        columns: list[list[object]]
        if batch.format.is_plain_text:
            rows = [[*PAIR_SEPARATOR_PATTERN.split(row["text"]), ""] for row in batch.to_rows()]
            columns = [[row[0] for row in rows], [row[1] for row in rows]]
        elif self.variants:
            # A unit may be in other languages, which is not an error.
            columns = [
                [next(filter(None, map(row.get, group)), "") for row in batch.to_rows()]
                for group in self.variants
            ]
        else:
            columns = [get_field_values(batch, path) for path in self.paths]
        missing_indices = [
            index
            for index, (first, second) in enumerate(zip(*columns, strict=True))
            if first is MISSING and second is MISSING
        ]
        if missing_indices:
            reason = f"has no field {' or '.join(map(repr, self.paths))}"
            batch, _ = batch.reject_rows(dict.fromkeys(missing_indices, reason))
            return self(batch)
        texts = [list(map(convert_to_text, column)) for column in columns]
        return batch, Pairs(self.names, self._apply_order(texts))

    def _apply_order[T](self, pair: Sequence[T]) -> tuple[T, ...]:
        return tuple(reversed(pair) if self.is_swapped else pair)


def matches_field_name(path: str, name: str) -> bool:
    """Return whether `path` or its last component is `name`. The tags en and en-US also match."""
    last_component = path.rpartition(".")[2]
    path_tag = _LANGUAGE_TAG_PATTERN.fullmatch(last_component.strip().lower())
    name_tag = _LANGUAGE_TAG_PATTERN.fullmatch(name.strip().lower())
    if path_tag and name_tag and not (path_tag["region"] and name_tag["region"]):
        return path_tag["language"] == name_tag["language"]
    return normalize_name(name) in (normalize_name(path), normalize_name(last_component))


def create_pair_dataset(pairs: PairsLike, header_hints: Sequence[str] = ()) -> RecordDataset:
    """Extend `RecordDataset.from_items` to a list of pairs, and to a list or dict of paths."""
    if isinstance(pairs, RecordDataset) and all(
        isinstance(source, FileSource) for source in pairs.sources
    ):
        file_sources = cast(list[FileSource], list(pairs.sources))
        aligned_sources = align_text_sources(file_sources)
        return pairs if aligned_sources is file_sources else replace(pairs, sources=aligned_sources)
    elements = list(pairs.values()) if isinstance(pairs, Mapping) else pairs
    if isinstance(elements, list | tuple) and elements:
        if all(isinstance(element, PathLike) for element in elements):
            sources = find_sources(map(fspath, elements), ReadOptions(columns=tuple(header_hints)))
            languages = list(map(str, pairs)) if isinstance(pairs, Mapping) else []
            return RecordDataset(align_text_sources(sources, languages))
        if not isinstance(pairs, Mapping) and isinstance(elements[0], list | tuple):
            return RecordDataset.from_items(_transpose_pairs(elements))
    return RecordDataset.from_items(pairs, header_hints)


def align_text_sources(sources: list[FileSource], names: Sequence[str] = ()) -> list[FileSource]:
    """Combine two files with one text per line into one source with the columns `names`."""
    are_two_text_files = len(sources) == 2 and all(
        source.format.is_plain_text for source in sources
    )
    if are_two_text_files and not all(
        source.pipe or has_pair_separators(source) for source in sources
    ):
        return [create_aligned_source(sources, names)]
    return sources


def _create_selection_error(
    batch: RecordBatch, options: InputOptions, paths: list[str]
) -> RecrushError:
    return RecrushError(
        f"Cannot determine which two fields of {batch.source_name} hold the texts. "
        f"Name both with {options.option_name}, from: {format_names(paths)}."
    )


def _transpose_pairs(pairs: Sequence[object]) -> dict[str, list[str]]:
    """Return a list of pairs as two columns."""
    first_texts = []
    second_texts = []
    for pair in pairs:
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise RecrushError(
                f"Each pair is two texts, got {pair!r:.60}. For two lists, pass list(zip(a, b))."
            )
        first_texts.append(convert_to_text(pair[0]))
        second_texts.append(convert_to_text(pair[1]))
    return dict(zip(DEFAULT_PAIR_NAMES, (first_texts, second_texts), strict=True))


def _find_named_paths(paths: list[str], names: Sequence[str]) -> tuple[str, ...] | None:
    """Return the match in `paths` of each of two `names`, or None unless they differ."""
    if len(names) != 2:
        return None
    first, second = (_find_named_path(paths, name) for name in names)
    if first is None or second is None or first == second:
        return None
    return first, second


def _find_named_path(paths: list[str], name: str) -> str | None:
    """Return the path that equals `name`, or else the first that matches it."""
    matches = [path for path in paths if matches_field_name(path, name)]
    exact_matches = [path for path in matches if normalize_name(path) == normalize_name(name)]
    return next(iter(exact_matches or matches), None)


def _find_text_paths(
    leaf_values: Mapping[str, Sequence[object]], options: InputOptions
) -> tuple[str, ...] | None:
    """Return the only two fields that contain letters, or else free text, or else None."""
    strings_by_path = {
        path: [value for value in leaf_values[path] if isinstance(value, str) and value.strip()]
        for path in options.exclude_label_column(list(leaf_values))
    }
    paths = [
        path
        for path, strings in strings_by_path.items()
        if 2 * sum(bool(_LETTER_PATTERN.search(string)) for string in strings) > len(strings)
    ]
    if len(paths) != 2:
        paths = [path for path in paths if is_free_text(strings_by_path[path])]
    return tuple(paths) if len(paths) == 2 else None
