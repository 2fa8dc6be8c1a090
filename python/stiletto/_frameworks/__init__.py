"""One adapter for each framework. An adapter is imported, and imports its framework, when its first array arrives."""

from __future__ import annotations

import importlib

from .._packed import Packed
from .._types import Array
from .base import Framework, View, view_of_packed

# The adapter for each class that arrays derive from, by its package and name.
_ADAPTERS = {
    ("numpy", "ndarray"): "numpy",
    ("torch", "Tensor"): "torch",
    ("cupy", "ndarray"): "cupy",
    ("jax", "Array"): "jax",
    ("jax", "Tracer"): "jax",
    ("jaxlib", "ArrayImpl"): "jax",
    ("stiletto", "Placeholder"): "placeholder",
}
_frameworks: dict[type, Framework] = {}


def framework_of(array: Array, label: str) -> Framework:
    kind = type(array)
    if kind in _frameworks:
        return _frameworks[kind]
    if isinstance(array, Packed):
        return framework_of(array.data, label)
    for base in kind.__mro__:
        if adapter := _ADAPTERS.get((base.__module__.partition(".")[0], base.__name__)):
            framework: Framework = importlib.import_module(f"{__name__}.{adapter}").FRAMEWORK
            return _frameworks.setdefault(kind, framework)
    raise TypeError(f"{label} is of class {kind.__name__}; pass an array of NumPy, PyTorch, CuPy or JAX")


def device_of(array: Array, framework: Framework) -> int:
    return framework.device(array.data if isinstance(array, Packed) else array)


def view_of(array: Array, label: str, writes: bool) -> tuple[Framework, View]:
    framework = framework_of(array, label)
    if isinstance(array, Packed):
        return framework, view_of_packed(array, framework.view(array.data, label, writes), label)
    return framework, framework.view(array, label, writes)
