"""The reasons for which readers skip rows, which are the keys of `RecordBatch.skipped_counts`."""

BLANK = "blank"
ABOVE_HEADER = "above the header"
ABOVE_TABLE = "above the table"
SECOND_HEADER = "second header row"
REPEATED_HEADER = "repeated header"
OUTSIDE_REFERENCE = "outside a reference"


def count_blank_rows(row_count: int) -> dict[str, int]:
    """Return the `skipped_counts` of a batch that skipped only `row_count` blank rows."""
    return {BLANK: row_count} if row_count else {}
