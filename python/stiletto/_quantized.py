from __future__ import annotations

import math
import operator
from collections.abc import Sequence

from . import _core
from ._conversion import empty_like
from ._group_blocks import blocks_in_groups
from ._sparse import Sparse
from ._types import Array, Block, DType, Shape, transposed, type_name


def checked_block(block: Sequence[int | None]) -> Block:
    try:
        rows, columns = (None if side in (None, -1) else operator.index(side) for side in block)
    except (TypeError, ValueError):
        raise TypeError(f"block is {block!r}; give (rows, columns), with None for a whole axis") from None
    if not all(side is None or 0 < side < 2**63 for side in (rows, columns)):
        raise ValueError(f"block is {block!r}; each side must be positive, or None for a whole axis")
    return rows, columns


def blocks_in(shape: Shape, block: Block) -> Shape:
    return tuple(1 if side is None else -(-length // side) for length, side in zip(shape[-2:], block, strict=True))


def _as_matrix(values: Array, shape: Shape) -> Array:
    """Gives a number or a vector the two axes of `shape`, if that is a single row or column of the same size."""
    if values is not None and len(values.shape) < 2 and 1 in shape and math.prod(values.shape) == math.prod(shape):
        return values.reshape(shape)
    return values


class Quantized:
    """A matrix, or a batch of them, as narrow codes with a scale for each block. `matmul` takes it as `a` or `b`.

        value = (code - zero point) * scale * tensor scale

    Attributes:
        data: The codes, of shape [..., rows, columns]. They may be a `Sparse`.
        scales: One for each block, counting partial blocks at the edges. They may have any float type and strides.
        block: The (rows, columns) that share a scale, with None for a whole axis. It can be left out if there is one
            scale for the whole matrix, or if the scales have shape [..., rows, 1] or [..., 1, columns].
        zero_points: Integers of any type in the shape of the scales, or None.
        tensor_scale: One float32 for each matrix, of shape [..., 1, 1], or None.
        order: Where each stored column belongs, as int32 of shape [columns] or [1, columns], or each stored row, as
            [rows, 1]; or None. Blocks count the stored ones. In a product, it must run along the axis that is summed.

    With `groups`, the scales along the columns are those that `quantize` gives for `offsets` of that length.
    """

    # bindings/exchange.cpp reads and sets these.
    __slots__ = ("data", "scales", "block", "zero_points", "tensor_scale", "order")

    def __init__(
        self,
        data: Array,
        scales: Array,
        block: Sequence[int | None] | None = None,
        *,
        zero_points: Array | None = None,
        tensor_scale: Array | None = None,
        order: Array | None = None,
        groups: int = 1,
    ) -> None:
        parts = {
            "data": data,
            "scales": scales,
            "zero_points": zero_points,
            "tensor_scale": tensor_scale,
            "order": order,
        }
        for name, part in parts.items():
            if not hasattr(part, "shape") and (part is not None or name in ("data", "scales")):
                raise TypeError(f"Quantized: {name} is of class {type(part).__name__}; pass an array")
        if len(data.shape) < 2:
            raise ValueError(f"Quantized: data has shape {tuple(data.shape)}; pass a matrix, or a batch of them")
        self.block = self._implied_block(data.shape, scales.shape) if block is None else checked_block(block)
        blocks = blocks_in(data.shape, self.block)
        if groups != 1 and self.block[1] is not None:
            blocks = blocks[0], blocks_in_groups(data.shape[-1], self.block[1], groups)
        self.data = data
        self.scales = _as_matrix(scales, blocks)
        self.zero_points = _as_matrix(zero_points, blocks)
        self.tensor_scale = _as_matrix(tensor_scale, (1, 1))
        self.order = _as_matrix(order, (1, data.shape[-1]))
        if order is not None and tuple(self.order.shape[-2:]) not in ((1, data.shape[-1]), (data.shape[-2], 1)):
            raise ValueError(
                f"Quantized: order has shape {tuple(order.shape)}, but data has shape {tuple(data.shape)}; pass a "
                "place for each column, as [columns], or for each row, as [rows, 1]"
            )
        if tuple(self.scales.shape[-2:]) != blocks:
            raise ValueError(
                f"Quantized: scales has shape {tuple(scales.shape)}, but data of shape {tuple(data.shape)} has "
                f"{blocks} blocks of {self.block}; pass one scale for each block, or change the block"
            )

    @staticmethod
    def _implied_block(data: Shape, scales: Shape) -> Block:
        for block in ((None, None), (1, None), (None, 1)):
            if math.prod(scales) == 1 or tuple(scales[-2:]) == blocks_in(data, block):
                return block
        raise ValueError(f"Quantized: scales of shape {tuple(scales)} imply no block; give one, such as block=(1, 128)")

    @property
    def shape(self) -> Shape:
        return tuple(self.data.shape)

    @property
    def T(self) -> Quantized:
        """The same memory with the last two axes swapped. JAX, which has no views, copies."""
        zero_points = None if self.zero_points is None else transposed(self.zero_points)
        order = None if self.order is None else transposed(self.order)
        return assemble_quantized(
            transposed(self.data), transposed(self.scales), self.block[::-1], zero_points, self.tensor_scale, order
        )

    mT = T

    def dequantize(self, dtype: DType | None = None, *, out: Array | None = None) -> Array:
        """The values, each computed in float32 and rounded once: to `dtype`, by default float32, or into `out`."""
        if dtype is not None and out is not None:
            raise TypeError("dequantize: both dtype and out are given; leave one of them out")
        name = type_name("f32" if dtype is None else dtype)
        source = self
        if isinstance(self.data, Sparse):
            parts = self.scales, self.block, self.zero_points, self.tensor_scale, self.order
            source = assemble_quantized(self.data.decompress(), *parts)
        result = empty_like(source.data, "data", name) if out is None else out
        _core.dequantize(source, result, out is None, name if out is None else None)
        return result

    def __repr__(self) -> str:
        return f"Quantized({type_name(self.data.dtype)}, shape={self.shape}, block={self.block})"


def assemble_quantized(
    data: Array, scales: Array, block: Block, zero_points: Array = None, tensor_scale: Array = None, order: Array = None
) -> Quantized:
    """Without the checks, for parts that are known to fit."""
    result = object.__new__(Quantized)
    result.data, result.scales, result.block = data, scales, block
    result.zero_points, result.tensor_scale, result.order = zero_points, tensor_scale, order
    return result
