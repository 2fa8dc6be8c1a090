"""The epilogue language's functions, for writing an epilogue in Python.

    from stiletto.epilogue import halves, silu

    def swiglu(acc, bias):
        gate, up = halves(acc + bias)
        return silu(gate) * up

    stiletto.matmul(a, b, swiglu, {"bias": bias})

The function's parameters are `acc` and the inputs by name. It is run on symbols, which write down its text. Numbers
that it takes from elsewhere are constants of the kernel, so pass as an input any number that keeps changing.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from . import _core, _operations, _tracing
from ._expressions import Function

_functions = {name: Function(name, signature) for name, signature in _core.epilogue_functions().items()}

__all__ = ["graphviz", "text"]
__all__ += _functions


def __getattr__(name: str) -> Function:
    if name not in _functions:
        raise AttributeError(f"the epilogue language has no function {name!r}; dir(stiletto.epilogue) lists them")
    return _functions[name]


def __dir__() -> list[str]:
    return __all__


def text(function: Callable[..., Any], inputs: Mapping[str, Any] | None = None) -> str:
    """What the function is traced to. Only the names of the inputs matter, and only to parameters with a default."""
    return _tracing.text_of(function, inputs)


def graphviz(epilogue: _operations.Epilogue, inputs: Mapping[str, Any] | None = None, **call: Any) -> str:
    """The graph in the DOT language, with every function written out in primitives, and each node's shape.

    `call` holds the other arguments of `matmul`, from `a=` and `b=` on. Without those two it is a call of `apply`.
    """
    a, b = call.pop("a", None), call.pop("b", None)
    return _core.epilogue_graphviz(_operations.request_of("graphviz", a, b, (epilogue, inputs), call))
