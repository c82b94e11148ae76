"""Compose the words of a tree into one vector, and unfold that vector (Socher et al., 2011)."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.tree_batch import TreeBatch

MIN_ARITY = 2
CLASSIFIER_UNITS_PER_ARITY = 16
INITIAL_NOISE_SCALE = 0.3


class DecodedNodes(NamedTuple):
    """Decoded vectors, with the tree node that each one reconstructs."""

    vectors: Tensor  # (decoded, dimensions)
    nodes: np.ndarray  # (decoded,)
    source_indices: np.ndarray  # (decoded,), the index of the vector that was unfolded

    def compute_errors(self, node_vectors: Tensor) -> Tensor:
        """Return the squared distance of each vector to its node's vector, shape (decoded,)."""
        targets = _select_rows(node_vectors, self.nodes)
        return functional.mse_loss(self.vectors, targets, reduction="none").sum(1)


class Unfolding(NamedTuple):
    """The result of decoding vectors down their subtrees."""

    terminal: DecodedNodes  # where decoding stopped
    intermediate: list[DecodedNodes]  # those that were decoded further, by depth

    @property
    def parts(self) -> list[DecodedNodes]:
        """All decoded vectors, the terminal ones first."""
        return [self.terminal, *self.intermediate]


class TreeComposer(nn.Module):
    """An encoder and a decoder for each arity from 2 to `max_arity`, and an arity classifier."""

    def __init__(self, dimensions: int, max_arity: int = MIN_ARITY) -> None:
        """Create the layers for node vectors of size `dimensions`."""
        super().__init__()
        self.dimensions = dimensions
        self.max_arity = max_arity
        arities = range(MIN_ARITY, max_arity + 1)
        self.encoders = nn.ModuleList(
            nn.Linear(arity * dimensions, dimensions) for arity in arities
        )
        self.decoders = nn.ModuleList(
            nn.Linear(dimensions, arity * dimensions) for arity in arities
        )
        hidden_size = CLASSIFIER_UNITS_PER_ARITY * max_arity
        self.arity_classifier = nn.Sequential(
            nn.Linear(dimensions, hidden_size), nn.ReLU(), nn.Linear(hidden_size, max_arity + 1)
        )
        # A parent starts near its children's mean, so similar phrases are close before training.
        with torch.no_grad():
            for arity, encoder in zip(arities, self.encoders, strict=True):
                averaging_matrix = torch.eye(dimensions).repeat(1, arity) / arity
                encoder.get_parameter("weight").mul_(INITIAL_NOISE_SCALE).add_(averaging_matrix)
                encoder.get_parameter("bias").zero_()

    def compose(self, children: Tensor) -> Tensor:
        """Map children, (node, arity, dimensions), to their parents, (node, dimensions).

        Parents have unit norm; otherwise the loss would shrink them to 0.
        """
        encoder = self.encoders[children.shape[1] - MIN_ARITY]
        parents = _apply_in_input_dtype(encoder, children.flatten(1))
        return functional.normalize(parents.tanh().to(children.dtype))

    def decompose(self, parents: Tensor, arity: int) -> Tensor:
        """Map parents, (node, dimensions), to their children, (node, arity, dimensions)."""
        children = _apply_in_input_dtype(self.decoders[arity - MIN_ARITY], parents).tanh_()
        return children.to(parents.dtype).view(len(parents), arity, self.dimensions)

    def encode_trees(self, leaves: Tensor, trees: TreeBatch) -> Tensor:
        """Return the vector of every node, leaves included, shape (node, dimensions)."""
        node_vectors = functional.pad(leaves, (0, 0, 0, len(trees.internal_nodes)))
        first_node = len(leaves)
        for level in trees.levels:
            parents = self.compose(_select_rows(node_vectors, level))
            node_vectors[first_node : first_node + len(level)] = parents
            first_node += len(level)
        return node_vectors

    def unfold_vectors(
        self, vectors: Tensor, nodes: np.ndarray, trees: TreeBatch, *, to_leaves: bool = True
    ) -> Unfolding:
        """Decode each vector along the subtree of its node.

        Args:
            vectors: Shape (len(nodes), dimensions).
            nodes: Internal nodes of `trees`.
            trees: The trees.
            to_leaves: Whether to decode down to the leaves, or only to the children.
        """
        frontier = DecodedNodes(vectors, nodes, np.arange(len(nodes)))
        terminal = [DecodedNodes(vectors[:0], nodes[:0], nodes[:0])]
        intermediate = []
        while len(frontier.nodes):
            children = self._decode_children(frontier, trees)
            continues = (children.nodes >= trees.leaf_count) & to_leaves
            continuing_count = int(continues.sum())
            sorted_vectors = _select_rows(children.vectors, continues.argsort(kind="stable"))
            terminal_vectors, continuing_vectors = sorted_vectors.split(
                [len(continues) - continuing_count, continuing_count]
            )
            terminal.append(
                DecodedNodes(
                    terminal_vectors,
                    children.nodes[~continues],
                    children.source_indices[~continues],
                )
            )
            frontier = DecodedNodes(
                continuing_vectors, children.nodes[continues], children.source_indices[continues]
            )
            intermediate.append(frontier)
        return Unfolding(concatenate_decoded_nodes(terminal), intermediate)

    def unfold_internal_nodes(
        self, node_vectors: Tensor, trees: TreeBatch, *, to_leaves: bool
    ) -> Unfolding:
        """Decode the vector of every internal node, down to its leaves or to its children."""
        internal_vectors = node_vectors[trees.leaf_count :]
        return self.unfold_vectors(
            internal_vectors, trees.internal_nodes, trees, to_leaves=to_leaves
        )

    def compute_arity_loss(
        self, node_vectors: Tensor, unfolding: Unfolding, trees: TreeBatch
    ) -> Tensor:
        """Return the loss of the classifier that `decode_tree` uses. It trains no other weights."""
        parts = unfolding.parts
        # Subsample the decoded vectors to about twice the number of encoded ones.
        stride = 1 + sum(len(part.nodes) for part in parts) // (2 * len(node_vectors))
        vectors = torch.cat(
            [node_vectors.detach(), *(part.vectors.detach()[::stride] for part in parts)]
        )
        nodes = np.concatenate(
            [np.arange(len(node_vectors)), *(part.nodes[::stride] for part in parts)]
        )
        arities = torch.from_numpy(trees.get_arities(nodes)).to(node_vectors.device)
        return functional.cross_entropy(self._compute_arity_logits(vectors), arities)

    def decode_tree(self, roots: Tensor, max_length: int) -> Tensor:
        """Unfold `roots` with predicted arities, to at most `max_length` leaves each.

        Returns:
            The leaves, padded with zeros, shape (text, word, dimensions).
        """
        text_count = len(roots)
        vectors = roots
        text_indices = torch.arange(text_count, device=roots.device)
        is_expandable = torch.ones_like(text_indices, dtype=torch.bool)
        while is_expandable.any():
            logits = self._compute_arity_logits(vectors)
            logits[:, 1] = -torch.inf  # no node has one child
            # A leaf is carried to the next iteration as its own single child.
            child_counts = logits.argmax(1).clamp(min=1).where(is_expandable, 1)
            new_lengths = text_indices.bincount(child_counts, text_count)
            child_counts = child_counts.where(new_lengths[text_indices] <= max_length, 1)
            children = vectors[:, None].repeat(1, self.max_arity, 1)
            for arity in range(MIN_ARITY, self.max_arity + 1):
                has_arity = child_counts == arity
                children[has_arity, :arity] = self.decompose(vectors[has_arity], arity)
            is_child = torch.arange(self.max_arity).to(child_counts) < child_counts[:, None]
            vectors = children[is_child]
            text_indices = text_indices.repeat_interleave(child_counts)
            is_expandable = (child_counts > 1).repeat_interleave(child_counts)
        texts = vectors.split(text_indices.bincount(minlength=text_count).tolist())
        return nn.utils.rnn.pad_sequence(list(texts), batch_first=True)

    @torch.no_grad()
    def parse_greedily(
        self, leaves: Tensor, lengths: np.ndarray, bonus_weight: Tensor | None = None
    ) -> np.ndarray:
        """Build binary trees by repeatedly merging the adjacent pair with the lowest error.

        Args:
            leaves: Word vectors of all texts, shape (word, dimensions).
            lengths: Number of words in each text.
            bonus_weight: A vector whose dot product with a parent is subtracted from its error.

        Returns:
            The heights for `TreeBatch.from_heights`, shape (word,).
        """
        # Rounding errors depend on the batch, and must not break ties between equal pairs.
        vectors = leaves.to(leaves.dtype if self.training else torch.double, copy=True)
        candidate_parents = torch.empty_like(vectors)
        positions = np.arange(len(vectors))
        text_starts = lengths.cumsum() - lengths
        text_indices = np.arange(len(lengths)).repeat(lengths)
        columns = positions - text_starts[text_indices]

        # The unmerged nodes of a text form a doubly linked list. A parent takes its right child's
        # position, so the gap after position i remains the gap after word i.
        previous = positions - 1
        following = positions + 1
        previous[text_starts] = -1
        following[text_starts + lengths - 1] = -1
        node_heights = np.zeros_like(positions)
        gap_heights = np.zeros_like(positions)
        costs = np.full((len(lengths), lengths.max(initial=0)), np.inf)  # (text, gap)
        stale = positions[following >= 0]  # the left nodes of the pairs that have no cost yet

        for merge_number in range(1, costs.shape[1]):
            children = _select_rows(vectors, np.column_stack([stale, following[stale]]))
            parents = self.compose(children)
            candidate_parents[stale] = parents
            errors = (self.decompose(parents, 2) - children).square().sum((1, 2))
            if bonus_weight is not None:
                errors -= (parents.to(leaves.dtype) @ bonus_weight).round(decimals=2)
            costs[text_indices[stale], columns[stale]] = errors.double().cpu().numpy().round(7)

            unfinished = np.flatnonzero(lengths > merge_number)
            left = text_starts[unfinished] + costs[unfinished].argmin(1)
            right = following[left]
            parent_heights = 1 + np.maximum(node_heights[left], node_heights[right])
            gap_heights[left] = parent_heights
            node_heights[right] = parent_heights
            vectors[right] = candidate_parents[left]
            costs[unfinished, columns[left]] = np.inf

            predecessors = previous[left]
            has_predecessor = predecessors >= 0
            previous[right] = predecessors
            following[predecessors[has_predecessor]] = right[has_predecessor]
            stale = np.append(predecessors[has_predecessor], right[following[right] >= 0])
        return gap_heights

    def _decode_children(self, parents: DecodedNodes, trees: TreeBatch) -> DecodedNodes:
        """Decode one level, with one matrix product per arity."""
        arities = trees.get_arities(parents.nodes)
        distinct_arities = np.unique(arities)
        groups = []
        for arity in distinct_arities:
            indices = np.flatnonzero(arities == arity)
            vectors = parents.vectors
            if len(distinct_arities) > 1:
                vectors = _select_rows(vectors, indices)
            groups.append(
                DecodedNodes(
                    vectors=self.decompose(vectors, arity).flatten(0, 1),
                    nodes=trees.children[parents.nodes[indices], :arity].ravel(),
                    source_indices=parents.source_indices[indices].repeat(arity),
                )
            )
        return concatenate_decoded_nodes(groups)

    def _compute_arity_logits(self, vectors: Tensor) -> Tensor:
        return self.arity_classifier(vectors * self.dimensions**0.5)


def concatenate_decoded_nodes(parts: list[DecodedNodes]) -> DecodedNodes:
    """Concatenate `parts`, without a copy if there is only one."""
    if len(parts) == 1:
        return parts[0]
    vectors, nodes, source_indices = zip(*parts, strict=True)
    return DecodedNodes(torch.cat(vectors), np.concatenate(nodes), np.concatenate(source_indices))


def _select_rows(vectors: Tensor, indices: np.ndarray) -> Tensor:
    """Return `vectors[indices]`, with a backward pass that is several times faster."""
    rows = vectors.index_select(0, torch.from_numpy(indices.ravel()).to(vectors.device))
    return rows.view(*indices.shape, vectors.shape[1])


def _apply_in_input_dtype(layer: nn.Module, inputs: Tensor) -> Tensor:
    weight, bias = (parameter.to(inputs.dtype) for parameter in layer.parameters())
    return functional.linear(inputs, weight, bias)
