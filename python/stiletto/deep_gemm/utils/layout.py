"""The order of scales in memory, and where groups start."""

import torch

from .math import align

__all__ = [
    "get_col_major_tma_aligned_tensor",
    "get_m_alignment_for_contiguous_layout",
    "get_mk_alignment_for_contiguous_layout",
    "get_mn_major_tma_aligned_tensor",
    "get_tma_aligned_size",
    "set_mk_alignment_for_contiguous_layout",
]

_TMA_ALIGNMENT_BYTES = 16

_group_alignment = 128


def get_mk_alignment_for_contiguous_layout() -> int:
    """Each group of a contiguous layout starts at a multiple of so many rows."""
    return _group_alignment


def set_mk_alignment_for_contiguous_layout(new_value: int) -> None:
    global _group_alignment
    if new_value < 1:
        raise ValueError(f"new_value is {new_value}; pass a positive number of rows")
    _group_alignment = new_value


get_m_alignment_for_contiguous_layout = get_mk_alignment_for_contiguous_layout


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


get_col_major_tma_aligned_tensor = get_mn_major_tma_aligned_tensor
