from __future__ import annotations

import importlib
from typing import Any

from .. import _core
from .._types import Array, Shape
from .base import Allocator, Framework, View, element_strides, span, whole_byte_type
from .numpy import numpy_dtype

cupy: Any = importlib.import_module("cupy")  # It has no type annotations.


def _has_type(dtype: str) -> bool:
    if dtype == "bf16":
        return int(cupy.__version__.partition(".")[0]) >= 14
    return dtype in "f64 f32 tf32 f16 s8 s16 s32 s64 u8 u16 u32 u64 cf32 ctf32 cf64".split()


class CuPy(Framework):
    name = "CuPy"
    functions = cupy

    def view(self, array: Array, label: str, writes: bool) -> View:
        dtype = whole_byte_type(array, label, writes)
        strides = element_strides(array.strides, array.shape, _core.bits_of(dtype), label)
        return View(array.data.ptr, dtype, array.shape, strides, array.device.id)

    def device(self, array: Array) -> int:
        index: int = array.device.id
        return index

    def stream(self, device: int) -> int:
        with cupy.cuda.Device(device):
            stream: int = cupy.cuda.get_current_stream().ptr
        return stream

    def native_allocator(self, dtype: str, shape: Shape, strides: Shape, device: int) -> Allocator | None:
        if not _has_type(dtype) or (native := numpy_dtype(dtype)) is None:
            return None
        size = span(shape, strides) * native.itemsize
        byte_strides = tuple(stride * native.itemsize for stride in strides)

        def allocate() -> Array:
            with cupy.cuda.Device(device):
                if size == 0:
                    return cupy.empty(shape, native)
                return cupy.ndarray(shape, native, memptr=cupy.cuda.alloc(size), strides=byte_strides)

        return allocate

    def workspace_allocator(self, size: int, device: int) -> Allocator:
        from_pool = super().workspace_allocator(size, device)

        # CuPy's pool knows nothing of graphs, and would hand out again what a captured kernel still uses.
        def allocate() -> Array:
            with cupy.cuda.Device(device):
                stream = cupy.cuda.get_current_stream()
                return None if stream.ptr != 0 and stream.is_capturing() else from_pool()

        return allocate


FRAMEWORK = CuPy()
