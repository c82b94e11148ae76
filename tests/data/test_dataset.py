"""Iteration over the sources of a dataset."""

from functools import partial
from pathlib import Path

import pytest

from recrush.data.dataset import RecordDataset
from recrush.data.extractors import TextExtractor
from recrush.data.text_fields import TextFieldSelector
from recrush.errors import RecrushError
from recrush.io.readers import text as text_reader
from recrush.io.sources import ReadOptions, find_sources
from tests.support.records import JSONL, TEXTS

pytestmark = pytest.mark.usefixtures("working_directory")

EXTRACTOR_FACTORY = partial(TextExtractor.from_batch, TextFieldSelector())


def read_texts(dataset):
    return [text for _, items in dataset.iter_batches(EXTRACTOR_FACTORY) for text in items.texts]


def test_peek_batch_does_not_consume_a_generator():
    dataset = RecordDataset.from_items(iter(TEXTS))

    assert len(dataset.peek_batch()) == len(dataset.peek_batch()) == len(TEXTS)
    assert read_texts(dataset) == TEXTS


def test_iter_partitions_yields_a_partition_for_an_empty_source():
    Path("a.jsonl").touch()
    Path("b.jsonl").write_text(JSONL)
    dataset = RecordDataset(find_sources(["a.jsonl", "b.jsonl"], ReadOptions()))

    empty, filled = dataset.iter_partitions(EXTRACTOR_FACTORY)

    assert (empty.source_index, len(empty.block())) == (0, 0)
    assert (filled.source_index, len(filled.block())) == (1, len(TEXTS))


def test_iter_batches_reports_bad_records_in_blocks_before_the_first_valid_record(monkeypatch):
    monkeypatch.setattr(text_reader, "BATCH_BYTES", 8)
    Path("a.jsonl").write_text("{broken\n" * 2 + JSONL)
    bad_records = []
    dataset = RecordDataset(find_sources(["a.jsonl"], ReadOptions()), bad_records.append)

    assert read_texts(dataset) == TEXTS
    assert [bad_record.position for bad_record in bad_records] == ["line 1", "line 2"]


def test_iter_batches_raises_for_a_bad_record_by_default():
    Path("a.jsonl").write_text(JSONL + "{broken\n")

    with pytest.raises(RecrushError, match=r"a\.jsonl, line 4: is not valid JSON"):
        read_texts(RecordDataset.from_items(Path("a.jsonl")))
