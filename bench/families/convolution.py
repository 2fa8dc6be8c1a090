"""Eight layers of ResNet-50 in F16 with channels last, against autotuned cuDNN."""

from functools import partial
from typing import Any, NamedTuple

import stiletto
import torch
from torch import Tensor
from torch.nn import functional

from suite.contest import COMPILED, Contender, Contest, compiled, family_of, in_f32
from suite.family import Family, Settings

BATCH = 128


class Layer(NamedTuple):
    side: int
    channels_in: int
    channels_out: int
    taps: int
    stride: int

    @property
    def label(self) -> str:
        return f"{self.side}², {self.channels_in} → {self.channels_out}, {self.taps}×{self.taps}, stride {self.stride}"

    @property
    def window(self) -> dict[str, Any]:
        return {"stride": self.stride, "padding": self.taps // 2}

    def shapes(self, settings: Settings) -> dict[str, tuple[int, ...]]:
        batch, side, channels_in, channels_out = BATCH, self.side, self.channels_in, self.channels_out
        if not settings.on_gpu:
            batch, side, channels_in, channels_out = 2, 6, min(channels_in, 8), 16
        side_out = -(-side // self.stride)
        return {
            "x": (batch, channels_in, side, side),
            "w": (channels_out, channels_in, self.taps, self.taps),
            "y": (batch, channels_out, side_out, side_out),
        }


LAYERS = [
    Layer(224, 3, 64, 7, 2),
    Layer(56, 64, 64, 3, 1),
    Layer(56, 64, 256, 1, 1),
    Layer(28, 128, 128, 3, 1),
    Layer(56, 128, 128, 3, 2),
    Layer(14, 256, 256, 3, 1),
    Layer(14, 1024, 256, 1, 1),
    Layer(7, 512, 512, 3, 1),
]


def contest_of(layer: Layer, ours: Contender, peer: Contender, reads: str, settings: Settings) -> Contest:
    """`reads` names the tensors that are read. `y` serves as the gradient, or as the residual."""
    shapes = layer.shapes(settings)
    half: dict[str, Any] = {"dtype": torch.float16, "device": settings.device}

    def make_inputs() -> dict[str, Tensor]:
        empty = partial(torch.empty, memory_format=torch.channels_last, **half)
        return {name: empty(shape).normal_() for name, shape in shapes.items()} | {
            "bias": torch.randn(shapes["w"][0], **half)
        }

    def expected(**inputs: Tensor) -> Any:
        torch.backends.cudnn.enabled = False  # PyTorch's own kernels sum plainly in F32, and need no tuning.
        try:
            return in_f32(peer)(**inputs)
        finally:
            torch.backends.cudnn.enabled = True

    input_bytes = sum(2 * torch.Size(shapes[name]).numel() for name in reads)
    return Contest(make_inputs, ours, expected, {"cuDNN": peer}, input_bytes=input_bytes)


def gradients(layer: Layer, wanted: int, x: Tensor, w: Tensor, y: Tensor, **_: Tensor) -> Any:
    mask = [index == wanted for index in range(3)]
    window = [layer.stride] * 2, [layer.taps // 2] * 2, [1, 1]
    return torch.ops.aten.convolution_backward(y, x, w, None, *window, False, [0, 0], 1, mask)[wanted]


def forward(layer: Layer, settings: Settings) -> Contest:
    def ours(x: Tensor, w: Tensor, **_: Tensor) -> Any:
        return stiletto.conv(x, w, **layer.window)

    return contest_of(layer, ours, lambda x, w, **_: functional.conv2d(x, w, **layer.window), "xw", settings)


def data_gradient(layer: Layer, settings: Settings) -> Contest:
    def ours(x: Tensor, w: Tensor, y: Tensor, **_: Tensor) -> Any:
        return stiletto.conv_data_gradient(y, w, x.shape[2:], **layer.window)

    return contest_of(layer, ours, partial(gradients, layer, 0), "yw", settings)


def weight_gradient(layer: Layer, settings: Settings) -> Contest:
    def ours(x: Tensor, w: Tensor, y: Tensor, **_: Tensor) -> Any:
        return stiletto.conv_weight_gradient(y, x, w.shape[2:], **layer.window)

    return contest_of(layer, ours, partial(gradients, layer, 1), "yx", settings)


def fused(layer: Layer, settings: Settings) -> Contest:
    window = layer.window

    def ours(x: Tensor, w: Tensor, y: Tensor, bias: Tensor) -> Any:
        inputs = {"bias": bias, "residual": y}
        return stiletto.conv(x, w, epilogue="relu(acc + bias + residual)", inputs=inputs, **window)

    def in_pytorch(x: Tensor, w: Tensor, y: Tensor, bias: Tensor) -> Tensor:
        return (functional.conv2d(x, w, bias, **window) + y).relu()

    contest = contest_of(layer, ours, in_pytorch, "xwy", settings)
    contest.peers = {COMPILED: compiled(in_pytorch)}
    return contest


def families(settings: Settings) -> list[Family]:
    passes = [
        ("conv-forward", "Forward", forward),
        ("conv-data", "Data gradient", data_gradient),
        ("conv-weight", "Weight gradient", weight_gradient),
        ("conv-fused", "Bias, residual and ReLU", fused),
    ]
    return [
        family_of(
            name,
            f"Convolution: {title[0].lower()}{title[1:]}",
            {layer.label: partial(make, layer) for layer in LAYERS},
            settings,
            case_heading=title,
        )
        for name, title, make in passes
    ]
