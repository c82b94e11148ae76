"""The fitted state of a ranker."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from recrush.calibration.thresholds import EMPTY_ENERGY
from recrush.data.messages import Message
from recrush.errors import RecrushError
from recrush.ranker.inputs import check_candidate_count, has_text
from recrush.serialization.serializable import Serializable


class CandidateScorer(Protocol):
    """Scores candidate replies through an index of its own type, which lists its `candidates`."""

    def build_index(self, candidates: Sequence[str]) -> Any:
        """Return an index of `candidates`, which serves any number of histories."""

    def compute_energies(self, history: Sequence[Message], index: Any) -> np.ndarray:
        """Return the energy of each candidate in `index`."""

    def find_best(
        self, history: Sequence[Message], index: Any, count: int
    ) -> list[tuple[str, float]]:
        """Return the `count` distinct candidates of lowest energy, with their energies."""


class _CacheEntry(NamedTuple):
    candidates: list[str]
    candidate_index: Any


@dataclass(frozen=True)
class RankerState(Serializable, tag="ranker_state"):
    """A scorer, its default candidates, and the size of its training data."""

    scorer: CandidateScorer
    candidates: list[str]
    conversation_count: int
    reply_count: int

    def find_best(
        self, history: Sequence[Message], candidates: list[str], count: int
    ) -> list[tuple[str, float]]:
        """Return the `count` distinct `candidates` of lowest energy, with their energies."""
        index = self._get_index(candidates)
        if not index.candidates:
            raise RecrushError("There are no candidates to choose from.")
        return self.scorer.find_best(history, index, count)

    def compute_energies(self, history: Sequence[Message], replies: list[str]) -> np.ndarray:
        """Return the energy of each reply. A blank or missing one gets `EMPTY_ENERGY`."""
        index = self._get_index(replies)
        energies = np.full(len(replies), EMPTY_ENERGY)
        if index.candidates:
            energies[list(map(has_text, replies))] = self.scorer.compute_energies(history, index)
        return energies

    @cached_property
    def _index_cache(self) -> list[_CacheEntry]:
        """The index of the latest list of candidates, and that of the longest earlier one."""
        return []

    def _get_index(self, candidates: list[str]) -> Any:
        cache = self._index_cache
        for entry in cache:
            if entry.candidates == candidates:
                return entry.candidate_index
        check_candidate_count(len(candidates))
        index = self.scorer.build_index(list(filter(has_text, candidates)))
        longest = sorted(cache, key=lambda entry: len(entry.candidates))[-1:]
        cache[:] = [_CacheEntry(list(candidates), index), *longest]
        return index
