"""PyTorch's convolution layers on Stiletto. They add no state, so a layer becomes one by a change of its class."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from ._convolution import conv, conv_data_gradient
from ._linear import autocast, plain_weight


def _is_plainly_channels_last(tensor: Tensor) -> bool:
    return tensor.shape[1] > 1 and tensor.stride(1) == 1 and any(length > 1 for length in tensor.shape[2:])


def _run(function: Callable[..., Tensor], x: Tensor, weight: Tensor, bias: Tensor | None, **window: Any) -> Tensor:
    if x.dim() == weight.dim() - 1:
        return _run(function, x.unsqueeze(0), weight, bias, **window).squeeze(0)
    # The result lies as PyTorch's would, since a model may count on that in a `view`.
    is_last = x.dim() > 3 and (_is_plainly_channels_last(x) or _is_plainly_channels_last(weight))
    x = autocast(x)
    return function(x, plain_weight(weight, x.dtype), bias=bias, channels_last=is_last, **window)


class _Forward(nn.modules.conv._ConvNd):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding: Any = self.padding
        if self.padding_mode != "zeros":
            input, padding = functional.pad(input, self._reversed_padding_repeated_twice, self.padding_mode), 0
        window = {"stride": self.stride, "padding": padding, "dilation": self.dilation, "groups": self.groups}
        return _run(conv, input, weight, bias, **window)


class _Transposed(nn.modules.conv._ConvTransposeNd):
    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        layer: Any = self  # PyTorch's annotations disagree on tuples and lists.
        axes = len(self.kernel_size)
        extra = layer._output_padding(
            input, output_size, self.stride, self.padding, self.kernel_size, axes, self.dilation
        )
        size = [
            (input.shape[axis] - 1) * self.stride[axis] - 2 * layer.padding[axis]
            + (self.kernel_size[axis] - 1) * self.dilation[axis] + 1 + extra[axis]
            for axis in range(-axes, 0)
        ]  # fmt: skip
        # A whole stride of output padding, which dilation allows, makes room for a window that the input lacks.
        lacking = [count for axis in range(-1, -axes - 1, -1) for count in (0, extra[axis] // self.stride[axis])]
        input = functional.pad(input, lacking) if any(lacking) else input
        window = {"stride": self.stride, "padding": self.padding, "dilation": self.dilation, "groups": self.groups}
        return _run(conv_data_gradient, input, self.weight, self.bias, size=size, **window)


class Conv1d(_Forward, nn.Conv1d):
    pass


class Conv2d(_Forward, nn.Conv2d):
    pass


class Conv3d(_Forward, nn.Conv3d):
    pass


class ConvTranspose1d(_Transposed, nn.ConvTranspose1d):
    pass


class ConvTranspose2d(_Transposed, nn.ConvTranspose2d):
    pass


class ConvTranspose3d(_Transposed, nn.ConvTranspose3d):
    pass


# For each of PyTorch's classes.
CONVOLUTIONS: dict[type[nn.Module], type[nn.Module]] = {
    kind.__bases__[1]: kind for kind in (Conv1d, Conv2d, Conv3d, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d)
}
