"""The paper's dialogue model: a GRU trained to reconstruct a history only with its true reply."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from benchmarks.paper import common
from benchmarks.paper.dialog_data import Turn
from recrush.data.messages import Message
from recrush.nn.collators.base import INPUT_VARIANCE
from recrush.nn.collators.dialogues import pad_arrays
from recrush.nn.losses import compute_crush_loss
from recrush.nn.recurrent import GruNetwork
from recrush.nn.subwords.words import split_words
from recrush.ranker.candidate_trie import CandidateTrie
from recrush.training import OptimizerSpec, Phase, fork_seeded_rng

EMBEDDING_SIZE = 50
MAX_TOKEN_COUNT = 100  # of a history and a reply together
SPARE_EMBEDDING_COUNT = 1000  # for words that occur in no candidate
MARGIN = 1.0
LEARNING_RATE = 2e-3
BATCH_SIZE = 24  # turns
NEGATIVE_COUNT = 8  # incorrect replies per turn
PAD_ID = -1
END_ID = 0


class GruReplyModel:
    """A GRU is causal, so all replies to a history can share its state without changing energy."""

    def __init__(self, candidates: list[str], hidden_size: int, seed: int) -> None:
        self.seed = seed
        self.trie = CandidateTrie(candidates)
        words = self.trie.words
        self.word_to_id = dict(words.word_to_id)
        self.replies = np.split(words.word_ids, words.offsets[1:-1])
        self.max_reply_length = int(self.trie.lengths.max())
        with fork_seeded_rng(seed, common.CPU):
            self.network = GruNetwork(EMBEDDING_SIZE, hidden_size)
            # Frozen, because trainable reconstruction targets would collapse to one point.
            embedding_count = len(self.word_to_id) + SPARE_EMBEDDING_COUNT
            self.embeddings = torch.randn(embedding_count, EMBEDDING_SIZE) * INPUT_VARIANCE**0.5

    def fit(self, turns: list[Turn], step_count: int) -> float:
        """Train on `turns`, and return the CPU time in minutes."""
        histories = [self._tokenize_history(turn.history) for turn in turns]
        reply_to_index = dict(zip(self.trie.candidates, self.trie.reply_indices, strict=True))
        true_indices = np.array([reply_to_index[turn.reply] for turn in turns])
        optimizer = OptimizerSpec(
            list(self.network.parameters()),
            self._compute_loss,
            LEARNING_RATE,
            max_gradient_norm=1.0,
        )
        batches = self._iter_batches(histories, true_indices)
        phase = Phase("Training", step_count, batches, [optimizer])
        return common.run_training(self.network, phase, self.seed)

    @torch.inference_mode()
    def predict_reply(self, history: list[Message]) -> str:
        """Return the candidate of lowest energy, by branch and bound over the trie."""
        trie = self.trie
        history_ids = self._tokenize_history(history)
        error_sums, states = self._compute_errors(torch.from_numpy(history_ids)[None], None)
        end_nodes = trie.node_ids[trie.words.offsets[1:] - 1]
        frontier = np.array([-1])  # the root
        best_energy = np.inf
        best_reply_index = 0
        for depth in range(self.max_reply_length):
            children = np.flatnonzero(np.isin(trie.node_parents, frontier))
            if not len(children):
                break
            parent_indices = np.searchsorted(frontier, trie.node_parents[children])
            word_ids = trie.words.word_ids[trie.node_positions[children]]
            errors, states = self._compute_errors(
                torch.from_numpy(word_ids)[:, None], states[parent_indices]
            )
            error_sums = error_sums[parent_indices] + errors

            is_end = word_ids == END_ID
            energies = np.where(is_end, error_sums.numpy() / (len(history_ids) + depth + 1), np.inf)
            if energies.min() < best_energy:
                best_energy = energies.min()
                best_reply_index = np.flatnonzero(end_nodes == children[energies.argmin()])[0]

            lower_bounds = error_sums.numpy() / (len(history_ids) + self.max_reply_length)
            is_active = ~is_end & (lower_bounds < best_energy)
            frontier = children[is_active]
            error_sums = error_sums[is_active]
            states = states[is_active]
        return trie.candidates[trie.first_indices[best_reply_index]]

    def _iter_batches(
        self, histories: list[np.ndarray], true_indices: np.ndarray
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield histories of similar length, and the true reply and the negatives of each."""
        rng = np.random.default_rng(self.seed)
        lengths = np.array([len(history) for history in histories])
        reply_count = len(self.replies)
        while True:
            order = np.argsort(lengths * rng.uniform(1, 1.3, len(lengths)))
            buckets = order[len(order) % BATCH_SIZE :].reshape(-1, BATCH_SIZE)
            for turn_indices in rng.permutation(buckets):
                # Half of the negatives are uniform, as in the paper. Half are other turns' replies.
                negatives = rng.integers(reply_count, size=(BATCH_SIZE, NEGATIVE_COUNT))
                negatives[:, ::2] = rng.choice(true_indices, negatives[:, ::2].shape)
                is_collision = negatives == true_indices[turn_indices, None]
                negatives = np.where(is_collision, (negatives + 1) % reply_count, negatives)
                reply_indices = np.column_stack([true_indices[turn_indices], negatives]).ravel()
                yield (
                    pad_arrays([histories[index] for index in turn_indices], PAD_ID),
                    pad_arrays([self.replies[index] for index in reply_indices], PAD_ID),
                )

    def _compute_loss(self, batch: tuple[Tensor, Tensor], progress: float) -> Tensor:
        history_ids, reply_ids = batch
        history_errors, states = self._compute_errors(history_ids, None)
        initial_states = states.repeat_interleave(1 + NEGATIVE_COUNT, 0)
        reply_errors, _ = self._compute_errors(reply_ids, initial_states)
        history_lengths = (history_ids != PAD_ID).sum(1)
        reply_lengths = (reply_ids != PAD_ID).sum(1)
        errors = history_errors[:, None] + reply_errors.view(BATCH_SIZE, -1)  # (turn, reply)
        energies = errors / (history_lengths[:, None] + reply_lengths.view(BATCH_SIZE, -1))
        return compute_crush_loss(energies[:, 0], energies[:, 1:], MARGIN)

    def _tokenize_history(self, history: list[Message]) -> np.ndarray:
        """Return the ids of the last words of `history`, and assign ids to new words."""
        words = [word for message in history for word in (*split_words(message.content), "")]
        words = words[-(MAX_TOKEN_COUNT - self.max_reply_length) :]
        return np.array([self.word_to_id.setdefault(word, len(self.word_to_id)) for word in words])

    def _compute_errors(
        self, token_ids: Tensor, initial_states: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return each sequence's summed reconstruction error and its final GRU state."""
        vectors = self.embeddings[token_ids]  # (batch, sequence, embedding)
        mask = token_ids != PAD_ID
        reconstruction, states = self.network.reconstruct_from_state(vectors, initial_states)
        errors = ((reconstruction.float() - vectors).square().mean(2) * mask).sum(1)
        return errors, states[torch.arange(len(token_ids)), mask.sum(1) - 1]
