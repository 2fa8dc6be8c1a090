"""Rounding of sizes, and casts to FP8."""

import torch

from ... import quantize

__all__ = ["align", "ceil_div", "per_block_cast_to_fp8", "per_channel_cast_to_fp8", "per_token_cast_to_fp8"]

Scaled = tuple[torch.Tensor, torch.Tensor]


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)


def align(x: int, y: int) -> int:
    """The next multiple of `y`."""
    return ceil_div(x, y) * y


def _cast(x: torch.Tensor, block: tuple[int, int], power_of_two: bool) -> Scaled:
    quantized = quantize(x, "e4m3", block=block, power_of_two=power_of_two)
    return quantized.data, quantized.scales.contiguous()


def per_token_cast_to_fp8(x: torch.Tensor, use_ue8m0: bool, gran_k: int = 128) -> Scaled:
    """E4M3 codes, and an F32 scale for each 1 x `gran_k` of them. `use_ue8m0` rounds scales up to powers of two."""
    return _cast(x, (1, gran_k), use_ue8m0)


def per_channel_cast_to_fp8(x: torch.Tensor, use_ue8m0: bool, gran_k: int = 128) -> Scaled:
    """The same with blocks of `gran_k` x 1."""
    return _cast(x, (gran_k, 1), use_ue8m0)


def per_block_cast_to_fp8(x: torch.Tensor, use_ue8m0: bool, gran_k: int = 128) -> Scaled:
    """The same with blocks of `gran_k` x `gran_k`."""
    return _cast(x, (gran_k, gran_k), use_ue8m0)
