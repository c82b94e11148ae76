"""The trees of a batch as index arrays, so that each tree level takes one matrix product."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class TreeBatch:
    """The trees of several texts. The leaves are numbered first, then the nodes of each level.

    Attributes:
        leaf_count: Number of words in all texts.
        levels: The children of the nodes of one height and arity, each of shape (node, arity),
            in ascending order of height.
        children: The children of every node, padded with -1, shape (node, max_arity).
        starts: The first leaf below each node.
        ends: One past the last leaf below each node.
        text_indices: The text of each node.
        roots: The root node of each text.
    """

    leaf_count: int
    levels: list[np.ndarray]
    children: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    text_indices: np.ndarray
    roots: np.ndarray

    @classmethod
    def from_heights(cls, lengths: np.ndarray, heights: np.ndarray) -> Self:
        """Build the trees bottom-up.

        Args:
            lengths: Number of words in each text, at least 1.
            heights: For each word, the height of the node that joins it to the next word, or 0 for
                the last word of a text.
        """
        leaf_count = len(heights)
        node_count = leaf_count
        levels = []
        starts = np.arange(2 * leaf_count)
        ends = np.arange(1, 2 * leaf_count + 1)
        frontier = np.arange(leaf_count)  # the nodes that have no parent yet, from left to right
        gap_heights = heights  # of the gap after each frontier node
        for height in np.unique(heights[heights > 0]):
            is_joined = gap_heights == height
            # Consecutive gaps of this height separate the children of one node.
            boundaries = np.flatnonzero(np.diff(is_joined, prepend=False))
            first_children, last_children = boundaries.reshape(-1, 2).T
            arities = last_children - first_children + 1
            for arity in np.unique(arities):
                has_arity = arities == arity
                level = frontier[first_children[has_arity, None] + np.arange(arity)]
                parents = np.arange(node_count, node_count + len(level))
                node_count += len(level)
                starts[parents] = starts[level[:, 0]]
                ends[parents] = ends[level[:, -1]]
                frontier[last_children[has_arity]] = parents
                levels.append(level)
            frontier = frontier[~is_joined]
            gap_heights = gap_heights[~is_joined]
        leaf_text_indices = np.arange(len(lengths)).repeat(lengths)
        return cls(
            leaf_count=leaf_count,
            levels=levels,
            children=_stack_children(levels, leaf_count, node_count),
            starts=starts[:node_count],
            ends=ends[:node_count],
            text_indices=leaf_text_indices[starts[:node_count]],
            roots=frontier,
        )

    @property
    def internal_nodes(self) -> np.ndarray:
        """The indices of all nodes that have children."""
        return np.arange(self.leaf_count, len(self.children))

    def get_phrase_spans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the text index of each internal node, and its start and end within that text."""
        text_indices = self.text_indices[self.leaf_count :]
        text_starts = self.starts[self.roots][text_indices]
        starts = self.starts[self.leaf_count :] - text_starts
        ends = self.ends[self.leaf_count :] - text_starts
        return text_indices, starts, ends

    def get_arities(self, nodes: np.ndarray) -> np.ndarray:
        """Return the number of children of each node, which is 0 for a leaf."""
        return (self.children[nodes] >= 0).sum(1)


def _stack_children(levels: list[np.ndarray], leaf_count: int, node_count: int) -> np.ndarray:
    max_arity = max((level.shape[1] for level in levels), default=2)
    children = np.full((node_count, max_arity), -1)
    first_node = leaf_count
    for level in levels:
        children[first_node : first_node + len(level), : level.shape[1]] = level
        first_node += len(level)
    return children
