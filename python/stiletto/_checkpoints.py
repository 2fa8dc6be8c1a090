from __future__ import annotations

import functools
import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from . import _core
from ._packed import Packed
from ._quantization import Quantized
from ._types import Array, Shape

# From a buffer, which is None without elements, and its type and shape. Gives None for a type that it lacks.
_Wrap = Callable[[Any, str, Shape], Array]


def _as_numpy(buffer: Any, dtype: str, shape: Shape) -> Array:
    import numpy as np

    from ._frameworks.numpy import numpy_dtype

    native = numpy_dtype(dtype)
    return None if native is None else np.ndarray(shape, native, buffer)


def _as_torch(device: Any, buffer: Any, dtype: str, shape: Shape) -> Array:
    import torch

    from ._frameworks.torch import torch_dtype

    if (native := torch.bool if dtype == "b1" else torch_dtype(dtype)) is None:
        return None
    if buffer is None:
        return torch.empty(shape, dtype=native, device=device)
    return torch.frombuffer(buffer, dtype=native).view(shape).to(device)


class Checkpoint(Mapping[str, Any]):
    """A model's tensors by name, each read when it is asked for. `load_checkpoint` makes one.

    Attributes:
        config: The contents of config.json; empty if there is none.
    """

    def __init__(self, reader: _core.Checkpoint, wrap: _Wrap) -> None:
        self._reader, self._wrap = reader, wrap
        self._names = dict.fromkeys(reader.names())
        self.config: dict[str, Any] = json.loads(reader.config())

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        block, *parts = self._reader.read(name)
        data, scales, zero_points, tensor_scale = (part and self._array(name, *part) for part in parts)
        if scales is None:
            return data
        return Quantized(data, scales, block, zero_points=zero_points, tensor_scale=tensor_scale)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"Checkpoint({len(self)} tensors)"

    def _array(self, name: str, memory: _core.Bytes, dtype: str, shape: Shape) -> Array:
        buffer = memory if math.prod(shape) else None
        bits = 8 if dtype == "b1" else _core.bits_of(dtype)
        if bits >= 8 and (array := self._wrap(buffer, dtype, shape)) is not None:
            return array
        if not shape or shape[-1] * bits % 8:
            raise RuntimeError(f"{name!r} has rows of {dtype} that are not whole bytes; widen it with stiletto convert")
        return Packed(self._wrap(buffer, "u8", (*shape[:-1], shape[-1] * bits // 8)), dtype)


def load_checkpoint(
    path: str | os.PathLike[str], framework: Literal["numpy", "torch"] = "numpy", device: Any = "cpu"
) -> Checkpoint:
    """Opens a model in safetensors files: a plain one, or one in block FP8 or compressed-tensors FP8.

    A quantized weight is a `Quantized` with float32 scales, in its stored shape [out, in]: a layer is `matmul(x, w.T)`.
    On the CPU, arrays are views of the mapped files. Writing to one never changes its file.

    Args:
        path: The model's folder, its index of shards, or one safetensors file.
        framework: Whose arrays to give.
        device: For PyTorch, where to put them. Each look-up makes a copy there.

    Raises:
        ValueError: A file or a tensor is missing, damaged or misshapen.
        RuntimeError: The model is quantized in a way that Stiletto cannot read.
    """
    wrap: _Wrap
    if framework == "torch":
        import torch

        wrap = functools.partial(_as_torch, torch.device(device))
    elif framework != "numpy":
        raise ValueError(f"load_checkpoint: framework is {framework!r}; give 'numpy' or 'torch'")
    elif str(device) != "cpu":
        raise ValueError(f"load_checkpoint: device is {device!r}, but NumPy has only 'cpu'; pass framework='torch'")
    else:
        wrap = _as_numpy
    return Checkpoint(_core.open_checkpoint(os.fsencode(path)), wrap)
