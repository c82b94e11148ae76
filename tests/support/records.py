"""Sample records, and helpers that read and write record files."""

import csv
import io
import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from recrush.data.text_fields import TextFieldSelector, extract_texts
from recrush.io import formats
from recrush.io.batch import RecordBatch
from recrush.io.outputs import OutputPlan, RecordWriter, create_output_target
from recrush.io.readers.dispatch import read_blocks
from recrush.io.sources import ReadOptions, find_sources
from recrush.io.writers.encoding import encode_batch
from recrush.utils.atomic import AtomicWriter

TEXTS = ["Where is my card, please?", 'The café’s "bill" was wrong; déjà vu', "I lost my PIN again"]
HEADER = ["id", "text", "day"]
DATA_ROWS = [[f"00{index}", text, "01/02/2024"] for index, text in enumerate(TEXTS)]
JSONL = "".join(json.dumps({"id": 1, "text": text}, ensure_ascii=False) + "\n" for text in TEXTS)


@dataclass
class ReadResult:
    """The texts, records, bad records, skipped rows and notes of a file."""

    texts: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    bad_records: list = field(default_factory=list)
    skipped_counts: Counter = field(default_factory=Counter)
    notes: tuple = ()


def format_csv(rows=(HEADER, *DATA_ROWS), **dialect):
    """Return `rows` as CSV. `dialect` holds arguments of `csv.writer`."""
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def format_csv_column(cells):
    """Return `cells` as a CSV file with a single column."""
    return format_csv([[cell] for cell in cells])


def read_records(name, content=None, fields=(), **options):
    """Read the file or glob `name`, after writing `content` to it if that is given."""
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    result = ReadResult()
    for source in find_sources([name], ReadOptions(columns=fields, **options)):
        text_fields = None
        for block in read_blocks(source):
            batch = block()
            if batch:
                text_fields = text_fields or TextFieldSelector(fields).select_fields(batch)
                batch, texts = extract_texts(batch, text_fields)
                result.texts += texts
                result.rows += batch.to_rows()
            result.bad_records += batch.bad_records
            result.skipped_counts.update(batch.skipped_counts)
            result.notes = result.notes or batch.notes
    return result


def read_rows(name, content, **options):
    """Write `content` to the file `name`, and return its records, none of which may be bad."""
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    [source] = find_sources([name], ReadOptions(**options))
    batches = [block() for block in read_blocks(source)]
    assert [record for batch in batches for record in batch.bad_records] == []
    return [row for batch in batches for row in batch.to_rows()]


def create_batch(rows, file_format=formats.JSON):
    """Return a batch of the dicts `rows`, as if read from `file_format`."""
    return RecordBatch("input", file_format, rows, list(range(1, len(rows) + 1)))


def write_batches(name, batches, ranks=None):
    """Write `batches` to the file `name`. `ranks` has a list of sort keys for each batch."""
    target = create_output_target(str(name))
    with AtomicWriter() as atomic_writer:
        writer = RecordWriter(OutputPlan([target]), atomic_writer)
        for index, batch in enumerate(batches):
            table = encode_batch(target.format, batch, [], {})
            writer.write_table(0, batch, table, np.array(ranks[index]) if ranks else None)
        writer.finish_target()
