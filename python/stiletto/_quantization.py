"""`quantize`: from a scheme to the arrays that hold its result."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, overload

from . import _core
from ._frameworks import device_of, framework_of
from ._frameworks.base import Allocator, Framework
from ._group_blocks import spread_over_blocks, take_columns
from ._quantized import Quantized, assemble_quantized, blocks_in, checked_block
from ._types import Array, Block, DType, Shape, stored_as, swapped, type_name


class _Scheme(NamedTuple):
    code_type: str
    block: Block
    scale_type: str
    zero_points: bool
    tensor_scale: bool


def _named(scheme: DType) -> _Scheme:
    is_ours = isinstance(scheme, str) and not scheme.startswith(("float", "int", "uint"))
    return _Scheme(*_core.parse_scheme(scheme if is_ours else type_name(scheme)))


def _changed(
    scheme: _Scheme,
    block: Sequence[int | None] | None,
    scale_type: DType | None,
    zero_points: bool | None,
    tensor_scale: bool | None,
) -> _Scheme:
    return _Scheme(
        scheme.code_type,
        scheme.block if block is None else checked_block(block),
        scheme.scale_type if scale_type is None else type_name(scale_type),
        scheme.zero_points if zero_points is None else bool(zero_points),
        scheme.tensor_scale if tensor_scale is None else bool(tensor_scale),
    )


@functools.lru_cache(maxsize=1024)
def _allocator(
    framework: Framework,
    device: int,
    shape: Shape,
    scheme: DType,
    block: Block | None,
    scale_type: DType | None,
    zero_points: bool | None,
    tensor_scale: bool | None,
) -> Callable[[], Quantized]:
    if len(shape) < 2:
        raise ValueError(f"quantize: x has shape {tuple(shape)}; pass a matrix, or a batch of them")
    shape = tuple(shape)
    chosen = _changed(_named(scheme), block, scale_type, zero_points, tensor_scale)
    blocks = (*shape[:-2], *blocks_in(shape, chosen.block))

    def absent() -> None:
        return None

    def for_each_block(dtype: str) -> Allocator:
        return framework.allocator(dtype, blocks, _core.scale_strides(blocks, chosen.block, dtype), device)

    data = framework.allocator(chosen.code_type, shape, None, device)
    scales = for_each_block(chosen.scale_type)
    zeros = for_each_block(chosen.code_type) if chosen.zero_points else absent
    factor = framework.allocator("f32", (*shape[:-2], 1, 1), None, device) if chosen.tensor_scale else absent
    return lambda: assemble_quantized(data(), scales(), chosen.block, zeros(), factor())


def _check_out(
    out: object,
    scheme: DType | None,
    block: Sequence[int | None] | None,
    scale_type: DType | None,
    zero_points: bool | None,
    tensor_scale: bool | None,
) -> None:
    """That it has what the caller asked for besides."""
    if not isinstance(out, Quantized):
        raise TypeError(f"quantize: out holds a {type(out).__name__}; pass a Quantized")
    found = _Scheme(
        type_name(out.data.dtype),
        out.block,
        stored_as(type_name(out.scales.dtype)),
        out.zero_points is not None,
        out.tensor_scale is not None,
    )
    asked = _changed(found if scheme is None else _named(scheme), block, scale_type, zero_points, tensor_scale)
    if asked._replace(scale_type=stored_as(asked.scale_type)) != found:
        raise ValueError(f"quantize: the arguments ask for {asked}, but out has {found}; pass out alone")


def quantize_groups(
    plainly: Callable[..., Any],
    framework: Framework,
    x: Array,
    scheme: DType | None,
    block: Sequence[int | None] | None,
    offsets: Array,
    **options: Any,
) -> Quantized:
    """Spreads the groups until each starts on a block, quantizes that `plainly`, and closes the gaps in the codes."""
    if options.get("with_transpose") or options.get("out") is not None:
        raise TypeError("quantize: offsets goes with neither with_transpose nor out; leave them out")
    if len(x.shape) != 2 or len(getattr(offsets, "shape", ())) != 1 or offsets.shape[0] == 0:
        raise ValueError("quantize: with offsets, x must be a matrix, and offsets an array of one integer or more")
    width = (_named("e4m3" if scheme is None else scheme).block if block is None else checked_block(block))[1]
    if width is None:
        whole: Quantized = plainly(x, scheme, block, **options)
        return whole
    sources, places = spread_over_blocks(framework, offsets, x.shape[1], width)
    spread = plainly(take_columns(x, sources), scheme, block, **options)
    codes = take_columns(spread.data, places)
    return assemble_quantized(codes, spread.scales, spread.block, spread.zero_points, spread.tensor_scale)


@overload
def quantize(
    x: Array,
    scheme: DType | None = ...,
    block: Sequence[int | None] | None = ...,
    *,
    scale_type: DType | None = ...,
    power_of_two: bool = ...,
    zero_points: bool | None = ...,
    tensor_scale: bool | None = ...,
    with_transpose: Literal[False] = ...,
    out: Quantized | None = ...,
    given: str = ...,
    offsets: Array | None = ...,
) -> Quantized: ...
@overload
def quantize(
    x: Array,
    scheme: DType | None = ...,
    block: Sequence[int | None] | None = ...,
    *,
    scale_type: DType | None = ...,
    power_of_two: bool = ...,
    zero_points: bool | None = ...,
    tensor_scale: bool | None = ...,
    with_transpose: Literal[True],
    out: tuple[Quantized, Quantized] | None = ...,
    given: str = ...,
) -> tuple[Quantized, Quantized]: ...
def quantize(
    x: Array,
    scheme: DType | None = None,
    block: Sequence[int | None] | None = None,
    *,
    scale_type: DType | None = None,
    power_of_two: bool = False,
    zero_points: bool | None = None,
    tensor_scale: bool | None = None,
    with_transpose: bool = False,
    out: Quantized | tuple[Quantized, Quantized] | None = None,
    given: str = "nothing",
    offsets: Array | None = None,
) -> Quantized | tuple[Quantized, Quantized]:
    """Quantizes each matrix of `x`, to the same bits on every device. Scales lie as `matmul` reads them fastest.

    Args:
        x: Floats of shape [..., rows, columns].
        scheme: The type of the codes, by default "e4m3", or one of "mxfp8", "mxfp6", "mxfp4" and "nvfp4", which also
            set the defaults of the next arguments.
        block: The (rows, columns) that share a scale, with None for a whole axis. By default the whole matrix.
        scale_type: "f32" (the default), "f16", "bf16", "ue8m0", "ue4m3" or "e4m3".
        power_of_two: Rounds each scale up to one.
        zero_points: For integers: lets the codes span each block's own range. The default for unsigned ones.
        tensor_scale: Adds a float32 factor for each matrix, which brings its scales into their range.
        with_transpose: Also gives `quantize(x.mT, ...)`, whose blocks run the other way, from the same read of `x`.
        out: A Quantized to write into, or a pair with `with_transpose`. Its types and block are the scheme.
        given: "tensor_scale" or "all_but_codes": those parts of `out` are read instead of computed.
        offsets: The ends of groups of columns, at each of which the blocks start anew. The result serves only as `a`,
            or transposed as `b`, in `grouped_matmul` with these offsets.
    """
    if offsets is not None:
        return quantize_groups(
            quantize, framework_of(x, "x"), x, scheme, block, offsets, scale_type=scale_type, power_of_two=power_of_two,
            zero_points=zero_points, tensor_scale=tensor_scale, with_transpose=with_transpose, out=out, given=given,
        )  # fmt: skip
    if out is None:
        if given != "nothing":
            raise TypeError(
                f"quantize: given is {given!r}, but out is missing; pass a Quantized that holds those parts"
            )
        framework = framework_of(x, "x")
        device, shape = device_of(x, framework), x.shape
        if block is not None and type(block) is not tuple:
            block = checked_block(block)
        choices = ("e4m3" if scheme is None else scheme, block, scale_type, zero_points, tensor_scale)
        first = _allocator(framework, device, shape, *choices)()
        second = _allocator(framework, device, swapped(shape), *choices)() if with_transpose else None
    else:
        results = out if isinstance(out, tuple) else (out,)
        if len(results) != 1 + with_transpose:
            raise TypeError(f"quantize: out holds {len(results)} results; give two with with_transpose, or else one")
        for result in results:
            _check_out(result, scheme, block, scale_type, zero_points, tensor_scale)
        first, second = results[0], results[-1] if with_transpose else None
    _core.quantize(x, first, second, out is None, power_of_two, given)
    return first if second is None else (first, second)
