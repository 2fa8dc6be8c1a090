"""A convolution and its two gradients. Each is `matmul` with the tuple that bindings/convolution.cpp reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from ._operations import multiply
from ._types import Array

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = str | int | Sequence[int | Sequence[int]]


def conv(
    x: Array,
    w: Array,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    flips_filter: bool = False,
    path: str = "auto",
    channels_last: bool | None = None,
    **options: Any,
) -> Any:
    """Computes `epilogue(alpha * (x convolved with w) + beta * c)` along one, two or three spatial axes.

    Args:
        x, w: Of shapes [N, C, ...] and [K, C / groups, ...], as in PyTorch, with any strides. Channels last is fastest.
        stride, dilation: One number, or one for each spatial axis.
        padding: Zeros on both sides: one number, or for each axis a number or (before, after). "valid" is none. "same"
            gives ceil(length / stride) results, and puts an odd zero at the end.
        flips_filter: Mirrors the filter, which makes a true convolution of the cross-correlation.
        path: "auto", "analytic", "optimized", "fixed_channels" or "few_channels".
        channels_last: How a new result lies in memory. By default its channels are last unless those of `x` are not.
        options: `epilogue`, `inputs`, `out`, `out_dtype`, `c` and the other keywords of `matmul`. The epilogue sees
            rows of pixels by columns of channels. So a vector has a value for each channel, a matrix is [pixels, K],
            and an array of more axes broadcasts against the result.

    Returns:
        An array of shape [N, K, ...], or what the epilogue makes of it.
    """
    window = ("forward", None, stride, padding, dilation, groups, flips_filter, path, channels_last)
    return multiply("conv", x, w, options, convolution=window)


def conv_data_gradient(
    dy: Array,
    w: Array,
    size: PerAxis | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    flips_filter: bool = False,
    path: str = "auto",
    channels_last: bool | None = None,
    **options: Any,
) -> Any:
    """The gradient of `conv` with respect to x, which is also the transposed convolution of `dy`.

    `size` has the spatial lengths of x. By default they are the least that lead to those of `dy`, or with "same" those
    times the stride. The other arguments are those of the forward pass, and the result lies as `dy` does.
    """
    window = ("data_gradient", size, stride, padding, dilation, groups, flips_filter, path, channels_last)
    return multiply("conv_data_gradient", dy, w, options, convolution=window)


def conv_weight_gradient(
    dy: Array,
    x: Array,
    size: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    flips_filter: bool = False,
    path: str = "auto",
    channels_last: bool | None = None,
    **options: Any,
) -> Any:
    """The gradient of `conv` with respect to w, whose spatial lengths are `size`.

    The other arguments are those of the forward pass. The epilogue sees K rows with a column for each tap and channel,
    the channel varying fastest.
    """
    window = ("weight_gradient", size, stride, padding, dilation, groups, flips_filter, path, channels_last)
    return multiply("conv_weight_gradient", dy, x, options, convolution=window)
