"""Each call computes d = a @ b.T, plus `c` if it is given."""

from collections.abc import Callable
from typing import Any

import torch

from .. import matmul
from ._arguments import blocks, in_callers_terms, matrix, named, options, scaled
from .utils.math import Scaled


def _multiply(a: Any, b: Any, d: torch.Tensor, c: torch.Tensor | None) -> None:
    d = matrix("d", d)
    try:
        matmul(a, b, out=d, c=c, beta=0 if c is None else 1, **options)
    except ValueError as error:
        raise in_callers_terms(error) from None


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
        a_block, b_block = blocks(recipe, recipe_a, recipe_b)
        _multiply(scaled("a", a, a_block, layout[0] == "t"), scaled("b", b, b_block, layout[1] == "t"), d, c)

    return named(gemm, f"fp8_gemm_{layout}")


def _bf16_gemm(layout: str) -> Callable[..., None]:
    def gemm(
        a: torch.Tensor, b: torch.Tensor, d: torch.Tensor, c: torch.Tensor | None = None, compiled_dims: str = "nk"
    ) -> None:
        """`compiled_dims` has no effect, since no kernel holds a size."""
        _multiply(matrix("a", a, layout[0] == "t"), matrix("b", b, layout[1] == "t"), d, c)

    return named(gemm, f"bf16_gemm_{layout}")


fp8_gemm_nt, fp8_gemm_nn, fp8_gemm_tn, fp8_gemm_tt = map(_fp8_gemm, ("nt", "nn", "tn", "tt"))
bf16_gemm_nt, bf16_gemm_nn, bf16_gemm_tn, bf16_gemm_tt = map(_bf16_gemm, ("nt", "nn", "tn", "tt"))


def gemm_fp8_fp8_bf16_nt(lhs: Scaled, rhs: Scaled, out: torch.Tensor) -> None:
    """The first name of `fp8_gemm_nt`."""
    fp8_gemm_nt(lhs, rhs, out)
