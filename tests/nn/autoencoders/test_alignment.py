"""Phrase pairs that are consistent with a word alignment."""

import numpy as np

from recrush.nn.autoencoders.alignment import find_aligned_nodes, get_consistent_mask
from recrush.nn.autoencoders.tree_batch import TreeBatch

# The balanced tree ((0 1) (2 3)), whose internal nodes are 4, 5 and 6.
TREES = TreeBatch.from_heights(np.array([4]), np.array([1, 2, 1, 0]))


def test_all_nodes_are_consistent_with_identity_alignment():
    alignment = np.arange(4)

    assert get_consistent_mask(TREES, alignment, alignment).all()


def test_only_root_is_consistent_with_crossed_alignment():
    alignment = np.array([0, 2, 1, 3])

    assert get_consistent_mask(TREES, alignment, alignment)[4:].tolist() == [False, False, True]


def test_find_aligned_nodes_follows_swapped_phrases():
    alignment = np.array([2, -1, 0, 1])

    source_nodes, target_nodes = find_aligned_nodes(TREES, TREES.internal_nodes, TREES, alignment)

    assert source_nodes.tolist() == [4, 5, 6]
    assert target_nodes.tolist() == [2, 4, 6]
