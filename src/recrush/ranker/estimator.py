"""The `Ranker` estimator."""

from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from recrush.autoencoder.as_encoder import load_latent_encoder
from recrush.autoencoder.estimator import Autoencoder
from recrush.autoencoder.latent_features import LatentTextEncoder
from recrush.autoencoder.state import AutoencoderState
from recrush.base import BaseEstimator, get_fitted_state
from recrush.data.dialogues import DialogueFormat, DialogueSegment
from recrush.data.messages import Message
from recrush.errors import RecrushError
from recrush.ranker.inputs import (
    CandidatesLike,
    DialoguesLike,
    HistoryLike,
    check_candidate_count,
    has_text,
    parse_history,
    read_candidates,
    read_segments,
)
from recrush.ranker.state import CandidateScorer, RankerState
from recrush.training import TrainerConfig
from recrush.training.devices import resolve_device


class Ranker(BaseEstimator[RankerState], tag="ranker"):
    """Learns from conversations which reply fits a history.

    A conversation or a history is a list of messages, each a dict with a `role` and a `content`.
    It can also be a list of texts that alternate, starting with the user's, or a single question.

    Args:
        towers: For single questions and answers. True ranks by two encoders and by the words that
            both texts share. A fitted `Autoencoder`, or its directory, initializes those encoders.
        steps: The number of training batches. By default it grows with the data.
        seed: The same seed and data give the same model on the same machine and thread count.
        device: Where to train: "auto", "cpu", "cuda" or "cuda:N". Ranking runs on the CPU.
        progress: Whether to show progress bars. None shows them in a terminal.

    Examples:
        >>> dialogues = [
        ...     ["when are you open", "From nine to five."],
        ...     ["do you ship abroad", "Only within Europe."],
        ...     ["where is my parcel", "See the tracking page."],
        ... ]
        >>> ranker = Ranker(steps=5).fit(dialogues)
        >>> ranker.reply("do you ship abroad")
        'Only within Europe.'
    """

    def __init__(
        self,
        *,
        towers: bool | Autoencoder | str | PathLike[str] = False,
        steps: int | None = None,
        seed: int = 0,
        device: str = "auto",
        progress: bool | None = None,
    ) -> None:
        """Store the arguments."""
        self.towers = towers
        self.steps = steps
        self.seed = seed
        self.device = device
        self.progress = progress

    @property
    def candidates_(self) -> list[str]:
        """The replies that `reply`, `top` and `energy` use unless they are given others."""
        return get_fitted_state(self).candidates

    def fit(
        self,
        dialogues: DialoguesLike,
        candidates: CandidatesLike | None = None,
        *,
        question: str | None = None,
        answer: str | None = None,
    ) -> Self:
        """Fit on conversations, or on questions and answers.

        Args:
            dialogues: A list of conversations, a table, or a `Path` to either.
            candidates: The default replies to choose from: texts, a table or a `Path`. If None,
                the replies in `dialogues`.
            question: A table's column of questions, if its name is not a recognized one.
            answer: A table's column of answers, if its name is not a recognized one.

        Returns:
            This ranker.

        Raises:
            RecrushError: If an argument is invalid, or no question has a reply.
        """
        config = TrainerConfig(
            seed=self.seed,
            device=resolve_device(self.device),
            progress=self.progress,
            steps=self.steps,
        )
        autoencoder = self._load_initial_autoencoder()
        dialogue_format = DialogueFormat(question, answer)
        texts = None if candidates is None else read_candidates(candidates, dialogue_format)
        segments = read_segments(dialogues, dialogue_format)
        conversations = _list_distinct_conversations(segments)
        distinct_candidates = _list_distinct_candidates(
            _list_replies(segments) if texts is None else texts
        )

        # These modules import SciPy, which ranking alone does not need.
        from recrush.ranker.tower_training import collect_questions, fit_tower_scorer
        from recrush.ranker.training import count_replies, fit_reply_scorer

        scorer: CandidateScorer
        if not self.towers:
            scorer = fit_reply_scorer(conversations, config)
        elif questions := collect_questions(segments):
            scorer = fit_tower_scorer(questions, autoencoder, config)
        else:
            raise RecrushError("There is no training data: no question has an answer.")
        reply_count = sum(map(count_replies, conversations))
        self._state = RankerState(scorer, distinct_candidates, len(conversations), reply_count)
        return self

    def reply(self, history: HistoryLike, candidates: CandidatesLike | None = None) -> str:
        """Choose the best reply.

        Args:
            history: The conversation so far.
            candidates: The replies to choose from. If None, `candidates_`.

        Returns:
            The candidate of lowest energy. Ties go to the first.

        Raises:
            RecrushError: If the history is invalid, or every candidate is blank.
        """
        [(text, _)] = self.top(history, candidates, 1)
        return text

    def top(
        self, history: HistoryLike, candidates: CandidatesLike | None = None, count: int = 5
    ) -> list[tuple[str, float]]:
        """Rank the best replies.

        Args:
            history: The conversation so far.
            candidates: The replies to choose from. If None, `candidates_`.
            count: The maximum number of replies to return.

        Returns:
            Distinct candidates with their energies, lowest energy first.

        Raises:
            RecrushError: If an argument is invalid, or every candidate is blank.
        """
        if count < 1:
            raise RecrushError(f"count must be at least 1, got {count}.")
        state = get_fitted_state(self)
        return state.find_best(parse_history(history), self._list_candidates(candidates), count)

    def energy(
        self, history: HistoryLike, replies: CandidatesLike | str | None = None
    ) -> np.ndarray:
        """Score replies in their context.

        Args:
            history: The conversation so far.
            replies: One reply or several. If None, `candidates_`.

        Returns:
            The energy of each reply. Lower is better, and a blank reply gets 2000.

        Raises:
            RecrushError: If the history is invalid, or a reply is not a string.
        """
        state = get_fitted_state(self)
        texts = [replies] if isinstance(replies, str) else self._list_candidates(replies)
        return state.compute_energies(parse_history(history), texts)

    def _list_candidates(self, candidates: CandidatesLike | None) -> list[str]:
        if candidates is None:
            return self.candidates_
        return read_candidates(candidates, DialogueFormat())

    def _load_initial_autoencoder(self) -> AutoencoderState | None:
        if isinstance(self.towers, bool | None):
            return None
        is_file = isinstance(self.towers, str | PathLike) and Path(self.towers).is_file()
        encoder = None if is_file else load_latent_encoder(self.towers, "cpu")
        if not isinstance(encoder, LatentTextEncoder):
            raise RecrushError(
                "towers must be a boolean, a fitted autoencoder of texts or its directory, "
                f"got {self.towers!r}."
            )
        return encoder.state

    def _summarize(self) -> str:
        state = get_fitted_state(self)
        return (
            f"Fitted on {state.reply_count:,} replies in {state.conversation_count:,} distinct "
            f"conversations.\nCandidates: {len(state.candidates):,}."
        )

    def _get_saved_fields(self) -> dict[str, object]:
        return {"seed": self.seed, "state": get_fitted_state(self)}

    @classmethod
    def _from_saved_fields(cls, *, seed: int, state: RankerState) -> Self:
        ranker = cls(seed=seed)
        ranker._state = state
        return ranker


def _list_distinct_conversations(segments: list[DialogueSegment]) -> list[tuple[Message, ...]]:
    """Return the conversations that have a reply. Duplicates would leak into the holdout set."""
    distinct = dict.fromkeys(
        tuple(segment.messages)
        for segment in segments
        if segment.start == 0 and not segment.is_incorrect
    )
    conversations = [
        messages for messages in distinct if any(message.is_target for message in messages)
    ]
    if not conversations:
        raise RecrushError(
            "There is no training data: the assistant never replies, or only with weight 0."
        )
    all_messages = (message for messages in conversations for message in messages)
    if not any(message.content and not message.is_reply for message in all_messages):
        raise RecrushError("There is no training data: every question is empty.")
    return conversations


def _list_replies(segments: list[DialogueSegment]) -> list[str]:
    return [
        segment.messages[index].content
        for segment in segments
        for index in segment.get_target_indices()
    ]


def _list_distinct_candidates(texts: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(str(text) for text in texts if has_text(text)))
    check_candidate_count(len(distinct))
    if not distinct:
        raise RecrushError("There are no candidates to choose from.")
    return distinct
