"""Fit the text network on the features of a training set."""

from dataclasses import dataclass

import numpy as np

from recrush.features.text.corpus_features import CorpusFeatures
from recrush.features.text.pooling import TOPIC_SIZE
from recrush.features.text.term_matrices import TermArrays
from recrush.inference.networks.subspace import SubspaceAutoencoder
from recrush.inference.roles import Role
from recrush.inference.text.network import TextGate, TextNetwork
from recrush.sieve.text.cross_fitting import LABELED_FOLD_COUNT, CrossFitPlan
from recrush.sieve.text.crush_training import MAX_CLASS_SIZE, GateBatch, train_gate
from recrush.sieve.text.ridge import (
    KERNEL_WEIGHTS,
    DenseViews,
    LinearModels,
    ViewWeights,
    fit_linear_models,
)
from recrush.sieve.text.soft_targets import RegressionTargets, compute_soft_targets
from recrush.sieve.text.training_set import TrainingSet

AUTOENCODER_RANK = 32
MAX_FIT_COUNT = 3  # the later fits have soft targets
# Before training, for the difference of the class means and for the ridge solution.
INITIAL_GATE_WEIGHTS = (
    ViewWeights(words=0.3, ngrams=0.3, bigrams=0.06, semantic=0.06, topic=0.2, landmarks=0.06),
    ViewWeights(words=0.7, ngrams=0.9, bigrams=0.6, semantic=0.4, topic=0.5, landmarks=0.4),
)


@dataclass(frozen=True)
class FittedNetwork:
    """The model that trained on all texts, and the log energies of every fold model."""

    term_weights: TermArrays  # each has shape (term,)
    network: TextNetwork
    log_energies: np.ndarray  # (text, model)


def fit_text_network(
    training_set: TrainingSet,
    corpus: CorpusFeatures,
    plan: CrossFitPlan,
    margin: float | None,
    rng: np.random.Generator,
) -> FittedNetwork:
    """Solve the autoencoder and the linear models of each fold, and train the gate on them."""
    is_positive = training_set.roles == Role.POSITIVE
    weights = plan.weights
    positive_indices = rng.permutation(np.flatnonzero(training_set.is_train & is_positive))
    other_indices = rng.permutation(np.flatnonzero(training_set.is_train & ~is_positive))
    dense_views = DenseViews.from_embeddings(
        corpus.embeddings, rng.permutation(training_set.independent_indices)
    )
    solutions, inputs = _fit_gate_inputs(training_set, corpus, dense_views, plan)
    input_means = np.einsum("tm,tmi->mi", weights / weights.sum(0), inputs)
    inputs -= input_means
    autoencoder, errors = _fit_autoencoders(corpus, plan, positive_indices)

    positive_sample = positive_indices[:MAX_CLASS_SIZE]
    sample = np.append(positive_sample, other_indices[:MAX_CLASS_SIZE])
    norms = corpus.matrices.word_norms
    typical_norm = float(np.median(norms[sample]))
    batch = GateBatch(
        errors=errors[sample, plan.folds[sample]],
        inputs=inputs[sample, plan.folds[sample]].astype(float),
        log_norm_ratios=np.log(norms[sample] / typical_norm),
        weights=weights[sample, -1].astype(float),
        positive_count=len(positive_sample),
    )
    trained = train_gate(batch, np.ravel(INITIAL_GATE_WEIGHTS), margin)
    gate = TextGate(trained.error_floor, typical_norm, trained.length_exponent, trained.bias)

    input_weights = trained.weights.astype(np.float32)
    term_weights, dense_weights = _merge_solutions(solutions, dense_views, input_weights)
    embedding_weights, landmark_weights = np.split(dense_weights, [corpus.embeddings.shape[1]])
    network = TextNetwork(
        autoencoder=autoencoder,
        embedding_weights=embedding_weights,
        landmarks=dense_views.landmarks,
        landmark_weights=landmark_weights,
        intercept=-float(input_means[-1] @ input_weights),
        gate=gate,
    )
    log_energies = gate.compute_log_energies(errors, inputs @ input_weights, norms[:, None])
    return FittedNetwork(term_weights, network, log_energies)


def _fit_gate_inputs(
    training_set: TrainingSet, corpus: CorpusFeatures, dense_views: DenseViews, plan: CrossFitPlan
) -> tuple[list[LinearModels], np.ndarray]:
    """Return the linear models, and the scores of their views, shape (text, model, input)."""
    kernel_weights = KERNEL_WEIGHTS
    if training_set.has_matched_lengths:
        # Windowing leaves traces in the word order, which would reveal the class of a text.
        kernel_weights = kernel_weights._replace(bigrams=0.0)
    is_positive = training_set.roles[:, None] == Role.POSITIVE
    problem = RegressionTargets(np.where(is_positive, np.float32(1), np.float32(-1)), plan.weights)
    for _ in range(MAX_FIT_COUNT):
        solutions = fit_linear_models(corpus.matrices, dense_views, *problem, kernel_weights)
        inputs = np.concatenate(
            [models.compute_view_scores(corpus.matrices, dense_views) for models in solutions], 2
        )
        scores = inputs[..., -len(kernel_weights) :].sum(2)
        if (next_problem := compute_soft_targets(scores, training_set, plan)) is None:
            break
        problem = next_problem
    return solutions, inputs


def _merge_solutions(
    solutions: list[LinearModels], dense_views: DenseViews, input_weights: np.ndarray
) -> tuple[TermArrays, np.ndarray]:
    """Fold the weights of the gate's inputs into the last model of each solution, and sum those."""
    arrays_by_solution = [
        [*models.terms, *(models.dense[dimensions] for dimensions in dense_views.slices)]
        for models in solutions
    ]
    words, ngrams, bigrams, *dense = (
        factors @ np.stack([arrays[view][:, -1] for arrays in arrays_by_solution])
        for view, factors in enumerate(input_weights.reshape(len(solutions), -1).T)
    )
    return TermArrays(words, ngrams, bigrams), np.concatenate(dense)


def _fit_autoencoders(
    corpus: CorpusFeatures, plan: CrossFitPlan, positive_indices: np.ndarray
) -> tuple[SubspaceAutoencoder, np.ndarray]:
    """Return the autoencoder of all positives, and the errors of shape (text, model)."""
    embeddings = corpus.embeddings[:, :-TOPIC_SIZE]
    positives = embeddings[positive_indices]
    folds = plan.folds[positive_indices]
    # The classes of this autoencoder are the labeled folds, and then one without a holdout.
    stack = SubspaceAutoencoder.fit(
        [positives[folds != fold] for fold in range(LABELED_FOLD_COUNT + 1)], AUTOENCODER_RANK
    )
    class_indices = np.arange(plan.weights.shape[1]).clip(max=LABELED_FOLD_COUNT)
    autoencoder = SubspaceAutoencoder(stack.centers[-1:], stack.axes[-1:], stack.variance)
    return autoencoder, stack.compute_errors(embeddings)[:, class_indices]
