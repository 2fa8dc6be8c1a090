"""A pretrained ResNet-18 with every convolution on Stiletto, against PyTorch. Needs huggingface_hub and safetensors."""

import copy
from typing import Any

import stiletto as st
import stiletto.torch as stt
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

MODEL = "timm/resnet18.a1_in1k"


def unit(x: Tensor, conv: Any, norm: Any, fused: bool, skip: Tensor | None, relu: bool) -> Any:
    """A convolution, a batch norm, and perhaps a residual and a ReLU. Fused, they are one kernel."""
    if not fused:
        y = norm(conv(x)) if skip is None else norm(conv(x)) + skip
        return y.relu() if relu else y
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    inputs = {"scale": scale, "shift": norm.bias - norm.running_mean * scale, "skip": skip}
    text = "acc * scale + shift" if skip is None else "acc * scale + shift + skip"
    return st.conv(x, conv.weight, conv.stride, conv.padding, epilogue=f"relu({text})" if relu else text, inputs=inputs)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.ModuleList(shortcut if stride > 1 else [])

    def forward(self, x: Tensor, fused: bool) -> Any:
        hidden = unit(x, self.conv1, self.bn1, fused, None, relu=True)
        if self.downsample:
            x = unit(x, self.downsample[0], self.downsample[1], fused, None, relu=False)
        return unit(hidden, self.conv2, self.bn2, fused, x, relu=True)


class ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.ModuleList([Block(max(width // 2, 64), width), Block(width, width)]) for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, x: Tensor, fused: bool = False) -> Tensor:
        x = functional.max_pool2d(unit(x, self.conv1, self.bn1, fused, None, relu=True), 3, 2, 1)
        for block in (*self.layer1, *self.layer2, *self.layer3, *self.layer4):
            x = block(x, fused)
        logits: Tensor = self.fc(x.mean((2, 3)))
        return logits


def load() -> ResNet18:
    with torch.device("meta"):
        model = ResNet18()
    model.load_state_dict(load_file(hf_hub_download(MODEL, "model.safetensors")), assign=True)
    return model.eval()


@torch.no_grad()
def compare(model: ResNet18, count: int, device: str) -> dict[str, float]:
    """The largest error of a logit against PyTorch's on the CPU, for images of smooth noise."""
    noise = torch.randn(count, 3, 14, 14, generator=torch.Generator().manual_seed(0))
    images = functional.interpolate(noise, size=224, mode="bicubic")
    expected = model(images)
    converted, images = stt.convert(copy.deepcopy(model).to(device)), images.to(device)
    channels_last = images.contiguous(memory_format=torch.channels_last)
    runs = {"converted": converted(images), "fused, channels last": converted(channels_last, fused=True)}
    return {name: float((logits.cpu() - expected).abs().max()) for name, logits in runs.items()}


if __name__ == "__main__":
    for name, error in compare(load(), 4, "cuda" if torch.cuda.is_available() else "cpu").items():
        print(f"{name}: the largest error of a logit is {error:.2g}")
