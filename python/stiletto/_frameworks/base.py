from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from .. import _core
from .._packed import Packed, assemble_packed
from .._types import Array, Shape, row_major_strides, swapped, type_name

HOST = -1  # As a device. GPUs are numbered from 0.

Allocator: TypeAlias = Callable[[], Array]


class View(NamedTuple):
    """An array's memory. Strides count elements."""

    address: int
    dtype: str
    shape: Shape
    strides: Shape
    device: int
    owner: object = None  # Keeps the memory alive, if it is not the array's own.
    after_writing: Callable[[], object] | None = None
    is_conjugated: bool = False  # The memory holds the conjugates, and the array has a `resolve_conj`.


class NeedsGradient(RuntimeError):
    """A call that records no gradient has met a tensor that needs one."""


class Framework(ABC):
    """What a call needs of the library that its arrays belong to."""

    name: str
    functions: Any  # The module with `where`, `cumsum` and the like.
    computes = True
    waits = False  # Whether a call on a GPU must finish its work before it returns.

    @abstractmethod
    def view(self, array: Array, label: str, writes: bool) -> View:
        """`label` names the array in messages. An array that the call has allocated itself has none."""

    @abstractmethod
    def device(self, array: Array) -> int: ...

    @abstractmethod
    def native_allocator(self, dtype: str, shape: Shape, strides: Shape, device: int) -> Allocator | None:
        """None if the framework lacks the type. The strides are a wish."""

    def stream(self, device: int) -> int:
        """The caller's current stream on a GPU."""
        return 0

    def allocator(self, dtype: str, shape: Shape, strides: Shape | None, device: int) -> Allocator:
        """Makes a new array each time that it is called. Everything that can be worked out beforehand is."""
        native = self.native_allocator(dtype, shape, row_major_strides(shape) if strides is None else strides, device)
        if native is not None:
            return native
        if not shape:
            raise TypeError(
                f"{self.name} has no type {dtype}, and a Packed needs an axis; keep one, or use another type"
            )
        is_transposed = strides is not None and strides[-1] != 1
        *lines, length = swapped(shape) if is_transposed else shape
        size = line_bytes(dtype, length, strides is not None)
        if size > line_bytes(dtype, length, False):  # Nothing writes the padding, but it shows in `data`.
            allocate = self.zeros_allocator("u8", (*lines, size), device)
        else:
            allocate = self.allocator("u8", (*lines, size), None, device)
        return lambda: assemble_packed(allocate(), dtype, length, is_transposed)

    def zeros_allocator(self, dtype: str, shape: Shape, device: int) -> Allocator:
        allocate = self.allocator(dtype, shape, None, device)

        def allocate_zeros() -> Array:
            array = allocate()
            self.clear(array.data if isinstance(array, Packed) else array)
            return array

        return allocate_zeros

    def indices(self, count: int, like: Array) -> Array:
        """0, 1, 2... on the device of that array."""
        return self.functions.arange(count)

    def clear(self, array: Array) -> None:
        """Fills a new array with zeros."""
        array[...] = 0

    def workspace_allocator(self, size: int, device: int) -> Allocator:
        """One that gives None leaves the workspace to the library."""
        return self.allocator("u8", (size,), None, device)


def line_bytes(dtype: str, length: int, is_padded: bool) -> int:
    """Of a new Packed. Each line starts on an element, and on a byte or, where a GEMM asks for strides, on 16."""
    bits = _core.bits_of(dtype)
    group = math.lcm(bits, 128 if is_padded else 8)
    return -(-length * bits // group) * group // 8


def element_strides(byte_strides: Shape, shape: Shape, bits: int, label: str) -> Shape:
    if any(stride * 8 % bits and length > 1 for stride, length in zip(byte_strides, shape, strict=True)):
        raise ValueError(f"{label} has strides of {byte_strides} bytes, which cut elements of {bits} bits; copy it")
    return tuple(stride * 8 // bits for stride in byte_strides)


def view_of_packed(packed: Packed, data: View, label: str) -> View:
    """`data` is the view of its bytes."""
    if data.shape[-1] > 1 and data.strides[-1] != 1:
        raise ValueError(f"{label} is a Packed whose data is not contiguous along its last axis; copy that")
    strides = (*element_strides(data.strides[:-1], data.shape[:-1], _core.bits_of(packed.dtype), label), 1)
    strides = swapped(strides) if packed.is_transposed else strides
    return data._replace(dtype=packed.dtype, shape=packed.shape, strides=strides)


def whole_byte_type(array: Array, label: str, writes: bool) -> str:
    """For frameworks whose values of under 8 bits travel as a Packed. Their booleans can be read as they are."""
    dtype = type_name(array.dtype)
    if dtype == "b1" and not writes:
        return "u8"
    if _core.bits_of(dtype) < 8:
        raise TypeError(f"{label} has type {array.dtype}; pass its bytes, as uint8, in a stiletto.Packed")
    return dtype


def span(shape: Shape, strides: Shape) -> int:
    """The elements to allocate for strides that are not negative."""
    return 0 if 0 in shape else 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
