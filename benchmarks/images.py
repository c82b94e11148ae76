"""Images: the false-positive rate (FPR) on seen and unseen classes, and the paper's two splits."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Memory
from sklearn.covariance import LedoitWolf

from benchmarks import harness, peers
from benchmarks.tasks import get_half_name
from recrush import Sieve
from recrush.encoders.image import ImageEncoder

FILE_BY_SUITE = {"cifar10": "cifar10/colour.npz", "cifar100": "cifar100/cifar100-12.npz"}
ENCODERS = ("default", "fast", "scratch")
PEERS = ["logistic", "RBF SVM", "nearest positives", "Mahalanobis"]
SEEN_CLASS_COUNT = 3
RECALL = 0.95


class ImageDataset(NamedTuple):
    """Pixels for the encoder "scratch", and otherwise embeddings."""

    train: np.ndarray
    train_classes: np.ndarray
    test: np.ndarray
    test_classes: np.ndarray


class PaperSplit(NamedTuple):
    name: str
    suite: str
    positive_classes: list[int]
    negative_classes: list[int]
    test_positive_class: int
    test_negative_class: int


PAPER_SPLITS = [
    PaperSplit("automobile, ship", "cifar10", [1], [0, 2, 3, 4, 5, 6, 7, 9], 1, 8),
    PaperSplit("plate, tulip", "cifar100", [0, 1, 2, 3], [5, 6, 7, 8], 4, 9),
]


def embed_images(path: Path, array_name: str, encoder: str) -> np.ndarray:
    """Return the embeddings that a sieve would compute, to share among all methods and tasks."""
    values, _ = ImageEncoder(encoder, "auto").embed(list(np.load(path)[array_name]), Path())
    return values.vectors.astype(np.float32)


def load_dataset(path: Path, encoder: str, cache_directory: Path | None) -> ImageDataset:
    arrays = np.load(path)
    if encoder == "scratch":
        train, test = arrays["x_train"], arrays["x_test"]
    else:
        embed_cached = Memory(cache_directory, verbose=0).cache(embed_images)
        train, test = embed_cached(path, "x_train", encoder), embed_cached(path, "x_test", encoder)
    return ImageDataset(train, arrays["y_train"], test, arrays["y_test"])


def evaluate_class(suite: str, positive_class: int, seed: int, dataset: ImageDataset) -> list[dict]:
    train, train_classes, test, test_classes = dataset
    negative_classes = np.setdiff1d(train_classes, positive_class)
    rng = np.random.default_rng([positive_class, seed])
    seen_classes = rng.permutation(negative_classes)[:SEEN_CLASS_COUNT]
    unseen_classes = np.setdiff1d(negative_classes, seen_classes)
    positives = train[train_classes == positive_class]
    negatives = train[np.isin(train_classes, seen_classes)]
    energies_by_method = {
        "recrush": Sieve(seed=seed).fit(positives, negatives).energy(test),
        "logistic": peers.compute_classifier_energies(
            peers.create_logistic_regression(), positives, negatives, test
        ),
        "RBF SVM": peers.compute_classifier_energies(
            peers.create_svm(), positives, negatives, test
        ),
        "nearest positives": peers.compute_nearest_positive_energies(positives, test),
        "Mahalanobis": LedoitWolf().fit(positives).mahalanobis(test),
    }
    case = {"suite": suite, "half": get_half_name(positive_class)}
    rows = []
    for method, energies in energies_by_method.items():
        is_kept = energies <= np.quantile(energies[test_classes == positive_class], RECALL)
        seen_fpr = is_kept[np.isin(test_classes, seen_classes)].mean()
        unseen_fpr = is_kept[np.isin(test_classes, unseen_classes)].mean()
        metrics = {"FPR": (seen_fpr + unseen_fpr) / 2, "unseen FPR": unseen_fpr}
        rows.append(case | {"method": method} | metrics)
    return rows


def evaluate_paper_split(
    split: PaperSplit, seed: int, encoder: str, dataset: ImageDataset
) -> list[dict]:
    positives = dataset.train[np.isin(dataset.train_classes, split.positive_classes)]
    negatives = dataset.train[np.isin(dataset.train_classes, split.negative_classes)]
    is_test = np.isin(dataset.test_classes, [split.test_positive_class, split.test_negative_class])
    test = dataset.test[is_test]
    is_positive = dataset.test_classes[is_test] == split.test_positive_class

    sieve = Sieve(encoder if encoder == "scratch" else None, seed=seed).fit(positives, negatives)
    keep_masks = {f"recrush, {encoder}": sieve.predict(test)}
    if encoder == "default":
        classifier = peers.create_logistic_regression()
        energies = peers.compute_classifier_energies(classifier, positives, negatives, test)
        keep_masks["logistic, default"] = energies < 0
    rows = []
    for method, is_kept in keep_masks.items():
        tpr = is_kept[is_positive].mean()
        tnr = 1 - is_kept[~is_positive].mean()
        metrics = {"TPR": tpr, "TNR": tnr, "balanced error": 1 - (tpr + tnr) / 2}
        rows.append({"split": split.name, "method": method} | metrics)
    return rows


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--cache", type=Path, help="directory in which to cache the embeddings")
    args = parser.parse_args()
    seeds = range(args.seeds)
    datasets = {
        (suite, encoder): load_dataset(args.data / file_name, encoder, args.cache)
        for suite, file_name in FILE_BY_SUITE.items()
        for encoder in ENCODERS
    }

    cases = [
        (suite, positive_class, seed, datasets[suite, "default"])
        for suite in FILE_BY_SUITE
        for positive_class in np.unique(datasets[suite, "default"].train_classes).tolist()
        for seed in seeds
    ]
    results = harness.run_cases(evaluate_class, cases)
    table = harness.pivot_by_suite(results, "FPR")
    table.loc["recrush / best peer"] = table.loc["recrush"] / table.loc[PEERS].min()
    harness.print_table("FPR", table, 4)
    harness.print_table("FPR on unseen classes", harness.pivot_by_suite(results, "unseen FPR"), 4)

    cases = [
        (split, seed, encoder, datasets[split.suite, encoder])
        for split, encoder, seed in product(PAPER_SPLITS, ENCODERS, seeds)
    ]
    results = harness.run_cases(evaluate_paper_split, cases)
    table = results.groupby(["split", "method"], sort=False).mean()
    harness.print_table("The paper's splits, at the default threshold", table)


if __name__ == "__main__":
    main()
