"""x @ weight.T + bias, with its backward pass."""

from typing import Any

import torch
from torch import Tensor

from .. import Quantized, _operations, _quantization
from ._functional import dequantize, matmul, quantize
from ._operators import is_watched
from ._shared_input import ACTIVATION_BLOCK, quantize_input

WEIGHT_BLOCK = (128, 128)

_WIDE_TYPES = (torch.bfloat16, torch.float16, torch.float32)


def as_rows(x: Tensor, features: int) -> Tensor:
    """A layer's input as a matrix, in the type that autocast asks for."""
    if not isinstance(x, Tensor):
        raise TypeError(f"the input is of class {type(x).__name__}; pass a tensor")
    if x.dtype not in _WIDE_TYPES:
        raise TypeError(f"the input has type {x.dtype}; pass bfloat16, float16 or float32")
    if x.dim() == 0 or x.shape[-1] != features:
        raise ValueError(f"the input has shape {tuple(x.shape)}; its last axis must have the layer's {features} inputs")
    if x.dim() != 2:
        x = x.flatten(0, -2) if x.dim() > 2 else x.unsqueeze(0)
    return autocast(x)


def check_bias(bias: Tensor | None, features: int) -> None:
    if bias is not None and bias.shape != (features,):
        raise ValueError(f"bias has shape {tuple(bias.shape)}; pass one value for each of {features} outputs")


def like_input(rows: Tensor, x: Tensor) -> Tensor:
    """A matrix of results with the input's leading axes again."""
    return rows if x.dim() == 2 else rows.view(*x.shape[:-1], rows.size(1))


def autocast(x: Tensor) -> Tensor:
    kind = "cuda" if x.is_cuda else "cpu"
    return x.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else x


def plain_weight(weight: Tensor, dtype: torch.dtype) -> Tensor:
    """The weight in the input's type. A pair of unlike types would run, but without the tensor cores."""
    if weight.dtype != dtype:
        weight = autocast(weight)
    if weight.dtype != dtype:
        raise TypeError(f"the input has type {dtype} and the weight {weight.dtype}; cast one, or use torch.autocast")
    return weight


def needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(tensor is not None and tensor.requires_grad for tensor in tensors)


def has_fp8_blocks(weight: Quantized) -> bool:
    is_fp8 = weight.data.dtype in (torch.float8_e4m3fn, torch.float8_e5m2)
    has_long_blocks = weight.block[1] is None or weight.block[1] % ACTIVATION_BLOCK[1] == 0
    return is_fp8 and has_long_blocks and weight.order is None


def takes_fp8_input(weight: Tensor | Quantized) -> bool:
    """Whether the tensor cores multiply these codes as they are. Any others are widened, so FP8 input gains nothing."""
    return isinstance(weight, Quantized) and has_fp8_blocks(weight) and weight.scales.dtype == torch.float32


def operand_for(weight: Tensor | Quantized, x: Tensor) -> Tensor | Quantized:
    """`x` in the form in which it meets `weight`."""
    if takes_fp8_input(weight):
        quantized: Quantized = quantize(x, "e4m3", block=ACTIVATION_BLOCK)
        return quantized
    return x


def affine(x: Tensor | Quantized, weight: Tensor | Quantized, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    """The forward pass on operands that are ready."""
    epilogue, inputs = (None, None) if bias is None else ("acc + bias", {"bias": bias})
    y: Tensor = matmul(x, weight.T, epilogue, inputs, out_dtype=dtype)
    return y


def _at_once(x: Tensor, weight: Tensor | Quantized, bias: Tensor | None) -> Tensor | None:
    """A short way to the package for eager inference, where the host's time counts. None for any other call."""
    if is_watched() or torch._C._is_any_autocast_enabled() or type(x) is not Tensor or x.dim() < 2:
        return None
    dtype, plain = x.dtype, None if isinstance(weight, Quantized) else weight
    if dtype not in _WIDE_TYPES or (plain is not None and plain.dtype != dtype) or needs_gradient(x, plain, bias):
        return None
    epilogue, inputs = (None, None) if bias is None else ("acc + bias", {"bias": bias})
    try:
        rows = x if x.dim() == 2 else x.flatten(0, -2)
        a = _quantization.quantize(rows, "e4m3", ACTIVATION_BLOCK) if takes_fp8_input(weight) else rows
        y: Tensor = _operations.matmul(a, weight.T, epilogue, inputs, None, dtype)
    except (RuntimeError, TypeError, ValueError):
        return None  # The long way names the fault, or serves the call through the dispatcher.
    return like_input(y, x)


def _weight_gradient(
    dy: Tensor | Quantized, x: Tensor | Quantized, main_grad: Tensor | None, dtype: torch.dtype
) -> Tensor | None:
    if main_grad is None:
        gradient: Tensor = matmul(dy, x, out_dtype=dtype)
        return gradient
    matmul(dy, x, out=main_grad, c=main_grad, beta=1)
    return None


class _Plain(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, main_grad: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        ctx.main_grad = main_grad  # Not with the saved tensors, since other layers' passes may add to it meanwhile.
        return affine(x, weight, bias, x.dtype)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        for_x, for_weight, for_bias, _ = ctx.needs_input_grad
        return (
            matmul(dy, weight) if for_x else None,
            _weight_gradient(dy.T, x, ctx.main_grad, weight.dtype) if for_weight else None,
            dy.sum(0, dtype=torch.float32) if for_bias else None,
            None,
        )


class _Fp8(torch.autograd.Function):
    """DeepSeek-V3's recipe: in each product, the blocks of activations and gradients run along the axis that is summed.

    Each pass quantizes the weight anew. So no copy can go stale, and FSDP can free the weight between the passes.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, main_grad: Tensor | None) -> Tensor:
        if ctx.needs_input_grad[1]:
            rows, columns = quantize(x, "e4m3", block=ACTIVATION_BLOCK, with_transpose=True)
            ctx.save_for_backward(weight, columns.data, columns.scales)
        else:
            rows = quantize(x, "e4m3", block=ACTIVATION_BLOCK)
            ctx.save_for_backward(weight, None, None)
        ctx.main_grad = main_grad
        return affine(rows, quantize(weight, "e4m3", block=WEIGHT_BLOCK), bias, x.dtype)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        weight, x_codes, x_scales = ctx.saved_tensors
        for_x, for_weight, for_bias, _ = ctx.needs_input_grad
        dx = dweight = None
        if for_weight:
            rows, columns = quantize(dy, "e4m3", block=ACTIVATION_BLOCK, with_transpose=True)
            x = Quantized(x_codes, x_scales, block=ACTIVATION_BLOCK).T
            dweight = _weight_gradient(columns, x, ctx.main_grad, weight.dtype)
        elif for_x:
            rows = quantize(dy, "e4m3", block=ACTIVATION_BLOCK)
        if for_x:
            dx = affine(rows, quantize(weight.T, "e4m3", block=WEIGHT_BLOCK), None, dy.dtype)
        return dx, dweight, dy.sum(0, dtype=torch.float32) if for_bias else None, None


class _Frozen(torch.autograd.Function):
    """Gradients pass through a quantized weight, to the adapters or layers before it."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Quantized, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return affine(operand_for(weight, x), weight, bias, x.dtype)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        for_x, _, for_bias = ctx.needs_input_grad
        dx = matmul(dy, dequantize(ctx.weight, dy.dtype)) if for_x else None
        return dx, None, dy.sum(0, dtype=torch.float32) if for_bias else None


def linear(
    x: Tensor,
    weight: Tensor | Quantized,
    bias: Tensor | None = None,
    *,
    fp8: bool = False,
    main_grad: Tensor | None = None,
) -> Tensor:
    """As `torch.nn.functional.linear`: `x` is [..., K], `weight` [N, K] and `bias` [N].

    With `fp8`, all three products run in blockwise FP8. With `main_grad`, an F32 tensor of the weight's shape, the
    backward pass adds the weight's gradient to it, and leaves `weight.grad` alone. A `Quantized` weight is frozen.
    """
    shape = weight.shape
    if len(shape) != 2:
        raise ValueError(f"weight has shape {tuple(shape)}; pass a matrix of [outputs, inputs]")
    check_bias(bias, shape[0])
    if main_grad is None and not fp8 and (y := _at_once(x, weight, bias)) is not None:
        return y
    if main_grad is not None and isinstance(weight, Quantized):
        raise ValueError("main_grad is given, but a Quantized weight is frozen; leave main_grad out")
    if main_grad is not None and (main_grad.dtype != torch.float32 or main_grad.shape != shape):
        raise ValueError(
            f"main_grad is {main_grad.dtype} of shape {tuple(main_grad.shape)}; "
            f"pass float32 of the weight's shape, {tuple(shape)}"
        )
    rows = as_rows(x, shape[1])
    if isinstance(weight, Quantized):
        if needs_gradient(rows, bias):
            return like_input(_Frozen.apply(rows, weight, bias), x)  # type: ignore[no-untyped-call]
    else:
        weight = weight if fp8 else plain_weight(weight, rows.dtype)
        if needs_gradient(rows, weight, bias):
            function: Any = _Fp8 if fp8 else _Plain
            return like_input(function.apply(rows, weight, bias, main_grad), x)
        weight = quantize(weight, "e4m3", block=WEIGHT_BLOCK) if fp8 else weight
    may_share = torch.compiler.is_compiling() and x.dtype == rows.dtype and takes_fp8_input(weight)
    return like_input(
        affine(quantize_input(x) if may_share else operand_for(weight, rows), weight, bias, rows.dtype), x
    )
