"""Candidate replies as a trie, and an exact branch-and-bound search over it."""

from collections.abc import Callable, Sequence

import numpy as np

from recrush.features.ragged import expand_ranges
from recrush.nn.collators.dialogues import MAX_REPLY_WORDS, split_message
from recrush.nn.subwords.words import WordSequences

MAX_NLL = 30.0  # In nats. A reply's further words are not evaluated past this margin.
MAX_REPLIES_FOR_ONE_PASS = 50


class CandidateTrie:
    """The distinct replies among some candidates. A node is one word after one prefix.

    Attributes:
        candidates: The texts, as given.
        reply_indices: The reply of each candidate. Candidates with the same words share one.
        first_indices: The first candidate of each reply.
        words: The words of the replies.
        embeddings: The mean word embedding of each reply.
        lengths: How many words of each reply are in the trie.
        node_ids: The node at each position of `words.word_ids`.
        node_positions: One such position for each node.
        node_parents: The parent of each node, or -1.
        node_depths: The length of each node's prefix.
    """

    def __init__(self, candidates: Sequence[str]) -> None:
        """Build the trie one level at a time."""
        self.candidates = list(candidates)
        replies: dict[tuple[str, ...], int] = {}
        keys = [tuple(split_message(text)) for text in self.candidates]
        self.reply_indices = np.array([replies.setdefault(key, len(replies)) for key in keys], int)
        self.first_indices = np.unique(self.reply_indices, return_index=True)[1]
        self.words = words = WordSequences.from_texts(list(replies))
        self.embeddings = words.compute_mean_embeddings()
        self.lengths = np.minimum(np.diff(words.offsets), MAX_REPLY_WORDS)

        self.node_ids = np.zeros(len(words.word_ids), np.int64)
        positions_by_depth = []
        parents_by_depth = []
        last_node_ids = np.full(len(replies), -1)
        node_count = 0
        for depth in range(self.lengths.max(initial=0)):
            active = np.flatnonzero(self.lengths > depth)
            positions = words.offsets[active] + depth
            edges = last_node_ids[active] * len(words.word_to_id) + words.word_ids[positions]
            _, first_indices, inverse = np.unique(edges, return_index=True, return_inverse=True)
            positions_by_depth.append(positions[first_indices])
            parents_by_depth.append(last_node_ids[active[first_indices]])
            last_node_ids[active] = self.node_ids[positions] = node_count + inverse
            node_count += len(first_indices)
        no_nodes = np.empty(0, np.int64)
        self.node_positions = np.concatenate([no_nodes, *positions_by_depth])
        self.node_parents = np.concatenate([no_nodes, *parents_by_depth])
        level_sizes = [len(level) for level in positions_by_depth]
        self.node_depths = np.arange(len(level_sizes)).repeat(level_sizes)


class TrieSearch:
    """The search for one history. No node is evaluated twice.

    A reply's energy rises with its negative log-likelihood (NLL), a sum of non-negative terms. So
    any evaluated prefix gives a lower bound, and most replies are pruned after a word or two.
    """

    def __init__(
        self,
        trie: CandidateTrie,
        compute_node_nll: Callable[[np.ndarray], np.ndarray],
        lower_bounds: np.ndarray,
    ) -> None:
        """Start a search.

        Args:
            trie: The replies.
            compute_node_nll: Returns the NLL of the word at each of some node ids.
            lower_bounds: A lower bound on the NLL of each reply, known in advance.
        """
        self._trie = trie
        self._compute_node_nll = compute_node_nll
        self._node_nll = np.full(len(trie.node_positions), np.nan)
        self._lower_bounds = lower_bounds.clip(max=MAX_NLL)
        is_pruned = lower_bounds >= MAX_NLL
        self._remaining_lengths = np.where(is_pruned, 0, trie.lengths)
        self._reply_nll = np.where(is_pruned, MAX_NLL, 0.0)

    def compute_all_nll(self) -> np.ndarray:
        """Return the NLL of every reply, up to `MAX_NLL`."""
        depth = 8 if len(self._reply_nll) > MAX_REPLIES_FOR_ONE_PASS else MAX_REPLY_WORDS
        while self._remaining_lengths.any():
            self._expand_replies(np.flatnonzero(self._remaining_lengths), depth)
            depth *= 2
        return self._reply_nll

    def find_best(
        self, count: int, compute_energies: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `count` replies of lowest energy, and their energies.

        Args:
            count: How many replies to return, at most.
            compute_energies: Maps the NLL of every reply to its energy, monotonically.
        """
        count = min(count, len(self._reply_nll))
        bounds = compute_energies(self._lower_bounds)
        depth = 2
        while True:
            self._expand_replies(np.argpartition(bounds, count - 1)[:count], MAX_REPLY_WORDS)
            bounds = compute_energies(np.maximum(self._reply_nll, self._lower_bounds))
            is_complete = self._remaining_lengths == 0
            cutoff = np.partition(bounds[is_complete], count - 1)[count - 1]
            contenders = np.flatnonzero((bounds <= cutoff) & ~is_complete)
            if not len(contenders):
                break
            self._expand_replies(contenders, depth)
            bounds = compute_energies(np.maximum(self._reply_nll, self._lower_bounds))
            depth *= 2
        finalists = np.flatnonzero(bounds <= cutoff)
        best_indices = finalists[np.argsort(bounds[finalists], kind="stable")[:count]]
        return best_indices, bounds[best_indices]

    def _expand_replies(self, reply_indices: np.ndarray, depth: int) -> None:
        """Evaluate the first `depth` words of these replies."""
        trie = self._trie
        remaining_lengths = self._remaining_lengths[reply_indices]
        evaluated_lengths = trie.lengths[reply_indices] - remaining_lengths
        added_lengths = np.minimum(remaining_lengths, depth - evaluated_lengths).clip(min=0)
        starts = trie.words.offsets[reply_indices] + evaluated_lengths
        segment_ids, positions = expand_ranges(starts, starts + added_lengths)
        node_ids = trie.node_ids[positions]

        is_new = np.zeros(len(self._node_nll), bool)
        is_new[node_ids[np.isnan(self._node_nll[node_ids])]] = True
        new_node_ids = np.flatnonzero(is_new)
        if len(new_node_ids):
            self._node_nll[new_node_ids] = self._compute_node_nll(new_node_ids)

        added_nll = np.bincount(segment_ids, self._node_nll[node_ids], len(reply_indices))
        nll = self._reply_nll[reply_indices] + added_nll
        self._reply_nll[reply_indices] = np.minimum(nll, MAX_NLL)
        self._remaining_lengths[reply_indices] = np.where(
            nll < MAX_NLL, remaining_lengths - added_lengths, 0
        )
