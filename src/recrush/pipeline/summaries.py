"""The log messages that summarize a run."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from recrush.data.dataset import RecordDataset
from recrush.errors import join_truncated
from recrush.io.sources import FileSource

logger = logging.getLogger(__name__)

MAX_LISTED_FILE_COUNT = 3


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by the singular or the regular plural of `noun`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def log_dataset_notes(
    dataset: RecordDataset, known_fields: Sequence[str] = (), *, dataset_name: str | None = None
) -> None:
    """Log which text fields were read, what the readers inferred, and what they skipped.

    Args:
        dataset: A dataset that has been read.
        known_fields: Text fields that another message reports.
        dataset_name: Distinguishes the dataset from others, such as "positives".
    """
    subject = f"the text of the {dataset_name}" if dataset_name else "the text"
    for fields in dataset.observed_fields:
        if fields != tuple(known_fields):
            logger.info("Read %s from %s.", subject, " + ".join(map(repr, fields)))
    for source_name, notes in dataset.notes.items():
        logger.info("%s: %s.", source_name, "; ".join(notes))
    log_skips(dataset, dataset_name=dataset_name)


def log_skips(dataset: RecordDataset, *, dataset_name: str | None = None) -> None:
    """Log the files and the rows that the latest pass over `dataset` left out, by reason."""
    suffix = f" of the {dataset_name}" if dataset_name else ""
    names_by_reason = defaultdict(list)
    for source in dataset.sources:
        for file in source.skipped_files if isinstance(source, FileSource) else ():
            names_by_reason[file.reason].append(file.name)
    for reason, names in names_by_reason.items():
        listing = join_truncated(names, MAX_LISTED_FILE_COUNT)
        file_count = format_count(len(names), "file")
        logger.info("Skipped %s%s: %s (%s).", file_count, suffix, reason, listing)
    for reason, row_count in dataset.tally.skipped_counts.most_common():
        logger.info("Skipped %s%s: %s.", format_count(row_count, "row"), suffix, reason)
