"""Seeding, saving and restoring PyTorch's random number generators, on the CPU and on a GPU."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_GENERATOR_LOCK = threading.RLock()  # the default generators are shared by all threads


@contextmanager
def fork_seeded_rng(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the generators for initialization, noise and dropout, and restore them on exit."""
    gpu_indices = [device.index] if device.type == "cuda" else []
    with _GENERATOR_LOCK, torch.random.fork_rng(gpu_indices, device_type="cuda"):
        for generator in _get_generators(device):
            generator.manual_seed(seed)
        yield


def get_rng_state(device: torch.device) -> Tensor:
    """Return the state of the CPU generator, followed by that of `device` if it is a GPU."""
    return torch.cat([generator.get_state() for generator in _get_generators(device)])


def set_rng_state(state: Tensor, device: torch.device) -> None:
    """Restore a result of `get_rng_state`, which may come from another device."""
    cpu_state_size = len(torch.get_rng_state())  # the state of a GPU generator is shorter
    generator_states = state.split(cpu_state_size)
    for generator, generator_state in zip(_get_generators(device), generator_states, strict=False):
        generator.set_state(generator_state.clone())


def _get_generators(device: torch.device) -> list[torch.Generator]:
    if device.type != "cuda":
        return [torch.default_generator]
    torch.cuda.init()
    return [torch.default_generator, torch.cuda.default_generators[device.index]]
