"""Train a router's text network: autoencoders for each class, and a gate with the crush loss."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from recrush.features.text.synthetic import generate_random_texts
from recrush.inference.networks.subspace import SubspaceAutoencoder
from recrush.inference.text.class_network import (
    ClassNetwork,
    ClassTextScorer,
)
from recrush.inference.text.class_term_model import (
    ClassFeatures,
    ClassTermModel,
)
from recrush.inference.text.class_weights import ClassPattern
from recrush.inference.text.scorer import split_blocks
from recrush.router.folds import (
    NEGATIVE_CLASS,
    HoldoutLogEnergies,
    compute_item_weights,
    exclude_own_classes,
    get_holdout_indices,
)
from recrush.router.text_config import HYPERPARAMETERS
from recrush.router.text_dataset import TextTrainingSet
from recrush.router.text_gate_training import HeldOutTermErrors, train_gate
from recrush.sieve.fit_config import FitConfig

MAX_TEXT_COUNT = np.iinfo(np.uint8).max
SYNTHETIC_TEXT_COUNT = 600


def train_text_scorer(
    data: TextTrainingSet, class_indices: np.ndarray, train_mask: np.ndarray, config: FitConfig
) -> tuple[ClassTextScorer, HoldoutLogEnergies]:
    """Return the final model, and the log energies of held-out and of synthetic texts.

    Args:
        data: The texts.
        class_indices: Each text's class, or `NEGATIVE_CLASS`.
        train_mask: The result of `build_train_mask`.
        config: The seed, and whether to show progress.
    """
    scorer = _train_model(data, class_indices, train_mask[:, -1], config)
    all_classes = []
    other_classes = []
    for fold, indices in enumerate(get_holdout_indices(train_mask)):
        fold_scorer = _train_model(data, class_indices, train_mask[:, fold], config)
        network = fold_scorer.network
        features = _encode_training_texts(fold_scorer, data, indices)
        logits = network.compute_gate_logits(features)
        all_classes.append(network.compute_log_energies(features, logits))
        logits = exclude_own_classes(logits, class_indices[indices])
        log_energies = network.compute_log_energies(features, logits)
        # The final autoencoders never saw the negatives either, and accept more of them.
        is_negative = class_indices[indices] == NEGATIVE_CLASS
        features = _encode_training_texts(scorer, data, indices[is_negative])
        log_energies[is_negative] = scorer.network.compute_log_energies(
            features, logits[is_negative]
        )
        other_classes.append(log_energies)
    return scorer, HoldoutLogEnergies(
        np.concatenate(all_classes, dtype=float),
        np.concatenate(other_classes, dtype=float),
        _score_synthetic_texts(scorer, data, config.seed),
    )


def _encode_training_texts(
    scorer: ClassTextScorer, data: TextTrainingSet, indices: np.ndarray
) -> ClassFeatures:
    # The training set already has the embeddings of a sentence encoder.
    featurizer = replace(data.corpus.featurizer, sentence_encoder=None)
    term_model = replace(scorer.term_model, featurizer=featurizer)
    blocks = map(term_model.encode, split_blocks([data.texts[index] for index in indices]))
    features = ClassFeatures(*map(np.concatenate, zip(*blocks, strict=True)))
    return features._replace(embeddings=data.corpus.embeddings[indices])


def _score_synthetic_texts(scorer: ClassTextScorer, data: TextTrainingSet, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    indices = rng.choice(np.flatnonzero(~data.is_empty), SYNTHETIC_TEXT_COUNT)
    texts = generate_random_texts([data.texts[index] for index in indices], data.table, rng)
    return np.concatenate([block for block, _ in scorer.iter_log_energies(texts)], dtype=float)


def _train_model(
    data: TextTrainingSet, class_indices: np.ndarray, is_train: np.ndarray, config: FitConfig
) -> ClassTextScorer:
    source = HYPERPARAMETERS.select_source(data.corpus.featurizer)
    class_count = int(class_indices.max()) + 1
    # The near-duplicates of one class count as one text.
    _, group_ids, group_sizes = np.unique(
        data.groups * (class_count + 1) + class_indices, return_inverse=True, return_counts=True
    )
    item_counts = (1 / group_sizes[group_ids]).astype(np.float32)
    is_labeled = is_train & ~data.is_empty & (class_indices != NEGATIVE_CLASS)
    [labeled_indices] = np.nonzero(is_labeled)
    texts_by_class = csr_array(
        (item_counts[labeled_indices], (class_indices[labeled_indices], labeled_indices)),
        (class_count, len(class_indices)),
    )
    pattern, text_counts = _count_class_terms(data, texts_by_class)
    weights = compute_item_weights(class_indices, item_counts) * is_train
    errors = HeldOutTermErrors.from_counts(data.masses, pattern, text_counts, class_indices)
    parameters = train_gate(data, errors, weights, config)

    embeddings = data.semantic_embeddings
    embeddings_by_class = [
        embeddings[indices] if len(indices) else np.zeros_like(embeddings[:1])
        for indices in np.split(texts_by_class.indices, texts_by_class.indptr[1:-1])
    ]
    rank = min(source.rank, max(map(len, embeddings_by_class)))
    mean_class_size = (class_indices != NEGATIVE_CLASS).sum() / class_count
    decay = 1 / (1 + float(mean_class_size) / HYPERPARAMETERS.half_decay_class_size)
    return ClassTextScorer(
        ClassTermModel(
            featurizer=data.corpus.featurizer,
            bigram_buckets=data.corpus.matrices.bigram_buckets.astype(np.uint32),
            pattern=pattern,
            text_counts=text_counts,
            gate_weights=parameters["terms"].astype(np.float16),
        ),
        ClassNetwork(
            autoencoder=SubspaceAutoencoder.fit(embeddings_by_class, rank, source.shrinkage),
            embedding_weights=parameters["embeddings"],
            embedding_logit_scale=source.embedding_logit_scale
            + decay * source.small_class_logit_scale,
            term_logit_scale=source.term_logit_scale,
        ),
    )


def _count_class_terms(
    data: TextTrainingSet, texts_by_class: csr_array
) -> tuple[ClassPattern, np.ndarray]:
    """Return the classes that use each term, and in how many texts."""
    params = HYPERPARAMETERS
    class_count = texts_by_class.shape[0]
    counts = data.values.count_texts(texts_by_class)
    budget = max(params.min_weight_budget, params.weight_budget_per_class * class_count)
    if counts.nnz > budget:
        totals = counts.sum(1).repeat(np.diff(counts.indptr))
        counts.data *= totals > np.partition(totals, -budget)[-budget]
        counts.eliminate_zeros()
    pattern = ClassPattern(
        class_count, counts.indptr.astype(np.uint32), counts.indices.astype(np.uint16)
    )
    return pattern, np.rint(counts.data).clip(1, MAX_TEXT_COUNT).astype(np.uint8)
