"""The package's calls in a form that torch.compile can trace."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .. import Quantized, _operations, _quantization
from .._operations import Epilogue
from ._operators import NO_DERIVATIVE_REMEDY, Operator


def _product_derivative(call: dict[str, Any], dy: Tensor, wanted: set[str]) -> dict[str, Tensor]:
    a, b = call["a"], call["b"]
    if call["epilogue"] or not (isinstance(a, Tensor) and isinstance(b, Tensor)):
        raise NotImplementedError(f"matmul has no derivative with an epilogue or scales; {NO_DERIVATIVE_REMEDY}")
    gradients = {}
    if "c" in wanted:
        gradients["c"] = (dy * call.get("beta", 0)).sum_to_size(call["c"].shape)
    # A vector is a row of `a`, or a column of `b`, whose axis the product lacks.
    rows, columns = a, b
    if b.dim() == 1:
        columns, dy = b.unsqueeze(-1), dy.unsqueeze(-1)
    if a.dim() == 1:
        rows, dy = a.unsqueeze(0), dy.unsqueeze(-2)
    alpha = call.get("alpha", 1)
    if "a" in wanted:
        gradients["a"] = matmul(dy.to(b.dtype), columns.mT, alpha=alpha).sum_to_size(rows.shape).view(a.shape)
    if "b" in wanted:
        if columns.dim() == 2:  # One product sums over the batch too.
            rows, dy = rows.expand(*dy.shape[:-1], -1).flatten(0, -2), dy.flatten(0, -2)
        gradients["b"] = matmul(rows.mT, dy.to(a.dtype), alpha=alpha).sum_to_size(columns.shape).view(b.shape)
    return gradients


_matmul = Operator("matmul", _operations.matmul, _product_derivative)
_apply = Operator("apply", _operations.apply)
_quantize = Operator("quantize", _quantization.quantize)
_dequantize = Operator("dequantize", lambda x, dtype: x.dequantize(dtype))


def matmul(
    a: Tensor | Quantized,
    b: Tensor | Quantized,
    epilogue: Epilogue | None = None,
    inputs: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """`stiletto.matmul`. Without an epilogue and scales it has a derivative. `fullgraph` needs epilogues as text."""
    return _matmul(a=a, b=b, epilogue=epilogue, inputs=inputs, **options)


def apply(epilogue: Epilogue, inputs: Mapping[str, Any], **options: Any) -> Any:
    """`stiletto.apply`."""
    return _apply(epilogue=epilogue, inputs=inputs, **options)


def quantize(x: Tensor, scheme: Any = None, block: tuple[int | None, int | None] | None = None, **options: Any) -> Any:
    """`stiletto.quantize`."""
    return _quantize(x=x, scheme=scheme, block=block, **options)


def dequantize(x: Quantized, dtype: torch.dtype = torch.float32) -> Tensor:
    """`Quantized.dequantize`."""
    values: Tensor = _dequantize(x=x, dtype=dtype)
    return values
