"""Groups of rows whose ends lie on the device, against `torch._grouped_mm`."""

import itertools
import random
from functools import partial
from typing import Any

import stiletto
import torch
from torch import Tensor

from suite.contest import Contest, MakeContest, family_of
from suite.family import Family, Row, Settings, label_of
from suite.operations import BLOCK, dequantize_blocks

PEER = "`torch._grouped_mm` in BF16"

# Microseconds in one run on an H100, by groups and M x N x K: of DeepGEMM 2.6.1 in blockwise FP8 and in BF16, and of
# PyTorch 2.11 in BF16. Only their ratios are used.
DEEPGEMM_AND_PYTORCH = {
    (8, 4096, 4096, 7168): (1344.0, 2375.7, 2458.5),
    (8, 4096, 7168, 2048): (716.1, 1206.8, 1257.4),
    (32, 128, 4096, 7168): (381.0, 693.8, 675.6),
    (128, 256, 1536, 2048): (211.8, 389.0, 381.4),
}

# Groups, the rows of all together, N and K.
SKEWED = [
    (64, 16384, 4096, 2048),
    (128, 32768, 1536, 2048),
    (32, 8192, 4096, 7168),
    (8, 16384, 4096, 4096),
    (256, 8192, 2048, 2048),
]


def skewed_sizes(groups: int, rows: int) -> list[int]:
    """The i-th largest has 1 / i of the largest's rows, and an eighth are empty."""
    weights = [1 / rank for rank in range(1, groups - groups // 8 + 1)]
    sizes = [int(rows * weight / sum(weights)) for weight in weights] + [0] * (groups // 8)
    sizes[0] += rows - sum(sizes)
    dice = random.Random(0)  # Only random() gives the same numbers in every version of Python.
    return sorted(sizes, key=lambda _: dice.random())


def contest_of(sizes: list[int], n: int, k: int, is_fp8: bool, deepgemm_ratio: float, settings: Settings) -> Contest:
    if not settings.on_gpu:
        sizes, n, k = [size % 19 for size in sizes[:8]], BLOCK, 2 * BLOCK
    ends = list(itertools.accumulate(sizes))
    offsets = torch.tensor(ends, dtype=torch.int32, device=settings.device)

    def make_inputs() -> dict[str, Any]:
        normal = partial(torch.randn, dtype=torch.bfloat16, device=settings.device)
        x, weights = normal(ends[-1], k), normal(len(sizes), n, k)
        a = stiletto.quantize(x, "e4m3", block=(1, BLOCK)) if is_fp8 else x
        b = stiletto.quantize(weights, "e4m3", block=(BLOCK, BLOCK)) if is_fp8 else weights
        return {"x": x, "weights": weights, "a": a, "b": b}

    def expected(a: Any, b: Any, **_: Tensor) -> Tensor:
        def weight(group: int) -> Any:
            if not is_fp8:
                return b[group].float()
            return dequantize_blocks(b.data[group], b.scales[group].repeat_interleave(BLOCK, dim=0))

        rows = dequantize_blocks(a.data, a.scales) if is_fp8 else a.float()
        return torch.cat([part @ weight(group).T for group, part in enumerate(rows.split(sizes))])

    def estimate(row: Row) -> None:
        if deepgemm_ratio:
            row.estimates["DeepGEMM"] = row.peers[PEER] * deepgemm_ratio

    return Contest(
        make_inputs,
        lambda a, b, **_: stiletto.grouped_matmul(a, b.mT, offsets),
        expected,
        {PEER: lambda x, weights, **_: torch._grouped_mm(x, weights.mT, offs=offsets)},
        input_bytes=(ends[-1] + sum(map(bool, sizes)) * n) * k * (1 if is_fp8 else 2),
        amend=estimate,
    )


def families(settings: Settings) -> list[Family]:
    def even(is_fp8: bool) -> dict[str, MakeContest]:
        return {
            f"{groups} × {label_of((m, n, k))}": partial(
                contest_of, [m] * groups, n, k, is_fp8, (fp8 if is_fp8 else bf16) / pytorch
            )
            for (groups, m, n, k), (fp8, bf16, pytorch) in DEEPGEMM_AND_PYTORCH.items()
        }

    skewed = {
        f"{groups} in {label_of((rows, n, k))}": partial(contest_of, skewed_sizes(groups, rows), n, k, False, 0)
        for groups, rows, n, k in SKEWED
    }
    return [
        family_of("grouped-fp8", "Grouped blockwise FP8", even(True), settings, case_heading="FP8, groups × M×N×K"),
        family_of("grouped-bf16", "Grouped BF16", even(False), settings, case_heading="BF16, groups × M×N×K"),
        family_of("grouped-skewed", "Skewed groups, BF16", skewed, settings, case_heading="Skewed groups in M×N×K"),
    ]
