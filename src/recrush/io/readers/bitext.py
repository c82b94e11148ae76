"""Reading of parallel texts: TMX files, and pairs of line-aligned files."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import batched, chain, islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.batch import (
    BATCH_ROWS,
    Block,
    ParsedBlock,
    RecordBatch,
    Row,
    create_bad_record,
    create_row_numbers,
)
from recrush.io.readers.decoding import UNDECODABLE_REASON
from recrush.io.readers.skips import count_blank_rows
from recrush.io.readers.text import iter_text_chunks
from recrush.io.sources import FileSource, buffer_pipes

PAIR_SEPARATOR_PATTERN = re.compile(r"\t| \|\|\| ")
MAX_UNIT_BYTES = 16 << 20
MAX_XML_DEPTH = 200
_XML_READ_BYTES = 1 << 16
_SEPARATOR_SAMPLE_LINES = 50
# These TMX elements hold the markup of the original document, not its text.
_INLINE_CODE_TAGS = ("bpt", "ept", "it", "ph", "ut")
_XML_LANGUAGE_ATTRIBUTE = "{http://www.w3.org/XML/1998/namespace}lang"


def read_tmx(source: FileSource) -> Iterator[Block]:
    """Yield a record for each translation unit, with a column for each language tag.

    A column is named for the language alone, unless the file has several variants of it. A first
    pass therefore collects the tags.
    """
    with ExitStack() as exit_stack:
        if source.pipe:
            directory = exit_stack.enter_context(TemporaryDirectory())
            [source] = buffer_pipes([source], Path(directory))
        tags = dict.fromkeys(chain.from_iterable(_read_translation_units(source)))
        variant_counts = Counter(map(get_language, tags))
        names = {
            tag: tag if variant_counts[get_language(tag)] > 1 else get_language(tag) for tag in tags
        }
        columns = list(names.values())
        row_number = 1
        for units in batched(_read_translation_units(source), BATCH_ROWS, strict=False):
            rows = [{names.get(tag, tag): text for tag, text in unit.items()} for unit in units]
            row_numbers = create_row_numbers(row_number, len(rows))
            yield ParsedBlock(
                RecordBatch(source.name, formats.TMX, rows, row_numbers, columns=columns)
            )
            row_number += len(rows)


def get_language(language_tag: str) -> str:
    """Return a tag such as "zh-tw" without its script and region."""
    return language_tag.partition("-")[0]


def create_aligned_source(sources: Sequence[FileSource], names: Sequence[str] = ()) -> FileSource:
    """Combine two line-aligned text files into one source with two columns.

    Args:
        sources: The two files.
        names: The column names. By default, the last words in which the two paths differ.
    """
    first_source, second_source = sources
    if first_source.pipe or second_source.pipe:
        raise RecrushError("Line-aligned input requires two files. Through a pipe, pass a table.")
    columns = tuple(names) or _infer_column_names(first_source, second_source)
    return replace(
        first_source,
        name=f"{first_source.name} and {second_source.name}",
        format=formats.ALIGNED,
        options=replace(first_source.options, columns=columns),
        files=(first_source.location, second_source.location),
    )


def has_pair_separators(source: FileSource) -> bool:
    """Return whether each of the first lines of a text file is itself a pair of texts."""
    return all(
        PAIR_SEPARATOR_PATTERN.search(line.strip().decode(errors="replace"))
        for chunk in islice(iter_text_chunks(source), 1)
        for _, line in islice(chunk.iter_lines(), _SEPARATOR_SAMPLE_LINES)
    )


def read_aligned_files(source: FileSource) -> Iterator[Block]:
    """Yield a record for each pair of lines, unless both are blank.

    The files must have the same number of lines, because one extra line misaligns all later pairs.
    """
    first_reader, second_reader = (
        _iter_all_lines(replace(source, name=str(location), location=location))
        for location in source.files
    )
    line_count = 0
    while True:
        first_lines = list(islice(first_reader, BATCH_ROWS))
        second_lines = list(islice(second_reader, BATCH_ROWS))
        if len(first_lines) != len(second_lines):
            first_count = line_count + len(first_lines) + sum(1 for _ in first_reader)
            second_count = line_count + len(second_lines) + sum(1 for _ in second_reader)
            raise RecrushError(
                f"{source.name} are not aligned: they have {first_count:,} and "
                f"{second_count:,} lines."
            )
        if not first_lines:
            return
        line_pairs = list(zip(first_lines, second_lines, strict=True))
        yield ParsedBlock(_create_aligned_batch(source, line_pairs, line_count + 1))
        line_count += len(line_pairs)


def _infer_column_names(first_source: FileSource, second_source: FileSource) -> tuple[str, str]:
    first_words = re.split(r"[\W_]+", str(first_source.location))
    second_words = re.split(r"[\W_]+", str(second_source.location))
    for first_word, second_word in zip(reversed(first_words), reversed(second_words), strict=False):
        if first_word != second_word:
            return first_word, second_word
    return "column1", "column2"


def _iter_all_lines(source: FileSource) -> Iterator[bytes]:
    """Yield every line up to the last that is not blank. Blank lines are empty."""
    previous_line_number = 0
    for chunk in iter_text_chunks(source):
        for line_number, line in chunk.iter_lines():
            yield from repeat(b"", line_number - previous_line_number - 1)
            yield line
            previous_line_number = line_number


def _create_aligned_batch(
    source: FileSource, line_pairs: list[tuple[bytes, bytes]], first_line_number: int
) -> RecordBatch:
    columns = list(source.options.columns)
    rows = []
    row_numbers = []
    bad_records = []
    for line_number, lines in enumerate(line_pairs, first_line_number):
        if not any(lines):
            continue
        try:
            rows.append({name: line.decode() for name, line in zip(columns, lines, strict=True)})
        except UnicodeDecodeError:
            content = b"\t".join(lines).decode(errors="backslashreplace")
            bad_records.append(
                create_bad_record(
                    source.name, formats.TXT, line_number, UNDECODABLE_REASON, content
                )
            )
        else:
            row_numbers.append(line_number)
    return RecordBatch(
        source.name,
        formats.ALIGNED,
        rows,
        row_numbers,
        bad_records=bad_records,
        columns=columns,
        skipped_counts=count_blank_rows(len(line_pairs) - len(rows) - len(bad_records)),
    )


def _read_translation_units(source: FileSource) -> Iterator[Row]:
    with source.open_stream() as stream:
        try:
            yield from _iter_translation_units(stream)
        except RecrushError:
            raise
        except (ParseError, ValueError, LookupError) as error:
            raise RecrushError(f"{source.name} is not a readable TMX file: {error}.") from None


def _iter_translation_units(stream: IO[bytes]) -> Iterator[Row]:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    open_elements: list[Element] = []
    unit_bytes = 0
    while data := stream.read(_XML_READ_BYTES):
        parser.feed(data)
        unit_bytes += len(data)
        if unit_bytes > MAX_UNIT_BYTES:
            raise ValueError(f"a unit is over the limit of {MAX_UNIT_BYTES >> 20} MB")
        for event, element in cast(Iterator[tuple[str, Element]], parser.read_events()):
            if event == "start":
                open_elements.append(element)
                if len(open_elements) > MAX_XML_DEPTH:
                    raise ValueError(f"it is nested over {MAX_XML_DEPTH} levels deep")
                continue
            open_elements.pop()
            if _get_tag_name(element) == "tu" and open_elements:
                yield _parse_translation_unit(element)
                unit_bytes = 0
                open_elements[-1].clear()  # releases the parsed units
    parser.close()


def _parse_translation_unit(unit: Element) -> Row:
    """Return the first text of each language tag, which is in lower case."""
    row: Row = {}
    for variant in unit:
        language_tag = variant.get(_XML_LANGUAGE_ATTRIBUTE) or variant.get("lang") or ""
        for segment in variant:
            if _get_tag_name(segment) == "seg":
                name = language_tag.lower().replace("_", "-")
                row.setdefault(name, _extract_text(segment).strip())
    return row


def _extract_text(element: Element) -> str:
    texts = [element.text or ""]
    for child in element:
        if _get_tag_name(child) not in _INLINE_CODE_TAGS:
            texts.append(_extract_text(child))
        texts.append(child.tail or "")
    return "".join(texts)


def _get_tag_name(element: Element) -> str:
    """Return the tag in lower case, without its namespace."""
    return element.tag.rpartition("}")[2].lower()
