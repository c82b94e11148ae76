"""Smoothing of the training texts' energies with the unlabeled corpus.

Similar texts mostly have the same class, so their scores cancel part of the noise in a text's own.
This uses the unlabeled corpus without giving any text a label.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from recrush.calibration.probabilities import compute_quantile_ranks, expit
from recrush.features.text.corpus_features import CorpusFeatures
from recrush.features.text.pooling import TOPIC_SIZE
from recrush.inference.folds import compute_train_mask
from recrush.inference.roles import Role
from recrush.sieve.neighbor_graph import build_neighbor_graph, propagate_labels
from recrush.sieve.text.cross_fitting import LABELED_FOLD_COUNT, CrossFitPlan


class SmoothingWeights(NamedTuple):
    """Weights in standard deviations, where a text's own log energy has 1."""

    neighbors: float  # the mean log energy of its nearest neighbors
    propagation: float  # its distance from the positives in the neighbor graph
    feedback: float  # its distance from the centroid of the best unlabeled texts


# For positives that form one broad class, a few clusters, and many small clusters.
CANDIDATE_WEIGHTS = (
    SmoothingWeights(neighbors=0.5, propagation=0.2, feedback=0.7),
    SmoothingWeights(neighbors=1.0, propagation=0.7, feedback=0.0),
    SmoothingWeights(neighbors=1.0, propagation=1.8, feedback=-0.4),
)
SELECTION_INVERSE_TEMPERATURE = 0.6  # of the softmax over the candidates' z-scores
MIN_RANK = 0.005  # as a fraction; differences between better ranks are noise
FEEDBACK_SLOPE = 3.0  # of a text's logit in the centroid, per standard deviation of log energy
# The weights of the cosines in a similarity, where that of the rare words has 1.
SEMANTIC_WEIGHT = 0.3
TOPIC_WEIGHT = 0.1
BIGRAM_WEIGHT = 0.5
MAX_RARE_DOCUMENT_COUNT = 150  # this keeps the cost of the sparse product linear
AFFINE_FRACTION = 0.1  # keeps `match_quantiles` strictly increasing


class TextGraph(NamedTuple):
    """The input texts, as smoothing needs them."""

    edges: csr_array  # (text, text)
    words: csr_array  # (text, word): unit tf-idf vectors


def build_text_graph(corpus: CorpusFeatures, text_count: int) -> TextGraph:
    """Return the neighbor graph of the first `text_count` texts."""
    matrices = corpus.matrices.take(np.arange(text_count))
    words = matrices.build_word_matrix()
    terms = hstack([words, BIGRAM_WEIGHT**0.5 * matrices.bigram_matrix], "csr")
    document_counts = np.bincount(terms.indices, minlength=terms.shape[1])
    is_rare = (document_counts > 1) & (document_counts <= MAX_RARE_DOCUMENT_COUNT)
    vectors = corpus.embeddings[:text_count].copy()
    vectors[:, :-TOPIC_SIZE] *= SEMANTIC_WEIGHT**0.5
    vectors[:, -TOPIC_SIZE:] *= TOPIC_WEIGHT**0.5
    return TextGraph(build_neighbor_graph(vectors, terms[:, np.flatnonzero(is_rare)]), words)


def smooth_log_energies(
    log_energies: np.ndarray, graph: TextGraph, roles: np.ndarray, plan: CrossFitPlan
) -> np.ndarray:
    """Mix each text's log energy with the terms of `SmoothingWeights`.

    Args:
        log_energies: Shape (text, model). A text's result uses only the model that holds it out.
        graph: The result of `build_text_graph` for these texts.
        roles: Each text's role.
        plan: The folds.
    """
    own = plan.select_holdout(log_energies)
    terms = np.column_stack(
        [
            plan.select_holdout(graph.edges @ log_energies) / graph.edges.sum(1),
            -_compute_proximities(graph.edges, roles, plan.folds[: len(roles)]),
            -_compute_feedback_scores(log_energies, graph.words, roles, plan),
        ]
    )
    candidates = _standardize(terms) @ np.transpose(CANDIDATE_WEIGHTS) + _standardize(own)[:, None]
    candidates = _standardize(candidates)
    is_positive = (roles == Role.POSITIVE) & plan.is_distinct
    smoothed = np.average(candidates, 1, _weight_candidates(candidates, is_positive))
    return _standardize(smoothed) * own.std()


def _standardize(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / np.maximum(values.std(0), 1e-9)


def _weight_candidates(candidates: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Return weights of the same shape, higher for a column that gives the positives lower ranks.

    A positive has no part in its own weights, or it would outrank the positives in the corpus.
    """
    log_ranks = np.log(compute_quantile_ranks(candidates)[is_positive] + MIN_RANK)
    gains = log_ranks.mean(1, keepdims=True) - log_ranks
    total_gains = np.tile(gains.sum(0), (len(candidates), 1))
    total_gains[is_positive] -= gains
    z_scores = total_gains / (gains.std() * len(gains) ** 0.5 + 1e-9)
    return np.exp(SELECTION_INVERSE_TEMPERATURE * (z_scores - z_scores.max()))


def _compute_feedback_scores(
    log_energies: np.ndarray, words: csr_array, roles: np.ndarray, plan: CrossFitPlan
) -> np.ndarray:
    """Return each text's pseudo-relevance feedback score, to which it does not contribute."""
    own = plan.select_holdout(log_energies)
    offsets = np.median(own[roles == Role.POSITIVE]) - log_energies
    is_unlabeled = (roles == Role.UNLABELED)[:, None]
    weights = expit(FEEDBACK_SLOPE * offsets / max(own.std(), 1e-9)) * is_unlabeled
    coefficients = (weights / weights.sum(0) - is_unlabeled / is_unlabeled.sum()).astype(np.float32)
    scores = plan.select_holdout(words @ (words.T @ coefficients))
    return scores - plan.select_holdout(coefficients) * words.power(2).sum(1)


def _compute_proximities(graph: csr_array, roles: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return how close each text is to the positives, with its own fold's labels hidden."""
    folds = folds.clip(max=LABELED_FOLD_COUNT)  # the unlabeled folds have no label to hide
    has_label = compute_train_mask(folds, LABELED_FOLD_COUNT + 1)
    fold_roles = np.where(has_label, roles[:, None], Role.UNLABELED)
    visits = propagate_labels(graph, fold_roles, np.ones_like(has_label))
    visits /= (fold_roles == Role.POSITIVE).sum(0)
    return np.sqrt(visits[np.arange(len(folds)), folds])


def match_quantiles(values: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Apply to `values` an increasing function that gives `sources` the distribution of `targets`.

    With the smoothed and the unsmoothed log energies of the positives, a threshold then has the
    same recall on training texts as on new texts, which have no neighbors.
    """
    sources = np.sort(sources)
    corrections = np.sort(targets) - sources
    mean_correction = corrections.mean()
    corrections += AFFINE_FRACTION * (mean_correction - corrections)
    return values + np.interp(values, sources, corrections)
