"""Bare GEMMs against cuBLAS, verified and timed by the profiler."""

import math
import random
from functools import partial
from typing import NamedTuple

from suite.family import Family, Row, Settings
from suite.profiler import Result, row_of, run_profiler

# One process runs all of a family's shapes of a kind.
KINDS = {
    "bf16": ["--operation=gemm", "--A=bf16"],
    "blockwise": ["--operation=blockwise_gemm"],
    "constant weights": ["--operation=blockwise_gemm", "--constant_weights"],
    "fp8": ["--operation=gemm", "--scales=tensor,row_column", "--fast_accumulation=false,true"],
}

# Microseconds of DeepGEMM 2.6.1 and of cuBLAS 13.0 in one run on an H100, by N x K and M. Only their ratio is used.
DEEPGEMM_AND_CUBLAS = {
    (2112, 7168): {4096: (92.0, 107.5), 128: (10.0, 21.8), 16: (10.1, 14.8)},
    (24576, 1536): {4096: (236.6, 262.5), 128: (18.3, 18.7), 16: (17.2, 17.4)},
    (32768, 512): {4096: (135.1, 158.5), 128: (11.7, 9.87), 16: (8.84, 9.68)},
    (7168, 16384): {4096: (646.4, 715.5), 128: (43.7, 48.9), 16: (43.4, 48.5)},
    (4096, 7168): {4096: (165.4, 182.5), 128: (13.4, 22.0), 16: (13.0, 16.2)},
    (7168, 2048): {4096: (91.4, 101.4), 128: (8.79, 9.40), 16: (7.75, 9.05)},
    (8192, 8192): {8192: (745.6, 813.6)},
}

# N x K of the projections: QKV, attention out, gate and up, down.
MODELS = {
    "Llama 3 8B": [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)],
    "Llama 3 70B": [(10240, 8192), (8192, 8192), (57344, 8192), (8192, 28672)],
    "Qwen3-4B": [(6144, 2560), (2560, 4096), (19456, 2560), (2560, 9728)],
    "Qwen3-8B": [(6144, 4096), (4096, 4096), (24576, 4096), (4096, 12288)],
    "Qwen3-32B": [(10240, 5120), (5120, 8192), (51200, 5120), (5120, 25600)],
    "Qwen3-30B-A3B": [(5120, 2048), (2048, 4096), (1536, 2048), (2048, 768)],
    "Qwen3-235B-A22B": [(9216, 4096), (4096, 8192), (3072, 4096), (4096, 1536)],
    "gpt-oss": [(5120, 2880), (2880, 4096), (5760, 2880), (2880, 2880)],
    # Its QKV is three products, and it has experts as well as dense layers.
    "DeepSeek-V3": [(2112, 7168), (24576, 1536), (32768, 512), (7168, 16384), (4096, 7168), (7168, 2048)]
    + [(36864, 7168), (7168, 18432)],
}


class Case(NamedTuple):
    kind: str
    m: int
    n: int
    k: int
    scales: str = "none"
    fast_accumulation: bool = False

    def label(self, with_kind: bool) -> str:
        parts = [f"{self.m}×{self.n}×{self.k}"] + [self.kind] * with_kind
        parts += {"none": [], "tensor": ["tensor scales"], "row_column": ["row and column scales"]}[self.scales]
        return ", ".join(parts + ["fast accumulation"] * self.fast_accumulation)


def random_cases(seed: int) -> list[Case]:
    dice = random.Random(seed)  # Only random() gives the same numbers in every version of Python.
    layers = [layer for model in MODELS.values() for layer in model]
    cases = []
    for kind in ["bf16", "blockwise"] * 30:
        n, k = layers[int(dice.random() * len(layers))]
        m = round(16384 ** dice.random())
        # cuBLAS takes blockwise scales only for multiples of 4 rows.
        cases.append(Case(kind, math.ceil(m / 4) * 4 if kind == "blockwise" else m, n, k))
    return sorted(cases)


def profile(kind: str, cases: list[Case], settings: Settings) -> dict[tuple[Case, str], Result]:
    """By case and provider."""
    results = run_profiler(KINDS[kind], [(case.m, case.n, case.k) for case in cases if case.kind == kind], settings)

    def case_of(result: Result) -> Case:
        return Case(kind, **{name: value for name, value in result["arguments"].items() if name in Case._fields})

    return {(case_of(result), result["provider"]): result for result in results}


def measure(cases: list[Case], with_deepgemm: bool, settings: Settings) -> list[Row]:
    def as_run(case: Case) -> Case:
        return case if settings.on_gpu else case._replace(m=min(case.m, 16), n=128, k=128)

    kinds = dict.fromkeys(case.kind for case in cases)
    results = {}
    for kind in kinds:
        results.update(profile(kind, [as_run(case) for case in cases], settings))

    def row_for(case: Case) -> Row:
        label = as_run(case).label(with_kind=len(kinds) > 1 or case.kind == "constant weights")
        row = row_of(label, results.get((as_run(case), "stiletto")), results.get((as_run(case), "cuBLAS")), "cuBLAS")
        if with_deepgemm and row.peers:
            deepgemm, cublas = DEEPGEMM_AND_CUBLAS[case.n, case.k][case.m]
            row.estimates["DeepGEMM"] = row.peers["cuBLAS"] * deepgemm / cublas
        return row

    return [row_for(case) for case in cases]


def families(settings: Settings) -> list[Family]:
    def family(name: str, title: str, cases: list[Case], with_deepgemm: bool = False) -> Family:
        work = partial(measure, settings.sample(cases), with_deepgemm, settings)
        return Family(name, title, work, programs=[settings.profiler], case_heading="M×N×K")

    def blockwise(m: int, kind: str = "blockwise") -> list[Case]:
        return [Case(kind, m, n, k) for (n, k), times in DEEPGEMM_AND_CUBLAS.items() if m in times]

    def dense(*heights: int) -> list[Case]:
        return [Case("bf16", m, n, k) for m in heights for n, k in MODELS["Llama 3 8B"]]

    cubes = [Case("bf16", side, side, side) for side in (1024, 2048, 8192)]
    fp8_kinds = [("tensor", False), ("tensor", True), ("row_column", False)]
    fp8 = [Case("fp8", side, side, side, *kind) for side in (4096, 8192) for kind in fp8_kinds]
    return [
        family("blockwise-16", "Blockwise FP8, M=16", blockwise(16), True),
        family("constant-16", "Blockwise FP8, M=16, constant weights", blockwise(16, "constant weights"), True),
        family("blockwise-128", "Blockwise FP8, M=128", blockwise(128), True),
        family("blockwise-4096", "Blockwise FP8, M=4096", blockwise(4096), True),
        family("blockwise-8192", "Blockwise FP8, 8192³", blockwise(8192), True),
        family("bf16-few", "BF16, M=1, 16 and 128", dense(1, 16, 128)),
        family("bf16-4096", "BF16, M=4096 and cubes", dense(4096) + cubes),
        family("fp8", "FP8 with tensor or row scales", fp8),
        family("unaligned", "BF16, unaligned", [Case("bf16", 4095, 4097, 4099), Case("bf16", 1000, 50257, 768)]),
        *(
            family(f"random-{seed}", f"Random layers of real models, seed {seed}", random_cases(seed))
            for seed in settings.seeds
        ),
    ]
