"""Times Stiletto against cuBLAS on an H100, family by family, and prints Markdown tables.

    python3 bench/gemm.py                          # Every family, into build/gemm-results.json
    python3 bench/gemm.py blockwise-16 random      # Some of them
    python3 bench/gemm.py --report                 # The tables of an earlier run

Fails if a result is wrong or missing.
"""

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

Row = dict[str, Any]  # One result of `stiletto profile --json`.

# One process runs all the shapes of a kind.
KINDS = {
    "bf16": ["--operation=gemm", "--A=bf16"],
    "blockwise": ["--operation=blockwise_gemm"],
    "blockwise, constant weights": ["--operation=blockwise_gemm", "--constant_weights"],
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

    def shape(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"

    def label(self) -> str:
        scales = "" if self.scales == "none" else f", {self.scales} scales"
        return self.kind + scales + (", fast" if self.fast_accumulation else "")


class Family(NamedTuple):
    title: str
    cases: list[Case]
    with_deepgemm: bool = False


class Comparison(NamedTuple):
    speedup: float  # Over the best peer.
    over_cublas: float
    share: float | None
    is_estimate: bool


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


def all_families(seed: int) -> dict[str, Family]:
    def blockwise(m: int, kind: str = "blockwise") -> list[Case]:
        return [Case(kind, m, n, k) for (n, k), times in DEEPGEMM_AND_CUBLAS.items() if m in times]

    def dense(*heights: int) -> list[Case]:
        return [Case("bf16", m, n, k) for m in heights for n, k in MODELS["Llama 3 8B"]]

    def cubes(*sides: int) -> list[Case]:
        return [Case("bf16", side, side, side) for side in sides]

    fp8_kinds = [("tensor", False), ("tensor", True), ("row_column", False)]
    fp8 = [Case("fp8", side, side, side, *kind) for side in (4096, 8192) for kind in fp8_kinds]
    return {
        "blockwise-16": Family("Blockwise FP8, M=16", blockwise(16), True),
        "constant-16": Family("The same, constant weights", blockwise(16, "blockwise, constant weights"), True),
        "blockwise-128": Family("Blockwise FP8, M=128", blockwise(128), True),
        "blockwise-4096": Family("Blockwise FP8, M=4096", blockwise(4096), True),
        "blockwise-large": Family("Blockwise FP8, M=4096 and 8192³, over cuBLAS", blockwise(4096) + blockwise(8192)),
        "bf16-few": Family("BF16, M=1, 16 and 128", dense(1, 16, 128)),
        "bf16-4096": Family("BF16, M=4096 and cubes", dense(4096) + cubes(1024, 2048, 8192)),
        "bf16-large": Family("BF16, M=4096 and cubes from 2048", dense(4096) + cubes(2048, 8192)),
        "fp8": Family("FP8 with tensor or row scales", fp8),
        "unaligned": Family("BF16, unaligned", [Case("bf16", 4095, 4097, 4099), Case("bf16", 1000, 50257, 768)]),
        "random": Family("60 random shapes of real models, over cuBLAS", random_cases(seed)),
    }


def profile(program: Path, flags: list[str], seconds: float) -> list[Row]:
    """The rows that were measured, even if the process failed or ran out of time."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "results.json"
        command = [str(program.resolve()), "profile", *flags, f"--json={path}", "--verbose=false"]
        try:
            subprocess.run(command, timeout=seconds, check=False)
        except subprocess.TimeoutExpired:
            print(f"stopped after {seconds} s: {' '.join(command)}", file=sys.stderr)
        return json.loads(path.read_text())["results"] if path.exists() else []


def measure(cases: list[Case], arguments: argparse.Namespace) -> dict[str, list[Row]]:
    common = ["--compare=cublas", f"--rounds={arguments.rounds}", f"--tuned={str(arguments.tuned).lower()}"]
    common += [] if arguments.full_verification else ["--quick-verification"]
    results: dict[str, list[Row]] = {}
    for kind, flags in KINDS.items():
        shapes = list(dict.fromkeys(case.shape() for case in cases if case.kind == kind))
        if not shapes:
            continue
        start = time.monotonic()
        words = [*flags, f"--shapes={','.join(shapes)}", *common, *arguments.flag]
        results[kind] = profile(arguments.program, words, arguments.timeout)
        print(f"{kind}: {len(shapes)} shapes in {time.monotonic() - start:.1f} s", file=sys.stderr)
        if any(results.values()):  # A run that measured nothing leaves earlier results alone.
            draft = arguments.results.with_name(arguments.results.name + ".draft")
            draft.write_text(json.dumps(results) + "\n")
            draft.replace(arguments.results)
    return results


def index_rows(results: dict[str, list[Row]]) -> dict[tuple[Case, str], Row]:
    """By case and provider."""
    index = {}
    for kind, rows in results.items():
        for row in rows:
            values = {name: value for name, value in row["arguments"].items() if name in Case._fields}
            index[Case(kind, **values), row["provider"]] = row
    return index


def microseconds(row: Row | None) -> float | None:
    return row["timing"]["seconds"] * 1e6 if row and row["timing"] else None


def time_cell(row: Row | None) -> str:
    return f"{microseconds(row):.2f}" if microseconds(row) else row["disposition"] if row else "not run"


def percent(share: float | None) -> str:
    return f"{share:.0%}" if share else "-"


def print_table(titles: list[str], rows: list[list[str]]) -> None:
    for cells in [titles, ["---"] * len(titles), *rows]:
        print("| " + " | ".join(cells) + " |")


def report_family(family: Family, index: dict[tuple[Case, str], Row]) -> list[Comparison]:
    table, comparisons = [], []
    for case in family.cases:
        ours, peer = index.get((case, "stiletto")), index.get((case, "cuBLAS"))
        our_time, cublas_time = microseconds(ours), microseconds(peer)
        share = ours["share_of_limit"] if ours else None
        estimate = speedup = "-"
        if our_time and cublas_time:
            best = cublas_time
            if family.with_deepgemm:
                deepgemm_then, cublas_then = DEEPGEMM_AND_CUBLAS[case.n, case.k][case.m]
                deepgemm_time = cublas_time * deepgemm_then / cublas_then
                best, estimate = min(best, deepgemm_time), f"{deepgemm_time:.2f}"
            comparisons.append(Comparison(best / our_time, cublas_time / our_time, share, best < cublas_time))
            speedup = f"{best / our_time:.3f}" + (" (estimate)" if best < cublas_time else "")
        plan = ours["kernel"][ours["kernel"].rfind(ours["tiling"]["engine"]) :] if ours else "-"
        times = [time_cell(ours), time_cell(peer)] + [estimate] * family.with_deepgemm
        table.append([case.label(), case.shape(), *times, speedup, percent(share), plan])
    print(f"\n### {family.title}\n")
    peers = ["cuBLAS µs"] + ["DeepGEMM µs (estimate)"] * family.with_deepgemm
    print_table(["Kind", "MxNxK", "Stiletto µs", *peers, "Speed-up", "Of limit", "Plan"], table)
    return comparisons


def summarise(family: Family, comparisons: list[Comparison]) -> list[str]:
    cells = [family.title, f"{len(comparisons)} of {len(family.cases)}"]
    if not comparisons:
        return cells + ["-"] * 4
    speedups = [each.speedup for each in comparisons]
    shares = [each.share for each in comparisons if each.share]
    return cells + [
        f"{geometric_mean(speedups):.3f}" + (" (estimate)" if any(each.is_estimate for each in comparisons) else ""),
        f"{min(speedups):.3f}",
        f"{geometric_mean(each.over_cublas for each in comparisons):.3f}",
        percent(geometric_mean(shares) if shares else None),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    build = Path(__file__).resolve().parent.parent / "build"
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(all_families(0)))
    parser.add_argument("--program", type=Path, default=build / "stiletto")
    parser.add_argument("--results", type=Path, default=build / "gemm-results.json", help="saved after each process")
    parser.add_argument("--report", action="store_true", help="read the results, and measure nothing")
    parser.add_argument("--seed", type=int, default=0, help="of the random shapes")
    parser.add_argument("--rounds", type=int, default=9, help="measurements of which the median counts")
    parser.add_argument("--tuned", action="store_true", help="use what `stiletto tune` stored")
    parser.add_argument("--full-verification", action="store_true", help="check every row, and cuBLAS too")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each process")
    parser.add_argument("--flag", action="append", default=[], help="for the profiler: --flag=--use_pdl=false")
    arguments = parser.parse_args()

    known = all_families(arguments.seed)
    if unknown := set(arguments.families) - set(known):
        parser.error(f"no family is called {min(unknown)}; choose from {', '.join(known)}")
    for path in [arguments.results] if arguments.report else [arguments.program, arguments.results.parent]:
        if not path.exists():
            parser.error(f"{path} does not exist; see --program and --results")
    families = [known[name] for name in arguments.families or known]
    cases = [case for family in families for case in family.cases]
    index = index_rows(json.loads(arguments.results.read_text()) if arguments.report else measure(cases, arguments))

    summary = [summarise(family, report_family(family, index)) for family in families]
    devices = ", ".join(sorted({row["device"] for row in index.values()}))
    print(f"\n### Geometric means on {devices or 'no device'}\n")
    print_table(["Family", "Shapes compared", "Speed-up", "Worst", "Over cuBLAS", "Of limit"], summary)
    return 0 if all(microseconds(index.get((case, "stiletto"))) for case in cases) else 1


if __name__ == "__main__":
    sys.exit(main())
