"""PyTorch's operators take lists of tensors and numbers. A form is a literal that says what they were taken out of.

Dynamo traces this file, so it keeps to plain Python and calls nothing of the extension module.
"""

import operator
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .. import Packed, Quantized, Sparse
from .._packed import assemble_packed
from .._quantized import assemble_quantized
from .._sparse import assemble_sparse

Form: TypeAlias = tuple[Any, ...]

# These change from call to call. Any other number is an option, and part of the form.
_VARIABLES = ("inputs", "alpha", "beta", "scatter_rows", "size")


class Flat:
    """The tensors and numbers that have been taken out so far."""

    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.numbers: list[Any] = []

    def take(self, value: Any, is_variable: bool = False) -> Form:
        if value is None or isinstance(value, (str, bool)):
            return ("constant", value)
        if isinstance(value, Tensor):
            return ("tensor", self._index_of(value))
        if isinstance(value, Quantized):
            parts = (value.data, value.scales, value.block, value.zero_points, value.tensor_scale, value.order)
            return ("quantized", *[self.take(part) for part in parts])
        if isinstance(value, Packed):
            return (
                "packed",
                *[self.take(part) for part in (value.data, value.dtype, value.length, value.is_transposed)],
            )
        if isinstance(value, Sparse):
            kept = (value.values, value.positions, value.length, value.dtype, value.is_transposed)
            return ("sparse", *[self.take(part) for part in kept])
        if isinstance(value, (tuple, list)):
            return ("tuple", *[self.take(part, is_variable) for part in value])
        if isinstance(value, Mapping):
            return (
                "dict",
                *[(name, self.take(part, is_variable or name in _VARIABLES)) for name, part in value.items()],
            )
        if isinstance(value, torch.dtype):
            return ("constant", str(value).removeprefix("torch."))
        if is_variable and isinstance(value, (int, float, complex, torch.SymInt, torch.SymFloat)):
            self.numbers.append(value)
            return ("number", len(self.numbers) - 1)
        if isinstance(value, (int, torch.SymInt, Integral)):
            return ("constant", operator.index(value))
        raise TypeError(f"a {type(value).__name__} cannot be traced; pass PyTorch's tensors and Python's numbers")

    def _index_of(self, tensor: Tensor) -> int:
        """A tensor is listed once, so that `c` is still `out` after functionalization has copied it."""
        for index, known in enumerate(self.tensors):
            if known is tensor:
                return index
        self.tensors.append(tensor)
        return len(self.tensors) - 1


def restore(form: Form, tensors: Sequence[Any], numbers: Sequence[Any] = ()) -> Any:
    kind = form[0]
    if kind == "constant":
        return form[1]
    if kind == "tensor":
        return tensors[form[1]]
    if kind == "number":
        return numbers[form[1]]
    if kind == "dict":
        return {name: restore(part, tensors, numbers) for name, part in form[1:]}
    parts = [restore(part, tensors, numbers) for part in form[1:]]
    if kind == "quantized":
        return assemble_quantized(*parts)
    if kind == "packed":
        return assemble_packed(*parts)
    if kind == "sparse":
        return assemble_sparse(*parts)
    return tuple(parts)
