"""What comes in front of an FP8 GEMM, as one graph without a product: residual, RMSNorm and quantization."""

from functools import partial

import stiletto
import torch
from torch import Tensor

from suite.contest import Contest, against_pytorch, family_of
from suite.family import Family, Settings
from suite.operations import quantize_blocks

HEIGHTS, WIDTH = [16, 8192], 7168
TEXT = """
h = x + residual
return bf16(h), quantize(h * rsqrt(mean(h * h, axis=-1) + 1e-6) * weight, e4m3, block=(1, 128))
"""


def in_pytorch(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    h = x.float() + residual.float()
    return h.to(x.dtype), *quantize_blocks(h * torch.rsqrt(h.square().mean(dim=-1, keepdim=True) + 1e-6) * weight)


def contest_of(height: int, settings: Settings) -> Contest:
    m, n = (height, WIDTH) if settings.on_gpu else (4, 256)

    def make_inputs() -> dict[str, Tensor]:
        normal = partial(torch.randn, dtype=torch.bfloat16, device=settings.device)
        return {"x": normal(m, n), "residual": normal(m, n), "weight": normal(n)}

    return against_pytorch(make_inputs, lambda **inputs: stiletto.apply(TEXT, inputs), in_pytorch)


def families(settings: Settings) -> list[Family]:
    contests = {f"{height}×{WIDTH}": partial(contest_of, height) for height in HEIGHTS}
    return [family_of("apply", "Residual, RMSNorm and quantization", contests, settings, case_heading="M×N")]
