"""Fitting a `ReplyScorer`: train its network, then fit its term weights on held-out turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, cycle, islice

import numpy as np
import torch
from torch import Tensor

from recrush.data.messages import Message, Role
from recrush.nn.collators.dialogues import get_history
from recrush.nn.losses import compute_multiclass_crush_loss
from recrush.nn.pointer import PointerNetwork
from recrush.ranker.candidate_trie import MAX_NLL
from recrush.ranker.reply_scorer import ReplyScorer, compress_nll
from recrush.ranker.retrieval import RetrievalMemory
from recrush.ranker.term_weights import RankingSample, fit_term_weights
from recrush.ranker.training_set import TrainingBatch, TrainingSet
from recrush.training import OptimizerSpec, Phase, TrainerConfig

type Conversation = Sequence[Message]


@dataclass(frozen=True)
class ReplyHyperparameters:
    """The hyperparameters of the default ranker."""

    max_conversation_count: int = 20_000
    epoch_count: int = 10
    min_step_count: int = 300
    max_step_count: int = 1200
    learning_rate: float = 4e-3
    weight_decay: float = 0.05
    inverse_temperature: float = 20.0
    embedding_loss_weight: float = 0.5
    copy_loss_weight: float = 0.5

    holdout_fraction: float = 0.1
    max_holdout_turn_count: int = 400
    max_negative_pool_size: int = 5000
    turns_per_group: int = 20
    hard_negative_count: int = 3  # Per turn.
    repeat_interval: int = 4  # One question in this many is assumed to have been asked before.
    rewording_rate: float = 0.1  # How often a good reply is assumed to use unseen wording.
    prior_mean: tuple[float, ...] = (5.0, 20.0, 1.0, 1.0)  # Of the term weights.
    prior_std: tuple[float, ...] = (4.0, 8.0, 3.0, 1.0)


HYPERPARAMETERS = ReplyHyperparameters()


def fit_reply_scorer(conversations: Sequence[Conversation], config: TrainerConfig) -> ReplyScorer:
    """Fit a scorer on distinct `conversations`, each of which has a reply."""
    rng = np.random.default_rng(config.seed)
    shuffled = [conversations[index] for index in rng.permutation(len(conversations))]
    holdout_count = _compute_holdout_count(shuffled)
    holdout, train = shuffled[:holdout_count], shuffled[holdout_count:]

    training_set = TrainingSet.from_conversations(train[: HYPERPARAMETERS.max_conversation_count])
    network = _train_pointer_network(training_set, rng, config)
    prior_mean = HYPERPARAMETERS.prior_mean
    scorer = ReplyScorer(network, training_set.output_words, _build_memory(train), [*prior_mean])
    if not holdout:
        return scorer

    full_scorer = replace(scorer, memory=_build_memory(shuffled))
    # Users repeat training questions, which a table of distinct questions hides. The full scorer
    # remembers the held-out questions, so it simulates that.
    scorers = [scorer] * (HYPERPARAMETERS.repeat_interval - 1) + [full_scorer]
    samples = _add_reworded_samples(list(_iter_holdout_terms(scorers, holdout, train)))
    weights = fit_term_weights(samples, np.array(prior_mean), np.array(HYPERPARAMETERS.prior_std))
    return replace(full_scorer, term_weights=weights.tolist())


def count_replies(conversation: Conversation) -> int:
    """Return the number of replies to learn."""
    return sum(message.is_target for message in conversation)


def _compute_holdout_count(conversations: Sequence[Conversation]) -> int:
    """Return how many of the first conversations to hold out. At least one remains."""
    max_turn_count = HYPERPARAMETERS.max_holdout_turn_count
    turn_counts = np.cumsum(list(map(count_replies, conversations[:max_turn_count])))
    return min(
        round(HYPERPARAMETERS.holdout_fraction * len(conversations) + 0.5),
        int(np.searchsorted(turn_counts, max_turn_count)) + 1,
        len(conversations) - 1,
    )


def _train_pointer_network(
    training_set: TrainingSet, rng: np.random.Generator, config: TrainerConfig
) -> PointerNetwork:
    with config.seed_rng():
        embedding_size = training_set.words.embeddings.shape[1]
        network = PointerNetwork(len(training_set.output_words), embedding_size)

    def compute_loss(batch: TrainingBatch, progress: float) -> Tensor:
        dialogues, turn_mask, reply_embeddings = batch
        encoded, nll, copy_loss = network.reconstruct_replies(dialogues)
        word_embeddings = dialogues.vocabulary.embeddings[dialogues.histories.word_ids]
        predicted = network.predict_reply_embedding(encoded, word_embeddings)[turn_mask]
        log_energies = -HYPERPARAMETERS.inverse_temperature * predicted @ reply_embeddings.T
        reply_count = len(reply_embeddings)
        targets = torch.arange(reply_count, device=reply_embeddings.device)
        word_loss = (nll.sum() + HYPERPARAMETERS.copy_loss_weight * copy_loss) / reply_count
        embedding_loss = compute_multiclass_crush_loss(log_energies, targets)
        return word_loss + HYPERPARAMETERS.embedding_loss_weight * embedding_loss

    step_count = config.steps
    if step_count is None:
        step_count = HYPERPARAMETERS.epoch_count * len(training_set.sample_buckets(rng))
        step_count = max(step_count, HYPERPARAMETERS.min_step_count)
        step_count = min(step_count, HYPERPARAMETERS.max_step_count)
    optimizer = OptimizerSpec(
        list(network.parameters()),
        compute_loss,
        HYPERPARAMETERS.learning_rate,
        HYPERPARAMETERS.weight_decay,
        betas=(0.9, 0.99),
        max_gradient_norm=1,
    )
    phase = Phase("Training", step_count, training_set.iter_batches(rng), [optimizer])
    config.train_network(network, [phase], use_mixed_precision=False)
    return network


def _build_memory(conversations: Sequence[Conversation]) -> RetrievalMemory:
    pairs = []
    for conversation in conversations:
        question = ""
        for message in conversation:
            if message.is_target:
                pairs.append((question, message.content))
            elif message.role == Role.USER:
                question = message.content
    return RetrievalMemory.from_pairs(list(dict.fromkeys(pairs)))


def _iter_turns(conversations: Sequence[Conversation]) -> Iterator[tuple[Conversation, str]]:
    """Yield each reply after its history."""
    for conversation in conversations:
        for index, message in enumerate(conversation):
            if message.is_target:
                yield get_history(conversation, index), message.content


def _iter_holdout_terms(
    scorers: list[ReplyScorer], holdout: Sequence[Conversation], train: Sequence[Conversation]
) -> Iterator[np.ndarray]:
    """Yield, for each held-out turn, the terms of its reply and then those of its negatives.

    The negatives are the replies of the other turns in its group, and the training replies that
    score best for that group. `scorers` share a network, and are used in rotation.
    """
    turns = islice(_iter_turns(holdout), HYPERPARAMETERS.max_holdout_turn_count)
    train_replies = dict.fromkeys(
        message.content for conversation in train for message in conversation if message.is_target
    )
    # A question may have several correct answers, and none of them is a negative.
    known_pairs = {(*messages[:-1], messages[-1].content) for messages in (*holdout, *train)}
    scorer = scorers[0]
    rotation = cycle(scorers)
    pool = scorer.build_index(list(train_replies)[: HYPERPARAMETERS.max_negative_pool_size])
    for group in batched(turns, HYPERPARAMETERS.turns_per_group, strict=False):
        hard_negatives = [
            text
            for history, _ in group
            for text, _ in scorer.find_best(history, pool, HYPERPARAMETERS.hard_negative_count)
        ]
        index = scorer.build_index([reply for _, reply in group] + hard_negatives)
        replies = [index.candidates[first] for first in index.first_indices]
        for (history, _), true_index in zip(group, index.reply_indices, strict=False):
            terms = next(rotation).compute_terms(history, index)
            is_negative = [(*history, reply) not in known_pairs for reply in replies]
            is_negative[true_index] = False
            yield np.vstack([terms[true_index], terms[is_negative]])


def _add_reworded_samples(term_matrices: list[np.ndarray]) -> list[RankingSample]:
    """Count each turn also as if its reply were reworded. Otherwise the NLL would decide alone."""
    rate = HYPERPARAMETERS.rewording_rate
    samples = [RankingSample(terms, 1 - rate) for terms in term_matrices]
    for terms in term_matrices:
        reworded = terms.copy()
        reworded[0, -1] = compress_nll(np.array(MAX_NLL))
        samples.append(RankingSample(reworded, rate))
    return samples
