from typing import NamedTuple

import numpy as np
import torch

from recrush.nn.autoencoders.tree_composer import TreeComposer


class Subtree(NamedTuple):
    vector: torch.Tensor
    height: int
    last_word_index: int


def parse_naively(composer, leaves):
    """Return the gap heights of the greedy tree, recomputing every pair's error at each merge."""
    subtrees = [Subtree(leaf, 0, index) for index, leaf in enumerate(leaves)]
    heights = [0] * len(leaves)
    while len(subtrees) > 1:
        pairs = torch.stack([subtree.vector for subtree in subtrees]).unfold(0, 2, 1).mT
        parents = composer.compose(pairs)
        best = int((composer.decompose(parents, 2) - pairs).square().sum((1, 2)).argmin())
        left, right = subtrees[best : best + 2]
        height = 1 + max(left.height, right.height)
        heights[left.last_word_index] = height
        subtrees[best : best + 2] = [Subtree(parents[best], height, right.last_word_index)]
    return heights


def test_parse_greedily_merges_the_pair_with_the_lowest_error_first():
    composer = TreeComposer(dimensions=12, max_arity=3).eval()
    leaves = torch.randn(9, 12, dtype=torch.double) / 3

    heights = composer.parse_greedily(leaves, lengths=np.array([2, 7]))

    assert heights.tolist() == [1, 0, *parse_naively(composer, leaves[2:])]
