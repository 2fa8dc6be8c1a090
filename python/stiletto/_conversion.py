from __future__ import annotations

import functools
import math

from . import _core
from ._frameworks import device_of, framework_of
from ._frameworks.base import Allocator, Framework
from ._types import Array, DType, Shape, stored_as, type_name


@functools.lru_cache(maxsize=1024)
def _allocator(framework: Framework, dtype: str, shape: Shape, device: int) -> Allocator:
    return framework.allocator(dtype, tuple(shape), None, device)


def empty_like(array: Array, label: str, dtype: str, shape: Shape | None = None) -> Array:
    """Row-major, of the array's framework and device, and by default of its shape."""
    framework = framework_of(array, label)
    return _allocator(framework, dtype, array.shape if shape is None else shape, device_of(array, framework))()


def convert(
    x: Array,
    dtype: DType | None = None,
    rounding: str | None = None,
    saturate: bool | None = None,
    *,
    out: Array | None = None,
    seed: int = 0,
    conjugate: bool = False,
    min: float = -math.inf,
    max: float = math.inf,
) -> Array:
    """Rounds each element of `x` once, to the same bits on every device.

    Args:
        dtype: A name such as "bf16" or "e4m3", or a framework's dtype. By default that of `out`.
        rounding: "nearest_even" (the default, except into "ue8m0", where it is "toward_positive"), "toward_zero",
            "toward_positive", "toward_negative", "half_ulp_truncate", "half_ulp_in_place" or "stochastic".
        saturate: Whether a value out of range becomes the nearest finite one; otherwise floats overflow and integers
            wrap. By default integers and floats of up to 8 bits saturate.
        out: An array of the same shape, which receives the result and is returned.
        seed: With an element's index, decides its stochastic rounding.
        conjugate, min, max: Act on the exact value, in this order, before it is rounded.
    """
    if dtype is None and out is None:
        raise TypeError('convert: dtype is missing; give a type such as "bf16", or an array as out')
    name = None if dtype is None else type_name(dtype)
    result = empty_like(x, "x", name or "") if out is None else out
    if name is not None and out is not None:
        framework_of(out, "out")
        if stored_as(type_name(out.dtype)) != stored_as(name):
            raise TypeError(f"convert: dtype is {name}, but out has type {out.dtype}; leave one of them out")
    _core.convert(x, result, out is None, name, rounding, saturate, seed, conjugate, min, max)
    return result
