"""Matrices of which half is skipped: a 2:4 sparse operand, and a symmetric result."""

import sys
from functools import partial
from typing import Any

import stiletto
import torch
from torch import Tensor

from suite.contest import Contest, family_of
from suite.family import Family, Row, Settings, label_of

DENSE = "Our dense GEMM"
SPARSE_PEER = "cuSPARSELt"

# Microseconds of its default algorithm in an earlier run on an H100, by the side of the cube.
CUSPARSELT = {4096: 160.2, 8192: 1209.6}


def has_cusparselt(settings: Settings) -> bool:
    try:
        zeros = torch.zeros(128, 128, dtype=torch.bfloat16, device=settings.device)
        torch._cslt_sparse_mm(torch._cslt_compress(zeros), zeros.T)
    except RuntimeError as error:
        print(f"{SPARSE_PEER} does not run here: {error}".splitlines()[0], file=sys.stderr)
        return False
    return True


def sparse_contest(side: int, settings: Settings) -> Contest:
    m, n, k = settings.shrink((side, side, side))
    has_peer = has_cusparselt(settings)

    def make_inputs() -> dict[str, Any]:
        normal = partial(torch.randn, dtype=torch.bfloat16, device=settings.device)
        pruned = stiletto.prune(normal(m, k))
        theirs = torch._cslt_compress(pruned) if has_peer else None
        return {"pruned": pruned, "sparse": stiletto.compress(pruned), "theirs": theirs, "b": normal(n, k).T}

    def estimate(row: Row) -> None:
        if not has_peer:
            row.estimates[SPARSE_PEER] = CUSPARSELT[side]

    return Contest(
        make_inputs,
        lambda sparse, b, **_: stiletto.matmul(sparse, b),
        lambda pruned, b, **_: pruned.float() @ b.float(),
        {SPARSE_PEER: lambda theirs, b, **_: torch._cslt_sparse_mm(theirs, b)} if has_peer else {},
        {DENSE: lambda pruned, b, **_: stiletto.matmul(pruned, b)},
        input_bytes=m * k + 2 * n * k,
        amend=estimate,
    )


def syrk_contest(side: int, settings: Settings) -> Contest:
    _, n, k = settings.shrink((side, side, side))
    # A new result would have its other triangle cleared in each call, which is no part of SYRK.
    triangle, square = (torch.zeros(n, n, dtype=torch.bfloat16, device=settings.device) for _ in range(2))

    def make_inputs() -> dict[str, Tensor]:
        return {"a": torch.randn(n, k, dtype=torch.bfloat16, device=settings.device)}

    return Contest(
        make_inputs,
        lambda a: stiletto.blas.syrk(a, out=triangle),
        lambda a: (a.float() @ a.float().T).tril(),
        {DENSE: lambda a: stiletto.matmul(a, a.T, out=square)},
    )


def families(settings: Settings) -> list[Family]:
    sparse = {label_of((side,) * 3): partial(sparse_contest, side) for side in CUSPARSELT}
    syrk = {label_of((4096,) * 2): partial(syrk_contest, 4096)}
    return [
        family_of("sparse", "2:4 sparse BF16", sparse, settings, case_heading="Sparse A, M×N×K"),
        family_of("syrk", "BF16 SYRK, over our GEMM", syrk, settings, case_heading="SYRK, N×K"),
    ]
