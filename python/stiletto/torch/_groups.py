"""`grouped_matmul` and `combine` as operators, with their derivatives. Nothing here reads a size from the device."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from .. import _groups
from .._frameworks.torch import FRAMEWORK, torch_dtype
from .._group_blocks import valid_ends
from .._operations import Epilogue
from .._types import type_name
from ._functional import beside, matmul, matmul_operator
from ._operators import NO_DERIVATIVE_REMEDY, Operator
from ._shapes import fake_results


def _take_rows(matrix: Tensor, rows: Tensor | None) -> Tensor:
    """Zeros for an index that names no row."""
    if rows is None:
        return matrix
    if matrix.shape[0] == 0:
        return matrix.new_zeros((*rows.shape, matrix.shape[1]))
    nearest = rows.clamp(0, matrix.shape[0] - 1)
    return torch.where((nearest == rows).unsqueeze(-1), matrix[nearest], 0)


def _add_rows(values: Tensor, rows: Tensor, count: int) -> Tensor:
    """The derivative of `_take_rows`. That of an embedding sums in a fixed order, but on the CPU in its own type."""
    rows = torch.where((rows >= 0) & (rows < count), rows, count).long()
    wide = values if values.is_cuda or values.itemsize >= 4 else values.float()
    sums: Tensor = torch.ops.aten.embedding_dense_backward(wide, rows, count + 1, count, False)
    return sums[:count].to(values.dtype)


def _round_up(values: Tensor, multiple: int) -> Tensor:
    return (values + multiple - 1) // multiple * multiple


def _group_of_each_row(call: dict[str, Any], rows: int) -> Tensor:
    """Or the number of groups, for a row that has none."""
    multiple, count = call["group_multiple"], call["b"].shape[0]
    row = torch.arange(rows, device=call["b"].device)
    if call["labels"] is None:
        return torch.searchsorted(_round_up(valid_ends(FRAMEWORK, call["offsets"], rows), multiple), row, right=True)
    labels = call["labels"][row // multiple * multiple]
    return torch.where((labels >= 0) & (labels < count), labels, count).long()


def _inherited(call: dict[str, Any]) -> dict[str, Any]:
    """The options that hold for the products of the backward pass too."""
    return {name: call[name] for name in ("alpha", "math") if name in call}


def _like(operand: Tensor, product: Callable[[Tensor, Tensor], Tensor], left: Tensor, right: Tensor) -> Tensor:
    """product(left, right) in the layout of the operand whose gradient it is, which saves autograd a copy."""
    return product(right.mT, left.mT).mT if operand.stride(-1) != 1 else product(left, right)


def _of_shared_rows(call: dict[str, Any], dy: Tensor, wanted: set[str]) -> dict[str, Tensor]:
    a, b, gather, scatter = call["a"], call["b"], call["gather"], call["scatter"]
    rows, options = (a if gather is None else gather).shape[0], _inherited(call)
    gradients = {}
    if "a" in wanted:
        groups = {name: call[name] for name in ("offsets", "labels", "group_multiple", "expected_rows")}
        dx = a.new_zeros((rows, a.shape[1]))
        grouped_matmul(beside(b, dy), b.mT, gather=scatter, out=dx, **options, **groups)
        gradients["a"] = dx if gather is None else _add_rows(dx, gather, a.shape[0])
    if "c" in wanted:
        has_group = _group_of_each_row(call, rows) < b.shape[0]
        dc = torch.where(has_group.unsqueeze(-1), _take_rows(dy, scatter), 0) * call.get("beta", 0)
        gradients["c"] = dc.sum_to_size(call["c"].shape)
    if "b" in wanted:
        ends, multiple = call["offsets"], call["group_multiple"]
        if ends is None:  # Labels come in any order, but a group along K is one run.
            labels, order = _group_of_each_row(call, rows).sort(stable=True)
            ends, multiple = torch.searchsorted(labels, torch.arange(b.shape[0], device=b.device), right=True), 1
            gather, scatter = (order if each is None else each[order] for each in (gather, scatter))

        def product(left: Tensor, right: Tensor) -> Any:
            return grouped_matmul(left, right, ends, group_multiple=multiple, out_dtype=b.dtype, **options)

        gradients["b"] = _like(b, product, _take_rows(a, gather).mT, beside(a, _take_rows(dy, scatter)))
    return gradients


def _of_counts(call: dict[str, Any], dy: Tensor, wanted: set[str]) -> dict[str, Tensor]:
    a, b, options = call["a"], call["b"], _inherited(call)
    counts = _round_up(call["counts"].clamp(0, a.shape[1]), call["group_multiple"])
    has_group = (torch.arange(a.shape[1], device=a.device) < counts.unsqueeze(-1)).unsqueeze(-1)
    dy, gradients = torch.where(has_group, dy, 0), {}
    if "a" in wanted:
        gradients["a"] = torch.zeros_like(a, memory_format=torch.contiguous_format)
        hint = call["expected_rows"]
        grouped_matmul(beside(b, dy), b.mT, counts=counts, expected_rows=hint, out=gradients["a"], **options)
    if "b" in wanted:

        def product(left: Tensor, right: Tensor) -> Any:
            return matmul(left, right, out_dtype=b.dtype, **options)

        gradients["b"] = _like(b, product, torch.where(has_group, a, 0).mT, beside(a, dy)).sum_to_size(b.shape)
    if "c" in wanted:
        gradients["c"] = (dy * call.get("beta", 0)).sum_to_size(call["c"].shape)
    return gradients


def _of_depth(call: dict[str, Any], dy: Tensor, wanted: set[str]) -> dict[str, Tensor]:
    def by_rows(left: Tensor, right: Tensor, dtype: torch.dtype) -> Tensor:
        result = left.new_zeros((left.shape[0], right.shape[-1]), dtype=dtype)
        options = {"group_multiple": call["group_multiple"], **_inherited(call)}
        grouped_matmul(left, beside(left, right), call["offsets"], out=result, **options)
        return result

    a, b, gradients = call["a"], call["b"], {}
    if "a" in wanted:
        gradients["a"] = by_rows(b, dy.mT, a.dtype).mT
    if "b" in wanted:
        gradients["b"] = by_rows(a.mT, dy, b.dtype)
    if "c" in wanted:
        gradients["c"] = (dy * call.get("beta", 0)).sum_to_size(call["c"].shape)
    return gradients


def _product_derivative(call: dict[str, Any], dy: Tensor, wanted: set[str]) -> dict[str, Tensor]:
    if call["epilogue"] or not all(isinstance(call[name], Tensor) and not call[name].is_complex() for name in "ab"):
        raise NotImplementedError(
            f"grouped_matmul has a derivative only for real tensors without an epilogue; {NO_DERIVATIVE_REMEDY}"
        )
    if call["counts"] is not None:
        return _of_counts(call, dy, wanted)
    return (_of_depth if call["b"].dim() == 2 else _of_shared_rows)(call, dy, wanted)


def _combine_derivative(call: dict[str, Any], dy: Tensor, wanted: set[str]) -> dict[str, Tensor]:
    values, weights, rows = call["values"], call["weights"], call["rows"]
    dy, gradients = dy.float().unsqueeze(1), {}
    if "values" in wanted:
        shares = (weights.unsqueeze(-1) * dy).to(values.dtype).flatten(0, 1)
        gradients["values"] = shares if rows is None else _add_rows(shares, rows.flatten(), values.shape[0])
    if "weights" in wanted:
        chosen = torch.unflatten(values, 0, weights.shape) if rows is None else _take_rows(values, rows)
        gradients["weights"] = (chosen * dy).sum(-1).to(weights.dtype)
    return gradients


def _fake_product(function: Callable[..., Any], arguments: Mapping[str, Any], like: Tensor) -> Any:
    return fake_results(function, arguments, like, has_groups=True)


def _fake_combination(function: Callable[..., Any], arguments: Mapping[str, Any], like: Tensor) -> Tensor:
    values, dtype = arguments["values"], arguments["out_dtype"]
    dtype = values.dtype if dtype is None else torch_dtype(type_name(dtype))
    return like.new_empty((arguments["weights"].shape[0], values.shape[-1]), dtype=dtype)


_product_operator = Operator("grouped_matmul", _groups.grouped_matmul, _product_derivative, _fake_product)
combine_operator = Operator("combine", _groups.combine, _combine_derivative, _fake_combination)

_DEFAULTS = {"labels": None, "counts": None, "group_multiple": 1, "expected_rows": 0, "gather": None, "scatter": None}


def dispatch_product(arguments: dict[str, Any]) -> Any:
    is_list = isinstance(arguments["a"], list) or isinstance(arguments["b"], list)
    return (matmul_operator if is_list else _product_operator).dispatch(arguments)


def grouped_matmul(
    a: Any,
    b: Any,
    offsets: Tensor | None = None,
    epilogue: Epilogue | None = None,
    inputs: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """`stiletto.grouped_matmul`, also where a dispatch mode or a subclass of Tensor has to see the call."""
    if offsets is None and (isinstance(a, list) or isinstance(b, list)):
        return matmul(a, b, epilogue, inputs, **options)
    return _product_operator(a=a, b=b, offsets=offsets, epilogue=epilogue, inputs=inputs, **{**_DEFAULTS, **options})


def combine(
    values: Tensor, weights: Tensor, rows: Tensor | None = None, *, out: Tensor | None = None, out_dtype: Any = None
) -> Tensor:
    """`stiletto.combine`, likewise."""
    result: Tensor = combine_operator(values=values, weights=weights, rows=rows, out=out, out_dtype=out_dtype)
    return result
