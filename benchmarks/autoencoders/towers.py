"""Ranking WikiQA's answers with two towers, with and without pretraining."""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Autoencoder, Ranker
from recrush.base import get_fitted_state
from recrush.nn.subwords.words import split_words
from recrush.nn.towers import Tower
from recrush.ranker.tower_scorer import TOWER_TERM_INDEX

LABELED_FRACTIONS = (0.1, 1.0)
PRETRAINING_MINUTES = 2
BM25_K1 = 0.9
BM25_B = 0.4

type EnergyFunction = Callable[[str, list[str]], Sequence[float]]


class Question(NamedTuple):
    """A test question. Its answers are shuffled, which breaks ties at random."""

    text: str
    answers: list[str]
    labels: np.ndarray


class Bm25Scorer:
    """Okapi BM25, with the document frequencies of `corpus`."""

    def __init__(self, corpus: list[str]) -> None:
        documents = [split_words(text) for text in corpus]
        self.document_count = len(documents)
        self.document_frequencies = Counter(word for words in documents for word in set(words))
        self.mean_length = np.mean([len(words) for words in documents])

    def compute_energies(self, question: str, answers: list[str]) -> list[float]:
        return [-self._compute_score(question, answer) for answer in answers]

    def _compute_score(self, question: str, answer: str) -> float:
        counts = Counter(split_words(answer))
        saturation = BM25_K1 * (1 - BM25_B + BM25_B * counts.total() / self.mean_length)
        score = 0.0
        for word in set(split_words(question)):
            idf = np.log((self.document_count + 1) / (self.document_frequencies[word] + 0.5))
            score += idf * counts[word] / (counts[word] + saturation)
        return score


def compute_dcg(ranks: np.ndarray) -> float:
    """Return the discounted cumulative gain of correct answers at the 1-based `ranks`."""
    return (1 / np.log2(ranks + 1)).sum()


def compute_ranking_metrics(
    questions: list[Question], compute_energies: EnergyFunction
) -> dict[str, float]:
    rows = []
    for question in questions:
        order = np.argsort(compute_energies(question.text, question.answers), kind="stable")
        ranks = np.flatnonzero(question.labels[order]) + 1
        ideal_ranks = np.arange(len(ranks)) + 1
        rows.append({"MRR": 1 / ranks[0], "NDCG": compute_dcg(ranks) / compute_dcg(ideal_ranks)})
    return pd.DataFrame(rows).mean().to_dict()


def compute_tower_energies(ranker: Ranker, question: str, answers: list[str]) -> np.ndarray:
    """Return only the towers' term of the ranker's energy."""
    scorer = get_fitted_state(ranker).scorer
    [embedding] = scorer.embed_texts([question], Tower.QUESTION)
    terms = scorer.compute_terms(question, embedding, scorer.build_index(answers))
    return terms[:, TOWER_TERM_INDEX]


def build_initializations(
    args: argparse.Namespace, texts: list[str]
) -> dict[str, Autoencoder | bool]:
    """Return the values of `Ranker(towers=...)` to compare, by name."""
    initializations = {"built-in vectors": True}
    for kind in ("denoising", "tsdae"):
        fit = partial(Autoencoder(kind, minutes=PRETRAINING_MINUTES).fit, texts)
        pretrained_model = common.load_or_fit(args.models, f"wikiqa-{kind}", fit)
        initializations[f"{kind}, pretrained"] = pretrained_model
        initializations[f"{kind}, untrained"] = Autoencoder(kind, steps=1).fit(texts, validation=0)
    return initializations


def main() -> None:
    args = common.parse_arguments(__doc__)
    table = pd.read_parquet(args.data / "wikiqa/wikiqa.parquet").sample(frac=1, random_state=0)
    full_train = table.query("split == 'train'")
    pretraining_texts = [*full_train.question.unique(), *full_train.answer]
    has_correct_answer = table.groupby(["split", "question_id"]).label.transform("max") == 1
    train = table[has_correct_answer].query("split == 'train'")
    test = table[has_correct_answer].query("split == 'test'")
    questions = [
        Question(group.question.iloc[0], group.answer.tolist(), group.label.to_numpy())
        for _, group in test.groupby("question_id")
    ]
    initializations = build_initializations(args, pretraining_texts)

    bm25 = Bm25Scorer(test.answer.tolist())
    bm25_metrics = compute_ranking_metrics(questions, bm25.compute_energies)
    rows = [{"method": "BM25", "labels": 0, **bm25_metrics}]
    for name, fraction, seed in product(initializations, LABELED_FRACTIONS, range(args.seeds)):
        question_ids = train.question_id.drop_duplicates().sample(frac=fraction, random_state=seed)
        labeled = train[train.question_id.isin(question_ids)][["question", "answer", "label"]]
        start_time = time.perf_counter()
        ranker = Ranker(towers=initializations[name], seed=seed).fit(labeled)
        row = {"method": name, "labels": fraction, "seconds": time.perf_counter() - start_time}
        tower_metrics = compute_ranking_metrics(questions, partial(compute_tower_energies, ranker))
        row["MRR, towers only"] = tower_metrics["MRR"]
        rows.append(row | compute_ranking_metrics(questions, ranker.energy))
    means = pd.DataFrame(rows).groupby(["method", "labels"], sort=False).mean()
    harness.print_table("WikiQA", means)


if __name__ == "__main__":
    main()
