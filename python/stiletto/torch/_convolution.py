"""Convolutions as operators. The derivative of each of the three is made of the other two, so any order works."""

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor

from .. import _convolution
from .._convolution import Padding, PerAxis
from ._functional import beside, conjugate, conjugated
from ._operators import NO_DERIVATIVE_REMEDY, Operator
from ._shapes import fake_convolution

_SHARED_WITH_DERIVATIVES = ("stride", "padding", "dilation", "groups", "flips_filter", "math")


def _lies_channels_last(image: Any) -> bool:
    """As the package decides it. Compiled code must know, whatever strides the compiler gives the image later."""
    if not isinstance(image, Tensor) or image.dim() < 3:
        return True
    return not (image.shape[1] > 1 and image.stride(1) != 1 and any(length > 1 for length in image.shape[2:]))


def _with_bias(function: Callable[..., Any], bias: Tensor | None = None, **arguments: Any) -> Any:
    if bias is None:
        return function(**arguments)
    if arguments.get("epilogue") or arguments.get("inputs"):
        raise TypeError("bias is given beside an epilogue; pass it in inputs, and add it there")
    return function(**{**arguments, "epilogue": "acc + bias", "inputs": {"bias": bias}})


def _summed_to(gradient: Tensor, addend: Tensor, is_filter: bool) -> Tensor:
    """Over the axes along which it was repeated. A vector or a matrix broadcasts against the epilogue's matrix."""
    if addend.dim() > 2:
        return gradient.sum_to_size(addend.shape)
    if is_filter:
        return gradient.movedim(1, -1).flatten(1).sum_to_size(addend.shape)
    if addend.dim() == 2:
        return gradient.movedim(1, -1).flatten(0, -2).sum_to_size(addend.shape)
    return gradient.sum([0, *range(2, gradient.dim())]).sum_to_size(addend.shape)


def _derivative(
    roles: tuple[str, str, str], call: dict[str, Any], gradient: Tensor, wanted: set[str]
) -> dict[str, Tensor]:
    """`roles` says which of x, w and dy the two operands are, and in whose place the result's gradient stands."""
    *operands, result = roles
    if call.get("epilogue") or not all(isinstance(call[name], Tensor) for name in operands):
        raise NotImplementedError(
            f"a convolution has no derivative with an epilogue or a Packed operand; {NO_DERIVATIVE_REMEDY}"
        )
    gradients = {}
    if "bias" in wanted:
        gradients["bias"] = _summed_to(gradient, call["bias"], result == "w")
    if "c" in wanted:
        gradients["c"] = _summed_to(gradient, call["c"], result == "w") * conjugate(call.get("beta", 0))
    options = {name: call[name] for name in _SHARED_WITH_DERIVATIVES if name in call}
    options["alpha"] = conjugate(call.get("alpha", 1))
    is_conjugated = {operands[0]: call.get("conjugate_a"), operands[1]: call.get("conjugate_b")}
    for name, other in (operands, operands[::-1]):
        if name not in wanted:
            continue
        # The gradient of a complex product has the conjugate of the other factor.
        factors = {other: conjugated(call[other], not is_conjugated[other]), result: beside(call[other], gradient)}
        size = {} if name == "dy" else {"size": tuple(call[name].shape[2:])}
        found = _GIVING[name](**factors, **size, **options, channels_last=_lies_channels_last(call[name]))
        gradients[name] = conjugated(found, is_conjugated[name])
    return {name: each if call[name].is_complex() else each.real for name, each in gradients.items()}


def _operator(function: Callable[..., Any], roles: tuple[str, str, str]) -> Operator:
    derivative = functools.partial(_derivative, roles)
    return Operator(function.__name__, functools.partial(_with_bias, function), derivative, fake_convolution)


_GIVING = {
    "dy": _operator(_convolution.conv, ("x", "w", "dy")),
    "x": _operator(_convolution.conv_data_gradient, ("dy", "w", "x")),
    "w": _operator(_convolution.conv_weight_gradient, ("dy", "x", "w")),
}


def _call(result: str, image: Any, channels_last: Any = None, **arguments: Any) -> Any:
    is_last = _lies_channels_last(image) if channels_last is None else channels_last
    return _GIVING[result](channels_last=is_last, **arguments)


def conv(
    x: Tensor,
    w: Tensor,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    bias: Tensor | None = None,
    **options: Any,
) -> Any:
    """`stiletto.conv`, plus a `bias` for each channel. Without an epilogue it has a derivative."""
    return _call(
        "dy", x, x=x, w=w, stride=stride, padding=padding, dilation=dilation, groups=groups, bias=bias, **options
    )


def conv_data_gradient(
    dy: Tensor,
    w: Tensor,
    size: PerAxis | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    bias: Tensor | None = None,
    **options: Any,
) -> Any:
    """`stiletto.conv_data_gradient`, with a `bias` and a derivative as in `conv`."""
    window = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return _call("x", dy, dy=dy, w=w, size=size, bias=bias, **window, **options)


def conv_weight_gradient(
    dy: Tensor,
    x: Tensor,
    size: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    **options: Any,
) -> Any:
    """`stiletto.conv_weight_gradient`. Without an epilogue it has a derivative."""
    window = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return _call("w", x, dy=dy, x=x, size=size, **window, **options)
