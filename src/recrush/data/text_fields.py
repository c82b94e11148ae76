"""Selection and extraction of the fields that hold a record's text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch
from recrush.io.chat_schema import is_content_part_list
from recrush.io.fields import (
    FIELD_SAMPLE_LIST_LENGTH,
    FIELD_SAMPLE_ROWS,
    MAX_FIELD_DEPTH,
    MISSING,
    TEXT_NAMES,
    convert_to_text,
    get_field_values,
    normalize_name,
)

# Two words, or four characters of a script that is written without spaces.
_FREE_TEXT_PATTERN = re.compile(r"[^\W\d]\S*\s+\S*[^\W\d]|[\u0e00-\u0eff\u3040-\u9fff]{4}")
_FREE_TEXT_PREFIX_LENGTH = 200
_MAX_LISTED_FIELDS = 40
# A free-text field with no typical name is the text if it is this many times as long as the next.
_DOMINANT_LENGTH_RATIO = 4


@dataclass(frozen=True)
class TextFieldSelector:
    """What is known about the text fields before a source is opened.

    Attributes:
        required_fields: Fields that the user named. The source must have them.
        preferred_fields: Fields to use if the source has them: those of the fitted model, or of
            the unlabeled records.
        excluded_field: The label column, which cannot be the text.
        option_name: The option that names the text field, for error messages.
    """

    required_fields: tuple[str, ...] = ()
    preferred_fields: tuple[str, ...] = ()
    excluded_field: str | None = None
    option_name: str = "--field"

    def select_fields(self, batch: RecordBatch) -> tuple[str, ...]:
        """Return the dotted paths of the text fields, given a source's first records."""
        if any(map(self._is_excluded, self.required_fields)):
            raise RecrushError(
                f"The column {self.excluded_field!r} holds the labels, so it cannot also be the "
                f"text. Choose another field with {self.option_name}."
            )
        if batch.format.holds_images:
            raise RecrushError(f"{batch.source_name} holds images, but texts are required.")
        if batch.format.is_plain_text:
            return ("text",)
        for path in self.required_fields:
            if not _has_field(batch, path):
                raise RecrushError(
                    f"{batch.source_name} has no field {path!r}. {self._describe_choices(batch)}"
                )
        if self.required_fields:
            return self.required_fields
        if self.preferred_fields and all(_has_field(batch, path) for path in self.preferred_fields):
            return self.preferred_fields
        if batch.format.has_implicit_text:
            return ("text",)
        return batch.format.text_fields or (self._infer_field(batch),)

    def _infer_field(self, batch: RecordBatch) -> str:
        leaf_values = collect_leaf_values(batch)
        text_field = _infer_text_field(
            {path: values for path, values in leaf_values.items() if not self._is_excluded(path)}
        )
        if text_field:
            return text_field
        all_values = (value for values in leaf_values.values() for value in values)
        if not any(isinstance(value, str | None) for value in all_values):
            raise RecrushError(f"{batch.source_name} holds no texts, but texts are required.")
        raise RecrushError(
            f"Cannot infer which field of {batch.source_name} holds the text. "
            f"{self._describe_choices(batch)}"
        )

    def _is_excluded(self, path: str) -> bool:
        excluded_name = normalize_name(self.excluded_field or "")
        return bool(excluded_name) and normalize_name(path) == excluded_name

    def _describe_choices(self, batch: RecordBatch) -> str:
        paths = list(collect_leaf_values(batch))[:_MAX_LISTED_FIELDS]
        return f"Choose with {self.option_name} from: {', '.join(paths)}."


def extract_texts(batch: RecordBatch, paths: Sequence[str]) -> tuple[RecordBatch, list[str]]:
    """Join each record's values at `paths` into a text.

    Returns:
        The batch, in which a record that has none of the fields is a bad record, and the text of
        each remaining record.
    """
    columns = [get_field_values(batch, path) for path in paths]
    if len(columns) == 1 and set(map(type, columns[0])) <= {str}:
        return batch, columns[0]
    rows = list(zip(*columns, strict=True))
    reason = f"has no field {' or '.join(map(repr, paths))}"
    reasons = {
        index: reason for index, row in enumerate(rows) if all(value is MISSING for value in row)
    }
    batch, remaining_indices = batch.reject_rows(reasons)
    return batch, ["\n".join(map(convert_to_text, rows[index])) for index in remaining_indices]


def collect_leaf_values(batch: RecordBatch) -> dict[str, list[Any]]:
    """Return the scalar values of the first records, grouped by dotted path."""
    leaf_values: dict[str, list[Any]] = defaultdict(list)
    for row in batch.take_first(FIELD_SAMPLE_ROWS).to_rows():
        for path, value in _iter_leaves(row, "", MAX_FIELD_DEPTH):
            leaf_values[path].append(value)
    return leaf_values


def is_free_text(texts: Sequence[str]) -> bool:
    """Return whether at least half of `texts` are natural language, not codes or single words."""
    match_count = sum(
        bool(_FREE_TEXT_PATTERN.search(text[:_FREE_TEXT_PREFIX_LENGTH])) for text in texts
    )
    return 2 * match_count >= len(texts)


def _has_field(batch: RecordBatch, path: str) -> bool:
    return any(value is not MISSING for value in get_field_values(batch, path))


def _iter_leaves(value: object, path: str, remaining_depth: int) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict) and remaining_depth:
        for key, element in value.items():
            yield from _iter_leaves(element, f"{path}.{key}" if path else key, remaining_depth - 1)
    elif is_content_part_list(value):
        yield path, convert_to_text(value)
    elif isinstance(value, list) and value and remaining_depth:
        for element in value[:FIELD_SAMPLE_LIST_LENGTH]:
            yield from _iter_leaves(element, path, remaining_depth - 1)
    else:
        yield path, value


def _infer_text_field(leaf_values: Mapping[str, list[Any]]) -> str | None:
    """Return the field called "text", the only free-text field, or a dominant one."""
    for path in leaf_values:
        if normalize_name(path) == "text":
            return path

    string_lengths: dict[str, int] = {}
    free_text_lengths: dict[str, int] = {}
    for path, values in leaf_values.items():
        texts = [value for value in values if isinstance(value, str) and value.strip()]
        if texts:
            string_lengths[path] = sum(map(len, texts))
            if is_free_text(texts):
                free_text_lengths[path] = string_lengths[path]
    if free_text_lengths:
        return _find_dominant_field(free_text_lengths, allow_unnamed=True)
    if any(all(value in ("", None) for value in values) for values in leaf_values.values()):
        return None  # the empty field may be the intended one
    return _find_dominant_field(string_lengths, allow_unnamed=False)


def _find_dominant_field(lengths: Mapping[str, int], *, allow_unnamed: bool) -> str | None:
    """Return the only field, or the longest one if it alone has a name in `TEXT_NAMES`.

    With `allow_unnamed`, the longest field also qualifies if no field has such a name and it is far
    longer than the next.
    """
    if len(lengths) <= 1:
        return next(iter(lengths), None)
    named_paths = [
        path for path in lengths if normalize_name(path.rpartition(".")[2]) in TEXT_NAMES
    ]
    longest, second_longest, *_ = sorted(lengths, key=lengths.__getitem__, reverse=True)
    if named_paths == [longest]:
        return longest
    is_far_longer = lengths[longest] > _DOMINANT_LENGTH_RATIO * lengths[second_longest]
    return longest if allow_unnamed and not named_paths and is_far_longer else None
