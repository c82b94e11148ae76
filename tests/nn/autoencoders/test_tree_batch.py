import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recrush.nn.autoencoders.tree_batch import TreeBatch
from recrush.nn.collators.tree_parser import parse_tree
from tests.support.trees import LEAF, NESTED_TREES, format_brackets


def convert_to_nested_lists(trees, node):
    children = [child for child in trees.children[node] if child >= 0]
    return [convert_to_nested_lists(trees, child) for child in children] or LEAF


@given(st.lists(NESTED_TREES, min_size=1, max_size=4))
def test_from_heights_restores_the_parsed_trees(expected_trees):
    parsed_trees = [parse_tree(format_brackets([[tree]])) for tree in expected_trees]
    lengths = np.array([len(tree.words) for tree in parsed_trees])
    heights = np.concatenate([tree.heights for tree in parsed_trees])

    trees = TreeBatch.from_heights(lengths, heights)

    assert [convert_to_nested_lists(trees, root) for root in trees.roots] == expected_trees
