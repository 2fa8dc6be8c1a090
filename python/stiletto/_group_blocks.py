"""Scale blocks that start anew with each group of columns. It is all work on the device, in the arrays' framework."""

from __future__ import annotations

from ._conversion import convert
from ._frameworks.base import Framework
from ._packed import Packed
from ._types import Array


def blocks_in_groups(columns: int, width: int, groups: int) -> int:
    """The most that any such groups can need."""
    return (columns + groups * (width - 1)) // width


def valid_ends(framework: Framework, offsets: Array, length: int) -> Array:
    """As a GEMM reads them: each is at least the one before it, and at most the length."""
    functions, group = framework.functions, framework.indices(offsets.shape[0], offsets)
    earlier = functions.where(group[:, None] >= group, offsets, 0)
    return functions.clip(functions.amax(earlier, 1), 0, length)


def spread_over_blocks(framework: Framework, offsets: Array, columns: int, width: int) -> tuple[Array, Array]:
    """For a matrix whose groups each start on a block: which column each of its own is, and where each column went.

    A group's last column fills its last block, which changes none of that block's extremes.
    """
    functions, groups = framework.functions, offsets.shape[0]
    ends = valid_ends(framework, offsets, columns)
    starts = functions.concatenate([ends[:1] * 0, ends[:-1]])
    spread_ends = functions.cumsum((ends - starts + width - 1) // width * width, 0)
    shifts = functions.concatenate([spread_ends[:1] * 0, spread_ends[:-1]]) - starts

    def group_of(bounds: Array, index: Array) -> Array:
        """What follows the last group counts as part of it."""
        return functions.clip(functions.searchsorted(bounds, index, side="right"), 0, groups - 1)

    count = blocks_in_groups(columns, width, groups) * width
    column, place = framework.indices(columns, offsets), framework.indices(count, offsets)
    group = group_of(spread_ends, place)
    sources = functions.minimum(place - shifts[group], ends[group] - 1)
    places = column + shifts[group_of(ends, column)]
    return functions.clip(sources, 0, None), functions.clip(places, 0, count - 1)


def take_columns(matrix: Array, columns: Array) -> Array:
    if isinstance(matrix, Packed):
        return convert(take_columns(convert(matrix, "f32"), columns), matrix.dtype, saturate=False)
    if matrix.shape[1] == 0 and columns.shape[0] > 0:  # Empty groups still have scales, those of a column of zeros.
        matrix = matrix.sum(1)[:, None]
    return matrix[:, columns]
