"""The package's calls in a form that torch.compile can trace."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .. import Quantized, _operations, _quantization
from .._frameworks.torch import FRAMEWORK
from .._operations import Epilogue
from ._operators import NO_DERIVATIVE_REMEDY, Operator


def conjugate(number: Any) -> Any:
    return number.conjugate() if isinstance(number, complex) else number


def conjugated(tensor: Tensor, is_so: Any) -> Tensor:
    return tensor.conj() if is_so else tensor


def beside(operand: Tensor, gradient: Tensor) -> Tensor:
    """In the type of the operand that it will meet, for the tensor cores, unless that cannot hold it."""
    holds_it = operand.itemsize > 1 and operand.is_complex() == gradient.is_complex()
    return gradient.to(operand.dtype) if holds_it else gradient


def _product_derivative(call: dict[str, Any], dy: Tensor, wanted: set[str]) -> dict[str, Tensor]:
    a, b = call["a"], call["b"]
    if call["epilogue"] or not (isinstance(a, Tensor) and isinstance(b, Tensor)):
        raise NotImplementedError(
            f"matmul has no derivative with an epilogue, scales or a Packed operand; {NO_DERIVATIVE_REMEDY}"
        )
    gradients = {}
    if "c" in wanted:
        gradients["c"] = (dy * conjugate(call.get("beta", 0))).sum_to_size(call["c"].shape)
    # A vector is a row of `a`, or a column of `b`, whose axis the product lacks.
    rows, columns = a, b
    if b.dim() == 1:
        columns, dy = b.unsqueeze(-1), dy.unsqueeze(-1)
    if a.dim() == 1:
        rows, dy = a.unsqueeze(0), dy.unsqueeze(-2)
    # The gradient of a complex product has the conjugates of the other factors.
    rows, columns = conjugated(rows, not call.get("conjugate_a")), conjugated(columns, not call.get("conjugate_b"))
    options = {"alpha": conjugate(call.get("alpha", 1)), "math": call.get("math", "standard")}
    if "a" in wanted:
        da = matmul(beside(b, dy), columns.mT, **options).sum_to_size(rows.shape)
        gradients["a"] = conjugated(da.view(a.shape), call.get("conjugate_a"))
    if "b" in wanted:
        if columns.dim() == 2:  # One product sums over the batch too.
            rows, dy = rows.expand(*dy.shape[:-1], -1).flatten(0, -2), dy.flatten(0, -2)
        db = matmul(rows.mT, beside(a, dy), **options).sum_to_size(columns.shape)
        gradients["b"] = conjugated(db.view(b.shape), call.get("conjugate_b"))
    return {name: each if call[name].is_complex() else each.real for name, each in gradients.items()}


matmul_operator = Operator("matmul", _operations.matmul, _product_derivative)
_apply = Operator("apply", _operations.apply)
_quantize = Operator("quantize", _quantization.quantize)
_dequantize = Operator("dequantize", lambda x, dtype: x.dequantize(dtype))


def matmul(
    a: Any,
    b: Any,
    epilogue: Epilogue | None = None,
    inputs: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """`stiletto.matmul`. Without an epilogue and scales it has a derivative. `fullgraph` needs epilogues as text."""
    return matmul_operator(a=a, b=b, epilogue=epilogue, inputs=inputs, **options)


def apply(epilogue: Epilogue, inputs: Mapping[str, Any], **options: Any) -> Any:
    """`stiletto.apply`."""
    return _apply(epilogue=epilogue, inputs=inputs, **options)


def quantize(x: Tensor, scheme: Any = None, block: tuple[int | None, int | None] | None = None, **options: Any) -> Any:
    """`stiletto.quantize`."""
    if (offsets := options.pop("offsets", None)) is not None:
        return _quantization.quantize_groups(quantize, FRAMEWORK, x, scheme, block, offsets, **options)
    return _quantize(x=x, scheme=scheme, block=block, **options)


def dequantize(x: Quantized, dtype: torch.dtype = torch.float32) -> Tensor:
    """`Quantized.dequantize`."""
    values: Tensor = _dequantize(x=x, dtype=dtype)
    return values
