"""What several families need written out in PyTorch."""

import torch

BLOCK = 128


def quantize_blocks(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """E4M3 codes, and an F32 scale for each 1 x 128 of them."""
    blocks = x.float().view(*x.shape[:-1], -1, BLOCK)
    scales = blocks.abs().amax(dim=-1, keepdim=True).clamp(min=1e-4) / 448
    return (blocks / scales).to(torch.float8_e4m3fn).flatten(-2), scales.squeeze(-1)


def dequantize_blocks(codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    return codes.float() * scales.repeat_interleave(BLOCK, dim=-1)
