"""The other types at 4096³, against cuBLAS."""

from functools import partial
from typing import Any

import stiletto
import torch
from torch import Tensor

from suite.contest import Contest, family_of
from suite.family import Cases, Family, Row, Settings, label_of
from suite.profiler import Sweep, cases_of
from suite.timing import copy_count, time_contenders

CUBE = (4096, 4096, 4096)
INT_MM = "`torch._int_mm`"
CUBLAS_F32 = "cuBLAS in F32"
HEADING = "Type, M×N×K"


def s8_row(sweep: Sweep) -> Row:
    """PyTorch's way into cuBLAS can be much slower than the profiler's for S8, so both are shown."""
    row, settings = sweep.row(), sweep.settings
    m, n, k = sweep.shapes[0]
    draw = partial(torch.randint, -128, 128, dtype=torch.int8, device=settings.device)
    copies = [(draw((m, k)), draw((n, k)).T) for _ in range(copy_count((m + n) * k, settings))]
    row.peers |= time_contenders({INT_MM: lambda copy: torch._int_mm(*copies[copy])}, len(copies), settings)
    if row.ours:
        row.facts[f"S8 over {INT_MM}"] = f"{row.peers[INT_MM] / row.ours:.2f}×"
    return row


def three_tf32_contest(settings: Settings) -> Contest:
    m, n, k = settings.shrink(CUBE)

    def make_inputs() -> dict[str, Tensor]:
        return {"a": torch.randn(m, k, device=settings.device), "b": torch.randn(n, k, device=settings.device).T}

    def ours(a: Tensor, b: Tensor) -> Any:
        return stiletto.matmul(a, b, math="three_tf32")

    def expected(a: Tensor, b: Tensor) -> Tensor:
        return a.double() @ b.double()

    def add_errors(row: Row) -> None:
        a, b = make_inputs().values()
        right = expected(a, b)
        our_error, peer_error = (float((result - right).norm() / right.norm()) for result in (ours(a, b), a @ b))
        row.facts = {
            "‖error‖/‖result‖ of three TF32 products": f"{our_error:.2e}",
            f"‖error‖/‖result‖ of {CUBLAS_F32}": f"{peer_error:.2e}",
            "Their ratio": f"{our_error / peer_error:.2f}×",
        }

    return Contest(make_inputs, ours, expected, {CUBLAS_F32: lambda a, b: a @ b}, amend=add_errors)


def families(settings: Settings) -> list[Family]:
    def sweep(name: str) -> Sweep:
        return Sweep(["--operation=gemm", f"--A={name.lower()}"], [settings.shrink(CUBE)], settings, name=name)

    def family(name: str, title: str, cases: Cases, sweeps: list[Sweep]) -> Family:
        return Family(name, title, cases, [each.warm_up for each in sweeps], [settings.profiler], case_heading=HEADING)

    tf32, s8 = sweep("TF32"), sweep("S8")
    wide = settings.sample([sweep(name) for name in ("F64", "F32", "CF32", "CF64")])
    three = {f"Three TF32 products, {label_of(CUBE)}": three_tf32_contest}
    return [
        family("tf32", "TF32", cases_of([tf32]), [tf32]),
        family("s8", "S8", dict.fromkeys(cases_of([s8]), partial(s8_row, s8)), [s8]),
        family("wide", "F64, F32, CF32 and CF64", cases_of(wide), wide),
        family_of("three-tf32", "Three TF32 products, over F32", three, settings, case_heading=HEADING),
    ]
