"""The one PyTorch trainer. A model supplies its network, its batches and its losses."""

from recrush.utils.requirements import require_extra

require_extra("torch", "This network or device", modules=["torch"])

from recrush.training.checkpoint import Checkpoint
from recrush.training.config import TrainerConfig
from recrush.training.optimizer import OptimizerSpec
from recrush.training.rng_state import fork_seeded_rng
from recrush.training.schedule import Schedule
from recrush.training.trainer import Phase, train_network

__all__ = [
    "Checkpoint",
    "OptimizerSpec",
    "Phase",
    "Schedule",
    "TrainerConfig",
    "fork_seeded_rng",
    "train_network",
]
