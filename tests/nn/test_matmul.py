import pytest
import torch

from recrush.nn import matmul
from recrush.nn.matmul import matmul_transposed
from tests.support.tensors import generate_normal


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="requires oneDNN")
@pytest.mark.parametrize("row_count", [0, 1, 37])
def test_matmul_transposed_with_onednn_matches_default_kernel(monkeypatch, row_count):
    monkeypatch.setattr(matmul, "PREFER_ONEDNN", True)
    left = generate_normal(300, row_count).T
    right = generate_normal(300, 500, seed=1)[:, ::2].T  # not contiguous

    for a, b in [(left, right), (left, right.contiguous()), (left.double(), right.double())]:
        torch.testing.assert_close(matmul_transposed(a, b), a @ b.T, atol=1e-4, rtol=1e-5)

    matmul_transposed(left, right.requires_grad_()).sum().backward()
    torch.testing.assert_close(right.grad, left.sum(0).expand_as(right))
