"""Linear layers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .. import Packed, Quantized, convert
from .._packed import assemble_packed
from .._quantized import assemble_quantized
from .._types import type_name
from ._functional import quantize
from ._linear import WEIGHT_BLOCK, check_bias, has_fp8_blocks, linear

_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def has_hooks(module: nn.Module) -> bool:
    """Whether calling the module does more than its class's `forward`."""
    forward = len(module._forward_pre_hooks) + len(module._forward_hooks)
    return forward + len(module._backward_pre_hooks) + len(module._backward_hooks) > 0 or "forward" in module.__dict__


def _main_grad_of(weight: Tensor) -> Tensor | None:
    if not (weight.requires_grad and torch.is_grad_enabled()):
        return None
    if getattr(weight, "main_grad", None) is None:
        raise RuntimeError(
            "the layer was made with main_grad=True, but its weight has none; "
            "set weight.main_grad = torch.zeros_like(weight, dtype=torch.float32)"
        )
    main_grad: Tensor = weight.main_grad  # type: ignore[attr-defined]
    return main_grad


class Linear(nn.Linear):
    """`torch.nn.Linear` on Stiletto, with the same parameters.

    Args:
        fp8: Runs the forward pass and both products of the backward pass in blockwise FP8.
        main_grad: Adds the weight's gradient to `weight.main_grad`, an F32 tensor that the caller attaches and zeroes,
            and leaves `weight.grad` alone.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        fp8: bool = False,
        main_grad: bool = False,
    ) -> None:
        super().__init__(in_features, out_features, bias, device, dtype)
        self.fp8, self.main_grad = fp8, main_grad

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        main_grad = _main_grad_of(weight) if self.main_grad else None
        return linear(input, weight, self.bias, fp8=self.fp8, main_grad=main_grad)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, fp8={self.fp8}, main_grad={self.main_grad}"


class TransposedLinear(nn.Module):
    """A `Linear` whose weight is [inputs, outputs], as in GPT-2. So it must not pass for a `torch.nn.Linear`."""

    def __init__(self, weight: nn.Parameter, bias: nn.Parameter | None, *, fp8: bool, main_grad: bool) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias
        self.fp8, self.main_grad = fp8, main_grad

    def forward(self, x: Tensor) -> Tensor:
        main_grad = _main_grad_of(self.weight) if self.main_grad else None
        return linear(x, self.weight.T, self.bias, fp8=self.fp8, main_grad=None if main_grad is None else main_grad.T)

    def extra_repr(self) -> str:
        return f"weight={tuple(self.weight.shape)}, fp8={self.fp8}, main_grad={self.main_grad}"


class QuantizedLinear(nn.Module):
    """A linear layer that holds only codes and scales, as the buffers `weight` and `weight_scale_inv`.

    With FP8 codes, each call quantizes its input in blocks of 1 x 128. Any others meet the input as it is, and are
    decoded within the GEMM. Gradients reach the input and the bias.

    Args:
        weight: [outputs, inputs], in any scheme. Its memory is shared. A plain tensor is quantized to blockwise FP8.
        transposed: `weight` and the buffers are [inputs, outputs], as in GPT-2.
    """

    _BUFFERS = ("weight", "weight_scale_inv", "weight_zero_point", "weight_tensor_scale", "weight_order")

    def __init__(self, weight: Quantized | Tensor, bias: Tensor | None = None, *, transposed: bool = False) -> None:
        super().__init__()
        if len(weight.shape) != 2:
            raise ValueError(f"weight has shape {tuple(weight.shape)}; pass a matrix")
        self.transposed = transposed
        self.out_features, self.in_features = weight.shape[::-1] if transposed else weight.shape
        check_bias(bias, self.out_features)
        if isinstance(weight, Tensor):
            weight = self._turned(quantize(self._turned(weight.detach()), "e4m3", WEIGHT_BLOCK))
        self._block = weight.block
        parts = {name: part for name, part in zip(self._BUFFERS, self._parts(weight), strict=True) if part is not None}
        self._names = tuple(parts)
        self._packing = {
            name: (part.dtype, part.length, part.is_transposed)
            for name, part in parts.items()
            if isinstance(part, Packed)
        }
        for name, part in parts.items():
            self.register_buffer(name, (part.data if isinstance(part, Packed) else part).detach())
        self.bias = bias if bias is None or isinstance(bias, nn.Parameter) else nn.Parameter(bias, bias.requires_grad)

    def _turned(self, matrix: Any) -> Any:
        return matrix.T if self.transposed else matrix

    def _parts(self, weight: Quantized) -> tuple[Any, ...]:
        """Laid out so that no call has to copy them, and without gaps, which moving a module would close."""
        scales, zero_points = weight.scales, weight.zero_points
        if has_fp8_blocks(self._turned(weight)) and scales.dtype in (torch.float32, torch.bfloat16, torch.float16):
            scales = scales.float().contiguous()  # As in a file. Only F32 scales are applied by the FP8 kernels.
        else:  # Those of neighbouring outputs are read together.
            scales, zero_points = (_dense(part, by_rows=self.transposed) for part in (scales, zero_points))
        data = _dense(weight.data, by_rows=not self.transposed)
        return data, scales, zero_points, weight.tensor_scale, weight.order

    def _part(self, name: str) -> Any:
        if name not in self._names:
            return None
        packing = self._packing.get(name)
        return getattr(self, name) if packing is None else assemble_packed(getattr(self, name), *packing)

    def quantized_weight(self) -> Quantized:
        """[outputs, inputs], in the buffers' memory."""
        data, scales, *others = [self._part(name) for name in self._BUFFERS]
        weight = assemble_quantized(data, scales, self._block, *others)
        return weight.T if self.transposed else weight

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.quantized_weight(), self.bias)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "QuantizedLinear":
        """`to(dtype)` and `half()` would cast codes and scales. As integers, they only change device."""
        own = [getattr(self, name) for name in self._names]

        def without_cast(tensor: Tensor) -> Tensor:
            if not any(tensor is each for each in own):
                return fn(tensor)
            bits = _as_integers(tensor)
            changed = fn(bits)  # `type(dtype)` casts integers too.
            return (changed if changed.dtype == bits.dtype else bits.to(changed.device)).view(tensor.dtype)

        super()._apply(without_cast, recurse)  # type: ignore[no-untyped-call]
        return self

    def __getstate__(self) -> dict[str, Any]:
        """PyTorch pickles FP8 tensors, but cannot unpickle them."""
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        state["_types"] = {name: getattr(self, name).dtype for name in self._names}
        state["_buffers"] = self._buffers | {name: _as_integers(getattr(self, name)) for name in self._names}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        for name, dtype in vars(self).pop("_types").items():
            setattr(self, name, getattr(self, name).view(dtype))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        """Copying would cast a weight of another type, and so round it without scales."""
        loaded, own = state_dict.get(prefix + "weight"), self.get_buffer("weight")
        if isinstance(loaded, Tensor) and loaded.dtype != own.dtype:
            if loaded.dtype.itemsize == 1 or not loaded.is_floating_point() or prefix + self._names[1] in state_dict:
                errors = arguments[-1]
                errors.append(f"{prefix}weight has type {loaded.dtype}, but the layer holds codes of {own.dtype}")
                return
            fresh = self._quantized_like_own(loaded.detach() if own.is_meta else loaded.detach().to(own.device))
            state_dict.update({prefix + name: fresh.get_buffer(name) for name in self._names})
        super()._load_from_state_dict(state_dict, prefix, *arguments)

    def _quantized_like_own(self, values: Tensor) -> "QuantizedLinear":
        own, values = self.quantized_weight(), self._turned(values)
        weight = quantize(
            values if own.order is None else values[:, own.order[0]],
            own.data.dtype,
            own.block,
            scale_type=own.scales.dtype,
            zero_points=own.zero_points is not None,
            tensor_scale=own.tensor_scale is not None,
        )
        weight.order = own.order
        return QuantizedLinear(self._turned(weight), transposed=self.transposed)

    def extra_repr(self) -> str:
        weight = self.quantized_weight()
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, bias={self.bias is not None}, "
            f"codes={type_name(weight.data.dtype)}, block={weight.block}"
        )


def _as_integers(tensor: Tensor) -> Tensor:
    return tensor.view(_INTEGERS[tensor.itemsize])


def _dense(matrix: Any, by_rows: bool) -> Any:
    """Row-major or column-major, in its own memory if it is so already."""
    if matrix is None:
        return None
    if not by_rows:
        return _dense(matrix.T, by_rows=True).T
    if isinstance(matrix, Packed):
        return convert(matrix, matrix.dtype) if matrix.is_transposed else matrix
    return matrix.contiguous()
