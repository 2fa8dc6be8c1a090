"""Five epilogues on BF16, against PyTorch and against the product by itself."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import stiletto
import torch
from torch import Tensor
from torch.nn import functional

from suite.contest import Contest, against_pytorch, family_of
from suite.family import Family, Row, Settings, label_of
from suite.operations import quantize_blocks
from suite.results import summarise

SHAPES = [(8192, 4096, 1024), (4096, 14336, 4096)]
BARE = "Without the epilogue"


def bias_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(functional.linear(x, weight, bias), approximate="tanh")


def bias_gelu_in_cublaslt(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch._addmm_activation(bias, x, weight.T, use_gelu=True)


def swiglu(x: Tensor, weight: Tensor) -> Tensor:
    gate, up = functional.linear(x, weight).chunk(2, dim=-1)
    return functional.silu(gate) * up


def residual_and_squares(x: Tensor, weight: Tensor, residual: Tensor) -> tuple[Tensor, ...]:
    h = functional.linear(x, weight) + residual
    return h, h.float().square().sum(dim=-1)


def quantized_swiglu(x: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    return quantize_blocks(swiglu(x, weight))


def scaled_relu(x: Tensor, weight: Tensor, bias: Tensor, scale: Tensor) -> tuple[Tensor, ...]:
    h = functional.linear(x, weight, bias)
    r = h.relu()
    return h, r.amax().float(), (r.float() * scale).to(torch.float8_e4m3fn)


class Epilogue(NamedTuple):
    title: str
    text: str
    in_pytorch: Callable[..., Any]
    inputs: tuple[str, ...] = ()


GATE = "gate, up = halves(acc); "
EPILOGUES = [
    Epilogue("Bias and GELU", "gelu_tanh(acc + bias)", bias_gelu, ("bias",)),
    Epilogue("SwiGLU", GATE + "silu(gate) * up", swiglu),
    Epilogue(
        "Residual, and rows' sums of squares",
        "h = acc + residual; return bf16(h), sum(h * h, axis=-1)",
        residual_and_squares,
        ("residual",),
    ),
    Epilogue("SwiGLU, quantized", GATE + "quantize(silu(gate) * up, e4m3, block=(1, 128))", quantized_swiglu),
    Epilogue(
        "Bias; ReLU's maximum; scaled to E4M3",
        "h = acc + bias; r = relu(h); return bf16(h), max(r), e4m3(r * scale)",
        scaled_relu,
        ("bias", "scale"),
    ),
]


def contest_of(epilogue: Epilogue, shape: tuple[int, int, int], settings: Settings) -> Contest:
    m, n, k = shape if settings.on_gpu else (8, 256, 32)

    def make_inputs() -> dict[str, Tensor]:
        normal = partial(torch.randn, dtype=torch.bfloat16, device=settings.device)
        makers: dict[str, Callable[[], Tensor]] = {
            "x": lambda: normal(m, k),
            "weight": lambda: normal(n, k),
            "bias": lambda: normal(n),
            "residual": lambda: normal(m, n),
            # It keeps the largest sums within E4M3, beyond which PyTorch does not saturate.
            "scale": lambda: torch.full((), 0.5, device=settings.device),
        }
        return {name: makers[name]() for name in ("x", "weight", *epilogue.inputs)}

    def ours(x: Tensor, weight: Tensor, **inputs: Tensor) -> Any:
        return stiletto.matmul(x, weight.T, epilogue.text, inputs)

    contest = against_pytorch(make_inputs, ours, epilogue.in_pytorch)
    contest.others[BARE] = lambda x, weight, **_: stiletto.matmul(x, weight.T)
    if epilogue.in_pytorch is bias_gelu:
        contest.peers["cuBLASLt's epilogue"] = bias_gelu_in_cublaslt
    return contest


def figures(rows: list[Row]) -> dict[str, str]:
    found = {"Speed-up over the best peer, geometric mean": f"{summarise(rows).speedup:.2f}×"}
    for _, _, k in SHAPES:
        if ratios := [row.ours / row.others[BARE] for row in rows if row.ours and row.case.endswith(f"×{k}")]:
            found[f"Time over that without the epilogue at K={k}, worst case"] = f"{max(ratios):.3f}×"
    return found


def families(settings: Settings) -> list[Family]:
    contests = {
        f"{epilogue.title}, {label_of(shape)}": partial(contest_of, epilogue, shape)
        for shape in SHAPES
        for epilogue in EPILOGUES
    }
    title, heading = "Fused epilogues on BF16", "Epilogue, M×N×K"
    return [family_of("epilogues", title, contests, settings, case_heading=heading, figures=figures)]
