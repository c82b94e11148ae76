"""Fitting a `TowerScorer`: train its towers, then fit its term weights."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from recrush.autoencoder.state import AutoencoderState
from recrush.data.dialogues import DialogueSegment
from recrush.data.items import Texts
from recrush.data.messages import Role
from recrush.nn.autoencoders.registry import get_autoencoder_kind
from recrush.nn.collators.base import InvertibleCollator
from recrush.nn.towers import Relevance, Tower, TwoTowerNetwork
from recrush.ranker.retrieval import RetrievalMemory
from recrush.ranker.term_weights import RankingSample, fit_term_weights
from recrush.ranker.tower_scorer import (
    RETRIEVAL_TERM_INDEX,
    TOWER_TERM_INDEX,
    TowerScorer,
    compute_mean_embeddings,
)
from recrush.training import OptimizerSpec, Phase, TrainerConfig


@dataclass(frozen=True)
class TowerHyperparameters:
    """The hyperparameters of the two-tower ranker."""

    max_question_count: int = 100_000
    max_answer_count: int = 30  # Per question, for correct and for incorrect answers each.
    batch_size: int = 32
    epoch_count: int = 6
    min_step_count: int = 60
    max_step_count: int = 3000
    learning_rate: float = 3e-3
    fine_tuning_factor: float = 0.2  # Of an autoencoder's own learning rate.
    weight_decay: float = 0.01

    holdout_fraction: float = 0.2
    max_holdout_count: int = 300
    min_question_count_for_holdout: int = 40
    max_weighting_question_count: int = 1500
    prior_mean: tuple[float, ...] = (3.0, 2.0, 1.0, 1.0, 3.0, 3.0, 20.0)  # Of the term weights.
    prior_std: tuple[float, ...] = (3.0, 2.0, 2.0, 2.0, 2.0, 3.0, 1.0)


HYPERPARAMETERS = TowerHyperparameters()


class Question(NamedTuple):
    """A question and its labeled answers, the correct ones first."""

    text: str
    answers: dict[str, Relevance]


def collect_questions(segments: Iterable[DialogueSegment]) -> list[Question]:
    """Return the distinct questions that have a correct answer."""
    answers_by_question: dict[str, dict[str, Relevance]] = {}
    for segment in segments:
        relevance = Relevance.INCORRECT if segment.is_incorrect else Relevance.CORRECT
        for index in segment.get_target_indices():
            earlier = (segment.messages[position] for position in reversed(range(index)))
            text = next((message.content for message in earlier if message.role == Role.USER), "")
            if text:
                answers = answers_by_question.setdefault(text, {})
                reply = segment.messages[index].content
                answers[reply] = max(answers.get(reply, relevance), relevance)
    return [
        Question(text, _limit_answers(answers))
        for text, answers in answers_by_question.items()
        if Relevance.CORRECT in answers.values()
    ]


def _limit_answers(answers: dict[str, Relevance]) -> dict[str, Relevance]:
    limited: dict[str, Relevance] = {}
    for relevance in (Relevance.CORRECT, Relevance.INCORRECT):
        texts = [text for text, label in answers.items() if label == relevance]
        limited |= dict.fromkeys(texts[: HYPERPARAMETERS.max_answer_count], relevance)
    return limited


def fit_tower_scorer(
    questions: list[Question], autoencoder: AutoencoderState | None, config: TrainerConfig
) -> TowerScorer:
    """Fit a scorer. If there is an `autoencoder`, both towers start as copies of its encoder."""
    rng = np.random.default_rng(config.seed)
    order = rng.permutation(len(questions))[: HYPERPARAMETERS.max_question_count]
    questions = [questions[index] for index in order]
    holdout_count = 0
    if len(questions) >= HYPERPARAMETERS.min_question_count_for_holdout:
        holdout_count = int(HYPERPARAMETERS.holdout_fraction * len(questions))
        holdout_count = min(holdout_count, HYPERPARAMETERS.max_holdout_count)

    with config.seed_rng():
        network = _build_network(autoencoder)
    collator = autoencoder.codec.collator if autoencoder else None
    _train_towers(network, _BatchBuilder(questions, collator), questions, holdout_count, config)

    correct_pairs = [
        (question.text, answer)
        for question in questions
        for answer, relevance in question.answers.items()
        if relevance == Relevance.CORRECT
    ]
    prior_mean = HYPERPARAMETERS.prior_mean
    scorer = TowerScorer(
        network, collator, RetrievalMemory.from_pairs(correct_pairs), [*prior_mean]
    )
    weighting_questions = questions[: HYPERPARAMETERS.max_weighting_question_count]
    samples = list(_iter_ranking_samples(scorer, weighting_questions, holdout_count))
    weights = fit_term_weights(samples, np.array(prior_mean), np.array(HYPERPARAMETERS.prior_std))
    return replace(scorer, term_weights=weights.tolist())


def _build_network(autoencoder: AutoencoderState | None) -> TwoTowerNetwork:
    if autoencoder is None:
        return TwoTowerNetwork(compute_mean_embeddings([""]).shape[1], None, None)
    codec = autoencoder.codec
    kind = get_autoencoder_kind(codec.module)
    network = TwoTowerNetwork(codec.dimensions, kind, codec.module.config)
    for module in network.autoencoders:
        module.load_state_dict(codec.module.state_dict())
    network.center.copy_(torch.tensor(autoencoder.center))
    return network


class _BatchBuilder:
    """Encodes every question and answer once, and builds batches of them."""

    def __init__(self, questions: list[Question], collator: InvertibleCollator | None) -> None:
        texts = list(
            dict.fromkeys(chain.from_iterable((text, *answers) for text, answers in questions))
        )
        self._collator = collator
        self._dataset: Any
        if collator:
            self._dataset = collator.encode_items(Texts(texts))
            is_valid = collator.get_valid_mask(self._dataset)
        else:
            self._dataset = compute_mean_embeddings(texts)
            is_valid = np.ones(len(texts), bool)
        self._indices = {text: index for index, text in enumerate(texts) if is_valid[index]}

    def iter_batches(self, questions: list[Question]) -> Iterator[list[Any]]:
        """Yield one epoch, without the texts that the collator cannot encode."""
        valid_questions = [
            question
            for question in questions
            if question.text in self._indices and next(iter(question.answers)) in self._indices
        ]
        for group in batched(valid_questions, HYPERPARAMETERS.batch_size, strict=False):
            answers = [answer for answer in _list_answers(group) if answer in self._indices]
            yield [
                self._collate_texts([question.text for question in group]),
                self._collate_texts(answers),
                torch.tensor([_get_relevance(question, answers) for question in group]),
            ]

    def _collate_texts(self, texts: list[str]) -> Any:
        indices = torch.tensor([self._indices[text] for text in texts])
        if self._collator:
            return self._collator.sample_batch(self._dataset, indices)
        return self._dataset[indices]


def _train_towers(
    network: TwoTowerNetwork,
    builder: _BatchBuilder,
    questions: list[Question],
    holdout_count: int,
    config: TrainerConfig,
) -> None:
    train_questions = questions[holdout_count:]
    with config.seed_rng():
        holdout_batches = list(builder.iter_batches(questions[:holdout_count]))
    steps_for_epochs = (
        HYPERPARAMETERS.epoch_count * len(train_questions) / HYPERPARAMETERS.batch_size
    )
    step_count = config.steps or int(
        np.clip(steps_for_epochs, HYPERPARAMETERS.min_step_count, HYPERPARAMETERS.max_step_count)
    )

    def iter_epochs() -> Iterator[list[Any]]:
        rng = np.random.default_rng(config.seed)
        for _ in range(step_count):  # A bound, since an epoch can be empty.
            order = rng.permutation(len(train_questions))
            yield from builder.iter_batches([train_questions[index] for index in order])

    def compute_loss(batch: list[Any], progress: float) -> Tensor:
        return network.compute_loss(batch)

    def compute_validation_loss() -> float:
        return sum(
            float(network.compute_loss([tensor.to(config.device) for tensor in batch]))
            for batch in holdout_batches
        )

    learning_rate = HYPERPARAMETERS.learning_rate
    if network.autoencoders:
        autoencoder_rate = network.autoencoders[0].DEFAULTS.learning_rate
        learning_rate = HYPERPARAMETERS.fine_tuning_factor * autoencoder_rate
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = OptimizerSpec(
        parameters, compute_loss, learning_rate, HYPERPARAMETERS.weight_decay, max_gradient_norm=5
    )
    validate = compute_validation_loss if holdout_batches else None
    phase = Phase("Training", step_count, iter_epochs(), [optimizer], validate)
    config.train_network(network, [phase])


def _list_answers(questions: Sequence[Question]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(question.answers for question in questions)))


def _get_relevance(question: Question, answers: list[str]) -> list[int]:
    return [int(question.answers.get(answer, Relevance.UNLABELED)) for answer in answers]


def _iter_ranking_samples(
    scorer: TowerScorer, questions: list[Question], holdout_count: int
) -> Iterator[RankingSample]:
    """Yield the terms of each question's correct answer and of its negatives.

    The negatives are its incorrect answers, or else the other answers of its group. A term that
    was fitted to the question would be overconfident, so it is set to 0.
    """
    for start in range(0, len(questions), HYPERPARAMETERS.batch_size):
        group = questions[start : start + HYPERPARAMETERS.batch_size]
        index = scorer.build_index(_list_answers(group))
        embeddings = scorer.embed_texts([question.text for question in group], Tower.QUESTION)
        for offset, question in enumerate(group):
            terms = scorer.compute_terms(question.text, embeddings[offset], index)
            terms[:, RETRIEVAL_TERM_INDEX] = 0
            if start + offset >= holdout_count:
                terms[:, TOWER_TERM_INDEX] = 0
            relevance = np.array(_get_relevance(question, index.candidates))
            is_negative = relevance == Relevance.INCORRECT
            if not is_negative.any():
                is_negative = relevance == Relevance.UNLABELED
            correct_terms = terms[relevance == Relevance.CORRECT][:1]
            yield RankingSample(np.vstack([correct_terms, terms[is_negative]]))
