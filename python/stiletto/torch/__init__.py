"""Stiletto in PyTorch models: layers, and calls that work under torch.compile and autograd."""

from ._checkpoint import load_checkpoint
from ._conversion import convert
from ._convolution import conv, conv_data_gradient, conv_weight_gradient
from ._functional import apply, dequantize, matmul, quantize
from ._gated import GatedMLP
from ._groups import combine, grouped_matmul
from ._layers import Linear, QuantizedLinear
from ._linear import linear
from ._scaled_mm import scaled_mm
from ._warm_up import warm_up

__all__ = [
    "GatedMLP",
    "Linear",
    "QuantizedLinear",
    "apply",
    "combine",
    "conv",
    "conv_data_gradient",
    "conv_weight_gradient",
    "convert",
    "dequantize",
    "grouped_matmul",
    "linear",
    "load_checkpoint",
    "matmul",
    "quantize",
    "scaled_mm",
    "warm_up",
]
