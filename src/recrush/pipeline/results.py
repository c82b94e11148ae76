"""What a filter run counts and returns."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NoReturn

from recrush.calibration.thresholds import Cut
from recrush.diagnostics.drift import DriftCounts
from recrush.diagnostics.report_data import ReportData
from recrush.errors import RecrushError


@dataclass(frozen=True)
class RecordCounts:
    """Numbers of records. `read` is counted apart from the others, and must equal their sum.

    Attributes:
        read: All that the readers found: readable records, bad records and skipped rows.
        kept: The records that were selected.
        rejected: The other readable records.
        bad: The unreadable records.
        skipped_by_reason: The rows that are not records, such as blank lines.
        kept_positives: The kept records that equal a training positive.
        empty: The records without content.
        gibberish: The records that were rejected as gibberish or another script.
    """

    read: int = 0
    kept: int = 0
    rejected: int = 0
    bad: int = 0
    skipped_by_reason: dict[str, int] = field(default_factory=dict)
    kept_positives: int = 0
    empty: int = 0
    gibberish: int = 0

    @property
    def skipped(self) -> int:
        """The number of skipped rows."""
        return sum(self.skipped_by_reason.values())

    @property
    def scored(self) -> int:
        """The number of readable records."""
        return self.kept + self.rejected

    def __add__(self, other: RecordCounts) -> RecordCounts:
        """Return the sums of the counts."""
        return RecordCounts(
            read=self.read + other.read,
            kept=self.kept + other.kept,
            rejected=self.rejected + other.rejected,
            bad=self.bad + other.bad,
            skipped_by_reason=dict(
                Counter(self.skipped_by_reason) + Counter(other.skipped_by_reason)
            ),
            kept_positives=self.kept_positives + other.kept_positives,
            empty=self.empty + other.empty,
            gibberish=self.gibberish + other.gibberish,
        )

    def __str__(self) -> str:
        """Return the parts of `read`, for a message."""
        return (
            f"{self.kept:,} kept, {self.rejected:,} rejected, "
            f"{self.skipped:,} skipped and {self.bad:,} bad"
        )

    def check_balance(self, source_name: str) -> None:
        """Raise `RecrushError` unless every record that was read is counted exactly once."""
        if self.read != self.scored + self.skipped + self.bad:
            raise_count_mismatch(f"{source_name} has {self.read:,} records, but {self}")

    def to_record(self) -> dict[str, int]:
        """Return the counts that a manifest lists."""
        return {
            "read": self.read,
            "kept": self.kept,
            "rejected": self.rejected,
            "skipped": self.skipped,
            "bad": self.bad,
        }


def raise_count_mismatch(details: str) -> NoReturn:
    """Stop a run that has lost or repeated a record, before it commits its output."""
    raise RecrushError(f"The record counts do not add up: {details}. This is a bug in recrush.")


@dataclass(frozen=True)
class FilterResult:
    """The result of a run.

    Attributes:
        cut: The threshold that was applied.
        source_counts: The counts of each source.
        drift_counts: The items that lie outside the training distribution.
        report_data: Empty unless `FilterConfig.collect_report_data` is set.
        resumed_shard_count: The shards that an earlier run had finished.
    """

    cut: Cut
    source_counts: list[RecordCounts]
    drift_counts: DriftCounts
    report_data: ReportData = field(default_factory=ReportData)
    resumed_shard_count: int = 0

    @property
    def total_counts(self) -> RecordCounts:
        """The counts over all sources."""
        return sum(self.source_counts, RecordCounts())
