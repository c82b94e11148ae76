"""The adapter that turns a user's `torch.nn.Module` into a network."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

import torch
from torch import Tensor, nn

from recrush.errors import RecrushError
from recrush.nn.reconstruction import ReconstructionNetwork

PROBE_BATCH_SIZE = 8
PROBE_INPUT_STD = 10

type UserModule = nn.Module  # for annotations in the packages that do not import PyTorch


class UserModuleAdapter(ReconstructionNetwork, tag="network.user_module"):
    """Trains a copy of the user's module. A saved model contains its weights but not its code.

    A module with `has_nonnegative_output` receives inputs mapped from [-1, 1] to [0, 1], and its
    outputs are mapped back.
    """

    def __init__(self, class_name: str, has_nonnegative_output: bool = False) -> None:
        """Create an adapter without a module. `attach_module` supplies it."""
        super().__init__(class_name=class_name, has_nonnegative_output=has_nonnegative_output)
        self.class_name = class_name
        self.has_nonnegative_output = has_nonnegative_output
        self.module: nn.Module = nn.Identity()
        self._pending_weights: dict[str, Any] = {}

    def attach_module(self, module: nn.Module) -> Self:
        """Store a copy of `module`, and load any saved weights into it.

        Raises:
            RecrushError: If the saved weights do not fit the module.
        """
        self.module = deepcopy(module).float().cpu().eval()
        if not self._pending_weights:
            return self
        try:
            super().load_state_dict(self._pending_weights)
        except RuntimeError as error:
            first_mismatch = str(error).splitlines()[1].strip()
            raise RecrushError(
                f"The module passed as network does not match the architecture of the "
                f"{self.class_name} that this model was fitted with: {first_mismatch}"
            ) from error
        return self

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Keep the weights until `attach_module` supplies the module."""
        self._pending_weights = dict(state_dict)

    def reconstruct(self, batch: Tensor) -> Tensor:
        """Return the module's reconstruction of `batch`."""
        if self.has_nonnegative_output:
            return 2 * self._run_module((batch + 1) / 2) - 1
        return self._run_module(batch)

    def _run_module(self, batch: Tensor) -> Tensor:
        """Return the module's output, or of several outputs the first with the input's shape."""
        outputs = self.module(batch)
        if isinstance(outputs, Tensor):
            return outputs
        return next((output for output in outputs if output.shape == batch.shape), outputs[0])


def probe_user_module(module: nn.Module, shape: tuple[int, ...]) -> UserModuleAdapter | None:
    """Return an adapter if `module` maps items of this shape to the same shape, and else None."""
    class_name = type(module).__name__
    probe = UserModuleAdapter(class_name).attach_module(module)
    with torch.no_grad(), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        batch = torch.randn(PROBE_BATCH_SIZE, *shape) * PROBE_INPUT_STD
        try:
            reconstruction = probe.reconstruct(batch)
        except RuntimeError, ValueError, IndexError, AssertionError:
            return None
    if reconstruction.shape != batch.shape:
        return None
    has_nonnegative_output = bool((reconstruction >= 0).all())
    return UserModuleAdapter(class_name, has_nonnegative_output).attach_module(probe.module)
