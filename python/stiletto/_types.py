"""Stiletto's data types, and what the frameworks call them."""

from __future__ import annotations

import functools
import numbers
from typing import Any, TypeAlias

from . import _core

Array: TypeAlias = Any  # Naming the frameworks' classes would import them.
DType: TypeAlias = Any  # A name such as "bf16", or a framework's dtype.
Shape: TypeAlias = tuple[int, ...]
Block: TypeAlias = tuple[int | None, int | None]  # None stands for a whole axis.

# NumPy, ml_dtypes, PyTorch, CuPy and JAX spell these alike, if they have them. Where types share a name, as tf32 does
# that of f32, it stands for the first.
_THEIRS = _core.numpy_names()
_OURS = {theirs: ours for ours, theirs in reversed(_THEIRS.items())}


def stored_as(name: str) -> str:
    """The type that an array appears to have when it holds values of this one."""
    return _OURS.get(framework_name(name), name)


def framework_name(name: str) -> str:
    """What a framework would call the type, or "" if none has it."""
    return _THEIRS.get(name, "")


@functools.lru_cache(maxsize=256, typed=True)
def type_name(dtype: DType) -> str:
    """The one spelling that the package uses within: "e4m3" for "FE4M3", "float8_e4m3fn" or torch.float8_e4m3fn."""
    if isinstance(dtype, str):
        return _OURS.get(dtype) or _core.type_name(dtype)
    spelled = getattr(dtype, "__name__", None) or getattr(dtype, "name", None) or str(dtype)
    spelled = spelled.removeprefix("torch.").removesuffix("_x2")
    if spelled not in _OURS:
        raise TypeError(f"Stiletto has no type for {dtype!r}; use one such as float32, bfloat16 or float8_e4m3fn")
    return _OURS[spelled]


def is_real_number(value: object) -> bool:
    """Also the scalars of NumPy and ml_dtypes, but no array, not even one of a single element."""
    if any(base.__name__ == "generic" and base.__module__ == "numpy" for base in type(value).__mro__):
        return str(getattr(value, "dtype", "")).startswith(("bool", "int", "uint", "float", "bfloat"))
    return isinstance(value, numbers.Real)


def is_complex_number(value: object) -> bool:
    return isinstance(value, numbers.Complex)


def row_major_strides(shape: Shape) -> Shape:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)


def swapped(values: Shape) -> Shape:
    """The shape or the strides of a transpose."""
    return (*values[:-2], values[-1], values[-2])


def transposed(array: Array) -> Array:
    """With the last two axes swapped."""
    return array.mT if hasattr(type(array), "mT") else array.swapaxes(-1, -2)
