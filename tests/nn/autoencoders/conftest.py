import pytest
import torch

from recrush.training.rng_state import fork_seeded_rng


@pytest.fixture(autouse=True)
def _seed_torch():
    with fork_seeded_rng(0, torch.device("cpu")):
        yield
