"""Two-step methods for positive-unlabeled learning, after Liu, Dai, Li, Lee and Yu (2003).

Step 1 selects reliable negatives from the unlabeled set. Step 2 fits a classifier iteratively.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import spmatrix, vstack
from sklearn.base import ClassifierMixin
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

ROCCHIO_ALPHA = 16
ROCCHIO_BETA = 4
SPY_FRACTION = 0.15
SPY_NOISE_LEVEL = 0.05  # the fraction of spies that may fall below the threshold
MIN_SVM_RECALL = 0.95
MAX_ITERATION_COUNT = 20


class Features(NamedTuple):
    """The document-term matrices of one task."""

    positives: spmatrix
    unlabeled: spmatrix
    test: spmatrix


def predict_with_all_methods(
    positives: list[str], unlabeled: list[str], test_texts: list[str], seed: int
) -> dict[str, np.ndarray]:
    """Return each method's mask of predicted positives among `test_texts`."""
    vectorizer = CountVectorizer(ngram_range=(1, 2), min_df=2, binary=True)
    vectorizer.fit(positives + unlabeled)
    counts = Features(*map(vectorizer.transform, (positives, unlabeled, test_texts)))
    transformer = TfidfTransformer().fit(vstack([counts.positives, counts.unlabeled]))
    tfidf = Features(*map(transformer.transform, counts))
    rocchio_mask = select_negatives_with_rocchio(tfidf)
    naive_bayes_mask = select_negatives_with_naive_bayes(counts)
    spy_mask = select_negatives_with_spies(counts, seed)
    return {
        "Roc-SVM": predict_with_svm(tfidf, rocchio_mask),
        "Roc-EM": predict_with_em(counts, rocchio_mask),
        "Spy-SVM": predict_with_svm(tfidf, spy_mask),
        "NB-SVM": predict_with_svm(tfidf, naive_bayes_mask),
        "NB-EM": predict_with_em(counts, naive_bayes_mask),
    }


def fit_classifier[Model: ClassifierMixin](
    model: Model, positives: spmatrix, negatives: spmatrix
) -> Model:
    labels = np.repeat([1, 0], [positives.shape[0], negatives.shape[0]])
    return model.fit(vstack([positives, negatives]), labels)


def select_negatives_with_rocchio(features: Features) -> np.ndarray:
    centroids = np.asarray(np.vstack([features.positives.mean(0), features.unlabeled.mean(0)]))
    prototypes = normalize(ROCCHIO_ALPHA * centroids - ROCCHIO_BETA * centroids[::-1])
    positive_similarities, negative_similarities = (features.unlabeled @ prototypes.T).T
    return negative_similarities > positive_similarities


def select_negatives_with_naive_bayes(features: Features) -> np.ndarray:
    model = fit_classifier(MultinomialNB(), features.positives, features.unlabeled)
    return model.predict(features.unlabeled) == 0


def select_negatives_with_spies(features: Features, seed: int) -> np.ndarray:
    """Select documents that score below nearly all spies: positives added to the unlabeled set."""
    is_spy = np.random.default_rng(seed).random(features.positives.shape[0]) < SPY_FRACTION
    spies = features.positives[is_spy]
    model = fit_classifier(
        MultinomialNB(), features.positives[~is_spy], vstack([features.unlabeled, spies])
    )
    unlabeled_logits = np.diff(model.predict_log_proba(features.unlabeled))[:, 0]
    spy_logits = np.diff(model.predict_log_proba(spies))[:, 0]
    return unlabeled_logits < np.quantile(spy_logits, SPY_NOISE_LEVEL)


def predict_with_svm(features: Features, negative_mask: np.ndarray) -> np.ndarray:
    """Refit an SVM, adding the documents that it rejects to the negatives.

    The first SVM is used if the recall of the last one is below `MIN_SVM_RECALL`.
    """
    models = []
    for _ in range(MAX_ITERATION_COUNT):
        model = LinearSVC(class_weight="balanced", random_state=0)
        models.append(fit_classifier(model, features.positives, features.unlabeled[negative_mask]))
        is_new_negative = (model.predict(features.unlabeled) == 0) & ~negative_mask
        if not is_new_negative.any():
            break
        negative_mask = negative_mask | is_new_negative
    recall = models[-1].predict(features.positives).mean()
    model = models[-1] if recall >= MIN_SVM_RECALL else models[0]
    return model.predict(features.test) == 1


def predict_with_em(features: Features, negative_mask: np.ndarray) -> np.ndarray:
    """Refit naive Bayes on soft labels of the unlabeled set, until its estimated error rises."""
    positives, unlabeled, test = features
    model = fit_classifier(MultinomialNB(), positives, unlabeled[negative_mask])
    # Each unlabeled document occurs once per class, weighted by the probability of that class.
    documents = vstack([positives, unlabeled, unlabeled])
    labels = np.repeat([1, 1, 0], [positives.shape[0], unlabeled.shape[0], unlabeled.shape[0]])
    for _ in range(MAX_ITERATION_COUNT):
        probabilities = model.predict_proba(unlabeled)[:, 1]
        weights = np.concatenate([np.ones(positives.shape[0]), probabilities, 1 - probabilities])
        next_model = MultinomialNB().fit(documents, labels, weights)
        positive_rate = model.predict(unlabeled).mean()
        positive_rate_increase = next_model.predict(unlabeled).mean() - positive_rate
        recall_decrease = model.predict(positives).mean() - next_model.predict(positives).mean()
        error_increase = positive_rate_increase + 2 * recall_decrease * positive_rate
        if error_increase > 0:
            break
        model = next_model
    return model.predict(test) == 1
