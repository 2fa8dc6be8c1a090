from __future__ import annotations

from . import _core
from ._types import Array, DType, Shape, transposed, type_name


class Packed:
    """Values of a type that their framework lacks, in an array of bytes. It serves wherever an array does.

    The values along `axis`, which is -1 or -2, lie side by side from the lowest bit of each byte. `data` is a uint8
    array that is contiguous along that axis. `length` counts the values along it; by default they fill the bytes.
    """

    __slots__ = ("data", "dtype", "length", "axis")

    def __init__(self, data: Array, dtype: DType, length: int | None = None, axis: int = -1) -> None:
        if type_name(getattr(data, "dtype", type(data))) != "u8":
            raise TypeError(f"Packed: data has type {data.dtype}; view it as uint8")
        if axis not in (-1, -2) or len(data.shape) < -axis:
            raise ValueError(f"Packed: axis is {axis}; give -1 or -2, and data that has such an axis")
        self.data = data
        self.dtype = type_name(dtype)
        self.axis = axis
        room: int = data.shape[axis] * 8 // _core.bits_of(self.dtype)
        self.length = room if length is None else length
        if not 0 <= self.length <= room:
            raise ValueError(f"Packed: length is {length}, but data has room for {room} values of {self.dtype}")

    @property
    def shape(self) -> Shape:
        """Counts values, not bytes."""
        shape = list(self.data.shape)
        shape[self.axis] = self.length
        return tuple(shape)

    @property
    def mT(self) -> Packed:
        """The same memory with the last two axes swapped."""
        return Packed(transposed(self.data), self.dtype, self.length, -3 - self.axis)

    T = mT

    def __repr__(self) -> str:
        return f"Packed({self.dtype}, shape={self.shape})"
