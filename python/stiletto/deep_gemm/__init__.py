"""DeepGEMM's dense calls, with its arguments: `import stiletto.deep_gemm as deep_gemm`.

Each computes d = a @ b.T, plus `c` if it is given, and returns nothing. In the names, the first letter after `gemm_` is
`n` if `a` is [M, K] and `t` if it is [K, M]; the second is `t` if `b` is [N, K] and `n` if it is [K, N].
"""

from collections.abc import Callable
from typing import Any

import torch

from .. import Quantized, matmul
from .._quantization import _assemble
from . import utils
from .utils import (
    align,
    ceil_div,
    get_mn_major_tma_aligned_tensor,
    get_tma_aligned_size,
    per_block_cast_to_fp8,
    per_channel_cast_to_fp8,
    per_token_cast_to_fp8,
)
from .utils.math import Scaled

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
    "transform_sf_into_required_layout",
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


def _matrix(name: str, tensor: torch.Tensor, transpose: bool = False) -> torch.Tensor:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} is of class {type(tensor).__name__}; pass a tensor")
    if tensor.dim() != 2:
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}; pass a matrix")
    if not tensor.is_floating_point():  # DeepGEMM packs FP4 codes and UE8M0 scales into integers.
        raise TypeError(f"{name} has type {tensor.dtype}; pass floats, such as FP8 codes and float32 scales")
    return tensor.mT if transpose else tensor


def _scaled(name: str, operand: Scaled, block: tuple[int, int], transpose: bool) -> Quantized:
    """`matmul` checks that the scales fit."""
    if not isinstance(operand, (tuple, list)) or len(operand) != 2:
        raise TypeError(f"{name} is of class {type(operand).__name__}; pass a pair of codes and scales")
    data, scales = _matrix(f"{name}[0]", operand[0], transpose), _matrix(f"{name}[1]", operand[1], transpose)
    return _assemble(data, scales, block, None, None)


def _multiply(a: Any, b: Any, d: torch.Tensor, c: torch.Tensor | None) -> None:
    matmul(a, b, out=_matrix("d", d), c=c, beta=0 if c is None else 1, **_options)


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
        _multiply(_scaled("a", a, a_block, layout[0] == "t"), _scaled("b", b, b_block, layout[1] == "t"), d, c)

    return _named(gemm, f"fp8_gemm_{layout}")


def _bf16_gemm(layout: str) -> Callable[..., None]:
    def gemm(
        a: torch.Tensor, b: torch.Tensor, d: torch.Tensor, c: torch.Tensor | None = None, compiled_dims: str = "nk"
    ) -> None:
        """`compiled_dims` has no effect, since no kernel holds a size."""
        _multiply(_matrix("a", a, layout[0] == "t"), _matrix("b", b, layout[1] == "t"), d, c)

    return _named(gemm, f"bf16_gemm_{layout}")


fp8_gemm_nt, fp8_gemm_nn, fp8_gemm_tn, fp8_gemm_tt = map(_fp8_gemm, ("nt", "nn", "tn", "tt"))
bf16_gemm_nt, bf16_gemm_nn, bf16_gemm_tn, bf16_gemm_tt = map(_bf16_gemm, ("nt", "nn", "tn", "tt"))
