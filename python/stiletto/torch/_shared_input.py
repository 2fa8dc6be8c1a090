"""Layers that get the same input in compiled code, as attention's three projections do, quantize it once.

torch.compile merges equal calls only in training graphs, so this operator does it while a graph is functionalized.
There each tensor wraps a value that never changes: writing to the tensor, also through a view, gives it another value.
"""

from typing import Any

from torch import Tensor
from torch._subclasses.functional_tensor import CppFunctionalizeAPI

from .. import Quantized, quantize
from .._quantized import assemble_quantized
from ._operators import define, library
from ._shapes import fake_results

ACTIVATION_BLOCK = (1, 128)


def _arguments(x: Tensor) -> dict[str, Any]:
    return {"x": x.detach().unsqueeze(0).flatten(0, -2), "scheme": "e4m3", "block": ACTIVATION_BLOCK}


def _real(x: Tensor) -> tuple[Tensor, Tensor]:
    rows = quantize(**_arguments(x))
    return rows.data, rows.scales


def _fake(x: Tensor) -> tuple[Tensor, Tensor]:
    rows = fake_results(quantize, _arguments(x), x)
    return rows.data, rows.scales


def _functionalized(x: Tensor) -> Any:
    api = CppFunctionalizeAPI()
    value = api.unwrap_tensors(x)
    known_value, results = x.__dict__.get("_stiletto_rows", (None, None))
    if known_value is not value:
        with api.redispatch_to_next():
            results = _operator(value)
        x.__dict__["_stiletto_rows"] = value, results
    return api.wrap_tensors(results)


_operator = define("quantize_input", "(Tensor x) -> (Tensor, Tensor)", _real, _fake)
library.impl("quantize_input", _functionalized, "Functionalize")  # type: ignore[no-untyped-call]


def quantize_input(x: Tensor) -> Quantized:
    """A layer's input of any rank, as a matrix. No gradient passes, and the result must not be written to."""
    codes, scales = _operator(x)
    return assemble_quantized(codes, scales, ACTIVATION_BLOCK, None, None)
