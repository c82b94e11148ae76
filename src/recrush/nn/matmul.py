"""Large matrix products for inference."""

import torch
from torch import Tensor
from torch.nn import functional

# Elements of the right operand. The left one is not counted: its size varies with the batch, and
# the choice of kernel must not.
MIN_ONEDNN_ELEMENTS = 1 << 16

_CPU_CAPABILITIES = torch.cpu.get_capabilities()
# PyTorch's default kernels leave AVX-512 unused on AMD CPUs, where oneDNN is twice as fast.
PREFER_ONEDNN = bool(
    torch.backends.mkldnn.is_available()
    and "AMD" in _CPU_CAPABILITIES.get("cpu_name", "")
    and _CPU_CAPABILITIES.get("avx512_f")
)


def matmul_transposed(left: Tensor, right: Tensor) -> Tensor:
    """Return `left @ right.T`, with oneDNN where that is faster."""
    if PREFER_ONEDNN and _can_use_onednn(left, right):
        return functional.linear(left.to_mkldnn(), right).to_dense()
    return left @ right.T


def _can_use_onednn(left: Tensor, right: Tensor) -> bool:
    needs_gradient = torch.is_grad_enabled() and (left.requires_grad or right.requires_grad)
    return (
        not torch.compiler.is_exporting()
        and right.numel() >= MIN_ONEDNN_ELEMENTS
        and len(left) > 0
        and left.is_cpu
        and left.dtype == right.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and not needs_gradient
    )
