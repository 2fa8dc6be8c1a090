"""A mixture-of-experts layer twice: in plain PyTorch, and in two grouped GEMMs and a weighted sum.

The second never copies a token or pads a group, and the host never learns how many tokens an expert gets. So it can be
captured in a CUDA graph, and serves any routing from there.

    python examples/expert_layer.py
"""

from typing import Any, NamedTuple

import stiletto as st
import stiletto.torch as stt
import torch
from torch import Tensor
from torch.nn import functional


class Sizes(NamedTuple):
    width: int
    hidden: int
    experts: int
    active: int  # For each token.


QWEN3_30B_A3B = Sizes(width=2048, hidden=768, experts=128, active=8)
TINY = Sizes(width=256, hidden=128, experts=6, active=2)

# How each format stores weights.
FORMATS: dict[str, dict[str, Any] | None] = {
    "BF16": None,
    "FP8": {"scheme": "e4m3", "block": (128, 128)},
    "INT4": {"scheme": "u4", "block": (1, 128), "scale_type": "bf16"},
    "MXFP4": {"scheme": "mxfp4"},
}


def route(x: Tensor, router: Tensor, active: int) -> tuple[Tensor, Tensor]:
    """Each token's weights for its experts, and those experts, both [tokens, active]."""
    logits, experts = (x @ router.T).float().topk(active, dim=-1)
    return logits.softmax(dim=-1), experts


def plain_layer(x: Tensor, weights: Tensor, experts: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    """In float32, one expert at a time. For each, `gate_up` is [2 * hidden, width] and `down` [width, hidden]."""
    y = torch.zeros_like(x, dtype=torch.float32)
    for expert in range(len(down)):
        token, choice = torch.where(experts == expert)
        gate, up = (x[token].float() @ gate_up[expert].float().T).chunk(2, dim=-1)
        y[token] += weights[token, choice, None] * ((functional.silu(gate) * up) @ down[expert].float().T)
    return y


class ExpertLayer:
    def __init__(self, gate_up: Tensor, down: Tensor, format: str) -> None:
        scheme = FORMATS[format]
        self.gate_up, self.down = (each if scheme is None else st.quantize(each, **scheme) for each in (gate_up, down))
        self.in_fp8 = format == "FP8"  # The other formats multiply activations in BF16.
        hidden = "quantize(silu(gate) * up, e4m3, block=(1, 128))" if self.in_fp8 else "silu(gate) * up"
        self.swiglu = f"gate, up = halves(acc); {hidden}"

    def stored_weights(self) -> list[Tensor]:
        """As they are after quantization."""
        return [each.dequantize() if isinstance(each, st.Quantized) else each for each in (self.gate_up, self.down)]

    def __call__(self, x: Tensor, weights: Tensor, experts: Tensor) -> Tensor:
        # A row of the products is one choice of one token. They are sorted by expert.
        owners, choices = experts.flatten().sort(stable=True)
        ends = torch.searchsorted(owners, torch.arange(self.down.shape[0], device=x.device), right=True)
        tokens = stt.quantize(x, "e4m3", block=(1, 128)) if self.in_fp8 else x

        hidden = stt.grouped_matmul(tokens, self.gate_up.mT, ends, self.swiglu, gather=choices // experts.shape[1])
        results = stt.grouped_matmul(hidden, self.down.mT, ends, scatter=choices)
        return stt.combine(results, weights)


def random_case(sizes: Sizes, tokens: int, device: str) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor, Tensor]]:
    """The two weights in BF16, and a layer's arguments."""
    torch.manual_seed(0)

    def normal(*shape: int, deviation: float) -> Tensor:
        return (deviation * torch.randn(shape, device=device)).bfloat16()

    x = normal(tokens, sizes.width, deviation=1)
    router = normal(sizes.experts, sizes.width, deviation=sizes.width**-0.5)
    gate_up = normal(sizes.experts, 2 * sizes.hidden, sizes.width, deviation=sizes.width**-0.5)
    down = normal(sizes.experts, sizes.width, sizes.hidden, deviation=sizes.hidden**-0.5)
    return gate_up, down, (x, *route(x, router, sizes.active))


def worst_error(actual: Tensor, expected: Tensor) -> float:
    """Over the tokens: the norm of the error, as a part of that of the result."""
    return float(((actual.float() - expected).norm(dim=1) / expected.norm(dim=1)).max())


def main() -> None:
    on_gpu = torch.cuda.is_available()
    gate_up, down, arguments = random_case(QWEN3_30B_A3B, 4096, "cuda") if on_gpu else random_case(TINY, 64, "cpu")
    for format in FORMATS:
        layer = ExpertLayer(gate_up, down, format)
        error = worst_error(layer(*arguments), plain_layer(*arguments, *layer.stored_weights()))
        print(f"{format}: the worst token differs by {error:.1%} from PyTorch's with the same weights")


if __name__ == "__main__":
    main()
