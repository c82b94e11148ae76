"""Word alignment between translations, and the tree nodes that are consistent with it.

An alignment has one entry per leaf: the index of its aligned leaf in the other language, or -1.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.nn.autoencoders.tree_batch import TreeBatch
from recrush.utils.hashing import mix_hashes

MIN_ALIGNMENT_SIMILARITY = 0.2  # cosine


def align_words(leaves: list[Tensor], trees: list[TreeBatch]) -> list[np.ndarray]:
    """Return the alignment of each of the two languages: mutual nearest neighbors within a pair."""
    first_texts, second_texts = (
        torch.from_numpy(batch.text_indices[: batch.leaf_count]) for batch in trees
    )
    first_leaves, second_leaves = (functional.normalize(vectors) for vectors in leaves)
    similarities = (first_leaves @ second_leaves.T).float().cpu()  # (first leaf, second leaf)
    similarities *= first_texts[:, None] == second_texts
    forward_best = similarities.max(1)
    backward_best = similarities.max(0)
    alignments = []
    for best, reverse_best in ((forward_best, backward_best), (backward_best, forward_best)):
        is_mutual = reverse_best.indices[best.indices] == torch.arange(len(best.indices))
        is_aligned = is_mutual & (best.values > MIN_ALIGNMENT_SIMILARITY)
        alignments.append(best.indices.where(is_aligned, -1).numpy())
    return alignments


def get_consistent_mask(
    trees: TreeBatch, alignment: np.ndarray, reverse_alignment: np.ndarray
) -> np.ndarray:
    """Return whether each node is consistent with the alignment.

    A consistent node has an aligned word, and no word within the span that it projects to is
    aligned to a word outside the node.
    """
    span_bounds = np.column_stack([trees.starts, trees.ends]).ravel()
    # Unaligned words must not determine the minimum. `reduceat` needs one entry past the last end.
    minimum_inputs = np.append(np.where(alignment < 0, len(reverse_alignment), alignment), 0)
    projected_starts = np.minimum.reduceat(minimum_inputs, span_bounds)[::2]
    projected_ends = np.maximum.reduceat(np.append(alignment, 0), span_bounds)[::2] + 1
    source_counts = _sum_ranges(alignment >= 0, trees.starts, trees.ends)
    target_counts = _sum_ranges(reverse_alignment >= 0, projected_starts, projected_ends)
    return (source_counts > 0) & (source_counts == target_counts)


def find_aligned_nodes(
    trees: TreeBatch, nodes: np.ndarray, target_trees: TreeBatch, alignment: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Match `nodes` to the target nodes that cover exactly the same alignment links.

    Returns:
        The nodes that have a match, and the lowest matching target node of each.
    """
    # The sum of the hashes of a node's links identifies the set. Index -1 holds 0 for "unaligned".
    link_hashes = np.zeros(target_trees.leaf_count + 1, np.uint64)
    aligned_leaves = np.flatnonzero(alignment >= 0)
    link_hashes[alignment[aligned_leaves]] = mix_hashes(
        aligned_leaves.astype(np.uint64) + np.uint64(1)
    )
    source_hashes = _sum_ranges(link_hashes[alignment], trees.starts[nodes], trees.ends[nodes])
    target_hashes, lowest_target_nodes = np.unique(
        _sum_ranges(link_hashes, target_trees.starts, target_trees.ends), return_index=True
    )
    indices = target_hashes.searchsorted(source_hashes) % len(target_hashes)
    has_match = target_hashes[indices] == source_hashes
    return nodes[has_match], lowest_target_nodes[indices[has_match]]


def _sum_ranges(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    prefix_sums = np.cumulative_sum(values, include_initial=True)
    return prefix_sums[ends] - prefix_sums[starts]
