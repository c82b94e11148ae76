"""The batched recursive autoencoder against a node-by-node one, and its nearest phrases."""

import gzip
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import pandas as pd
import torch
from torch import Tensor

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Autoencoder
from recrush.base import get_fitted_state
from recrush.data.items import Texts
from recrush.nn.autoencoders.recursive import RecursiveAutoencoder
from recrush.nn.autoencoders.tree_composer import MIN_ARITY, TreeComposer

TIMED_TREE_COUNT = 512
BATCH_SIZE = 64
QUERIES = [
    "a very good film",
    "not funny at all",
    "the acting",
    "said on tuesday",
    "rose 3 percent",
]

type Tree = int | tuple[Tree, ...]  # A leaf is its word's index.
type ForwardPass = Callable[[RecursiveAutoencoder, Tensor], tuple[Tensor, Tensor]]


def encode_tree(
    composer: TreeComposer, leaves: Tensor, heights: list[float]
) -> tuple[Tensor, Tensor]:
    """Return one tree's root vector, and the summed error of unfolding each internal node.

    `heights[i]` is the height of the node that joins the words `i` and `i + 1`.
    """
    errors = []

    def encode_span(start: int, end: int) -> tuple[Tensor, Tree]:
        if end - start == 1:
            return leaves[start], start
        max_height = max(heights[start : end - 1])
        splits = [index + 1 for index in range(start, end - 1) if heights[index] == max_height]
        children = [encode_span(*span) for span in pairwise([start, *splits, end])]
        child_vectors, tree = zip(*children, strict=True)
        parent = composer.encoders[len(tree) - MIN_ARITY](torch.cat(child_vectors)).tanh()
        parent = parent / parent.norm()
        unfold_node(parent, tree)
        return parent, tree

    def unfold_node(vector: Tensor, tree: Tree) -> None:
        if isinstance(tree, int):
            errors.append((vector - leaves[tree]).square().sum())
            return
        child_vectors = composer.decoders[len(tree) - MIN_ARITY](vector).tanh().chunk(len(tree))
        for child_vector, subtree in zip(child_vectors, tree, strict=True):
            unfold_node(child_vector, subtree)

    root, _ = encode_span(0, len(leaves))
    return root, sum(errors, torch.zeros(()))


def forward_node_by_node(network: RecursiveAutoencoder, batch: Tensor) -> tuple[Tensor, Tensor]:
    """Return the root vectors and the total error. This is the reference implementation."""
    roots = []
    errors = []
    for padded_words in batch:
        # The last feature of a word is its height plus 1, or 0 for padding.
        words = padded_words[padded_words[:, -1] > 0]
        root, error = encode_tree(network.composer, words[:, :-1], (words[:, -1] - 1).tolist())
        roots.append(root)
        errors.append(error)
    return torch.stack(roots), sum(errors)


def forward_batched(network: RecursiveAutoencoder, batch: Tensor) -> tuple[Tensor, Tensor]:
    """Return the root vectors and the total error, as recrush computes them."""
    node_vectors, trees = network.encode_nodes(batch)
    unfolding = network.composer.unfold_internal_nodes(node_vectors, trees, to_leaves=True)
    return node_vectors[trees.roots], unfolding.terminal.compute_errors(node_vectors).sum()


def time_training_steps(
    forward: ForwardPass, network: RecursiveAutoencoder, batches: list[Tensor]
) -> tuple[float, Tensor]:
    """Return the CPU seconds, and all root vectors, losses and gradients as one vector."""
    outputs = []
    start_time = time.process_time()
    for batch in batches:
        roots, error = forward(network, batch)
        loss = error / BATCH_SIZE
        [gradient] = torch.autograd.grad(loss, network.composer.encoders[0].weight)
        outputs += [roots.flatten(), loss[None], gradient.flatten()]
    return time.process_time() - start_time, torch.cat(outputs).detach()


def compare_implementations(model: Autoencoder, trees: list[str]) -> dict[str, float]:
    """Compare speed and results in float32. The batched time includes indexing the trees."""
    state = get_fitted_state(model)
    network = state.codec.module
    dataset = state.prepare_dataset(Texts(trees[:TIMED_TREE_COUNT]))
    batches = [
        state.codec.collator.sample_batch(dataset, indices)
        for indices in torch.arange(TIMED_TREE_COUNT).split(BATCH_SIZE)
    ]
    time_training_steps(forward_batched, network, batches)  # warm-up
    reference_seconds, expected = time_training_steps(forward_node_by_node, network, batches)
    batched_seconds, actual = time_training_steps(forward_batched, network, batches)
    return {
        "trees/s, batched": TIMED_TREE_COUNT / batched_seconds,
        "trees/s, node by node": TIMED_TREE_COUNT / reference_seconds,
        "speedup": reference_seconds / batched_seconds,
        "largest difference, millionths": 1e6 * float((actual - expected).abs().max()),
    }


def main() -> None:
    args = common.parse_arguments(__doc__)
    with gzip.open(args.data / "sst-trees/train.txt.gz", "rt", encoding="utf-8") as file:
        sst_trees = file.read().splitlines()
    mrpc = pd.read_parquet(args.data / "mrpc/mrpc.parquet").query("split == 'train'")
    columns = {}
    for name, trees in {"SST": sst_trees, "MRPC": [*mrpc.tree_a, *mrpc.tree_b]}.items():
        fit = partial(Autoencoder("recursive").fit, trees)
        model = common.load_or_fit(args.models, f"recursive-{name}", fit)
        columns[name] = compare_implementations(model, trees)
        for query, neighbors in zip(QUERIES, model.nearest_phrases(QUERIES, trees, 3), strict=True):
            print(f"{query}: {' | '.join(phrase for phrase, _ in neighbors)}")
    harness.print_table("Forward and backward pass", pd.DataFrame(columns), 1)


if __name__ == "__main__":
    main()
