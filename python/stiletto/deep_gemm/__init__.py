"""DeepGEMM's dense calls, with its arguments: `import stiletto.deep_gemm as deep_gemm`.

Each computes d = a @ b.T, plus `c` if it is given, and returns nothing. In the names, the first letter after `gemm_` is
`n` if `a` is [M, K] and `t` if it is [K, M]; the second is `t` if `b` is [N, K] and `n` if it is [K, N].
"""

from collections.abc import Callable
from typing import Any

import torch

from .. import Quantized, matmul
from . import utils
from .utils import (
    Scaled,
    align,
    ceil_div,
    get_mn_major_tma_aligned_tensor,
    get_tma_aligned_size,
    per_block_cast_to_fp8,
    per_channel_cast_to_fp8,
    per_token_cast_to_fp8,
)

__all__ = [
    "align",
    "bf16_gemm_nn",
    "bf16_gemm_nt",
    "bf16_gemm_tn",
    "bf16_gemm_tt",
    "ceil_div",
    "fp8_gemm_nn",
    "fp8_gemm_nt",
    "fp8_gemm_tn",
    "fp8_gemm_tt",
    "get_mn_major_tma_aligned_tensor",
    "get_num_sms",
    "get_pdl",
    "get_tma_aligned_size",
    "per_block_cast_to_fp8",
    "per_channel_cast_to_fp8",
    "per_token_cast_to_fp8",
    "set_num_sms",
    "set_pdl",
    "utils",
]

# DeepGEMM's settings hold for the whole process.
_options: dict[str, Any] = {"sm_limit": 0, "pdl": True}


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


def _blocks(
    recipe: tuple[int, int, int] | None, recipe_a: tuple[int, int] | None, recipe_b: tuple[int, int] | None
) -> tuple[tuple[int, int], tuple[int, int]]:
    """The blocks of A along (M, K) and of B along (K, N)."""
    if recipe_a is None and recipe_b is None:
        m, n, k = recipe or (1, 128, 128)
        return (m, k), (k, n)
    if recipe is not None or recipe_a is None or recipe_b is None:
        raise ValueError(
            f"recipe is {recipe}, recipe_a {recipe_a} and recipe_b {recipe_b}; pass the first, or else both the others"
        )
    return (recipe_a[0], recipe_a[1]), (recipe_b[1], recipe_b[0])


def _scaled(operand: Scaled, block: tuple[int, int], transpose: bool) -> Quantized:
    data, scales = operand
    return Quantized(data.T, scales.T, block=block) if transpose else Quantized(data, scales, block=block)


def _multiply(a: Any, b: Any, d: torch.Tensor, c: torch.Tensor | None) -> None:
    matmul(a, b, out=d, c=c, beta=0 if c is None else 1, **_options)


def _named(function: Callable[..., None], name: str) -> Callable[..., None]:
    function.__name__ = function.__qualname__ = name
    return function


def _fp8_gemm(layout: str) -> Callable[..., None]:
    def gemm(
        a: Scaled,
        b: Scaled,
        d: torch.Tensor,
        c: torch.Tensor | None = None,
        recipe: tuple[int, int, int] | None = None,
        recipe_a: tuple[int, int] | None = None,
        recipe_b: tuple[int, int] | None = None,
        compiled_dims: str = "nk",
        disable_ue8m0_cast: bool = False,
    ) -> None:
        """`a` and `b` are pairs of FP8 codes and F32 scales, whose blocks along (M, N, K) are `recipe`.

        `compiled_dims` has no effect, since no kernel holds a size. Nor has `disable_ue8m0_cast`: scales are used as
        they are, as DeepGEMM does on Hopper.
        """
        a_block, b_block = _blocks(recipe, recipe_a, recipe_b)
        _multiply(_scaled(a, a_block, layout[0] == "t"), _scaled(b, b_block, layout[1] == "t"), d, c)

    return _named(gemm, f"fp8_gemm_{layout}")


def _bf16_gemm(layout: str) -> Callable[..., None]:
    def gemm(
        a: torch.Tensor, b: torch.Tensor, d: torch.Tensor, c: torch.Tensor | None = None, compiled_dims: str = "nk"
    ) -> None:
        """`compiled_dims` has no effect, since no kernel holds a size."""
        _multiply(a.T if layout[0] == "t" else a, b.T if layout[1] == "t" else b, d, c)

    return _named(gemm, f"bf16_gemm_{layout}")


fp8_gemm_nt, fp8_gemm_nn, fp8_gemm_tn, fp8_gemm_tt = map(_fp8_gemm, ("nt", "nn", "tn", "tt"))
bf16_gemm_nt, bf16_gemm_nn, bf16_gemm_tn, bf16_gemm_tt = map(_bf16_gemm, ("nt", "nn", "tn", "tt"))
