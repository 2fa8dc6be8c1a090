"""The results of a call on fake tensors, whose sizes may be symbols.

The library describes results only for sizes that are numbers. So it is asked for the sizes at hand, and again with each
symbol made huge. An axis that follows a symbol, as ceil(symbol / block), stays symbolic. A symbol that acts in any
other way is fixed at its value, and PyTorch compiles again when it changes.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, TypeAlias

import torch
from torch import SymInt, Tensor

from .. import Packed, Quantized, Sparse, _core
from .._frameworks.base import line_bytes
from .._frameworks.placeholder import Placeholder
from .._frameworks.torch import torch_dtype
from .._packed import assemble_packed
from .._quantized import assemble_quantized, blocks_in
from .._sparse import assemble_sparse, part_shapes
from .._types import Block, Shape, swapped

Size: TypeAlias = Any  # An int or a SymInt.
Role: TypeAlias = Literal["batch", "row", "column", "depth"]

_HUGE = 2**30
_UNKNOWN = 2**10  # Stands for a size that depends on data.

_ROLES: dict[str, tuple[Role, Role]] = {
    "a": ("row", "depth"),
    "b": ("depth", "column"),
    "gate": ("depth", "column"),
    "up": ("depth", "column"),
}


def _hint(size: Size) -> int:
    """The size at hand, without a guard on it."""
    hint = size.node.hint if isinstance(size, SymInt) else size
    return _UNKNOWN if hint is None else int(hint)


def _axes(name: str, array: Any) -> list[tuple[Role, Size]]:
    roles: tuple[Role, ...] = _ROLES.get(name, ("row", "column"))
    if name in ("offsets", "counts"):
        return [("batch", size) for size in array.shape]
    if len(array.shape) == 1:
        # A vector of integers names a table's row for each row.
        is_index = isinstance(array, Tensor) and not array.is_floating_point()
        roles = ("depth" if "depth" in roles else "row" if is_index else "column",)
    batch: list[Role] = ["batch"] * (len(array.shape) - 2)
    return list(zip([*batch, *roles], array.shape, strict=False))


def _all_axes(arguments: Mapping[str, Any]) -> Iterator[list[tuple[Role, Size]]]:
    for name, value in [*arguments.items(), *(("", each) for each in (arguments.get("inputs") or {}).values())]:
        if isinstance(value, Tensor | Packed | Quantized | Sparse):
            yield _axes(name, value)
        elif name == "scatter_rows" and value is not None:
            yield [("row", value)]


def _sparse_placeholder(shape: Shape, like: Sparse) -> Sparse:
    shape = swapped(shape) if like.is_transposed else shape
    kept, words = part_shapes(like.dtype, shape)
    sparse = assemble_sparse(Placeholder(kept, like.dtype), Placeholder(words, "u32"), shape[-1], like.dtype, False)
    return sparse.mT if like.is_transposed else sparse


def _placeholder(name: str, value: Any, enlarged: tuple[Role, int] | None) -> Any:
    """The argument without memory. The axes that have this role and size are made huge."""
    if isinstance(value, Mapping):
        return {key: _placeholder("", each, enlarged) for key, each in value.items()}
    if name == "scatter_rows" and value is not None:
        return _HUGE if ("row", _hint(value)) == enlarged else _hint(value)
    if name == "size" and value is not None:
        return tuple(map(_hint, value)) if isinstance(value, tuple | list) else _hint(value)
    if isinstance(value, SymInt | torch.SymFloat):
        return 1
    if isinstance(value, Tensor | Packed | Sparse):
        sizes = [(role, _hint(size)) for role, size in _axes(name, value)]
        shape = tuple(_HUGE if axis == enlarged else axis[1] for axis in sizes)
        return _sparse_placeholder(shape, value) if isinstance(value, Sparse) else Placeholder(shape, value.dtype)
    if not isinstance(value, Quantized):
        return value
    data = _placeholder(name, value.data, enlarged)

    def beside(part: Any, matrix: Shape) -> Placeholder | None:
        return None if part is None else Placeholder((*map(_hint, part.shape[:-2]), *matrix), part.dtype)

    # Along K, groups may have more blocks than the shape implies.
    axes = zip(_axes(name, value)[-2:], value.scales.shape[-2:], blocks_in(data.shape, value.block), strict=True)
    blocks = tuple(_hint(given) if role == "depth" else implied for (role, _), given, implied in axes)
    scales, zero_points = beside(value.scales, blocks), beside(value.zero_points, blocks)
    order = None if value.order is None else beside(value.order, tuple(map(_hint, value.order.shape[-2:])))
    return assemble_quantized(data, scales, value.block, zero_points, beside(value.tensor_scale, (1, 1)), order)


def _each(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def _follow(shapes: list[list[Size]], now: Any, then: Any, symbol: SymInt) -> bool:
    """Puts `symbol` into the axes that differ between the two descriptions. False if one does not follow it."""
    changes = []
    for shape, small, large in zip(shapes, _each(now), _each(then), strict=True):
        for axis, (before, after) in enumerate(zip(small.shape, large.shape, strict=True)):
            if before != after:
                block = round(_HUGE / after) if after else 0
                if block == 0 or blocks_in((_hint(symbol), _HUGE), (block, block)) != (before, after):
                    return False
                changes.append((shape, axis, block))
    for shape, axis, block in changes:
        shape[axis] = (symbol + block - 1) // block
    return True


def _scale_strides(shape: list[Size], block: Block, dtype: str) -> list[Size]:
    """Lines of scales are padded. With one more than a round number in each, the padding shows its multiple."""
    round_number = 1024
    row_stride, column_stride = _core.scale_strides((round_number + 1, round_number + 1), block, dtype)
    multiple = max(row_stride, column_stride) - round_number
    lines, length = shape[-2:] if column_stride == 1 else shape[:-3:-1]
    pitch = (length + multiple - 1) // multiple * multiple
    strides = [pitch, 1] if column_stride == 1 else [1, pitch]
    for entries in shape[-3::-1]:
        strides.insert(0, pitch * lines)
        lines = lines * entries
    return strides


def _fake(like: Tensor, described: Any, shape: list[Size], block: Block | None = None) -> Any:
    """A result of this shape. `block` is set for scales and zero points."""
    if described is None:
        return None
    if isinstance(described, Quantized):
        blocks = [*shape[:-2], *blocks_in(tuple(shape), described.block)]
        return assemble_quantized(
            _fake(like, described.data, shape),
            _fake(like, described.scales, blocks, described.block),
            described.block,
            _fake(like, described.zero_points, blocks, described.block),
            _fake(like, described.tensor_scale, [*shape[:-2], 1, 1]),
        )
    dtype = torch_dtype(described.dtype)
    if dtype is None:
        is_transposed = block is not None and _core.scale_strides((2, 2), block, described.dtype)[-1] != 1
        *lines, length = swapped(tuple(shape)) if is_transposed else shape
        data = like.new_empty([*lines, line_bytes(described.dtype, int(length), block is not None)], dtype=torch.uint8)
        return assemble_packed(data, described.dtype, int(length), is_transposed)
    if block is None:
        return like.new_empty(shape, dtype=dtype)
    return like.new_empty_strided(shape, _scale_strides(shape, block, described.dtype), dtype=dtype)


def fake_results(
    function: Callable[..., Any], arguments: Mapping[str, Any], like: Tensor, has_groups: bool = False
) -> Any:
    """What `function(**arguments)` would return, or raise, as empty tensors on the device of `like`."""

    def describe(enlarged: tuple[Role, int] | None) -> Any:
        return function(**{name: _placeholder(name, value, enlarged) for name, value in arguments.items()})

    described = describe(None)
    arrays = list(_all_axes(arguments))
    batches = [[size for role, size in axes if role == "batch"] for axes in arrays]
    batch = torch.broadcast_shapes(*batches)  # type: ignore[no-untyped-call]
    if has_groups:  # Only some results have an axis for the groups, so their number is compiled in.
        int(batch[0])
        batch = ()
    shapes = [[*batch, *each.shape[len(batch) :]] for each in _each(described)]

    groups: dict[tuple[Role, int], list[Size]] = {}
    for role, size in (axis for axes in arrays for axis in axes if axis[0] in ("row", "column")):
        groups.setdefault((role, _hint(size)), []).append(size)
    for group, sizes in groups.items():
        # They grow together, so the answer holds only while they are equal. Comparing them makes that a guard.
        if all(size == sizes[0] for size in sizes) and isinstance(symbol := sizes[0], SymInt):
            try:
                follows = _follow(shapes, described, describe(group), symbol)
            except ValueError:
                follows = False
            if not follows:
                int(symbol)

    results = tuple(_fake(like, each, shape) for each, shape in zip(_each(described), shapes, strict=True))
    return results if isinstance(described, tuple) else results[0]


def _along(value: Any, axis: int) -> Any:
    """A convolution's setting for one spatial axis."""
    return value[axis % len(value)] if isinstance(value, tuple | list) else value


def _spatial_length(call: Mapping[str, Any], axis: int) -> Size:
    """Of the result of a convolution, or of a gradient of one."""
    if call.get("size") is not None:
        return _along(call["size"], axis)
    step, padding = _along(call["stride"], axis), call["padding"]
    if padding == "same":
        return call["dy"].shape[2 + axis] * step if "dy" in call else (call["x"].shape[2 + axis] - 1) // step + 1
    sides = 0 if padding == "valid" else _along(padding, axis)
    overhang = (call["w"].shape[2 + axis] - 1) * _along(call["dilation"], axis) - _along(sides, 0) - _along(sides, 1)
    if "dy" in call:
        return (call["dy"].shape[2 + axis] - 1) * step + overhang + 1
    return (call["x"].shape[2 + axis] - overhang - 1) // step + 1


def fake_convolution(function: Callable[..., Any], arguments: Mapping[str, Any], like: Tensor) -> Any:
    """`fake_results` for a convolution or a gradient of one. The batch and the spatial lengths may be symbols."""
    described = function(**{name: _placeholder(name, value, None) for name, value in arguments.items()})
    operands = [arguments[name] for name in ("dy", "x", "w") if name in arguments]
    leading = operands[0].shape[0 if "w" in arguments else 1]
    spatial = [_spatial_length(arguments, axis) for axis in range(len(operands[0].shape) - 2)]

    def fake(result: Any) -> Any:
        shape = list(result.shape)
        if shape[:1] + shape[2:] == [*map(_hint, (leading, *spatial))]:
            shape = [leading, shape[1], *spatial]
            fixed = arguments["w"].shape[:2] if "w" in arguments else arguments["x"].shape[1:2]
        else:  # A reduction, or codes.
            fixed = [length for operand in operands for length in operand.shape]
        for length in fixed:
            int(length)
        if len(shape) > 2 and arguments["channels_last"] and torch_dtype(result.dtype) is not None:
            return _fake(like, result, [shape[0], *shape[2:], shape[1]]).movedim(-1, 1)
        return _fake(like, result, shape)

    return tuple(map(fake, described)) if isinstance(described, tuple) else fake(described)
