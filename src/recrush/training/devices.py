"""The device that PyTorch runs on, and the precision that it supports."""

import torch

from recrush.errors import RecrushError
from recrush.utils.validation import validate_device


def resolve_device(name: str) -> torch.device:
    """Return the device for "auto", "cpu", "cuda" or "cuda:N".

    Raises:
        RecrushError: If `name` is none of these, or the GPU does not exist.
    """
    validate_device(name)
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    index_text = name.partition(":")[2] or "0"
    if int(index_text) >= torch.cuda.device_count():
        raise RecrushError(f"PyTorch finds no GPU {name!r} on this machine. Use the device cpu.")
    return torch.device("cuda", int(index_text))


def has_fast_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has native bfloat16 instructions."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
