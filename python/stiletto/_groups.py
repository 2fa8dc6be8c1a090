"""The calls of a mixture of experts. With PyTorch's tensors they hand over to stiletto.torch where they must."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from . import _core
from ._conversion import empty_like
from ._frameworks import framework_of
from ._frameworks.base import NeedsGradient
from ._operations import Epilogue, multiply
from ._types import Array, DType, stored_as, type_name


def _is_being_compiled() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.compiler.is_dynamo_compiling())


def split_groups(
    offsets: Array | None = None,
    labels: Array | None = None,
    counts: Array | None = None,
    group_multiple: int = 1,
    expected_rows: int = 0,
    gather: Array | None = None,
    scatter: Array | None = None,
    scatter_rows: int | None = None,
    **options: Any,
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The keywords of `grouped_matmul` as what bindings/groups.cpp reads, and those that `matmul` has too."""
    if (offsets is None) + (labels is None) + (counts is None) != 2:
        raise TypeError("grouped_matmul: give exactly one of offsets, labels and counts, or else lists as a and b")
    if scatter is None:
        if scatter_rows is not None:
            raise TypeError("grouped_matmul: scatter_rows is given, but scatter is not; leave it out")
    elif scatter_rows is None and (out := options.get("out")) is not None:
        first = out[0] if type(out) is tuple and out else out
        scatter_rows = next(iter(getattr(first, "shape", ())), None)
    table = (
        ("offsets", offsets) if offsets is not None else ("counts", counts) if labels is None else ("labels", labels)
    )
    return (*table, group_multiple, expected_rows, gather, scatter, scatter_rows), options


def grouped_matmul(
    a: Array,
    b: Array,
    offsets: Array | None = None,
    epilogue: Epilogue | None = None,
    inputs: Mapping[str, Any] | list[Mapping[str, Any]] | None = None,
    *,
    labels: Array | None = None,
    counts: Array | None = None,
    group_multiple: int = 1,
    expected_rows: int = 0,
    gather: Array | None = None,
    scatter: Array | None = None,
    scatter_rows: int | None = None,
    **options: Any,
) -> Any:
    """Many products of different sizes in one launch. The sizes stay on the device, so a CUDA graph may hold the call.

        a          b          groups          result     group g is
        [M, K]     [E, K, N]  offsets [E]     [M, N]     the rows from offsets[g - 1], or 0, up to offsets[g]
        [M, K]     [E, K, N]  labels [M]      [M, N]     each run of `group_multiple` rows whose first has the label g
        [E, M, K]  [E, K, N]  counts [E]      [E, M, N]  the first counts[g] rows of entry g
        [M, K]     [K, N]     offsets [E]     [E, M, N]  the sum from offsets[g - 1], or 0, up to offsets[g]
        a list     a list                     a list     an unrelated product

    Rows of no group are not written, so in a new result they are undefined. An input of shape [E, 1, N] or [E, 1, 1]
    differs from group to group. With PyTorch's tensors, and without an epilogue and scales, the call has a derivative.

    Args:
        offsets, labels, counts: Vectors of int32 or int64. No content of theirs causes an access out of bounds.
        group_multiple: Ends are rounded up to a multiple of it, so that padding belongs to the group before it.
        expected_rows: Those of a typical group, which helps to choose a plan.
        gather: Row i of the product reads row gather[i] of `a`, or zeros if there is none. Its length is M.
        scatter: Row i of the product goes to row scatter[i] of the result, or nowhere. No two may go to the same.
        scatter_rows: The rows of the result. By default those of `out`, or else M.
        options: Any other argument of `matmul`, such as `out` or `out_dtype`.
    """
    groups = offsets, labels, counts, group_multiple, expected_rows, gather, scatter, scatter_rows
    is_list = type(a) is list or type(b) is list
    if is_list and any(given is not None for given in (*groups[:3], *groups[5:])):
        raise TypeError("grouped_matmul: each entry of a list is a whole product; leave out the arrays of indices")
    if not _is_being_compiled():
        table = None if is_list else split_groups(*groups, out=options.get("out"))[0]
        try:
            return multiply("grouped_matmul", a, b, {"epilogue": epilogue, "inputs": inputs, **options}, groups=table)
        except NeedsGradient:
            pass
    from .torch._groups import dispatch_product

    names = "offsets", "labels", "counts", "group_multiple", "expected_rows", "gather", "scatter", "scatter_rows"
    named = {} if is_list else dict(zip(names, groups, strict=True))
    return dispatch_product({"a": a, "b": b, "epilogue": epilogue, "inputs": inputs, **named, **options})


def combine(
    values: Array,
    weights: Array,
    rows: Array | None = None,
    *,
    out: Array | None = None,
    out_dtype: DType | None = None,
) -> Array:
    """Adds up the experts' results for each token, in float32 and in a fixed order:

        result[t] = sum over j of weights[t, j] * values[rows[t, j]]

    An index that names no row adds nothing. Without `rows`, a token's values follow each other. The result has the type
    of `values` by default. With PyTorch's tensors the call has a derivative.
    """
    if not _is_being_compiled():
        try:
            return _combine(values, weights, rows, out, out_dtype)
        except NeedsGradient:
            pass
    from .torch._groups import combine_operator

    return combine_operator.dispatch(
        {"values": values, "weights": weights, "rows": rows, "out": out, "out_dtype": out_dtype}
    )


def _combine(values: Array, weights: Array, rows: Array | None, out: Array | None, out_dtype: DType | None) -> Array:
    result = out
    if out is None:
        framework_of(values, "values")
        framework_of(weights, "weights")
        dtype = type_name(values.dtype if out_dtype is None else out_dtype)
        result = empty_like(values, "values", dtype, (*weights.shape[:1], *values.shape[-1:]))
    elif out_dtype is not None and stored_as(type_name(out_dtype)) != type_name(getattr(out, "dtype", out_dtype)):
        raise TypeError(f"combine: out_dtype is {out_dtype}, but out has type {out.dtype}; leave one of them out")
    _core.combine(values, weights, rows, result, out is None)
    return result
