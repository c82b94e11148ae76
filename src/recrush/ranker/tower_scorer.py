"""The scorer of a two-tower ranker, which uses only the last question of a history."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.autoencoder.codec import Codec
from recrush.data.items import Texts
from recrush.data.messages import Message
from recrush.nn.collators.base import InvertibleCollator
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.nn.subwords.words import WordSequences, split_words
from recrush.nn.towers import Tower, TwoTowerNetwork
from recrush.ranker.retrieval import RetrievalMemory, find_last_question
from recrush.serialization.serializable import Serializable

MAX_QUESTION_WORDS = 64  # The last ones are matched.
MAX_ANSWER_WORDS = 256  # The first ones are matched.
DECAY_LENGTH = 8  # In words. An early match in an answer decays by 1/e over this length.
EARLY_WORD_COUNT = 4 * DECAY_LENGTH
POSITION_DECAY = (-torch.arange(EARLY_WORD_COUNT) / DECAY_LENGTH).exp()[:, None]
FULL_ANSWER_LENGTH = 48  # In words. Shorter answers get a penalty.
MIN_EXACT_SIMILARITY = 0.999
# The last two terms are fitted to the training questions.
TOWER_TERM_INDEX = 5
RETRIEVAL_TERM_INDEX = 6


class AnswerIndex:
    """Candidate answers, encoded once for any number of questions."""

    def __init__(self, candidates: Sequence[str], tower_embeddings: Tensor) -> None:
        """Index `candidates`, whose embeddings from the answer tower are `tower_embeddings`."""
        self.candidates = list(candidates)
        self.tower_embeddings = tower_embeddings
        words = WordSequences.from_texts(
            [_split_content_words(text)[:MAX_ANSWER_WORDS] for text in candidates]
        )
        self.mean_embeddings = words.compute_mean_embeddings()
        lengths = np.diff(words.offsets)
        self.length_penalties = np.log(FULL_ANSWER_LENGTH / lengths).clip(min=0) / np.log(
            FULL_ANSWER_LENGTH
        )
        self._word_directions = functional.normalize(words.embeddings)

        # Answers of similar length form a bucket of word ids, shape (position, answer), which is
        # padded with each answer's end word.
        bucket_ids = np.log2(lengths).astype(int)
        self._inverse_order = np.argsort(bucket_ids.argsort(kind="stable"))
        self._buckets = []
        for bucket_id in np.unique(bucket_ids):
            indices = np.flatnonzero(bucket_ids == bucket_id)
            positions = np.minimum(np.arange(lengths[indices].max())[:, None], lengths[indices] - 1)
            word_ids = words.word_ids[words.offsets[indices] + positions]
            self._buckets.append(torch.from_numpy(word_ids))

    def compute_mismatches(self, question: WordSequences) -> np.ndarray:
        """Return how much of the question each answer lacks, shape (3, answer).

        The rows count a question word as present by its most similar word in the answer, by its
        most similar early word, and by an exact match.
        """
        question_embeddings = question.embeddings[1:]  # Without the end word.
        word_count = len(question_embeddings)
        similarities = functional.normalize(question_embeddings) @ self._word_directions.T
        similarities = similarities.T.contiguous()  # (answer word, question word)
        maxima = []
        for word_ids in self._buckets:
            by_position = functional.embedding(word_ids, similarities).flatten(1)
            early = by_position[:EARLY_WORD_COUNT]
            decayed = early.pow(3).mul_(POSITION_DECAY[: len(early)]).amax(0).clamp_(min=0)
            answer_count = word_ids.shape[1]
            stacked = torch.stack([by_position.amax(0), decayed])
            maxima.append(stacked.view(2, answer_count, word_count))
        best, best_early = torch.cat(maxima, 1)  # Each (answer, question word).

        norms = question_embeddings.norm(dim=1)  # Informative words have long embeddings.
        weights = norms / norms.sum().clamp(min=1e-9)
        exact_coverage = (best > MIN_EXACT_SIMILARITY).sum(1) / max(word_count, 1)
        coverage = torch.stack([best @ weights, best_early @ weights, exact_coverage])
        return (1 - coverage).clamp(min=0).numpy()[:, self._inverse_order]


@dataclass(frozen=True)
class TowerScorer(Serializable, tag="tower_scorer"):
    """Computes the energy as a weighted sum of seven non-negative terms.

    Three are `AnswerIndex.compute_mismatches`, and one is the length penalty. Three are distances:
    between the mean embeddings, between the towers' embeddings, and to the retrieved reply.

    Attributes:
        network: The towers.
        collator: That of the autoencoder that initialized the towers, if any.
        memory: The training questions and their answers.
        term_weights: The weight of each term, in the order above.
        text_encoder: Unused, except that loading it verifies the installed token embeddings.
    """

    network: TwoTowerNetwork
    collator: InvertibleCollator | None
    memory: RetrievalMemory
    term_weights: list[float]
    text_encoder: SubwordEncoder = field(default_factory=SubwordEncoder)

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str], tower: Tower) -> Tensor:
        """Return one tower's unit embeddings of `texts`."""
        if not self.collator:
            return self.network.project_latents(compute_mean_embeddings(texts), tower)
        codec = Codec([], self.collator, self.network.autoencoders[tower])
        latents = codec.encode(codec.prepare_dataset(Texts(list(texts))))
        return self.network.project_latents(latents, tower).nan_to_num()

    def build_index(self, candidates: Sequence[str]) -> AnswerIndex:
        """Return an index of `candidates`, which serves any number of histories."""
        return AnswerIndex(candidates, self.embed_texts(candidates, Tower.ANSWER))

    def compute_terms(
        self, question: str, tower_embedding: Tensor, index: AnswerIndex
    ) -> np.ndarray:
        """Return the terms of each candidate in `index`, shape (candidate, 7)."""
        words = WordSequences.from_texts([_split_content_words(question)[-MAX_QUESTION_WORDS:]])
        mean_embedding = words.compute_mean_embeddings()[0]
        retrieved = self.memory.retrieve_reply(mean_embedding)
        question_similarity, retrieved_similarity = (
            torch.stack([mean_embedding, retrieved]) @ index.mean_embeddings.T
        )
        distances = [
            1 - question_similarity,
            1 - index.tower_embeddings @ tower_embedding,
            retrieved.norm() - retrieved_similarity,
        ]
        mismatches = index.compute_mismatches(words)
        return np.column_stack([*mismatches, index.length_penalties, *distances])

    def compute_energies(self, history: Sequence[Message], index: AnswerIndex) -> np.ndarray:
        """Return the energy of each candidate in `index`."""
        roles = [message.role for message in history]
        question = history[find_last_question(roles)].content if history else ""
        [tower_embedding] = self.embed_texts([question], Tower.QUESTION)
        terms = self.compute_terms(question, tower_embedding, index)
        return (terms @ self.term_weights).clip(min=0)

    def find_best(
        self, history: Sequence[Message], index: AnswerIndex, count: int
    ) -> list[tuple[str, float]]:
        """Return the `count` distinct candidates of lowest energy, with their energies."""
        energies = self.compute_energies(history, index)
        best: dict[str, float] = {}
        for candidate_index in np.argsort(energies.round(5), kind="stable"):
            best.setdefault(index.candidates[candidate_index], float(energies[candidate_index]))
            if len(best) == count:
                break
        return list(best.items())


def compute_mean_embeddings(texts: Sequence[str]) -> Tensor:
    """Return the unit mean word embedding of each text."""
    words = WordSequences.from_texts(list(map(_split_content_words, texts)))
    return words.compute_mean_embeddings()


def _split_content_words(text: str) -> list[str]:
    """Return the words without punctuation, unless the text has nothing else."""
    words = split_words(text)
    return [word for word in words if word[-1].isalnum()] or words
