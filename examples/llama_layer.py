"""A Llama decoder layer twice: in plain PyTorch, and written with Stiletto's calls for inference.

The second needs four GEMMs, attention and two normalisations; in FP8, one more kernel quantizes attention's result.

    python examples/llama_layer.py
"""

from typing import Any, NamedTuple

import stiletto.torch as stt
import torch
from torch import Tensor, nn
from torch.nn import functional

EPSILON = 1e-5


class Sizes(NamedTuple):
    width: int
    hidden: int
    heads: int
    shared_heads: int  # Of keys and values.
    head_width: int = 128


LLAMA_3_8B = Sizes(width=4096, hidden=14336, heads=32, shared_heads=8)
TINY = Sizes(width=256, hidden=384, heads=2, shared_heads=1)


def rotary_tables(positions: int, head_width: int, device: str) -> tuple[Tensor, Tensor]:
    """Cosines and sines, each [positions, head_width / 2]."""
    frequencies = 500_000 ** (-torch.arange(0, head_width, 2, device=device) / head_width)
    angles = torch.arange(positions, device=device)[:, None] * frequencies
    return angles.cos(), angles.sin()


def attend(q: Tensor, k: Tensor, v: Tensor, head_width: int) -> Tensor:
    """Causal attention over one sequence. Each tensor is [tokens, heads * head_width]."""
    q, k, v = (torch.unflatten(each, 1, (-1, head_width)).unsqueeze(0).transpose(1, 2) for each in (q, k, v))
    mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    return mixed.transpose(1, 2).flatten(2).squeeze(0)


class MLP(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.gate = nn.Linear(sizes.width, sizes.hidden, bias=False)
        self.up = nn.Linear(sizes.width, sizes.hidden, bias=False)
        self.down = nn.Linear(sizes.hidden, sizes.width, bias=False)

    def forward(self, x: Tensor) -> Any:
        return self.down(functional.silu(self.gate(x)) * self.up(x))


class PlainLayer(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.attention_norm, self.mlp_norm = nn.RMSNorm(sizes.width, EPSILON), nn.RMSNorm(sizes.width, EPSILON)
        self.q = nn.Linear(sizes.width, sizes.heads * sizes.head_width, bias=False)
        self.k = nn.Linear(sizes.width, sizes.shared_heads * sizes.head_width, bias=False)
        self.v = nn.Linear(sizes.width, sizes.shared_heads * sizes.head_width, bias=False)
        self.o = nn.Linear(sizes.heads * sizes.head_width, sizes.width, bias=False)
        self.mlp = MLP(sizes)

    def rotate(self, heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        x, y = torch.unflatten(heads, 1, (-1, self.sizes.head_width)).chunk(2, dim=-1)
        return torch.cat([x * cos - y * sin, y * cos + x * sin], dim=-1).to(heads.dtype).flatten(1)

    def forward(self, x: Tensor, position: Tensor, cos: Tensor, sin: Tensor) -> Any:
        normal = self.attention_norm(x)
        cos, sin = cos[position, None], sin[position, None]
        q, k = self.rotate(self.q(normal), cos, sin), self.rotate(self.k(normal), cos, sin)
        x = x + self.o(attend(q, k, self.v(normal), self.sizes.head_width))
        return x + self.mlp(self.mlp_norm(x))


class FusedLayer:
    """The same function of the same weights, in BF16 or blockwise FP8."""

    def __init__(self, plain: PlainLayer, fp8: bool) -> None:
        def weight(*layers: nn.Linear) -> Any:
            joined = torch.cat([layer.weight.detach() for layer in layers])
            return (stt.quantize(joined, "e4m3", block=(128, 128)) if fp8 else joined).T

        def for_next_product(value: str) -> str:
            return f"quantize({value}, e4m3, block=(1, 128))" if fp8 else f"bf16({value})"

        self.fp8, self.head_width = fp8, plain.sizes.head_width
        self.attention_gain, self.mlp_gain = plain.attention_norm.weight.detach(), plain.mlp_norm.weight.detach()
        self.qkv, self.o = weight(plain.q, plain.k, plain.v), weight(plain.o)
        self.gate_up, self.down = weight(plain.mlp.gate, plain.mlp.up), weight(plain.mlp.down)

        q_width, k_width = plain.q.out_features, plain.k.out_features
        self.norm = for_next_product(f"x * rsqrt(mean(x * x, axis=-1) + {EPSILON}) * gain")
        self.swiglu = "gate, up = halves(acc); " + for_next_product("silu(gate) * up")
        self.rotary = f"""
            qk, v = split(acc, {q_width + k_width}, {k_width})
            x, y = halves(qk, block={self.head_width})
            c, s = tile(cos[position], x), tile(sin[position], x)
            q, k = split(join_halves(x * c - y * s, y * c + x * s, block={self.head_width}), {q_width}, {k_width})
            return q, k, v
        """

    def __call__(self, x: Tensor, position: Tensor, cos: Tensor, sin: Tensor) -> Any:
        normal = stt.apply(self.norm, {"x": x, "gain": self.attention_gain})
        q, k, v = stt.matmul(normal, self.qkv, self.rotary, {"position": position[:, None], "cos": cos, "sin": sin})
        mixed = attend(q, k, v, self.head_width)
        if self.fp8:
            mixed = stt.quantize(mixed, "e4m3", block=(1, 128))
        x = stt.matmul(mixed, self.o, "acc + x", {"x": x})
        normal = stt.apply(self.norm, {"x": x, "gain": self.mlp_gain})
        return stt.matmul(stt.matmul(normal, self.gate_up, self.swiglu), self.down, "acc + x", {"x": x})


@torch.no_grad()
def random_case(sizes: Sizes, tokens: int, device: str) -> tuple[PlainLayer, tuple[Tensor, Tensor, Tensor, Tensor]]:
    """A layer in BF16, and its arguments."""
    torch.manual_seed(0)
    with torch.device(device):
        layer = PlainLayer(sizes)
        for weight in layer.parameters():
            weight.normal_(std=weight.shape[1] ** -0.5) if weight.dim() == 2 else weight.uniform_(0.5, 1.5)
        layer.q.weight *= 1.5  # Flat attention would average away any fault in the rotation.
        x, position = torch.randn(tokens, sizes.width), torch.arange(tokens, dtype=torch.int32)
    return layer.bfloat16(), (x.bfloat16(), position, *rotary_tables(tokens, sizes.head_width, device))


def worst_error(actual: Tensor, expected: Tensor, x: Tensor) -> float:
    """Over the tokens: the norm of the error, as a part of what the layer adds to its input."""
    error, change = actual.float() - expected.float(), expected.float() - x.float()
    return float((error.norm(dim=1) / change.norm(dim=1)).max())


@torch.no_grad()
def main() -> None:
    on_gpu = torch.cuda.is_available()
    plain, arguments = random_case(LLAMA_3_8B, 4096, "cuda") if on_gpu else random_case(TINY, 64, "cpu")
    expected = plain(*arguments)
    for name, fp8 in (("BF16", False), ("FP8", True)):
        error = worst_error(FusedLayer(plain, fp8)(*arguments), expected, arguments[0])
        print(f"{name}: the worst token differs from PyTorch's by {error:.1%} of the layer's update")


if __name__ == "__main__":
    main()
