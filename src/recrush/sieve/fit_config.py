"""The settings that a sieve or a router passes to its trainers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from recrush.features.protocols import RowEncoder
from recrush.utils.validation import validate_device, validate_integer, validate_seed

if TYPE_CHECKING:
    from recrush.training.config import TrainerConfig


@dataclass(frozen=True, kw_only=True)
class FitConfig:
    """The settings of one call to `Sieve.fit` or `Router.fit`, validated.

    Attributes:
        seed: Seeds the folds, the initial weights and the training.
        device: Where PyTorch networks train. The default networks always train on the CPU.
        progress: Whether to show progress bars. None shows them in a terminal.
        steps: The number of batches that the user requested for a custom network, if any.
        is_anomaly_detection: Whether the positives are an unlabeled corpus that is mostly normal.
        margin: The margin of the crush loss, or None for the trainer's default.
        row_encoder: An encoder whose latent vector replaces each row.
    """

    seed: int
    device: str
    progress: bool | None
    steps: int | None = None
    is_anomaly_detection: bool = False
    margin: float | None = None
    row_encoder: RowEncoder | None = None

    def __post_init__(self) -> None:
        """Raise `RecrushError` for an invalid `seed`, `device` or `steps`."""
        validate_seed(self.seed)
        validate_device(self.device)
        if self.steps is not None:
            validate_integer("steps", self.steps, minimum=1)

    def create_torch_config(self) -> TrainerConfig:
        """Return the settings of the PyTorch trainer. This imports PyTorch and finds the device."""
        from recrush.training.config import TrainerConfig
        from recrush.training.devices import resolve_device

        return TrainerConfig(
            seed=self.seed,
            device=resolve_device(self.device),
            progress=self.progress,
            steps=self.steps,
        )
