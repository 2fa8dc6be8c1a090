"""Mixed-precision matrix multiplication and convolution with fused epilogues, for NumPy, PyTorch, CuPy and JAX."""

from . import blas, epilogue
from ._checkpoints import Checkpoint, load_checkpoint
from ._conversion import convert
from ._convolution import conv, conv_data_gradient, conv_weight_gradient
from ._core import __version__
from ._groups import combine, grouped_matmul
from ._operations import apply, matmul
from ._packed import Packed
from ._planar import Planar
from ._quantization import quantize
from ._quantized import Quantized
from ._serving import strict, warm_up
from ._sparse import Sparse, compress, prune

__all__ = [
    "Checkpoint",
    "Packed",
    "Planar",
    "Quantized",
    "Sparse",
    "__version__",
    "apply",
    "blas",
    "combine",
    "compress",
    "conv",
    "conv_data_gradient",
    "conv_weight_gradient",
    "convert",
    "epilogue",
    "grouped_matmul",
    "load_checkpoint",
    "matmul",
    "prune",
    "quantize",
    "strict",
    "warm_up",
]
