"""The helpers of `deep_gemm.utils` that go with its dense calls."""

import torch

from .. import quantize

__all__ = [
    "align",
    "ceil_div",
    "get_mn_major_tma_aligned_tensor",
    "get_tma_aligned_size",
    "per_block_cast_to_fp8",
    "per_channel_cast_to_fp8",
    "per_token_cast_to_fp8",
]

Scaled = tuple[torch.Tensor, torch.Tensor]

_TMA_ALIGNMENT_BYTES = 16


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)


def align(x: int, y: int) -> int:
    """The next multiple of `y`."""
    return ceil_div(x, y) * y


def get_tma_aligned_size(x: int, element_size: int) -> int:
    """The fewest elements, and at least `x`, that fill a multiple of 16 bytes."""
    return align(x, _TMA_ALIGNMENT_BYTES // element_size)


def get_mn_major_tma_aligned_tensor(sf: torch.Tensor) -> torch.Tensor:
    """The scales in column-major order, each column on 16 bytes. The products here take any other order too."""
    if sf.dim() not in (2, 3):
        raise ValueError(f"sf has shape {tuple(sf.shape)}; pass a matrix of scales, or a batch of them")
    rows, columns = sf.shape[-2:]
    pitch = get_tma_aligned_size(rows, sf.element_size())
    strides = (pitch * columns, 1, pitch)[-sf.dim() :]
    return sf if sf.stride() == strides else sf.new_empty_strided(sf.shape, strides).copy_(sf)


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
