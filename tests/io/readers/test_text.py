"""Reading of plain text."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recrush import RecrushError
from recrush.io.readers import text as text_reader
from recrush.io.readers.bitext import create_aligned_source
from recrush.io.readers.dispatch import read_blocks
from recrush.io.sources import ReadOptions, find_sources
from tests.support.records import read_records


@given(
    lines=st.lists(st.text("aé ") | st.just("a\rb")),
    newline=st.sampled_from(["\n", "\r\n", "\r\r\n", "\r"]),
    block_bytes=st.integers(8, 13),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_lines_and_line_numbers_do_not_depend_on_block_size(
    tmp_path_factory, lines, newline, block_bytes, encoding
):
    lines = ["", *lines]  # The first block determines the newline.
    content = newline.join([*lines, ""])
    if newline == "\r":
        lines = content.splitlines()
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(content.encode(encoding))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(text_reader, "BATCH_BYTES", block_bytes)
        [source] = find_sources([path], ReadOptions(encoding=encoding))
        # Worker processes receive pickled blocks.
        batches = [pickle.loads(pickle.dumps(block))() for block in read_blocks(source)]

    numbered_lines = [
        (line_number, row["text"])
        for batch in batches
        for line_number, row in zip(batch.row_numbers, batch.to_rows(), strict=True)
    ]
    assert numbered_lines == [
        (number, line) for number, line in enumerate(lines, 1) if line.strip()
    ]
    blank_count = sum(batch.skipped_counts.get("blank", 0) for batch in batches)
    assert blank_count == len(lines) - len(numbered_lines)


def test_lone_carriage_return_keeps_two_files_aligned(tmp_path):
    (tmp_path / "a.en").write_bytes(b"one\rtwo\nthree\nfour\n")
    (tmp_path / "a.de").write_bytes(b"eins zwei\ndrei\nvi\rer\n")
    sources = find_sources([tmp_path / "a.en", tmp_path / "a.de"], ReadOptions())

    [block] = read_blocks(create_aligned_source(sources))

    pairs = [(row["en"], row["de"]) for row in block().to_rows()]
    assert pairs == [("one\rtwo", "eins zwei"), ("three", "drei"), ("four", "vi\rer")]


def test_read_text_lines_raises_for_line_over_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(text_reader, "MAX_RECORD_BYTES", 2000)
    with pytest.raises(RecrushError, match="line 1: over the limit"):
        read_records(tmp_path / "a.txt", "a" * 3000)
