"""Convolutions under autograd and torch.compile, and in whole models."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import stiletto.torch as stt
import torch
from torch import Tensor, nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch_support import DEVICES, assert_near, compiled, example, randn, seeded  # noqa: F401

LAYERS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "strided": (lambda: nn.Conv2d(64, 64, 3, np.int64(2), 1), (2, 64, 9, 8)),
    "one channel": (lambda: nn.Conv2d(1, 4, (4, 3), padding="same", bias=False), (2, 1, 6, 7)),
    "depthwise": (lambda: nn.Conv1d(6, 6, 3, padding=2, dilation=2, groups=6, padding_mode="circular"), (2, 6, 9)),
    "unbatched": (lambda: nn.Conv3d(3, 4, 2), (3, 4, 5, 4)),
    "transposed": (lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, output_padding=(1, 0), groups=2), (2, 4, 5, 4)),
    "a stride of output padding": (lambda: nn.ConvTranspose1d(3, 2, 3, 1, 2, 1, dilation=2), (2, 3, 7)),
}


def passes(model: Any, x: Tensor) -> list[Tensor]:
    x = x.detach().requires_grad_()
    y = model(x)
    dy = torch.linspace(-1, 1, y.numel(), device=x.device).view(y.shape).to(y.dtype)
    return [y, *torch.autograd.grad(y, [x, *model.parameters()], dy)]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", LAYERS)
def test_a_converted_layer_is_pytorchs_in_both_passes(name: str, device: str) -> None:
    make, shape = LAYERS[name]
    layer, x = make(), randn(*shape, dtype=torch.float32)
    converted = stt.convert(copy.deepcopy(layer).to(device))
    assert type(converted) is not type(layer) and isinstance(converted, type(layer))
    found, expected = passes(converted, x.to(device)), passes(layer, x)
    assert found[0].is_contiguous()
    for each, wanted in zip(found, expected, strict=True):
        assert_near(each.cpu(), wanted, 1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_autocast_and_channels_last_carry_through(device: str) -> None:
    layer, x = nn.Conv2d(64, 64, 3, padding=1), randn(2, 64, 8, 8, dtype=torch.float32)
    converted = stt.convert(copy.deepcopy(layer).to(device))
    with torch.autocast(device, torch.bfloat16):
        found = passes(converted, x.to(device, memory_format=torch.channels_last))
    assert found[0].dtype == torch.bfloat16 and found[0].is_contiguous(memory_format=torch.channels_last)
    for each, wanted in zip(found[:3], passes(layer, x), strict=False):
        assert_near(each.cpu(), wanted, 1e-2)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_derivatives_of_the_first_two_orders_match_differences(dtype: torch.dtype) -> None:
    def convolve(x: Tensor, w: Tensor, bias: Tensor, c: Tensor) -> Any:
        options = {"flips_filter": True, "conjugate_b": True, "alpha": 2j if dtype.is_complex else 2, "c": c, "beta": 3}
        return stt.conv(x, w, 2, [(1, 0)], groups=2, bias=bias, **options)

    shapes = [(2, 4, 5), (2, 2, 2), (2,), (1, 2, 3)]
    tensors = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(convolve, tensors, fast_mode=True)
    assert torch.autograd.gradgradcheck(convolve, tensors, fast_mode=True)


@pytest.mark.parametrize("device", DEVICES)
def test_one_compiled_graph_trains_on_images_of_any_size(device: str) -> None:
    model = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.Tanh(), nn.ConvTranspose2d(8, 4, 2, 2))
    converted = stt.convert(copy.deepcopy(model).to(device, memory_format=torch.channels_last))
    counter = CompileCounterWithBackend("inductor" if device == "cuda" else "aot_eager")
    fast = compiled(converted, counter, dynamic=True)
    for shape in [(5, 3, 9, 12), (6, 3, 14, 7)]:
        x = randn(*shape, dtype=torch.float32)
        for each, wanted in zip(passes(fast, x.to(device)), passes(model, x), strict=True):
            assert_near(each.cpu(), wanted, 1e-5)
    assert counter.frame_count == 1


def test_compiled_code_is_told_the_true_shapes_and_strides() -> None:
    x, w, dy = (randn(*shape, dtype=torch.float32) for shape in [(2, 3, 9, 8), (4, 3, 3, 3), (2, 4, 5, 4)])

    def calls(x: Tensor, w: Tensor, dy: Tensor) -> Any:
        results = [
            *stt.conv(x, w, 2, "same", epilogue="relu(acc + dy), sum(acc, axis=-2)", inputs={"dy": dy}),
            stt.conv(x, w, (1, 2), [(0, 2), 1], 2, channels_last=True),
            stt.conv_data_gradient(dy, w, stride=2, padding=[(0, 1), 1], dilation=(1, 2)),
            stt.conv_data_gradient(dy, w, stride=2, padding="same", epilogue="amax(acc, axis=-1)"),
            stt.conv_data_gradient(dy, w, stride=2, padding="same"),
            stt.conv_weight_gradient(dy, x, 3, 2, 1, channels_last=True),
        ]
        return [(each.shape, each.stride()) for each in results]

    assert compiled(calls, "eager")(x, w, dy) == calls(x, w, dy)


def test_an_epilogue_has_no_derivative_and_takes_no_bias() -> None:
    x, w = torch.randn(1, 2, 5, requires_grad=True), torch.randn(3, 2, 2)
    y = stt.conv(x, w, epilogue="relu(acc)")
    assert_near(y, functional.conv1d(x, w).relu(), 1e-6)
    with pytest.raises(NotImplementedError, match="no derivative with an epilogue"):
        y.sum().backward()
    with pytest.raises(TypeError, match="pass it in inputs"):
        stt.conv(x, w, epilogue="relu(acc)", bias=torch.zeros(3))


def test_convert_leaves_alone_subclasses_and_what_it_is_told_to() -> None:
    model = nn.Sequential(type("Own", (nn.Conv1d,), {})(2, 2, 1), nn.Conv1d(2, 2, 1))
    kinds = list(map(type, model))
    with pytest.warns(UserWarning, match="subclasses of convolutions.*Own"):
        stt.convert(model, skip="1")
    assert list(map(type, model)) == kinds


@pytest.mark.parametrize("device", DEVICES)
def test_a_pretrained_resnet_gives_pytorchs_logits(device: str) -> None:
    pytest.importorskip("huggingface_hub")
    resnet = example("resnet")
    try:
        model = resnet["load"]()
    except OSError as error:
        pytest.skip(f"{resnet['MODEL']} cannot be had: {error}")
    errors = resnet["compare"](model, 1, device)
    assert max(errors.values()) < 1e-4, errors

    names = []

    class Watcher(TorchDispatchMode):
        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            names.append(func.name())
            return func(*args, **(kwargs or {}))

    with torch.no_grad(), Watcher():
        stt.convert(model)(torch.zeros(1, 3, 32, 32))
    assert [name for name in names if "conv" in name] == ["stiletto::conv"] * 20
