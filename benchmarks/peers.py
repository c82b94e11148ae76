"""The methods that recrush is compared with. Every score is an energy: low means positive."""

import random
import re
import tempfile
from collections.abc import Sized
from pathlib import Path

import fasttext
import numpy as np
from pulearn import (
    BaggingPuClassifier,
    ElkanotoPuClassifier,
    NNPUClassifier,
    WeightedElkanotoPuClassifier,
)
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

FASTTEXT_SETTINGS = {"wordNgrams": 2, "epoch": 25, "lr": 0.5, "thread": 1, "verbose": 0}
PUNCTUATION_PATTERN = re.compile(r"([^\w\s])")
NEIGHBOR_COUNT = 5


def create_logistic_regression() -> LogisticRegression:
    return LogisticRegression(alpha=0.1, class_weight="balanced", max_iter=1000)


def create_svm() -> SVC:
    """Return an RBF SVM for unit vectors, tuned by a small grid search on the development tasks."""
    return SVC(C=3, gamma=2, class_weight="balanced")


def compute_classifier_energies(
    classifier: BaseEstimator, positives: np.ndarray, negatives: np.ndarray, test: np.ndarray
) -> np.ndarray:
    classifier.fit(np.vstack([positives, negatives]), _build_labels(positives, negatives))
    return -classifier.decision_function(test)


def compute_nearest_positive_energies(positives: np.ndarray, test: np.ndarray) -> np.ndarray:
    similarities = np.sort(test @ positives.T, axis=1)  # (test, positive)
    return -similarities[:, -NEIGHBOR_COUNT:].mean(axis=1)


def compute_tfidf_energies(
    positives: list[str], negatives: list[str], test: list[str], c: float = 10
) -> np.ndarray:
    """Fit a logistic regression with inverse regularization strength `c` on tf-idf bigrams."""
    vectorizer = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))
    features = vectorizer.fit_transform(positives + negatives)
    classifier = LogisticRegression(alpha=1 / c, class_weight="balanced", solver="liblinear")
    classifier.fit(features, _build_labels(positives, negatives))
    return -classifier.decision_function(vectorizer.transform(test))


def format_fasttext_line(text: str) -> str:
    """Lowercase `text` and put spaces around its punctuation, as fastText's tutorial advises."""
    return " ".join(PUNCTUATION_PATTERN.sub(r" \1 ", text.lower()).split())


def write_fasttext_input(
    positives: list[str], negatives: list[str], seed: int, directory: Path
) -> Path:
    lines = [f"__label__yes {format_fasttext_line(text)}\n" for text in positives]
    lines += [f"__label__no {format_fasttext_line(text)}\n" for text in negatives]
    random.Random(seed).shuffle(lines)
    path = directory / "fasttext.txt"
    path.write_text("".join(lines))
    return path


def train_fasttext(positives: list[str], negatives: list[str], seed: int):
    with tempfile.TemporaryDirectory() as directory:
        path = write_fasttext_input(positives, negatives, seed, Path(directory))
        return fasttext.train_supervised(str(path), **FASTTEXT_SETTINGS)


def compute_fasttext_energies(
    positives: list[str], negatives: list[str], test: list[str], seed: int
) -> np.ndarray:
    model = train_fasttext(positives, negatives, seed)
    energies = []
    # One text per call: this build's batch call repeats the top probability for every label.
    for text in test:
        predictions = model.f.predict(format_fasttext_line(text) + "\n", 2, 0.0, "strict")
        probabilities = {label: probability for probability, label in predictions}
        energies.append(np.log(probabilities["__label__no"] / probabilities["__label__yes"]))
    return np.array(energies)


def create_pu_classifiers(
    positive_count: int, unlabeled_count: int, class_prior: float, seed: int
) -> dict[str, BaseEstimator]:
    """Return pulearn's classifiers by name. nnPU requires `class_prior`, and gets the true one."""
    elkan_noto_settings = {"hold_out_ratio": 0.2, "random_state": seed}
    bagging_settings = {
        "n_estimators": 15,
        "max_samples": positive_count,
        "oob_score": False,
        "random_state": seed,
    }
    return {
        "nnPU, true class prior": NNPUClassifier(class_prior, learning_rate=1.0, random_state=seed),
        "Elkan-Noto, SVM": ElkanotoPuClassifier(
            CalibratedClassifierCV(create_svm(), cv=3, ensemble=False), **elkan_noto_settings
        ),
        "Elkan-Noto, logistic": ElkanotoPuClassifier(
            LogisticRegression(alpha=0.1, max_iter=1000), **elkan_noto_settings
        ),
        "weighted Elkan-Noto": WeightedElkanotoPuClassifier(
            LogisticRegression(alpha=0.1, max_iter=1000),
            positive_count,
            unlabeled_count,
            **elkan_noto_settings,
        ),
        "bagging, SVM": BaggingPuClassifier(create_svm(), **bagging_settings),
        "bagging, logistic": BaggingPuClassifier(create_logistic_regression(), **bagging_settings),
    }


def predict_unlabeled(
    classifier: BaseEstimator, positives: np.ndarray, unlabeled: np.ndarray
) -> np.ndarray:
    """Fit a PU classifier, and return the keep mask of `unlabeled` at its default threshold."""
    classifier.fit(np.vstack([positives, unlabeled]), _build_labels(positives, unlabeled))
    return classifier.predict(unlabeled) == 1


def _build_labels(positives: Sized, negatives: Sized) -> np.ndarray:
    return np.repeat([1, 0], [len(positives), len(negatives)])
