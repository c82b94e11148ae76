"""Paraphrase detection on MRPC."""

import time
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Paraphrase
from recrush.base import get_fitted_state
from recrush.data.items import Pairs
from recrush.paraphrase.classifier import LogisticClassifier
from recrush.paraphrase.pair_features import FeatureGroup, PairFeatures, compute_pair_features

TEXT_COLUMNS = ["text_a", "text_b"]
TREE_COLUMNS = ["tree_a", "tree_b"]


class Ablation(NamedTuple):
    """A subset of the classifier's features."""

    groups: list[FeatureGroup]
    has_indicators: bool = False

    def select_features(self, features: PairFeatures) -> PairFeatures:
        groups = {group: features.groups[group] for group in self.groups}
        if self.has_indicators:
            return PairFeatures(groups, features.indicators)
        return PairFeatures(groups, [[] for _ in features.indicators])


ABLATIONS = {
    "pooling only": Ablation([FeatureGroup.POOLED_GRID, FeatureGroup.PHRASE_MATCH]),
    "overlap only": Ablation([FeatureGroup.OVERLAP]),
    "overlap and word indicators": Ablation([FeatureGroup.OVERLAP], has_indicators=True),
}


def compute_metrics(labels: pd.Series, predictions: np.ndarray) -> dict[str, float]:
    return {"accuracy": (labels == predictions).mean(), "F1": f1_score(labels, predictions)}


def evaluate_ablations(
    model: Paraphrase, train: pd.DataFrame, test: pd.DataFrame
) -> dict[str, dict[str, float]]:
    """Refit the classifier of `model` on each subset of the features."""
    tree_codec = get_fitted_state(model).tree_codec

    def compute_features(table: pd.DataFrame) -> PairFeatures:
        pairs = Pairs((), tuple(table[column].tolist() for column in TREE_COLUMNS))
        return compute_pair_features(pairs, tree_codec, encoder=None, progress=False)

    train_features = compute_features(train)
    test_features = compute_features(test)
    train_labels = train.label.to_numpy()
    rows = {}
    for name, ablation in ABLATIONS.items():
        classifier = LogisticClassifier.fit(ablation.select_features(train_features), train_labels)
        probabilities = classifier.predict_probabilities(ablation.select_features(test_features))
        rows[name] = compute_metrics(test.label, probabilities >= 0.5)
    return rows


def main() -> None:
    args = common.parse_arguments(__doc__)
    table = pd.read_parquet(args.data / "mrpc/mrpc.parquet")
    train = table.query("split == 'train'")
    test = table.query("split == 'test'")
    rows = {"always positive": compute_metrics(test.label, np.ones(len(test), int))}
    for name, columns, encoder in (
        ("parse trees", TREE_COLUMNS, None),
        ("greedy trees", TEXT_COLUMNS, None),
        ("greedy trees and multilingual MiniLM", TEXT_COLUMNS, common.MULTILINGUAL_MINILM),
    ):
        start_time = time.perf_counter()
        model = Paraphrase(encoder).fit(train[columns], train.label)
        fit_seconds = time.perf_counter() - start_time
        start_time = time.perf_counter()
        predictions = model.predict(test[columns])
        predict_seconds = time.perf_counter() - start_time
        rows[name] = compute_metrics(test.label, predictions) | {
            "cross-validated": model.accuracy_,
            "seconds to fit": fit_seconds,
            "pairs/s": len(test) / predict_seconds,
        }
        if columns == TREE_COLUMNS:
            rows |= evaluate_ablations(model, train, test)
    harness.print_table("MRPC's test pairs", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
