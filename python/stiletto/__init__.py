"""Mixed-precision matrix multiplication with fused epilogues, for NumPy, PyTorch, CuPy and JAX arrays."""

from . import epilogue as epilogue
from ._checkpoints import Checkpoint as Checkpoint
from ._checkpoints import load_checkpoint as load_checkpoint
from ._conversion import convert as convert
from ._core import __version__ as __version__
from ._operations import apply as apply
from ._operations import matmul as matmul
from ._packed import Packed as Packed
from ._quantization import Quantized as Quantized
from ._quantization import quantize as quantize
from ._serving import strict as strict
from ._serving import warm_up as warm_up
