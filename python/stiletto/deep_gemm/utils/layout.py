"""The order of scales in memory."""

import torch

from .math import align

__all__ = ["get_mn_major_tma_aligned_tensor", "get_tma_aligned_size"]

_TMA_ALIGNMENT_BYTES = 16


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
