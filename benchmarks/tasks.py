"""Sieve tasks built from labeled corpora.

Even-numbered tasks are the development half; odd-numbered ones are held out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

SUITES = ("clinc-domains", "clinc-groups", "newsgroups")
MAX_UNLABELED_COUNT = 4000
REVIEW_COUNT = 10_000  # Of the positives, and also of the unlabeled corpus.
TEST_PAIR_COUNT = 5000
DEVELOPMENT_PAIR_COUNT = 2000


class OpenSetSplit(NamedTuple):
    positives: list[str]
    negatives: list[str]
    test_positives: list[str]
    seen_test_negatives: list[str]  # Of the classes in `negatives`.
    unseen_test_negatives: list[str]


class UnlabeledSplit(NamedTuple):
    positives: list[str]
    unlabeled: list[str]
    is_positive: np.ndarray  # The ground truth of `unlabeled`.


class ReviewSplit(NamedTuple):
    positives: list[str]
    unlabeled: list[str]
    test_texts: list[str]
    is_test_positive: np.ndarray


@dataclass(frozen=True)
class Task:
    """One set of positive classes in a corpus with the columns text, label and split."""

    suite: str
    index: int
    corpus: pd.DataFrame
    positive_classes: frozenset[str]

    @property
    def half(self) -> str:
        return get_half_name(self.index)

    def create_open_set_split(self, seed: int, test_split: str = "test") -> OpenSetSplit:
        """Train on the positive classes and a third of the others, and test on all classes."""
        rng = np.random.default_rng([seed, self.index])
        negative_classes = sorted(set(self.corpus.label) - self.positive_classes)
        seen_count = round(len(negative_classes) / 3)
        seen_classes = set(rng.choice(negative_classes, seen_count, replace=False))
        train = self.corpus[self.corpus.split == "train"].sample(frac=1, random_state=seed)
        test = self.corpus[self.corpus.split == test_split]
        return OpenSetSplit(
            positives=_select_texts(train, self.positive_classes),
            negatives=_select_texts(train, seen_classes),
            test_positives=_select_texts(test, self.positive_classes),
            seen_test_negatives=_select_texts(test, seen_classes),
            unseen_test_negatives=_select_texts(test, set(negative_classes) - seen_classes),
        )

    def create_unlabeled_split(
        self, positive_count: int, prevalence: float, seed: int
    ) -> UnlabeledSplit:
        """Sample positives, and as large an unlabeled corpus as the remaining positives allow."""
        rng = np.random.default_rng([seed, self.index])
        rows = self.corpus.sample(frac=1, random_state=rng)
        all_positives = _select_texts(rows, self.positive_classes)
        negatives = _select_texts(rows, set(rows.label) - self.positive_classes)
        remaining_positives = all_positives[positive_count:]

        unlabeled_count = MAX_UNLABELED_COUNT
        if prevalence > 0:
            unlabeled_count = min(unlabeled_count, int(len(remaining_positives) / prevalence))
        hidden_count = round(unlabeled_count * prevalence)
        unlabeled = remaining_positives[:hidden_count] + negatives[: unlabeled_count - hidden_count]
        order = rng.permutation(unlabeled_count)
        return UnlabeledSplit(
            positives=all_positives[:positive_count],
            unlabeled=[unlabeled[index] for index in order],
            is_positive=order < hidden_count,
        )


def get_half_name(task_index: int) -> str:
    return "held out" if task_index % 2 else "development"


def iter_tasks(data_directory: Path, suites: tuple[str, ...] = SUITES) -> Iterator[Task]:
    """Yield 10 CLINC150 domains, 10 random groups of 15 intents, and 20 newsgroups."""
    clinc = _read_corpus(data_directory / "clinc150/clinc150.parquet").query("domain != 'oos'")
    newsgroups = _read_corpus(data_directory / "newsgroups/20newsgroups.parquet")
    intents = np.random.default_rng(0).permutation(sorted(set(clinc.intent)))
    corpus_and_class_groups = {
        "clinc-domains": (clinc.assign(label=clinc.domain), sorted(set(clinc.domain))),
        "clinc-groups": (clinc.assign(label=clinc.intent), intents.reshape(10, -1)),
        "newsgroups": (newsgroups, sorted(set(newsgroups.label))),
    }
    for suite in suites:
        corpus, class_groups = corpus_and_class_groups[suite]
        for index, classes in enumerate(class_groups):
            yield Task(suite, index, corpus, frozenset(np.atleast_1d(classes)))


def load_review_split(
    data_directory: Path, prevalence: float, seed: int, *, development: bool = False
) -> ReviewSplit:
    """Return the paper's task: 10k five-star positives, 10k unlabeled, and 5k + 5k test reviews.

    Each one-star review is paired with a five-star one of the same source and category, so the
    topic does not predict the class. The test pairs are fixed; `development` tests on 2k others.
    """
    table = _read_corpus(data_directory / "amazon/amazon.parquet")
    table = table.assign(group=table.source + "/" + table.category)
    table = table.assign(index_in_group=table.groupby(["group", "stars"]).cumcount())
    negatives = table[table.stars == 1]
    positives = table[table.stars == 5]
    pairs = negatives.merge(
        positives, on=["group", "index_in_group"], suffixes=("_negative", "_positive")
    )
    pairs = pairs.sample(frac=1, random_state=0)
    test_pairs = pairs[:TEST_PAIR_COUNT]
    train_pairs = pairs[TEST_PAIR_COUNT:].sample(frac=1, random_state=seed)
    positives = positives[~positives.text.isin(test_pairs.text_positive)]
    if development:
        test_pairs = train_pairs[:DEVELOPMENT_PAIR_COUNT]
        train_pairs = train_pairs[DEVELOPMENT_PAIR_COUNT:]
        positives = positives[~positives.text.isin(test_pairs.text_positive)]

    hidden_count = round(REVIEW_COUNT * prevalence)
    sample_count = REVIEW_COUNT + hidden_count
    # Small groups can run out of five-star reviews, so oversample by 3% and then truncate.
    quotas = negatives.group.value_counts(normalize=True) * sample_count * 1.03
    positives = positives.sample(frac=1, random_state=seed)
    positives = positives[positives.groupby("group").cumcount() < positives.group.map(quotas)]
    positive_texts = positives.text.sample(frac=1, random_state=seed).tolist()[:sample_count]
    negative_texts = train_pairs.text_negative.tolist()[: REVIEW_COUNT - hidden_count]
    return ReviewSplit(
        positives=positive_texts[hidden_count:],
        unlabeled=positive_texts[:hidden_count] + negative_texts,
        test_texts=[*test_pairs.text_positive, *test_pairs.text_negative],
        is_test_positive=np.repeat([True, False], len(test_pairs)),
    )


@cache
def _read_corpus(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path)
    return table[table.text.str.strip() != ""]


def _select_texts(table: pd.DataFrame, labels: set[str] | frozenset[str]) -> list[str]:
    return table.text[table.label.isin(labels)].tolist()
