"""The CPU engine against OpenBLAS and PyTorch, all with the same number of threads."""

from dataclasses import replace
from functools import partial

from suite.family import Family, Row, Settings, Shape, label_of
from suite.machine import cpu_vectors, thread_count
from suite.profiler import Sweep, cases_of

GELUS = {"GELU": ("gelu", "none"), "tanh GELU": ("gelu_tanh", "tanh")}


def gelu_row(case: str, kind: str, shape: Shape, settings: Settings) -> Row:
    # The other families here need neither package.
    import stiletto
    import torch
    from torch.nn import functional

    from suite.contest import Contest

    torch.set_num_threads(thread_count())
    (m, n, k), (ours, approximation) = shape, GELUS[kind]

    def make_inputs() -> dict[str, torch.Tensor]:
        # Sums of about 1, as in a network: far from 0, GELU has nothing to compute.
        return {"x": torch.randn(m, k), "weight": torch.randn(n, k) / k**0.5, "bias": torch.randn(n)}

    def eager(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return functional.gelu(functional.linear(x, weight, bias), approximate=approximation)

    def fused(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> object:
        return stiletto.matmul(x, weight.T, f"{ours}(acc + bias)", {"bias": bias})

    return Contest(make_inputs, fused, eager, {"PyTorch, eager": eager}).run(case, settings)


def families(settings: Settings) -> list[Family]:
    on_cpu = replace(settings, device="cpu")
    # An OpenBLAS that is older than the CPU falls back to kernels without AVX-512.
    environment = {"OPENBLAS_CORETYPE": "SkylakeX"} if cpu_vectors() == "AVX-512" else {}

    def family(name: str, title: str, peer: str, shape: Shape, kinds: dict[str, list[str]]) -> Family:
        common, shapes = ["--operation=gemm", "--compare=openblas"], [settings.shrink(shape)]
        sweeps = [Sweep(common + flags, shapes, on_cpu, peer, kind, environment) for kind, flags in kinds.items()]
        return Family(name, title, cases_of(sweeps), [], [settings.profiler], case_heading="Case, M×N×K", on_cpu=True)

    dense = {"F32": ["--A=f32"], "F64": ["--A=f64"]}
    narrow = {kind: ["--A=bf16", f"--B={b}", "--group_size=128"] for kind, b in [("FP8", "e4m3"), ("INT4", "s4")]}
    shape = settings.shrink((2048, 2048, 256))
    labels = {f"Bias and {kind}, {label_of(shape)}": kind for kind in GELUS}
    gelus = {case: partial(gelu_row, case, kind, shape, on_cpu) for case, kind in labels.items()}
    return [
        family("cpu-dense", "CPU, F32 and F64", "OpenBLAS", (2048, 2048, 2048), dense),
        family("cpu-weights", "CPU, FP8 and INT4 weights, M=1", "OpenBLAS in F32", (1, 4096, 14336), narrow),
        Family("cpu-gelu", "CPU, F32 with bias and GELU", gelus, case_heading="Case, M×N×K", on_cpu=True),
    ]
