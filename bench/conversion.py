"""Times one thread's conversion of F32 to narrow formats and back, against ml_dtypes and memcpy.

    cmake --build build --target conversion_benchmark
    python bench/conversion.py build/bench/conversion_benchmark.so

Needs NumPy and ml_dtypes. Fails if the two libraries give different values.
"""

import argparse
import ctypes
import time
from collections.abc import Callable
from pathlib import Path

import ml_dtypes
import numpy as np

FORMATS = [("bf16", ml_dtypes.bfloat16, 16), ("e4m3", ml_dtypes.float8_e4m3fn, 8), ("e2m1", ml_dtypes.float4_e2m1fn, 4)]


def best_seconds(jobs: list[Callable[[], object]], runs: int) -> list[float]:
    """The least CPU time of each job. They take turns, so that a busy machine slows all of them alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(runs):
        for index, job in enumerate(jobs):
            start = time.thread_time()
            job()
            best[index] = min(best[index], time.thread_time() - start)
    return best


def report_format(library: ctypes.CDLL, values: np.ndarray, name: str, dtype: type, bits: int, runs: int) -> None:
    count = values.size
    codes, restored, copied = np.zeros(count * bits // 8, np.uint8), np.zeros_like(values), np.zeros_like(values)
    peer_codes: np.ndarray = np.zeros(count, dtype)
    peer_restored = np.zeros_like(values)

    def convert(from_name: str, source: np.ndarray, to_name: str, target: np.ndarray) -> None:
        library.stiletto_convert(
            from_name.encode(), source.ctypes, to_name.encode(), target.ctypes, ctypes.c_int64(count)
        )

    narrow, widen, peer_narrow, peer_widen, copy = best_seconds(
        [
            lambda: convert("f32", values, name, codes),
            lambda: convert(name, codes, "f32", restored),
            lambda: np.copyto(peer_codes, values, casting="unsafe"),
            lambda: np.copyto(peer_restored, peer_codes, casting="unsafe"),
            lambda: ctypes.memmove(copied.ctypes.data, values.ctypes.data, values.nbytes),
        ],
        runs,
    )
    if not np.array_equal(restored.view(np.uint32), peer_restored.view(np.uint32)):
        raise SystemExit(f"{name}: Stiletto and ml_dtypes give different values")

    copy_rate = 2 * values.nbytes / copy
    for label, ours, peer in [(f"f32 to {name}", narrow, peer_narrow), (f"{name} to f32", widen, peer_widen)]:
        rate = (values.nbytes + codes.nbytes) / ours
        print(
            f"| {label} | {count / ours / 1e9:.2f} | {count / peer / 1e9:.2f} | {peer / ours:.1f}× "
            f"| {rate / 1e9:.1f} | {copy_rate / 1e9:.1f} | {100 * rate / copy_rate:.0f} % |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("module", type=Path, help="the built conversion_benchmark.so")
    parser.add_argument("--log2-count", type=int, default=26, choices=range(10, 31), metavar="N", help="2^N elements")
    parser.add_argument("--runs", type=int, default=7)
    arguments = parser.parse_args()

    library = ctypes.CDLL(str(arguments.module.resolve()))
    values = np.random.default_rng(0).standard_normal(1 << arguments.log2_count, np.float32)
    print("| Conversion | Elements/ns | ml_dtypes | Ratio | GB/s | memcpy | Share |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, dtype, bits in FORMATS:
        report_format(library, values, name, dtype, bits, arguments.runs)


if __name__ == "__main__":
    main()
