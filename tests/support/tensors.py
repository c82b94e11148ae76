"""Random tensors for tests."""

import torch


def generate_normal(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))
