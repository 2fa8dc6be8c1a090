from __future__ import annotations

import functools
import json
import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

from . import _core
from ._packed import Packed, assemble_packed
from ._quantized import Quantized
from ._types import Array, Shape, swapped, type_name

# From a buffer, which is None without elements, and its type, shape and strides. Gives None for a type that it lacks.
_Wrap = Callable[[Any, str, Shape, Shape], Array]

_PARTS = ("data", "scales", "zero_points", "tensor_scale", "order")


def _as_numpy(buffer: Any, dtype: str, shape: Shape, strides: Shape) -> Array:
    import numpy as np

    from ._frameworks.numpy import numpy_dtype

    if (native := numpy_dtype(dtype)) is None:
        return None
    if buffer is None:
        return np.empty(shape, native)
    return np.ndarray(shape, native, buffer, strides=[stride * np.dtype(native).itemsize for stride in strides])


def _as_torch(device: Any, buffer: Any, dtype: str, shape: Shape, strides: Shape) -> Array:
    import torch

    from ._frameworks.torch import torch_dtype

    if (native := torch.bool if dtype == "b1" else torch_dtype(dtype)) is None:
        return None
    if buffer is None:
        return torch.empty(shape, dtype=native, device=device)
    return torch.frombuffer(buffer, dtype=native).to(device).as_strided(shape, strides)


def _array(wrap: _Wrap, name: str, memory: _core.Bytes, dtype: str, shape: Shape, strides: Shape) -> Array:
    buffer = memory if math.prod(shape) else None
    bits = 8 if dtype == "b1" else _core.bits_of(dtype)
    if bits >= 8 and (array := wrap(buffer, dtype, shape, strides)) is not None:
        return array
    if is_transposed := len(shape) > 1 and strides[-1] != 1:
        shape, strides = swapped(shape), swapped(strides)
    if not shape or (buffer is not None and any(stride * bits % 8 for stride in strides[:-1])):
        raise RuntimeError(f"{name!r} has rows of {dtype} that are not whole bytes; widen it with stiletto convert")
    rows = wrap(
        buffer, "u8", (*shape[:-1], -(-shape[-1] * bits // 8)), (*(stride * bits // 8 for stride in strides[:-1]), 1)
    )
    return assemble_packed(rows, dtype, shape[-1], is_transposed)


def _interval(part: slice | None, axis: str) -> tuple[int, int | None]:
    if part is None:
        return 0, None
    if not isinstance(part, slice) or part.step not in (None, 1):
        raise TypeError(f"{axis} is {part!r}; give a slice without a step, such as slice(0, 1024)")
    return operator.index(part.start or 0), None if part.stop is None else operator.index(part.stop)


def _parts_of(tensor: Any) -> dict[str, Any]:
    if not isinstance(tensor, Quantized):
        return {"data": tensor}
    return {name: part for name in _PARTS if (part := getattr(tensor, name)) is not None}


def _bytes_of(part: Any) -> Any:
    """Those of a Packed may go on beyond its values."""
    return part.data[..., : -(-part.length * _core.bits_of(part.dtype) // 8)] if isinstance(part, Packed) else part


def _describe(tensor: Any) -> str:
    """All that a destination must have in common with what is read into it."""
    text = ", ".join(
        f"{name} {type_name(part.dtype)}{list(part.shape)} in a {type(_bytes_of(part)).__module__.split('.')[0]} array"
        + " by columns" * (isinstance(part, Packed) and part.is_transposed)
        for name, part in _parts_of(tensor).items()
    )
    return f"{text}, blocks of {tensor.block}" if isinstance(tensor, Quantized) else text


def _overwrite(name: str, tensor: Any, out: Any) -> None:
    if not hasattr(out, "shape"):
        raise TypeError(f"out is of class {type(out).__name__}; pass what an earlier read gave")
    if _describe(tensor) != _describe(out):
        raise ValueError(f"{name!r} has {_describe(tensor)}; but out has {_describe(out)}; read it without out")
    targets = [_bytes_of(part) for part in _parts_of(out).values()]
    if any(hasattr(target, "flags") and not target.flags.writeable for target in targets):
        raise ValueError(f"out is read-only; pass what an earlier read of {name!r} gave")
    for target, part in zip(targets, _parts_of(tensor).values(), strict=True):
        (target.detach() if hasattr(target, "detach") else target)[...] = _bytes_of(part)


class Checkpoint(Mapping[str, Any]):
    """A model's tensors by name, each read when it is asked for. `load_checkpoint` makes one.

    Attributes:
        config: The contents of config.json; empty if there is none.
    """

    def __init__(self, reader: _core.Checkpoint, wrap: _Wrap, wrap_on_host: _Wrap) -> None:
        self._reader, self._wrap, self._wrap_on_host = reader, wrap, wrap_on_host
        self._names = dict.fromkeys(reader.names())
        self.config: dict[str, Any] = json.loads(reader.config())

    def __getitem__(self, name: str) -> Any:
        return self.read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"Checkpoint({len(self)} tensors)"

    def shape_of(self, name: str) -> Shape:
        """Without reading the tensor."""
        return self._reader.shape_of(self._known(name))

    def read(
        self,
        name: str,
        *,
        rows: slice | None = None,
        columns: slice | None = None,
        entries: slice | None = None,
        out: Any = None,
    ) -> Any:
        """A tensor, or a shard of it, which may cut scale blocks anywhere.

        Args:
            rows: Of the second axis from the end, or of a vector.
            columns: Of the last axis.
            entries: Of the first axis of a tensor that is stored with three.
            out: What an earlier read of the same form gave. Its contents are replaced, in the order of the current
                stream, and its addresses stay, so a captured graph sees the new weights.
        """
        return self._read([name], False, rows, columns, entries, out)

    def stack(
        self,
        names: Iterable[str],
        *,
        rows: slice | None = None,
        columns: slice | None = None,
        entries: slice | None = None,
        out: Any = None,
    ) -> Any:
        """Tensors of one shape and format, such as experts, along a new first axis. The rest is as in `read`."""
        if isinstance(names, str):
            raise TypeError(f"names is the string {names!r}; give a list of names")
        return self._read(list(names), True, rows, columns, entries, out)

    def _known(self, name: str) -> str:
        if name not in self:
            raise KeyError(name)
        return name

    def _read(
        self, names: list[str], stacks: bool, rows: slice | None, columns: slice | None, entries: slice | None, out: Any
    ) -> Any:
        shard = _interval(rows, "rows"), _interval(columns, "columns"), _interval(entries, "entries")
        block, *parts = self._reader.read([self._known(name) for name in names], stacks, *shard)
        wrap = self._wrap if out is None else self._wrap_on_host
        tensor, scales, *others = (part and _array(wrap, names[0], *part) for part in parts)
        if scales is not None:
            zero_points, tensor_scale, order = others
            tensor = Quantized(tensor, scales, block, zero_points=zero_points, tensor_scale=tensor_scale, order=order)
        if out is None:
            return tensor
        _overwrite(names[0], tensor, out)
        return out


def load_checkpoint(
    path: str | os.PathLike[str], framework: Literal["numpy", "torch"] = "numpy", device: Any = "cpu"
) -> Checkpoint:
    """Opens a model in safetensors files: a plain one, or one in FP8, GPTQ, AWQ, compressed-tensors, MXFP4 or NVFP4.

    A quantized weight is a `Quantized` of shape [out, in], under the name that it had before it was quantized: a layer
    is `matmul(x, w.T)`. On the CPU, arrays that need no repacking are views of the mapped files. Writing to one never
    changes its file.

    Args:
        path: The model's folder, its index of shards, or one safetensors file.
        framework: Whose arrays to give.
        device: For PyTorch, where to put them. Each look-up makes a copy there.

    Raises:
        ValueError: A file or a tensor is missing, damaged or misshapen.
        RuntimeError: The model is quantized in a way that Stiletto cannot read.
    """
    wrap: _Wrap
    wrap_on_host: _Wrap
    if framework == "torch":
        import torch

        wrap, wrap_on_host = functools.partial(_as_torch, torch.device(device)), functools.partial(_as_torch, "cpu")
    elif framework != "numpy":
        raise ValueError(f"load_checkpoint: framework is {framework!r}; give 'numpy' or 'torch'")
    elif str(device) != "cpu":
        raise ValueError(f"load_checkpoint: device is {device!r}, but NumPy has only 'cpu'; pass framework='torch'")
    else:
        wrap = wrap_on_host = _as_numpy
    return Checkpoint(_core.open_checkpoint(os.fsencode(path)), wrap, wrap_on_host)
