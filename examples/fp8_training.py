"""Trains a small transformer twice from the same start: with PyTorch in BF16, and with Stiletto in blockwise FP8.

    python examples/fp8_training.py [--steps 400] [--device cuda]

Both runs keep F32 parameters under autocast. The text is drawn from a fixed random language, so no batch comes twice.
"""

import argparse
from typing import Any

import stiletto.torch as stt
import torch
from torch import Tensor, nn
from torch.nn import functional

VOCABULARY, LENGTH, HEAD_WIDTH = 128, 32, 32


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.RMSNorm(width), nn.RMSNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width, bias=False)
        self.gate_up, self.down = nn.Linear(width, 4 * width, bias=False), nn.Linear(2 * width, width, bias=False)

    def forward(self, x: Tensor) -> Any:
        q, k, v = self.qkv(self.attention_norm(x)).unflatten(-1, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        x = x + self.out(functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        gate, up = self.gate_up(self.mlp_norm(x)).chunk(2, dim=-1)
        return x + self.down(functional.silu(gate) * up)


class Model(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, width), nn.Embedding(LENGTH, width)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(depth)))
        self.norm, self.head = nn.RMSNorm(width), nn.Linear(width, VOCABULARY, bias=False)

    def forward(self, tokens: Tensor) -> Any:
        return self.head(self.norm(self.blocks(self.tokens(tokens) + self.positions.weight)))


def draw_text(sequences: int) -> Tensor:
    """Each token's odds depend on the two before it, so the model needs its attention."""
    last, before_last = 2 * torch.randn(2, VOCABULARY, VOCABULARY)
    text = torch.randint(VOCABULARY, (sequences, LENGTH + 1))
    for index in range(2, LENGTH + 1):
        bounds = (last[text[:, index - 1]] + before_last[text[:, index - 2]]).softmax(-1).cumsum(-1)
        text[:, index] = (bounds[:, :-1] < torch.rand(sequences, 1)).sum(-1)
    return text


def train(fp8: bool, steps: int, device: str) -> Tensor:
    """The loss of each step."""
    width, depth, batch = (64, 1, 8) if device == "cpu" else (256, 2, 32)  # On most CPUs, PyTorch is slow in BF16.
    torch.manual_seed(0)
    model = Model(width, depth).to(device)
    batches = draw_text(steps * batch).view(steps, batch, -1).to(device)
    if fp8:
        stt.convert(model, fp8="training")
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, steps)
    losses = []
    for text in batches:
        with torch.autocast(torch.device(device).type, torch.bfloat16):
            loss: Any = functional.cross_entropy(model(text[:, :-1]).flatten(0, 1).float(), text[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.detach())
    return torch.stack(losses).cpu()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    bf16, fp8 = (train(each, arguments.steps, arguments.device) for each in (False, True))
    print("     steps    BF16     FP8")
    for steps in torch.arange(arguments.steps).chunk(10):
        print(f"{steps[0] + 1:4} - {steps[-1] + 1:<4} {bf16[steps].mean():6.3f}  {fp8[steps].mean():6.3f}")


if __name__ == "__main__":
    main()
