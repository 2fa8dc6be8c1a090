from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp

from .. import _core
from .._types import Array, Shape, row_major_strides
from .base import HOST, Allocator, Framework, View, whole_byte_type
from .numpy import numpy_dtype


def _strides_of(array: Array) -> Shape:
    layout = getattr(getattr(array, "format", None), "layout", None)
    order = range(array.ndim) if layout is None else layout.major_to_minor
    strides = dict(zip(order, row_major_strides(tuple(array.shape[axis] for axis in order)), strict=True))
    return tuple(strides[axis] for axis in range(array.ndim))


@functools.cache
def _zeros_on(device: int) -> Any:
    """Compiled, because only what a computation returns is certain to share its buffer with no other array."""
    if device == HOST:
        place = jax.local_devices(backend="cpu")[0]
    else:
        place = next(gpu for gpu in jax.local_devices(backend="gpu") if gpu.local_hardware_id == device)
    # The second is the older name.
    on_one = getattr(jax.sharding, "make_single_device_sharding", None) or jax.sharding.SingleDeviceSharding
    return jax.jit(jnp.zeros, static_argnums=(0, 1), out_shardings=on_one(place))


class Jax(Framework):
    """JAX has no current stream, and may reuse a buffer as soon as its own work on it is done. So calls wait."""

    name = "JAX"
    functions = jnp
    waits = True

    def view(self, array: Array, label: str, writes: bool) -> View:
        device = self.device(array, label)
        if writes and label:
            raise TypeError(f"{label} is a JAX array, which cannot be changed; use the result of the call instead")
        dtype = whole_byte_type(array, label, writes)
        array.block_until_ready()
        return View(array.unsafe_buffer_pointer(), dtype, array.shape, _strides_of(array), device)

    def device(self, array: Array, label: str = "an argument") -> int:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(f"{label} is being traced; call Stiletto outside of jax.jit, jax.grad and jax.vmap")
        place, *others = array.devices()
        if others:
            raise ValueError(f"{label} is spread over {len(others) + 1} devices; pass one shard")
        kind, index = array.__dlpack_device__()
        if kind not in (1, 2):  # The CPU and CUDA.
            raise ValueError(f"{label} is on {place}; move it to the CPU or to the memory of an NVIDIA GPU")
        return HOST if kind == 1 else int(index)

    def clear(self, array: Array) -> None:
        """It holds zeros already."""

    def native_allocator(self, dtype: str, shape: Shape, strides: Shape, device: int) -> Allocator | None:
        if _core.bits_of(dtype) < 8 or dtype in ("cf16", "cbf16") or (native := numpy_dtype(dtype)) is None:
            return None

        def allocate() -> Array:
            if jax.dtypes.canonicalize_dtype(native) != native:
                raise TypeError(f"JAX makes arrays of {dtype} only with jax_enable_x64; set that, or use another type")
            with jax.ensure_compile_time_eval():
                return _zeros_on(device)(shape, native)

        return allocate


FRAMEWORK = Jax()
