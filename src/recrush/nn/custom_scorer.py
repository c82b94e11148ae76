"""The scorer of a sieve that has a custom network."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY, compress_energies
from recrush.data.column_types import Column
from recrush.data.items import Items, Texts
from recrush.errors import RecrushError
from recrush.features.protocols import SentenceEncoder
from recrush.inference.folds import assign_folds
from recrush.inference.item_keys import compute_item_keys
from recrush.nn.collators.base import Collator, get_collator_input
from recrush.nn.collators.vectors import VectorCollator
from recrush.nn.network import Network
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.nn.user_module import UserModuleAdapter
from recrush.serialization.serializable import Serializable

BATCH_SIZE = 128
MIN_CHUNK_ENERGY = 1e-9
MAX_CHUNK_ENERGY = 1e30


@dataclass(frozen=True)
class CustomScorer(Serializable, tag="custom_scorer"):
    """Scores each item with the fold model that its content selects.

    For an item of the unlabeled training data, that is the model that did not train on it.

    Attributes:
        name: The `network` string, or the class name of a user's module.
        columns: The used columns. Empty for texts.
        collator: Converts items to network inputs.
        fold_seed: Assigns items to `fold_models`.
        fold_models: One network, or two if the corpus was cross-fitted.
    """

    name: str
    columns: list[Column]
    collator: Collator
    fold_seed: int
    fold_models: list[Network]

    @property
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The encoder whose text embeddings a user's module takes, unless it is built in."""
        collator = self.collator
        if isinstance(collator, VectorCollator) and isinstance(collator.source, SubwordEncoder):
            return collator.source.sentence_encoder
        return None

    @property
    def row_encoder(self) -> None:
        """Always None: a custom network takes the rows themselves."""
        return None

    def compute_energies(self, items: Items, *, use_first_fold: bool = False) -> np.ndarray:
        """Return the energies. With `use_first_fold`, the first item's fold model scores all."""
        keys = compute_item_keys(items, self.columns)
        if use_first_fold:
            keys = keys[:1].repeat(len(keys))
        dataset = self.collator.encode_items(get_collator_input(items, self.columns))
        return self.score_dataset(dataset, keys)

    def embed(self, items: Items) -> np.ndarray:
        """Return vectors that are close for similar items, shape (item_count, dimension)."""
        if isinstance(items, Texts):
            return SubwordEncoder().embed(items.cleaned).numpy()
        inputs: Tensor = self.collator.encode_items(get_collator_input(items, self.columns))
        return inputs.flatten(1).nan_to_num().numpy()

    def score_dataset(self, dataset: object, keys: np.ndarray) -> np.ndarray:
        """Return the energies of items that `collator` encoded. The key 0 marks an empty item."""
        energies = np.where(keys == 0, EMPTY_ENERGY, GIBBERISH_ENERGY)
        is_valid = self.collator.get_valid_mask(dataset) & (keys != 0)
        folds = assign_folds(keys, self.fold_seed, len(self.fold_models))
        for fold, network in enumerate(self.fold_models):
            indices = np.flatnonzero(is_valid & (folds == fold))
            raw_energies = compute_item_energies(network, self.collator, dataset, indices)
            energies[indices] = compress_energies(raw_energies)
        return energies

    def get_user_module(self) -> nn.Module | None:
        """Return a trained copy of the user's module, whose code is not saved, or None."""
        adapters = (model for model in self.fold_models if isinstance(model, UserModuleAdapter))
        return next((adapter.module for adapter in adapters), None)

    def attach_module(self, module: object) -> nn.Module:
        """Load the saved weights into copies of `module`, and return `module`."""
        if not isinstance(module, nn.Module):
            raise RecrushError(
                f"This model was fitted with your own module, a {self.name}, and contains its "
                "weights but not its code. Open it with recrush.load(path, network=module)."
            )
        for network in self.fold_models:
            if isinstance(network, UserModuleAdapter):
                network.attach_module(module)
        return module


@torch.inference_mode()
def compute_item_energies(
    network: Network, collator: Collator, dataset: object, indices: np.ndarray
) -> np.ndarray:
    """Return the weighted geometric mean of each item's chunk energies, shape (len(indices),).

    In an arithmetic mean, one crushed chunk would dominate.
    """
    log_sums = np.zeros(indices.max(initial=0) + 1)
    weight_sums = np.zeros_like(log_sums)
    for chunks in collator.iter_chunk_batches(dataset, indices, BATCH_SIZE):
        energies = network.score_batch(chunks.batch).double().nan_to_num(MAX_CHUNK_ENERGY)
        log_energies = energies.clamp(MIN_CHUNK_ENERGY, MAX_CHUNK_ENERGY).log().numpy()
        np.add.at(log_sums, chunks.item_indices, chunks.weights * log_energies)
        np.add.at(weight_sums, chunks.item_indices, chunks.weights)
    return np.exp(log_sums[indices] / weight_sums[indices])
