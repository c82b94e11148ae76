"""A limit on the memory that building a network from a saved config may allocate."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

ELEMENTS_PER_SAVED_WEIGHT = 8
BASE_ELEMENT_COUNT = 1 << 24
ELEMENTS_PER_TENSOR = 1000  # The overhead of one tensor, which bounds the number of layers.
_TENSOR_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn, torch.eye)


class AllocationLimit(TorchFunctionMode):
    """Raise `ValueError` once new tensors far exceed the size of the saved weights.

    Without it, a small model file could request a network that exhausts memory.
    """

    def __init__(self, saved_weight_count: int) -> None:
        """Set the limit from the number of elements in the saved weights."""
        super().__init__()
        self._remaining = ELEMENTS_PER_SAVED_WEIGHT * saved_weight_count + BASE_ELEMENT_COUNT

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """Count the elements of each new tensor before it is allocated."""
        if func in _TENSOR_FACTORIES and args:
            shape = args[0] if isinstance(args[0], tuple | list) else args
            element_count = abs(math.prod(shape))
            if func is torch.eye and len(shape) == 1:
                element_count **= 2
            self._remaining -= ELEMENTS_PER_TENSOR + element_count
            if self._remaining < 0:
                raise ValueError("its network is larger than its weights")
        return func(*args, **kwargs or {})
