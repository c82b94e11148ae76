"""What a report needs from a corpus: every energy and size, and a few items to display."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Self

import numpy as np

from recrush.calibration.thresholds import EMPTY_ENERGY
from recrush.data.dataset import ItemExtractor
from recrush.data.extractors import create_item_view
from recrush.data.item_view import ItemView
from recrush.data.items import Items
from recrush.io.batch import RecordBatch

SECTION_SIZE = 10


class ReportSection(StrEnum):
    """A list of corpus items in the report."""

    LOWEST = "lowest"
    BORDERLINE_KEPT = "borderline-kept"
    BORDERLINE_REJECTED = "borderline-rejected"
    HIGHEST = "highest"


@dataclass(frozen=True)
class ReportItem:
    """An item that the report may display."""

    energy: float
    fingerprint: int
    view: ItemView


@dataclass
class ReportData:
    """Accumulates the results of batches.

    Attributes:
        energies: One array for each batch.
        sizes: One array for each batch, in bytes.
        candidates: The items that are in some section, given the batches so far.
    """

    energies: list[np.ndarray] = field(default_factory=list)
    sizes: list[np.ndarray] = field(default_factory=list)
    candidates: list[ReportItem] = field(default_factory=list)

    @classmethod
    def from_batch(
        cls,
        batch: RecordBatch,
        items: Items,
        extractor: ItemExtractor[Items],
        energies: np.ndarray,
        is_labeled: np.ndarray,
        threshold: float,
    ) -> Self:
        """Summarize one batch. Labeled records are counted, but not displayed."""
        fingerprints = items.compute_fingerprints()
        displayed_energies = np.where(is_labeled, EMPTY_ENERGY, energies)
        sections = _select_sections(displayed_energies, fingerprints, threshold)
        candidates = [
            ReportItem(
                float(energies[index]),
                int(fingerprints[index]),
                create_item_view(batch, items, extractor, index),
            )
            for index in _merge_indices(sections)
        ]
        return cls([energies], [_compute_record_sizes(batch, items)], candidates)

    def merge(self, other: ReportData, threshold: float) -> None:
        """Add the batches of `other`, and drop the candidates that are no longer in a section."""
        self.energies += other.energies
        self.sizes += other.sizes
        self.candidates += other.candidates
        indices = _merge_indices(self._select_candidates(threshold))
        self.candidates = [self.candidates[index] for index in indices]

    def get_sections(self, threshold: float) -> dict[ReportSection, list[ReportItem]]:
        """Return the items of each section, in display order."""
        return {
            section: [self.candidates[index] for index in indices]
            for section, indices in self._select_candidates(threshold).items()
        }

    def _select_candidates(self, threshold: float) -> dict[ReportSection, np.ndarray]:
        energies = np.array([item.energy for item in self.candidates])
        fingerprints = np.array([item.fingerprint for item in self.candidates], np.uint64)
        return _select_sections(energies, fingerprints, threshold)


def _select_sections(
    energies: np.ndarray, fingerprints: np.ndarray, threshold: float
) -> dict[ReportSection, np.ndarray]:
    """Return the indices of the items in each section, which are distinct and not empty."""
    _, first_indices = np.unique(fingerprints, return_index=True)
    indices = np.sort(first_indices)
    indices = indices[energies[indices] < EMPTY_ENERGY]
    ascending = indices[np.argsort(energies[indices], kind="stable")]
    descending = indices[np.argsort(-energies[indices], kind="stable")]
    sections = {
        ReportSection.LOWEST: ascending,
        ReportSection.BORDERLINE_KEPT: descending[energies[descending] <= threshold],
        ReportSection.BORDERLINE_REJECTED: ascending[energies[ascending] > threshold],
        ReportSection.HIGHEST: descending,
    }
    return {section: order[:SECTION_SIZE] for section, order in sections.items()}


def _merge_indices(sections: dict[ReportSection, np.ndarray]) -> list[int]:
    return sorted({index for indices in sections.values() for index in indices.tolist()})


def _compute_record_sizes(batch: RecordBatch, items: Items) -> np.ndarray:
    """Return the size of each record's file or line, or else the character count of its item."""
    if batch.format.has_file_per_record:
        return np.array([Path(row["path"]).stat().st_size for row in batch.to_rows()], int)
    if batch.raw_records:
        newline_size = 0 if batch.format.is_array else 1
        return np.fromiter(map(len, batch.raw_records), int, len(batch)) + newline_size
    return items.compute_sizes()
