"""Selection of two languages among the columns of a TMX file."""

from collections import defaultdict
from collections.abc import Sequence

from recrush.io.batch import RecordBatch
from recrush.io.readers.bitext import get_language

_SCRIPT_SUBTAG_LENGTH = 4

# The columns of one side of a pair. A unit's text is in the first of them that it has.
type Variants = tuple[str, ...]


def select_languages(batch: RecordBatch, names: Sequence[str]) -> list[Variants] | None:
    """Return the columns of the two languages `names`, or None if a name is not unambiguous.

    Without `names`, return the only two languages of the file, if it has two.
    """
    columns_by_language: dict[str, list[str]] = defaultdict(list)
    for column in batch.columns:
        columns_by_language[get_language(column)].append(column)
    groups: list[Variants] = []
    for columns in columns_by_language.values():
        is_one_group = _are_interchangeable(batch, columns)
        groups += [tuple(columns)] if is_one_group else [(column,) for column in columns]
    if names:
        groups = [_find_variants(groups, name.strip().lower().replace("_", "-")) for name in names]
    return groups if len(groups) == 2 and all(groups) and groups[0] != groups[1] else None


def _find_variants(groups: Sequence[Variants], tag: str) -> Variants:
    """Return the column `tag`, or all columns of its language if they are one group."""
    language = get_language(tag)
    candidates = [group for group in groups if get_language(group[0]) == language]
    if len(candidates) == 1 and (tag == language or candidates[0] == (language,)):
        return candidates[0]
    return (tag,) if any(tag in group for group in candidates) else ()


def _are_interchangeable(batch: RecordBatch, columns: Sequence[str]) -> bool:
    """Return whether the variants of a language share a script, and no unit has two of them."""
    subtags = {subtag for column in columns for subtag in column.split("-")}
    # The regions of Chinese imply scripts.
    has_scripts = "zh" in subtags or _SCRIPT_SUBTAG_LENGTH in map(len, subtags)
    return not has_scripts and all(len(row.keys() & columns) < 2 for row in batch.to_rows())
