from __future__ import annotations

import functools
import importlib
from typing import Any

import numpy as np

from .. import _core
from .._types import Array, Shape, framework_name, row_major_strides, type_name
from .base import HOST, Allocator, Framework, View, element_strides, span


def numpy_dtype(name: str) -> np.dtype[Any] | None:
    """None if neither NumPy nor ml_dtypes has the type."""
    spelled = framework_name(name)
    if spelled == "bool" or hasattr(np, spelled):
        return np.dtype(spelled)
    if not spelled:
        return None
    try:
        scalar_type = getattr(importlib.import_module("ml_dtypes"), spelled, None)
    except ImportError as error:
        raise RuntimeError(f"NumPy arrays of {name} need the package ml_dtypes; pip install ml_dtypes") from error
    return None if scalar_type is None else np.dtype(scalar_type)


def _view_of_six_bit_codes(array: Array, dtype: str, writes: bool) -> View:
    """Of a packed copy, because no stride of whole elements steps from one byte to the next."""
    codes = array.view(np.uint8)
    packed = np.packbits(np.unpackbits(codes.reshape(-1, 1), axis=1, count=6, bitorder="little"), bitorder="little")

    def unpack() -> None:
        bits = np.unpackbits(packed, count=codes.size * 6, bitorder="little").reshape(-1, 6)
        codes[...] = np.packbits(bits, axis=1, bitorder="little").reshape(codes.shape)

    strides = row_major_strides(array.shape)
    return View(packed.ctypes.data, dtype, array.shape, strides, HOST, packed, unpack if writes else None)


class NumPy(Framework):
    name = "NumPy"
    functions = np

    def view(self, array: Array, label: str, writes: bool) -> View:
        if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
            raise TypeError(f"{label} has a mask, which would be lost; pass its .filled() or its .data")
        if writes and not array.flags.writeable:
            raise ValueError(f"{label} is read-only; pass an array that may be written")
        if not (array.flags.aligned and array.dtype.isnative):
            if writes:
                raise ValueError(f"{label} is misaligned, or in another byte order; pass an ordinary array")
            array = array.astype(array.dtype.newbyteorder("="))
        dtype = type_name(array.dtype)
        if dtype == "b1" and not writes:
            dtype = "u8"  # The same values, and quicker to read.
        bits = _core.bits_of(dtype)
        if bits == 6:
            return _view_of_six_bit_codes(array, dtype, writes)
        # A narrower value lies in the lowest bits of a byte of its own, so its strides step over the other bits. Those
        # must end up zero.
        clear = None
        if writes and bits < 8:
            codes = array.view(np.uint8)
            clear = functools.partial(np.bitwise_and, codes, (1 << bits) - 1, out=codes)
        strides = element_strides(array.strides, array.shape, bits, label)
        return View(array.ctypes.data, dtype, array.shape, strides, HOST, array, clear)

    def device(self, array: Array) -> int:
        return HOST

    def native_allocator(self, dtype: str, shape: Shape, strides: Shape, device: int) -> Allocator | None:
        if (native := numpy_dtype(dtype)) is None:
            return None
        if strides == row_major_strides(shape) or 0 in shape:
            return functools.partial(np.empty, shape, native)
        size, byte_strides = span(shape, strides), tuple(stride * native.itemsize for stride in strides)
        return lambda: np.ndarray(shape, native, np.empty(size * native.itemsize, np.uint8).data, 0, byte_strides)


FRAMEWORK = NumPy()
