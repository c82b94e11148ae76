"""The columns that ranking adds to the records of a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from recrush.data.dialogues import DialogueSegment
from recrush.data.messages import Role
from recrush.nn.collators.dialogues import get_history
from recrush.ranker.estimator import Ranker

ENERGY_DECIMALS = 4


@dataclass
class ReplySelector:
    """Chooses replies for records, and counts how often the best one is the recorded reply."""

    ranker: Ranker
    candidates: list[str] | None
    top_count: int
    recorded_count: int = 0
    match_count: int = 0

    def compute_columns(self, segments: Sequence[DialogueSegment]) -> dict[str, list[object]]:
        """Return `reply`, `energy`, `reply_2`, `energy_2` and so on, with None for no reply."""
        rankings = [self._rank_candidates(segment) for segment in segments]
        columns: dict[str, list[object]] = {}
        for rank in range(self.top_count):
            suffix = f"_{rank + 1}" if rank else ""
            entries = [ranking[rank] if rank < len(ranking) else None for ranking in rankings]
            columns[f"reply{suffix}"] = [entry and entry[0] for entry in entries]
            columns[f"energy{suffix}"] = [
                entry and round(entry[1], ENERGY_DECIMALS) for entry in entries
            ]
        return columns

    def describe_accuracy(self) -> str:
        """Return the summary of the counts. The percentage is rounded down, so 100 means all."""
        percentage = 1000 * self.match_count // self.recorded_count / 10
        return (
            f"Chose the recorded reply in {self.match_count:,} of {self.recorded_count:,} "
            f"({percentage:g}%)."
        )

    def _rank_candidates(self, segment: DialogueSegment) -> list[tuple[str, float]]:
        """Rank the next reply, or the replacements for a reply that ends the record."""
        messages, start, end, is_incorrect = segment
        if not any(message.content for message in messages[start:end]):
            return []
        last_message = messages[end - 1]
        if last_message.role == Role.OTHER and end - start == 1:
            return []
        reply_index = end - 1 if last_message.role == Role.ASSISTANT else end
        history = get_history(messages, reply_index)
        ranking = self.ranker.top(history, self.candidates, self.top_count)
        if last_message.is_target and not is_incorrect:
            best_reply, _ = ranking[0]
            self.recorded_count += 1
            self.match_count += best_reply.strip() == last_message.content
        return ranking


def compute_energy_columns(
    ranker: Ranker, segments: Sequence[DialogueSegment], *, has_full_conversations: bool
) -> dict[str, list[object]]:
    """Return `energy`, that of each record's worst reply, and for conversations `energies`."""
    energies = [_score_recorded_replies(ranker, segment) for segment in segments]
    columns: dict[str, list[object]] = {"energy": [max(row, default=None) for row in energies]}
    if has_full_conversations:
        columns["energies"] = list(energies)
    return columns


def _score_recorded_replies(ranker: Ranker, segment: DialogueSegment) -> list[float]:
    energies = []
    for index in segment.get_reply_indices():
        history = get_history(segment.messages, index)
        [energy] = ranker.energy(history, segment.messages[index].content)
        energies.append(round(float(energy), ENERGY_DECIMALS))
    return energies
