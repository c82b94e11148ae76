"""Listing of image files as records."""

import os
from collections.abc import Iterator

from recrush.io import formats
from recrush.io.batch import Block, ParsedBlock, RecordBatch, create_row_numbers
from recrush.io.images import BATCH_IMAGES
from recrush.io.sources import FileSource


def read_image_files(source: FileSource) -> Iterator[Block]:
    """Yield a record for each file. The pixels are decoded later, by a model that needs them."""
    all_paths = source.get_local_paths()
    for start in range(0, len(all_paths), BATCH_IMAGES):
        paths = all_paths[start : start + BATCH_IMAGES]
        batch = RecordBatch(
            source.name,
            formats.IMAGES,
            records=[{"path": str(path), "folder": path.absolute().parent.name} for path in paths],
            row_numbers=create_row_numbers(start + 1, len(paths)),
            raw_records=[os.fsencode(path) for path in paths],
            columns=["path", "folder"],
            notes=source.notes,
        )
        yield ParsedBlock(batch)
