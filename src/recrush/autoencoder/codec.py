"""A trained network and its collator: batched conversion between items and latent vectors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from recrush.data.column_types import Column
from recrush.data.items import Items, Pairs
from recrush.io.batch import Row
from recrush.nn.autoencoders.base import AutoencoderModule
from recrush.nn.autoencoders.classifier import AutoencoderClassifier
from recrush.nn.collators.base import ChunkBatch, InvertibleCollator, get_collator_input
from recrush.nn.collators.sequences import SequenceCollator
from recrush.serialization.serializable import Serializable

BATCH_SIZE = 256
# A latent dimension counts as an active unit if its variance over the items exceeds this.
ACTIVE_UNIT_VARIANCE = 0.01

# The result of `Collator.encode_items`. Its type depends on the collator, which alone reads it.
type EncodedDataset = Any
# Texts, table rows, or an array of vectors or images, depending on the training items.
type DecodedItems = list[str] | list[Row] | np.ndarray


@dataclass(frozen=True)
class Codec(Serializable, tag="codec"):
    """Runs a trained autoencoder on encoded datasets.

    Attributes:
        columns: The table columns that the network reads. Empty for texts.
        collator: Converts items to batches, and decoder output to items.
        network: The autoencoder, with its classification head if it has one.
    """

    columns: list[Column]
    collator: InvertibleCollator
    network: AutoencoderModule | AutoencoderClassifier

    @property
    def module(self) -> AutoencoderModule:
        """The autoencoder, without any classification head."""
        if isinstance(self.network, AutoencoderClassifier):
            return self.network.autoencoder
        return self.network

    @property
    def dimensions(self) -> int:
        """The size of a latent vector."""
        return self.module.dimensions

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return next(self.module.parameters()).device

    def to(self, device: torch.device) -> None:
        """Move the weights to `device`."""
        self.network.to(device)

    def prepare_dataset(self, items: Items | Pairs) -> EncodedDataset:
        """Convert `items` to the compact form that the other methods take."""
        return self.collator.encode_items(get_collator_input(items, self.columns))

    def encode(self, dataset: EncodedDataset) -> Tensor:
        """Return the latent vectors, shape (item, dimensions). An empty item gets NaN."""
        return self.average_over_chunks(dataset, self.module.encode, self.dimensions)

    def compute_energy(self, dataset: EncodedDataset) -> Tensor:
        """Return the reconstruction errors, shape (item,). An empty item gets NaN."""

        def compute_energy_column(batch: Tensor) -> Tensor:
            return self.module.compute_energy(batch)[:, None]

        return self.average_over_chunks(dataset, compute_energy_column, 1)[:, 0]

    @torch.no_grad()
    def decode(self, latents: Tensor, temperature: float = 0.0) -> DecodedItems:
        """Return one item per row of `latents`."""
        outputs = [
            self.module.decode(batch, temperature).cpu()
            for batch in latents.to(self.device).split(BATCH_SIZE)
        ]
        if isinstance(self.collator, SequenceCollator):
            # Sequence batches differ in length, so they cannot be concatenated.
            return [text for output in outputs for text in self.collator.decode_batch(output)]
        return self.collator.decode_batch(torch.cat(outputs))

    @torch.no_grad()
    def reconstruct(self, dataset: EncodedDataset) -> DecodedItems:
        """Encode and decode each item. A long text is reconstructed chunk by chunk."""
        if isinstance(self.collator, SequenceCollator):
            return self._reconstruct_sequences(self.collator, dataset)
        items = self.decode(self.encode(dataset).nan_to_num())
        if self.columns:
            return items
        valid_mask = self.collator.get_valid_mask(dataset)
        texts = cast("list[str]", items)
        return [text if is_valid else "" for text, is_valid in zip(texts, valid_mask, strict=True)]

    @torch.no_grad()
    def predict_probabilities(self, dataset: EncodedDataset) -> Tensor:
        """Return the classification head's probabilities, shape (item, class)."""
        assert isinstance(self.network, AutoencoderClassifier)
        return self.network.head(self.encode(dataset).to(self.device)).softmax(1).cpu()

    @torch.no_grad()
    def compute_metrics(self, dataset: EncodedDataset) -> dict[str, float]:
        """Return the energy and the network's own metrics, averaged over the non-empty items."""
        metrics: dict[str, float] = {}
        if self.module.RECONSTRUCTS_INPUT:
            metrics["energy"] = float(self.compute_energy(dataset).nanmean())
        valid_mask = self.collator.get_valid_mask(dataset)
        valid_count = int(valid_mask.sum())
        for chunks in self.iter_chunk_batches(dataset):
            for name, values in self.module.compute_metrics(chunks.batch.to(self.device)).items():
                metrics[name] = metrics.get(name, 0.0) + float(values.sum()) / valid_count
        if "kl" in metrics:
            variances = self.encode(dataset)[valid_mask].var(0, correction=0)
            metrics["active_units"] = int((variances > ACTIVE_UNIT_VARIANCE).sum())
        return metrics

    def iter_chunk_batches(self, dataset: EncodedDataset) -> Iterator[ChunkBatch]:
        """Yield the chunks of all non-empty items, in batches."""
        valid_indices = np.flatnonzero(self.collator.get_valid_mask(dataset))
        return self.collator.iter_chunk_batches(dataset, valid_indices, BATCH_SIZE)

    @torch.no_grad()
    def average_over_chunks(
        self, dataset: EncodedDataset, function: Callable[[Any], Tensor], output_size: int
    ) -> Tensor:
        """Average `function` over each item's chunks, weighted by length; shape (item, output)."""
        item_count = len(self.collator.get_valid_mask(dataset))
        sums = torch.zeros(item_count, output_size)
        total_weights = torch.zeros(item_count, 1)
        for chunks in self.iter_chunk_batches(dataset):
            item_indices = torch.from_numpy(chunks.item_indices)
            weights = torch.from_numpy(chunks.weights).float()[:, None]  # (chunk, 1)
            outputs = function(chunks.batch.to(self.device)).cpu()  # (chunk, output)
            sums.index_add_(0, item_indices, outputs * weights)
            total_weights.index_add_(0, item_indices, weights)
        return sums / total_weights

    def _reconstruct_sequences(
        self, collator: SequenceCollator, dataset: EncodedDataset
    ) -> list[str]:
        decoded_chunks: list[tuple[int, int, list[int]]] = []
        for chunks in self.iter_chunk_batches(dataset):
            assert chunks.chunk_indices is not None
            output = self.module.decode(self.module.encode(chunks.batch.to(self.device)))
            decoded_chunks += zip(
                chunks.chunk_indices.tolist(),
                chunks.item_indices.tolist(),
                collator.extract_token_ids(output),
                strict=True,
            )
        # Batches group chunks by length; sorting by chunk index restores the reading order.
        item_token_ids: list[list[int]] = [[] for _ in collator.get_item_lengths(dataset)]
        for _, item_index, token_ids in sorted(decoded_chunks):
            item_token_ids[item_index] += token_ids
        return [collator.detokenize(token_ids) for token_ids in item_token_ids]
