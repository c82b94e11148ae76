"""Sieve tasks on the kinds of text that users bring: abstracts, messages, tweets, pages and news.

Even-numbered tasks are the development half; odd-numbered ones are held out.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tasks import OpenSetSplit, UnlabeledSplit, get_half_name

MAX_UNLABELED_COUNT = 2000
REVIEWS = (
    "bannach-brown",
    "kitchenham",
    "proton-pump-inhibitors",
    "oral-hypoglycemics",
    "nsaids",
)
# The suite, the source, the positive label and the number of positives.
TASK_SPECS = [
    *(("screening", review, "1", 20) for review in REVIEWS),
    ("spam", "sms-spam", "spam", 30),
    ("abuse", "germeval", "OFFENSE", 100),
    ("web", "swecore", "IN", 100),
    ("web", "swecore", "OP", 30),
    ("news", "news-eng", "business", 30),
    ("news", "news-amh", "health", 30),
    ("news", "news-swa", "politics", 30),
]


@dataclass(frozen=True)
class FieldTask:
    """One positive label in one source of `DATA/field`."""

    data_directory: Path
    index: int
    suite: str
    source: str
    positive_label: str
    positive_count: int

    @property
    def half(self) -> str:
        return get_half_name(self.index)

    @property
    def name(self) -> str:
        return f"{self.source} {self.positive_label}"

    def create_unlabeled_split(self, seed: int) -> UnlabeledSplit:
        """Draw the positives, then up to 2,000 of the other rows as the unlabeled corpus."""
        rows = self._shuffle_rows(seed)
        positives = rows[rows.label == self.positive_label][: self.positive_count]
        # The remaining positives would otherwise be rarer among the leading rows.
        unlabeled = rows.drop(positives.index).sample(frac=1, random_state=seed)
        unlabeled = unlabeled[:MAX_UNLABELED_COUNT]
        return UnlabeledSplit(
            positives=positives.text.tolist(),
            unlabeled=unlabeled.text.tolist(),
            is_positive=(unlabeled.label == self.positive_label).to_numpy(),
        )

    def create_open_set_split(self, seed: int) -> OpenSetSplit:
        """Train on half of the positives and of a third of the other labels; test on the rest."""
        rows = self._shuffle_rows(seed)
        other_labels = sorted(set(rows.label) - {self.positive_label})
        rng = np.random.default_rng([seed, self.index])
        seen_labels = rng.choice(other_labels, round(len(other_labels) / 3), replace=False)
        is_positive = rows.label == self.positive_label
        is_seen = rows.label.isin(seen_labels)
        is_train = np.arange(len(rows)) < len(rows) // 2
        return OpenSetSplit(
            positives=rows.text[is_train & is_positive].tolist(),
            negatives=rows.text[is_train & is_seen].tolist(),
            test_positives=rows.text[~is_train & is_positive].tolist(),
            seen_test_negatives=rows.text[~is_train & is_seen].tolist(),
            unseen_test_negatives=rows.text[~is_train & ~is_positive & ~is_seen].tolist(),
        )

    def _shuffle_rows(self, seed: int) -> pd.DataFrame:
        rows = _read_source(self.data_directory / "field", self.source)
        return rows.sample(frac=1, random_state=np.random.default_rng([seed, self.index]))


def list_field_tasks(data_directory: Path) -> list[FieldTask]:
    return [FieldTask(data_directory, index, *spec) for index, spec in enumerate(TASK_SPECS)]


@cache
def _read_source(directory: Path, source: str) -> pd.DataFrame:
    """Return the columns text and label, without empty and repeated texts."""
    if source in REVIEWS:
        table = pd.read_parquet(directory / "screening.parquet")
        table = table[table.dataset == source]
        table = table.assign(text=table.title.fillna("") + "\n" + table.abstract.fillna(""))
    else:
        table = pd.read_parquet(directory / f"{source}.parquet")
    return table[table.text.str.strip() != ""].drop_duplicates("text")[["text", "label"]]
