"""Mixed-precision matrix multiplication and convolution with fused epilogues, for NumPy, PyTorch, CuPy and JAX."""

from . import blas as blas
from . import epilogue as epilogue
from ._checkpoints import Checkpoint as Checkpoint
from ._checkpoints import load_checkpoint as load_checkpoint
from ._conversion import convert as convert
from ._convolution import conv as conv
from ._convolution import conv_data_gradient as conv_data_gradient
from ._convolution import conv_weight_gradient as conv_weight_gradient
from ._core import __version__ as __version__
from ._groups import combine as combine
from ._groups import grouped_matmul as grouped_matmul
from ._operations import apply as apply
from ._operations import matmul as matmul
from ._packed import Packed as Packed
from ._planar import Planar as Planar
from ._quantization import Quantized as Quantized
from ._quantization import quantize as quantize
from ._serving import strict as strict
from ._serving import warm_up as warm_up
from ._sparse import Sparse as Sparse
from ._sparse import compress as compress
from ._sparse import prune as prune
