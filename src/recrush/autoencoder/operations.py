"""Encoding, decoding, generation and classification with a fitted autoencoder."""

from collections.abc import Callable, Iterable
from itertools import chain
from numbers import Real
from typing import cast

import numpy as np
import torch
from torch import Tensor

from recrush.autoencoder.codec import DecodedItems, EncodedDataset
from recrush.autoencoder.state import AutoencoderState, Capability
from recrush.data.aliases import FieldLike, ItemsLike
from recrush.errors import RecrushError
from recrush.training.rng_state import fork_seeded_rng
from recrush.utils.validation import validate_integer, validate_seed

# The upper bound of `n`, `steps` and `k`.
MAX_RESULT_COUNT = 1_000_000
MIN_TEMPERATURE = 0.01
MAX_TEMPERATURE = 100


def validate_count(name: str, count: int, minimum: int = 1) -> None:
    """Raise `RecrushError` unless the parameter `name` is a valid number of results."""
    validate_integer(name, count, minimum=minimum, maximum=MAX_RESULT_COUNT)


def select_labels(state: AutoencoderState, probabilities: np.ndarray) -> np.ndarray:
    """Return the most probable label of each row, or None for a row of NaN."""
    labels = np.array([*state.require_classes(), None], object)
    is_empty = np.isnan(probabilities[:, 0])
    return labels[np.where(is_empty, -1, probabilities.argmax(1))]


def reconstruct_items(state: AutoencoderState, items: ItemsLike, field: FieldLike) -> DecodedItems:
    """Encode and decode each item."""
    state.require_capability(Capability.RECONSTRUCTION)
    batches = [
        state.codec.reconstruct(state.prepare_dataset(batch))
        for batch in state.input_spec.iter_items(items, field)
    ]
    if batches and isinstance(batches[0], np.ndarray):
        return np.concatenate(cast("list[np.ndarray]", batches))
    return cast("DecodedItems", list(chain.from_iterable(batches)))


def decode_latents(
    state: AutoencoderState, latents: object, temperature: float, seed: int
) -> DecodedItems:
    """Validate the user's `latents` and `temperature`, and return one item per latent vector."""
    matrix = _convert_latents(latents, state.codec.dimensions)
    is_valid_temperature = isinstance(temperature, Real) and (
        temperature == 0 or MIN_TEMPERATURE <= temperature <= MAX_TEMPERATURE
    )
    if not is_valid_temperature:
        raise RecrushError(
            f"temperature must be 0, or from {MIN_TEMPERATURE} to {MAX_TEMPERATURE}, "
            f"got {temperature!r}."
        )
    validate_seed(seed)
    with fork_seeded_rng(seed, state.codec.device):
        return state.codec.decode(torch.from_numpy(matrix), temperature)


def sample_items(
    state: AutoencoderState, count: int, temperature: float, seed: int
) -> DecodedItems:
    """Decode `count` latent vectors from the standard normal prior."""
    state.require_capability(Capability.SAMPLING)
    validate_count("n", count)
    validate_seed(seed)
    latents = np.random.default_rng(seed).normal(size=(count, state.codec.dimensions))
    return decode_latents(state, latents, temperature, seed)


def interpolate_latents(
    state: AutoencoderState, endpoints: Iterable[np.ndarray], step_count: int, seed: int
) -> DecodedItems:
    """Decode evenly spaced points between two latent vectors, including both."""
    state.require_capability(Capability.INTERPOLATION)
    validate_count("steps", step_count, minimum=2)
    start, end = endpoints
    return decode_latents(state, np.linspace(start, end, step_count), 0.0, seed)


def compute_metrics(
    state: AutoencoderState, items: ItemsLike, field: FieldLike, seed: int
) -> dict[str, float]:
    """Return the mean energy and the network's own metrics."""
    loaded_items = state.input_spec.read_items(items, field)
    dataset = state.prepare_dataset(loaded_items) if loaded_items else None
    if dataset is None or not state.codec.collator.get_valid_mask(dataset).any():
        raise RecrushError("There are no non-empty items to measure.")
    with fork_seeded_rng(seed, state.codec.device):
        return state.codec.compute_metrics(dataset)


def _convert_latents(latents: object, dimensions: int) -> np.ndarray:
    requirement = f"codes must be rows of {dimensions} finite numbers, as encode returns them"
    try:
        matrix = np.array(latents, np.float32, ndmin=2)
    except TypeError, ValueError:
        raise RecrushError(f"{requirement}, got {latents!r:.60}.") from None
    if matrix.shape[1:] != (dimensions,):
        raise RecrushError(f"{requirement}, got shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise RecrushError(f"{requirement}, got NaN or infinity.")
    return matrix


def apply_in_batches(
    state: AutoencoderState,
    function: Callable[[EncodedDataset], Tensor],
    items: ItemsLike,
    field: FieldLike,
    row_shape: tuple[int, ...],
) -> np.ndarray:
    """Concatenate `function`'s results over the batches. `row_shape` shapes an empty result."""
    results = [
        function(state.prepare_dataset(batch))
        for batch in state.input_spec.iter_items(items, field)
    ]
    return torch.cat([torch.empty(0, *row_shape), *results]).numpy()
