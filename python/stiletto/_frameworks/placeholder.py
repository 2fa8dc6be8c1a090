"""Arrays without memory. A call on them computes nothing, and gives placeholders that describe its results."""

from __future__ import annotations

import functools

from .._types import Array, DType, Shape, row_major_strides, swapped, type_name
from .base import HOST, Allocator, Framework, View


class Placeholder:
    """The shapes, strides and types of a call's results never depend on the strides of its arguments."""

    def __init__(self, shape: Shape, dtype: DType, strides: Shape | None = None) -> None:
        self.shape = tuple(shape)
        self.dtype = type_name(dtype)
        self.strides = row_major_strides(self.shape) if strides is None else tuple(strides)  # In elements.

    @property
    def mT(self) -> Placeholder:
        return Placeholder(swapped(self.shape), self.dtype, swapped(self.strides))

    def __repr__(self) -> str:
        return f"Placeholder({self.shape}, {self.dtype!r}, {self.strides})"


class Placeholders(Framework):
    name = "placeholders"
    computes = False

    def view(self, array: Array, label: str, writes: bool) -> View:
        return View(0, "u8" if array.dtype == "b1" and not writes else array.dtype, array.shape, array.strides, HOST)

    def device(self, array: Array) -> int:
        return HOST

    def native_allocator(self, dtype: str, shape: Shape, strides: Shape, device: int) -> Allocator:
        return functools.partial(Placeholder, shape, dtype, strides)


FRAMEWORK = Placeholders()
