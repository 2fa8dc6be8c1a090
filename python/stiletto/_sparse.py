from __future__ import annotations

from typing import final

from . import _core
from ._conversion import empty_like
from ._frameworks import device_of, framework_of
from ._types import Array, DType, Shape, row_major_strides, stored_as, swapped, transposed, type_name


def part_shapes(dtype: str, shape: Shape) -> tuple[Shape, Shape]:
    """Those of the values and of the positions. Half of each run is kept, and a word has the positions of 8 runs."""
    run = 2 if dtype == "tf32" else 4
    runs = -(-shape[-1] // run)
    return (*shape[:-1], runs * run // 2), (*shape[:-1], -(-runs // 8))


@final
class Sparse:
    """A matrix, or a batch of them, that `compress` has halved. `matmul` takes it as `a`, and its `.T` as `b`.

    Attributes:
        values: Those that are kept of each row.
        positions: Where they belong, as uint32. docs/sparse.md describes both.
        length: The number of columns, zeros included.
        dtype: The name of the values' type, which is "tf32" for float32 that is 1:2 sparse.
    """

    # bindings/exchange.cpp reads these. The parts of a transpose are transposed too.
    __slots__ = ("values", "positions", "length", "dtype", "is_transposed")

    def __init__(self, values: Array, positions: Array, length: int, dtype: DType | None = None) -> None:
        self.dtype = _type_of_matrix("values", values, dtype)
        given = tuple(values.shape), tuple(getattr(positions, "shape", ()))
        needed = part_shapes(self.dtype, (*given[0][:-1], length))
        if given != needed or type_name(positions.dtype) != "u32":
            raise ValueError(
                f"Sparse: values and positions have the shapes {given}, but {length} columns need {needed}, with "
                "positions in uint32; pass the parts that compress gave"
            )
        self.values, self.positions, self.length, self.is_transposed = values, positions, length, False

    @property
    def shape(self) -> Shape:
        *batch, rows, columns = self.values.shape
        return (*batch, self.length, columns) if self.is_transposed else (*batch, rows, self.length)

    @property
    def mT(self) -> Sparse:
        """The same memory with the last two axes swapped."""
        parts = transposed(self.values), transposed(self.positions)
        return assemble_sparse(*parts, self.length, self.dtype, not self.is_transposed)

    T = mT

    def decompress(self) -> Array:
        """The matrix with its zeros. It waits for the GPU."""
        if self.is_transposed:
            return transposed(self.mT.decompress())
        result = empty_like(self.values, "values", self.dtype, self.shape)
        _core.decompress(self.values, self.positions, result, self.dtype)
        return result

    def __repr__(self) -> str:
        return f"Sparse({self.dtype}, shape={self.shape})"


def assemble_sparse(values: Array, positions: Array, length: int, dtype: str, is_transposed: bool) -> Sparse:
    """Without the checks, for parts that are known to fit."""
    result = object.__new__(Sparse)
    result.values, result.positions, result.length = values, positions, length
    result.dtype, result.is_transposed = dtype, is_transposed
    return result


def _type_of_matrix(name: str, x: Array, dtype: DType | None) -> str:
    framework_of(x, name)
    if len(x.shape) < 2:
        raise ValueError(f"{name} has shape {tuple(x.shape)}; pass a matrix, or a batch of them")
    own = type_name(x.dtype)
    if dtype is not None and stored_as(type_name(dtype)) != stored_as(own):
        raise TypeError(f"dtype is {dtype}, but {name} has type {own}; convert it first")
    return own if dtype is None else type_name(dtype)


def prune(x: Array, dtype: DType | None = None) -> Array:
    """A copy that keeps the two largest magnitudes of every four along a row, and the earlier of equal ones.

    With `dtype="tf32"` it keeps one of every two float32, as their tensor cores need. It waits for the GPU.
    """
    dtype = _type_of_matrix("x", x, dtype)
    result = empty_like(x, "x", dtype)
    _core.prune(x, result, dtype)
    return result


def compress(x: Array, dtype: DType | None = None) -> Sparse:
    """The values that are not zero, and their positions, for the sparse tensor cores. It waits for the GPU.

    Raises:
        ValueError: `x` is denser than `prune` would leave it for that `dtype`. The message says where.
    """
    dtype = _type_of_matrix("x", x, dtype)
    framework = framework_of(x, "x")

    def allocate(name: str, shape: Shape, by_rows: bool) -> Array:
        """With lines that start on 16 bytes."""
        lines = shape if by_rows else swapped(shape)
        multiple = max(128 // _core.bits_of(name), 1)
        strides = row_major_strides((*lines[:-1], -(-lines[-1] // multiple) * multiple))
        return framework.allocator(name, shape, strides if by_rows else swapped(strides), device_of(x, framework))()

    kept, words = part_shapes(dtype, tuple(x.shape))
    values, positions = allocate(dtype, kept, by_rows=True), allocate("u32", words, by_rows=False)
    _core.compress(x, values, positions, dtype)
    return assemble_sparse(values, positions, x.shape[-1], dtype, False)
