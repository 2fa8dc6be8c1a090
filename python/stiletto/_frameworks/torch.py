from __future__ import annotations

import functools

import torch

from .. import _core
from .._types import Array, Shape, framework_name
from .base import HOST, Allocator, Framework, NeedsGradient, View, whole_byte_type


def torch_dtype(name: str) -> torch.dtype | None:
    """None if PyTorch lacks the type. Its dtypes of under 8 bits cannot hold every shape, so they do not count."""
    return getattr(torch, framework_name(name), None) if _core.bits_of(name) >= 8 else None


def _check_has_plain_memory(tensor: torch.Tensor, label: str) -> None:
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError(f"{label} is a sparse or nested tensor; pass a dense one")
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(
            f"{label} is a {type(tensor).__name__}, which has no memory of its own; pass a plain tensor, or use "
            "stiletto.torch, whose operators can be traced"
        )
    if not (tensor.is_cpu or (tensor.is_cuda and torch.version.hip is None)):
        raise ValueError(f"{label} is on the device {tensor.device}; move it to the CPU or to an NVIDIA GPU")


class PyTorch(Framework):
    """Most tensors never get to `view`: bindings/exchange.cpp reads them itself, where PyTorch lets it."""

    name = "PyTorch"
    functions = torch

    def view(self, array: Array, label: str, writes: bool) -> View:
        _check_has_plain_memory(array, label)
        if array.requires_grad and torch.is_grad_enabled():
            raise NeedsGradient(
                f"{label} requires grad, and this call records no gradient; use stiletto.torch, or else "
                "torch.no_grad() or .detach()"
            )
        if array.is_neg() or array.is_conj():
            if writes:
                raise ValueError(f"{label} is a lazily negated or conjugated view; pass a plain tensor")
            array = array.resolve_neg()
        # A tensor that is mapped from a file starts wherever that file has it.
        if not writes and array.data_ptr() % (array.itemsize // 2 if array.is_complex() else array.itemsize):
            array = array.clone()
        dtype = whole_byte_type(array, label, writes)
        # Autograd must learn that a tensor which it may have saved has changed.
        changed = functools.partial(torch.autograd.graph.increment_version, array) if writes else None
        place = array.data_ptr(), dtype, tuple(array.shape), array.stride(), array.get_device()
        return View(*place, array, changed, array.is_conj())

    def device(self, array: Array) -> int:
        index: int = array.get_device()
        return index

    def indices(self, count: int, like: Array) -> Array:
        return torch.arange(count, device=like.device)

    def stream(self, device: int) -> int:
        stream: int = torch.cuda.current_stream(device).cuda_stream
        return stream

    def native_allocator(self, dtype: str, shape: Shape, strides: Shape, device: int) -> Allocator | None:
        if (native := torch_dtype(dtype)) is None:
            return None
        place = torch.device("cpu") if device == HOST else torch.device("cuda", device)
        general = functools.partial(torch.empty_strided, shape, strides, dtype=native, device=place)
        # What code from torch.compile allocates with: it skips the dispatcher, which saves over a microsecond. DLPack's
        # allocator is no substitute, because record_stream ignores the tensors that come from it.
        guards = getattr(torch._C._dynamo, "guards", None)
        if (direct := getattr(guards, f"_empty_strided_{place.type}", None)) is None:
            return general
        if device == HOST or torch.cuda.device_count() == 1:
            return functools.partial(direct, shape, strides, native)
        current_device = torch._C._cuda_getDevice
        return lambda: direct(shape, strides, native) if current_device() == device else general()


FRAMEWORK = PyTorch()

_core.use_exchange_api(
    FRAMEWORK,
    (torch.Tensor, torch.nn.Parameter),
    getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
    torch.is_grad_enabled,
    torch._C._increment_version,
)
