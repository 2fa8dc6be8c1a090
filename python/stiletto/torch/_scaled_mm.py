"""`torch._scaled_mm`, which leaves the blocks to be read from the shapes of the scales."""

import torch
from torch import Tensor

from .. import Quantized
from ._functional import matmul

_BLOCK = 128
_FP8_TYPES = (torch.float8_e4m3fn, torch.float8_e5m2)


def _extent(size: int, scale_count: int, is_summed: bool) -> int | None:
    """How many elements share a scale along one axis, or 0 if the count fits no scheme."""
    if scale_count == 1:
        return None
    if scale_count == size and not is_summed:  # Along K, these are the scales of a square matrix's rows, transposed.
        return 1
    return _BLOCK if scale_count == (size + _BLOCK - 1) // _BLOCK else 0


def _scaled(name: str, data: Tensor, scales: Tensor) -> Quantized:
    for label, part in ((name, data), (f"scale_{name}", scales)):
        if not isinstance(part, Tensor):
            raise TypeError(f"{label} is of class {type(part).__name__}; pass a tensor")
    if data.dim() != 2:
        raise ValueError(f"{name} has shape {tuple(data.shape)}; pass a matrix")
    if scales.numel() == 1:
        return Quantized(data, scales.reshape(1, 1), block=(None, None))
    if scales.dim() == 2:
        block = (
            _extent(data.shape[0], scales.shape[0], name == "b"),
            _extent(data.shape[1], scales.shape[1], name == "a"),
        )
        if 0 not in block:
            return Quantized(data, scales, block=block)
    lines = f"({data.shape[0]}, 1) for its rows" if name == "a" else f"(1, {data.shape[1]}) for its columns"
    raise ValueError(
        f"scale_{name} has shape {tuple(scales.shape)}, and {name} {tuple(data.shape)}; pass one scale, a matrix of "
        f"{lines}, or one with a scale for each {_BLOCK} along K or along both axes"
    )


def scaled_mm(
    input: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """(input * scale_a) @ (mat2 * scale_b) + bias, as `torch._scaled_mm` but for any sizes and strides.

    `out_dtype` defaults to the type of `out` or `input`. `scale_result` multiplies an FP8 result, and no other.
    """
    a, b = _scaled("a", input, scale_a), _scaled("b", mat2, scale_b)
    out_dtype = out_dtype or (input if out is None else out).dtype
    epilogue, inputs = "acc", {}
    if bias is not None:
        epilogue, inputs = "(acc + bias)", {"bias": bias.reshape(-1)}
    if scale_result is not None and out_dtype in _FP8_TYPES:
        epilogue, inputs = f"{epilogue} * scale_result", {**inputs, "scale_result": scale_result.reshape(())}
    result: Tensor = matmul(a, b, epilogue, inputs, out=out, out_dtype=out_dtype, fast_accumulation=use_fast_accum)
    return result
