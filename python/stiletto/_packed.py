from __future__ import annotations

from . import _core
from ._types import Array, DType, Shape, swapped, type_name


class Packed:
    """Values of a type that their framework lacks, in an array of bytes. It serves wherever an array does.

    `data` is a uint8 array whose last axis is contiguous. The values of each row lie side by side there, from the
    lowest bit of each byte. `length` counts them; by default they fill the bytes.
    """

    __slots__ = ("data", "dtype", "length", "is_transposed")

    def __init__(self, data: Array, dtype: DType, length: int | None = None) -> None:
        if not str(getattr(data, "dtype", "")).endswith("uint8") or not data.shape:
            raise TypeError("Packed: data must be an array of uint8 with at least one axis; view it as one")
        self.data = data
        self.dtype = type_name(dtype)
        room: int = data.shape[-1] * 8 // _core.bits_of(self.dtype)
        self.length = room if length is None else length
        self.is_transposed = False
        if not 0 <= self.length <= room:
            raise ValueError(f"Packed: length is {length}, but data has room for {room} values of {self.dtype}")

    @property
    def shape(self) -> Shape:
        """Counts values, not bytes."""
        shape = (*self.data.shape[:-1], self.length)
        return swapped(shape) if self.is_transposed else shape

    @property
    def mT(self) -> Packed:
        """With the last two axes swapped. It has the same `data`, whose rows are now its columns."""
        return assemble_packed(self.data, self.dtype, self.length, not self.is_transposed and len(self.data.shape) > 1)

    T = mT

    def __repr__(self) -> str:
        return f"Packed({self.dtype}, shape={self.shape})"


def assemble_packed(data: Array, dtype: str, length: int, is_transposed: bool) -> Packed:
    """Without the checks, which torch.compile cannot trace, for parts that are known to fit."""
    result = object.__new__(Packed)
    result.data, result.dtype, result.length, result.is_transposed = data, dtype, length, is_transposed
    return result
