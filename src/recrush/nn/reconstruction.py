"""The base class of networks whose output has the shape of their input."""

from abc import abstractmethod

from torch import Tensor

from recrush.nn.collators.base import INPUT_VARIANCE
from recrush.nn.network import Network


class ReconstructionNetwork(Network):
    """A network whose energy is the mean squared error of its reconstruction."""

    @abstractmethod
    def reconstruct(self, batch: Tensor) -> Tensor:
        """Return the reconstruction, with the shape of `batch`."""

    @property
    def baseline_energy(self) -> float:
        """The energy of predicting the mean."""
        return INPUT_VARIANCE

    def compute_energy(self, batch: Tensor) -> Tensor:
        """Return the mean squared error of each item, shape (batch,)."""
        return compute_mean_squared_errors(self.reconstruct(batch), batch)


def compute_mean_squared_errors(reconstruction: Tensor, target: Tensor) -> Tensor:
    """Return the mean squared error of each item in float32, shape (batch,)."""
    return (reconstruction.float() - target).square().flatten(1).mean(1)
