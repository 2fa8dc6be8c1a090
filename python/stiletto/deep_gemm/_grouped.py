"""The calls for a mixture of experts. `compiled_dims` and `disable_ue8m0_cast` have no effect, as in the dense ones."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import grouped_matmul
from ._arguments import blocks, in_callers_terms, matrix, named, options, scaled
from .utils.layout import get_mk_alignment_for_contiguous_layout
from .utils.math import Scaled


def _multiply(a: Any, b: Any, d: Tensor, rank: int, **groups: Any) -> None:
    d = matrix("d", d, rank=rank)
    try:
        grouped_matmul(a, b, out=d, **groups, **options)
    except ValueError as error:
        raise in_callers_terms(error) from None


def _contiguous(a: Any, b: Any, d: Tensor, layout: Tensor, has_ends: bool, expected_m: int | None) -> None:
    groups = {"offsets" if has_ends else "labels": layout}
    _multiply(
        a, b, d, 2, group_multiple=get_mk_alignment_for_contiguous_layout(), expected_rows=expected_m or 0, **groups
    )


def _fp8_contiguous(layout: str) -> Callable[..., None]:
    def gemm(
        a: Scaled,
        b: Scaled,
        d: Tensor,
        grouped_layout: Tensor,
        recipe: tuple[int, int, int] | None = None,
        recipe_a: tuple[int, int] | None = None,
        recipe_b: tuple[int, int] | None = None,
        compiled_dims: str = "nk",
        disable_ue8m0_cast: bool = False,
        use_psum_layout: bool = False,
        *,
        expected_m_for_psum_layout: int | None = None,
    ) -> None:
        """`a` has the rows of all groups, each of which starts at a multiple of the alignment.

        `grouped_layout` has the group of each row, or -1 for padding; with `use_psum_layout`, the end of each group.
        """
        a_block, b_block = blocks(recipe, recipe_a, recipe_b)
        operands = scaled("a", a, a_block, False), scaled("b", b, b_block, layout == "nt", 3)
        _contiguous(*operands, d, grouped_layout, use_psum_layout, expected_m_for_psum_layout)

    return named(gemm, f"m_grouped_fp8_gemm_{layout}_contiguous")


def _bf16_contiguous(layout: str) -> Callable[..., None]:
    def gemm(
        a: Tensor,
        b: Tensor,
        d: Tensor,
        grouped_layout: Tensor,
        compiled_dims: str = "nk",
        use_psum_layout: bool = False,
        *,
        expected_m_for_psum_layout: int | None = None,
    ) -> None:
        """As in FP8."""
        operands = matrix("a", a), matrix("b", b, layout == "nt", 3)
        _contiguous(*operands, d, grouped_layout, use_psum_layout, expected_m_for_psum_layout)

    return named(gemm, f"m_grouped_bf16_gemm_{layout}_contiguous")


m_grouped_fp8_gemm_nt_contiguous, m_grouped_fp8_gemm_nn_contiguous = map(_fp8_contiguous, ("nt", "nn"))
m_grouped_bf16_gemm_nt_contiguous, m_grouped_bf16_gemm_nn_contiguous = map(_bf16_contiguous, ("nt", "nn"))


def m_grouped_fp8_gemm_nt_masked(
    a: Scaled,
    b: Scaled,
    d: Tensor,
    masked_m: Tensor,
    expected_m: int,
    recipe: tuple[int, int, int] | None = None,
    recipe_a: tuple[int, int] | None = None,
    recipe_b: tuple[int, int] | None = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
) -> None:
    """Each group has a matrix of its own in `a` and `d`, of which only the first `masked_m` rows count."""
    a_block, b_block = blocks(recipe, recipe_a, recipe_b)
    operands = scaled("a", a, a_block, False, 3), scaled("b", b, b_block, True, 3)
    _multiply(*operands, d, 3, counts=masked_m, expected_rows=expected_m)


def m_grouped_bf16_gemm_nt_masked(
    a: Tensor, b: Tensor, d: Tensor, masked_m: Tensor, expected_m: int, compiled_dims: str = "nk"
) -> None:
    """As in FP8."""
    _multiply(matrix("a", a, False, 3), matrix("b", b, True, 3), d, 3, counts=masked_m, expected_rows=expected_m)


def _along_k(a: Any, b: Any, d: Tensor, ks: Sequence[int], lengths: Tensor, c: Tensor | None, multiple: int) -> None:
    if any(k < 0 or k % multiple for k in ks) or sum(ks) != a.shape[1] or lengths.shape != (len(ks),):
        raise ValueError(
            f"ks_cpu is {list(ks)} and grouped_layout has shape {tuple(lengths.shape)}; give both each group's K, as "
            f"multiples of {multiple} that add up to {a.shape[1]}"
        )
    _multiply(a, b, d, 3, offsets=lengths.cumsum(0), group_multiple=multiple, c=c, beta=0 if c is None else 1)


def _joined(name: str, operand: Scaled, rows: int, ks: Sequence[int]) -> Scaled:
    """The groups' matrices side by side, since no strides describe them where they lie one after another."""
    codes, scales = operand
    if codes.numel() != rows * sum(ks) or any(k < 0 for k in ks):
        raise ValueError(f"{name}[0] has {codes.numel()} codes, but ks_cpu is {list(ks)}; pass {rows} for each K")
    parts = codes.view(torch.uint8).reshape(-1).split_with_sizes([rows * k for k in ks])
    return torch.cat([part.view(rows, k) for part, k in zip(parts, ks, strict=True)], 1).view(codes.dtype), scales


def _fp8_along_k(layout: str) -> Callable[..., None]:
    def gemm(
        a: Scaled,
        b: Scaled,
        d: Tensor,
        ks_cpu: Sequence[int],
        grouped_layout: Tensor,
        c: Tensor | None = None,
        recipe: tuple[int, int, int] = (1, 1, 128),
        compiled_dims: str = "mn",
    ) -> None:
        """d[g] = c[g] + a_g @ b_g.T, where group g has ks_cpu[g] values of K. `grouped_layout` holds the same numbers.

        Under `nt`, the codes are the groups' row-major matrices one after another. Under `tn`, they are [K, rows].
        """
        if layout == "nt":
            _, m, n = matrix("d", d, rank=3).shape
            a, b = _joined("a", a, m, ks_cpu), _joined("b", b, n, ks_cpu)
        a_block, b_block = blocks(recipe, None, None)
        operands = scaled("a", a, a_block, layout == "tn"), scaled("b", b, b_block, layout == "nt")
        _along_k(*operands, d, ks_cpu, grouped_layout, c, a_block[1])

    return named(gemm, f"k_grouped_fp8_gemm_{layout}_contiguous")


k_grouped_fp8_gemm_nt_contiguous, k_grouped_fp8_gemm_tn_contiguous = map(_fp8_along_k, ("nt", "tn"))


def k_grouped_bf16_gemm_tn_contiguous(
    a: Tensor,
    b: Tensor,
    d: Tensor,
    ks_cpu: Sequence[int],
    grouped_layout: Tensor,
    c: Tensor | None = None,
    compiled_dims: str = "mn",
) -> None:
    """As in FP8, for groups of any length."""
    # The kernel has less to do at the end of a group if it knows that to be the end of a step too.
    multiple = 1 if any(k % 128 for k in ks_cpu) else 128
    _along_k(matrix("a", a, True), matrix("b", b), d, ks_cpu, grouped_layout, c, multiple)


# The names of earlier releases.
fp8_m_grouped_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked
bf16_m_grouped_gemm_nt_masked = m_grouped_bf16_gemm_nt_masked


def m_grouped_gemm_fp8_fp8_bf16_nt_contiguous(lhs: Scaled, rhs: Scaled, out: Tensor, m_indices: Tensor) -> None:
    m_grouped_fp8_gemm_nt_contiguous(lhs, rhs, out, m_indices)


def m_grouped_gemm_fp8_fp8_bf16_nt_masked(
    lhs: Scaled, rhs: Scaled, out: Tensor, masked_m: Tensor, expected_m: int
) -> None:
    m_grouped_fp8_gemm_nt_masked(lhs, rhs, out, masked_m, expected_m)
