"""Fit a `TextScorer`, and compute the out-of-fold energies that calibrate it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from recrush.calibration.thresholds import GIBBERISH_ENERGY, MAX_REGULAR_ENERGY, compress_energies
from recrush.data.items import Items
from recrush.data.text_cleaning import compute_text_fingerprints
from recrush.data.training_data import TrainingData
from recrush.features.text.characters import SEPARATORS, Script
from recrush.features.text.corpus_features import CorpusFeatures, TextEncoders, fit_corpus_features
from recrush.features.text.term_matrices import TermArrays
from recrush.inference.roles import Role, build_roles
from recrush.inference.scorer import get_cleaned_texts
from recrush.inference.text.network import MAX_LOG_ENERGY
from recrush.inference.text.scorer import TextScorer
from recrush.inference.text.term_model import TermModel
from recrush.parallel.threads import get_thread_limit, limit_threads
from recrush.sieve.deduplication import deduplicate
from recrush.sieve.fit_config import FitConfig
from recrush.sieve.fit_result import MAX_UNLABELED_COUNT, FitResult, check_positive_count
from recrush.sieve.neighbor_graph import MAX_POSITIVES_FOR_GRAPH
from recrush.sieve.text.acceptance import count_scripts, fit_min_readability
from recrush.sieve.text.cross_fitting import CrossFitPlan
from recrush.sieve.text.network_fitting import fit_text_network
from recrush.sieve.text.smoothing import (
    TextGraph,
    build_text_graph,
    match_quantiles,
    smooth_log_energies,
)
from recrush.sieve.text.style_leakage import find_leaking_punctuation, match_affixes
from recrush.sieve.text.style_shift import estimate_style_factor
from recrush.sieve.text.training_set import MAX_LENGTH_RATIO, TrainingSet, build_training_set
from recrush.utils.progress import show_progress

MIN_UNLABELED_COUNT = 50  # for the style check, and for smoothing
STYLE_SAMPLE_SIZE = 2000
MIN_TOP_COUNT = 20
MIN_TEXT_COUNT_FOR_BLAS_THREADS = 5000  # with fewer, they cost more than they gain
IDF_EXPONENT = 1.3  # with few positives, the noise in frequent terms would outweigh rare ones


@dataclass(frozen=True)
class _TextFit:
    """A scorer, and for each of its input texts an energy and whether that calibrates it."""

    scorer: TextScorer
    energies: np.ndarray
    is_distinct: np.ndarray


def fit_text_scorer(
    data: TrainingData[Items], encoders: TextEncoders, config: FitConfig
) -> FitResult[TextScorer]:
    """Fit the default scorer for texts."""
    return fit_cleaned_texts(data.map(get_cleaned_texts), encoders, config)


def fit_cleaned_texts(
    data: TrainingData[list[bytes]], encoders: TextEncoders, config: FitConfig
) -> FitResult[TextScorer]:
    """Return `fit_text_scorer` for texts that are already cleaned."""
    texts = data.positives + data.negatives + data.unlabeled
    has_words = np.array([bool(text.strip(SEPARATORS)) for text in texts], bool)
    distinct = deduplicate(
        compute_text_fingerprints(texts) * has_words,
        build_roles(*map(len, data)),
        is_anomaly_detection=config.is_anomaly_detection,
        keep_frequent=False,
    )
    order = distinct.roles.argsort(kind="stable")
    roles = distinct.roles[order]
    distinct_data = TrainingData(Role.POSITIVE, Role.NEGATIVE, Role.UNLABELED).map(
        lambda role: [texts[index] for index in distinct.indices[distinct.roles == role]]
    )
    check_positive_count(len(distinct_data.positives), "that contain text")

    is_parallel = get_thread_limit() != 1
    with limit_threads(1 if len(roles) < MIN_TEXT_COUNT_FOR_BLAS_THREADS else None):
        fit = _fit_distinct_texts(distinct_data, encoders, config, is_parallel=is_parallel)
    return FitResult.from_roles(
        fit.scorer,
        roles[fit.is_distinct],
        fit.energies[fit.is_distinct],
        distinct.keys[order][fit.is_distinct],
        unlabeled_counts=distinct.unlabeled_counts,
        positive_copy_count=distinct.positive_copy_count,
    )


def _fit_distinct_texts(
    data: TrainingData[list[bytes]], encoders: TextEncoders, config: FitConfig, *, is_parallel: bool
) -> _TextFit:
    """Fit on `data`, and score its positives, negatives and unlabeled texts, in that order."""
    rng = np.random.default_rng(config.seed)
    with show_progress("Encoding texts", None, config.progress):
        data, ignored_punctuation = _remove_style_leakage(data)
        unlabeled = data.unlabeled[:MAX_UNLABELED_COUNT]
        texts = data.positives + data.negatives + unlabeled
        roles = build_roles(len(data.positives), len(data.negatives), len(unlabeled))
        training_set = build_training_set(texts, roles, encoders.table, rng)
        corpus = fit_corpus_features(
            training_set.texts,
            training_set.is_train,
            training_set.independent_indices,
            encoders,
            ignored_punctuation,
            IDF_EXPONENT,
        )

    with show_progress("Training", None, config.progress):
        plan = CrossFitPlan.from_training_set(training_set, corpus.matrices, rng)
        # Both steps are mostly sparse products, which use one core and release the GIL.
        with ThreadPoolExecutor(1) as executor:
            graph = executor.submit(_build_graph_if_useful, corpus, roles, plan)
            if not is_parallel:
                graph.result()
            fitted = fit_text_network(training_set, corpus, plan, config.margin, rng)
        log_energies = _compute_training_log_energies(
            fitted.log_energies, training_set, graph.result(), plan
        )
    keys, first_indices = np.unique(corpus.counts.keys[: len(texts)], return_index=True)
    scorer = TextScorer(
        term_model=_build_term_model(corpus, fitted.term_weights, len(data.positives)),
        network=fitted.network,
        training_keys=keys,
        training_log_energies=log_energies[first_indices].astype(np.float32),
    )

    with show_progress("Scoring texts", None, config.progress):
        energies = scorer.score_cleaned_texts(texts + data.unlabeled[len(unlabeled) :])
    if len(unlabeled) >= MIN_UNLABELED_COUNT:
        holdout = plan.select_holdout(fitted.log_energies)
        _adapt_positive_energies(energies[: len(texts)], training_set, holdout)
    is_distinct = np.ones(len(energies), bool)
    is_distinct[: len(texts)] = plan.is_distinct
    return _TextFit(scorer, energies, is_distinct)


def _remove_style_leakage(
    data: TrainingData[list[bytes]],
) -> tuple[TrainingData[list[bytes]], str]:
    """Give labeled texts the affixes of the unlabeled ones, and find the punctuation to ignore."""
    data = data.map(lambda texts: [b" ".join(text.split()) for text in texts])
    if len(data.unlabeled) < MIN_UNLABELED_COUNT:
        return data, ""
    punctuation = find_leaking_punctuation(
        data.positives[:STYLE_SAMPLE_SIZE], data.unlabeled[:STYLE_SAMPLE_SIZE]
    )
    matched_data = replace(
        data,
        positives=match_affixes(data.positives, data.unlabeled),
        negatives=match_affixes(data.negatives, data.unlabeled),
    )
    return matched_data, punctuation


def _build_graph_if_useful(
    corpus: CorpusFeatures, roles: np.ndarray, plan: CrossFitPlan
) -> TextGraph | None:
    positive_count = ((roles == Role.POSITIVE) & plan.is_distinct).sum()
    unlabeled_count = (roles == Role.UNLABELED).sum()
    if unlabeled_count < MIN_UNLABELED_COUNT or positive_count > MAX_POSITIVES_FOR_GRAPH:
        return None
    return build_text_graph(corpus, len(roles))


def _compute_training_log_energies(
    log_energies: np.ndarray, training_set: TrainingSet, graph: TextGraph | None, plan: CrossFitPlan
) -> np.ndarray:
    """Return each input text's out-of-fold log energy, from those of shape (text, model)."""
    roles = training_set.roles[: training_set.input_count]
    log_energies = log_energies[: len(roles)]
    is_unlabeled = roles == Role.UNLABELED
    if is_unlabeled.sum() >= MIN_UNLABELED_COUNT:
        # Positives and unlabeled texts have different folds, so offsets between the fold models
        # would shift the positives' ranks, and with them every estimate.
        means = log_energies[is_unlabeled].mean(0)
        log_energies = log_energies - (means - means[-1])
    holdout = plan.select_holdout(log_energies)
    is_positive = (roles == Role.POSITIVE) & plan.is_distinct
    if graph is None:
        return holdout
    smoothed = smooth_log_energies(log_energies, graph, roles, plan)
    if not training_set.has_matched_lengths:
        return match_quantiles(smoothed, smoothed[is_positive], holdout[is_positive])
    # Positives of another length are mostly each other's neighbors, so smoothing would favor them.
    smoothed = match_quantiles(smoothed, smoothed[is_unlabeled], holdout[is_unlabeled])
    return np.where(is_unlabeled, smoothed, holdout)


def _build_term_model(
    corpus: CorpusFeatures, weights: TermArrays, positive_count: int
) -> TermModel:
    """Return the model of the terms. The first `positive_count` texts are the positives."""
    matrices = corpus.matrices
    words = corpus.words
    is_known = words.indices >= 0
    word_weights = np.empty(is_known.sum(), np.float16)
    word_weights[words.indices[is_known]] = weights.words[is_known]
    positives = matrices.term_frequencies[:positive_count]
    script_counts = count_scripts(positives, words)
    return TermModel(
        featurizer=corpus.featurizer,
        word_weights=word_weights,
        ngram_weights=weights.ngrams.astype(np.float16),
        bigram_buckets=matrices.bigram_buckets,
        bigram_weights=(weights.bigrams * matrices.bigram_values).astype(np.float16),
        min_readability=fit_min_readability(positives, words),
        scripts=list(script_counts or Script),
        script_counts=list(script_counts.values()),
    )


def _adapt_positive_energies(
    energies: np.ndarray, training_set: TrainingSet, holdout_log_energies: np.ndarray
) -> None:
    """Overwrite the `energies` of positives that are much longer than their best matches."""
    roles = training_set.roles[: len(energies)]
    is_positive = (roles == Role.POSITIVE) & (energies < GIBBERISH_ENERGY)
    is_unlabeled = roles == Role.UNLABELED
    lengths = np.array([len(text) for text in training_set.texts[: len(energies)]])
    threshold = np.quantile(energies[is_positive], 0.75)
    top_count = max(MIN_TOP_COUNT, int((energies[is_unlabeled] <= threshold).sum()))
    top_lengths = lengths[is_unlabeled][energies[is_unlabeled].argsort()[:top_count]]
    if np.median(lengths[is_positive]) <= MAX_LENGTH_RATIO * np.median(top_lengths):
        return
    # Short texts carry less evidence, so windows of the positives represent them better.
    sources = training_set.source_indices
    is_window = (training_set.roles == Role.POSITIVE) & is_positive[sources]
    is_window[: len(energies)] = False
    window_log_energies = holdout_log_energies[is_window].clip(max=MAX_LOG_ENERGY)
    energies[sources[is_window]] = compress_energies(np.exp(window_log_energies))

    is_unlabeled &= energies < GIBBERISH_ENERGY
    if is_unlabeled.sum() >= MIN_UNLABELED_COUNT:
        factor = estimate_style_factor(energies[is_positive], energies[is_unlabeled])
        energies[is_positive] = np.minimum(factor * energies[is_positive], MAX_REGULAR_ENERGY)
