"""DeepGEMM's products, with its arguments: `import stiletto.deep_gemm as deep_gemm`.

Each writes into `d`, and returns nothing. In the names, the first letter after `gemm_` is `n` if `a` is [M, K] and `t`
if it is [K, M]; the second is `t` if `b` is [N, K] and `n` if it is [K, N].
"""

import torch

from . import utils
from ._arguments import options as _options
from ._dense import (
    bf16_gemm_nn,
    bf16_gemm_nt,
    bf16_gemm_tn,
    bf16_gemm_tt,
    fp8_gemm_nn,
    fp8_gemm_nt,
    fp8_gemm_tn,
    fp8_gemm_tt,
    gemm_fp8_fp8_bf16_nt,
)
from ._grouped import (
    bf16_m_grouped_gemm_nt_masked,
    fp8_m_grouped_gemm_nt_masked,
    k_grouped_bf16_gemm_tn_contiguous,
    k_grouped_fp8_gemm_nt_contiguous,
    k_grouped_fp8_gemm_tn_contiguous,
    m_grouped_bf16_gemm_nn_contiguous,
    m_grouped_bf16_gemm_nt_contiguous,
    m_grouped_bf16_gemm_nt_masked,
    m_grouped_fp8_gemm_nn_contiguous,
    m_grouped_fp8_gemm_nt_contiguous,
    m_grouped_fp8_gemm_nt_masked,
    m_grouped_gemm_fp8_fp8_bf16_nt_contiguous,
    m_grouped_gemm_fp8_fp8_bf16_nt_masked,
)
from .utils import (
    align,
    ceil_div,
    get_col_major_tma_aligned_tensor,
    get_m_alignment_for_contiguous_layout,
    get_mk_alignment_for_contiguous_layout,
    get_mn_major_tma_aligned_tensor,
    get_tma_aligned_size,
    per_block_cast_to_fp8,
    per_channel_cast_to_fp8,
    per_token_cast_to_fp8,
    set_mk_alignment_for_contiguous_layout,
)

__all__ = [
    "align",
    "bf16_gemm_nn",
    "bf16_gemm_nt",
    "bf16_gemm_tn",
    "bf16_gemm_tt",
    "bf16_m_grouped_gemm_nt_masked",
    "ceil_div",
    "fp8_gemm_nn",
    "fp8_gemm_nt",
    "fp8_gemm_tn",
    "fp8_gemm_tt",
    "fp8_m_grouped_gemm_nt_masked",
    "gemm_fp8_fp8_bf16_nt",
    "get_col_major_tma_aligned_tensor",
    "get_m_alignment_for_contiguous_layout",
    "get_mk_alignment_for_contiguous_layout",
    "get_mn_major_tma_aligned_tensor",
    "get_num_sms",
    "get_pdl",
    "get_tma_aligned_size",
    "k_grouped_bf16_gemm_tn_contiguous",
    "k_grouped_fp8_gemm_nt_contiguous",
    "k_grouped_fp8_gemm_tn_contiguous",
    "m_grouped_bf16_gemm_nn_contiguous",
    "m_grouped_bf16_gemm_nt_contiguous",
    "m_grouped_bf16_gemm_nt_masked",
    "m_grouped_fp8_gemm_nn_contiguous",
    "m_grouped_fp8_gemm_nt_contiguous",
    "m_grouped_fp8_gemm_nt_masked",
    "m_grouped_gemm_fp8_fp8_bf16_nt_contiguous",
    "m_grouped_gemm_fp8_fp8_bf16_nt_masked",
    "per_block_cast_to_fp8",
    "per_channel_cast_to_fp8",
    "per_token_cast_to_fp8",
    "set_mk_alignment_for_contiguous_layout",
    "set_num_sms",
    "set_pdl",
    "transform_sf_into_required_layout",
    "utils",
]


def set_num_sms(new_num_sms: int) -> None:
    """Limits later calls to so many SMs. 0 means all."""
    if new_num_sms < 0:
        raise ValueError(f"new_num_sms is {new_num_sms}; pass a number of SMs, or 0 for all")
    # A limit costs dependent launch, so restoring the value of `get_num_sms` must lift it.
    _options["sm_limit"] = 0 if new_num_sms >= _device_sms() > 0 else new_num_sms


def get_num_sms() -> int:
    """The limit, or else the SMs of the current GPU, or 0 without one."""
    return int(_options["sm_limit"]) or _device_sms()


def _device_sms() -> int:
    return int(torch.cuda.get_device_properties().multi_processor_count) if torch.cuda.is_available() else 0


def set_pdl(new_enable_pdl: bool) -> None:
    """Turns programmatic dependent launch on, as it is at first, or off."""
    _options["pdl"] = bool(new_enable_pdl)


def get_pdl() -> bool:
    return bool(_options["pdl"])


def transform_sf_into_required_layout(
    sf: torch.Tensor,
    mn: int,
    k: int,
    recipe: tuple[int, int, int] | tuple[int, int],
    num_groups: int | None = None,
    is_sfa: bool | None = None,
    disable_ue8m0_cast: bool = False,
) -> torch.Tensor:
    """The scales of an operand of [mn, k], or of `num_groups` of them, in the order that the products read fastest.

    `recipe` is the operand's block, or else the product's recipe, and then `is_sfa` says whether the operand is `a`.
    """
    rows, columns = recipe[0 if is_sfa else -2], recipe[-1]
    shape = (*([] if num_groups is None else [num_groups]), ceil_div(mn, rows), ceil_div(k, columns))
    if sf.shape != shape:
        raise ValueError(f"sf has shape {tuple(sf.shape)}; blocks of {rows} x {columns} in {mn} x {k} need {shape}")
    return get_mn_major_tma_aligned_tensor(sf) if rows == 1 else sf
