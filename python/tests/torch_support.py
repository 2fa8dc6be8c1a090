"""What the tests of stiletto.torch share."""

import runpy
from pathlib import Path
from typing import Any

import pytest
import torch
from torch import Tensor

ROOT = Path(__file__).resolve().parents[2]

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def example(name: str) -> dict[str, Any]:
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def randn(*shape: int, dtype: torch.dtype = torch.bfloat16, device: str = "cpu") -> Tensor:
    """The same values on every device."""
    return torch.randn(shape).to(device, dtype)


def assert_near(actual: Any, expected: Any, tolerance: float) -> None:
    """The norm of the error is within that part of the norm of `expected`."""
    assert actual.shape == expected.shape
    actual, expected = actual.detach().double(), expected.detach().double()
    error = float((actual - expected).norm() / expected.norm())
    assert error <= tolerance, f"the relative error is {error:.3g}"


def rounded(x: Tensor, rows: int, columns: int) -> Tensor:
    """The values that blockwise E4M3 keeps of a matrix, worked out by PyTorch on the CPU."""
    values = x.detach().float().cpu()
    largest = torch.nn.functional.max_pool2d(values.abs()[None], (rows, columns), ceil_mode=True)[0]
    scales = (largest / 448).repeat_interleave(rows, 0).repeat_interleave(columns, 1)[: x.shape[0], : x.shape[1]]
    return ((values / scales).to(torch.float8_e4m3fn).float() * scales).to(x.device)


def compiled(function: Any, backend: Any = "aot_eager", **options: Any) -> Any:
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend=backend, **options)


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.manual_seed(0)
