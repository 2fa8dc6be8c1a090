"""The calls with an epilogue. bindings/call.cpp reads their arguments in the order of `matmul`'s."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from . import _core
from ._tracing import text_of
from ._types import Array, DType

Epilogue: TypeAlias = str | Callable[..., Any]


def matmul(
    a: Array,
    b: Array,
    epilogue: Epilogue | None = None,
    inputs: Mapping[str, Any] | None = None,
    out: Any = None,
    out_dtype: DType | None = None,
    c: Array | None = None,
    alpha: float = 1,
    beta: float = 0,
    *,
    fast_accumulation: bool = False,
    batch_invariant: bool = False,
    backend: str = "auto",
    sm_limit: int = 0,
    pdl: bool = True,
    constant_weights: bool = False,
    split_k: str = "auto",
    split_k_slices: int = 0,
    tuned: bool = True,
    any_m: bool = True,
) -> Any:
    """Computes `epilogue(alpha * a @ b + beta * c)` where the arrays live. On a GPU it joins the current stream.

    Args:
        a, b: Arrays or `Quantized`s of one framework, with any strides. Their shapes follow `numpy.matmul`.
        epilogue: Text such as "gelu(acc + bias)", or a function that `stiletto.epilogue` can trace.
        inputs: The arrays and numbers that the epilogue names. Arrays broadcast against the product. None stands for an
            optional input that is left out.
        out: Where to write: an array or a `Quantized`, or a tuple with one of them, or None, for each output.
        out_dtype: The type of outputs that the epilogue does not cast. By default that of `a`, but BF16 for narrower
            floats and for quantized integers, and S32 for other integers.
        c: Broadcasts against the product. It is not read when `beta` is 0. `out` may be `c`.
        fast_accumulation: Lets FP8 sums stay in the tensor cores' narrower accumulator for all of K.
        batch_invariant: Makes a row's bits independent of the other rows and of their number.
        backend: "auto", "cuda", "cpu", or "reference" for slow float64 sums.
        sm_limit: Occupies at most this many SMs; 0 means all.
        pdl: Lets a kernel set itself up while the previous one in the stream ends.
        constant_weights: Promises that no work still running on the stream writes `b`, so it can be loaded early.
        split_k, split_k_slices: How the sum is shared among thread blocks: "auto", "none", "serial", "parallel" or
            "stream", and in at most how many slices; 0 means any number.
        tuned: Prefers the plan that `stiletto tune` stored.
        any_m: Keeps to at most a dozen kernels for all numbers of rows.

    Returns:
        An array of the operands' framework, a `Quantized` for the epilogue's `quantize`, or a tuple of those.

    Raises:
        TypeError, ValueError: The call cannot be right.
        RuntimeError: This machine or back end cannot serve it.
    """
    if epilogue is not None and type(epilogue) is not str:
        epilogue = text_of(epilogue, inputs)
    return _core.run((
        True, a, b, epilogue, inputs, out, out_dtype, c, alpha, beta, fast_accumulation, batch_invariant,
        backend, sm_limit, pdl, constant_weights, split_k, split_k_slices, tuned, any_m,
    ))  # fmt: skip


def apply(
    epilogue: Epilogue,
    inputs: Mapping[str, Any],
    out: Any = None,
    out_dtype: DType | None = None,
    *,
    backend: str = "auto",
    sm_limit: int = 0,
    pdl: bool = True,
) -> Any:
    """Runs an epilogue without a product, and so without `acc`. The arguments and results are as in `matmul`.

    `out_dtype` defaults to the type of the input with the most elements, by the rule that `matmul` has for `a`.
    """
    if type(epilogue) is not str:
        epilogue = text_of(epilogue, inputs)
    return _core.run((
        False, None, None, epilogue, inputs, out, out_dtype, None, 1, 0, False, False,
        backend, sm_limit, pdl, False, "auto", 0, True, True,
    ))  # fmt: skip


def request_of(a: Array = None, b: Array = None, *arguments: Any, **keywords: Any) -> _core.Request:
    """What `matmul` would plan for these arguments, which may be placeholders; or `apply`, without `a` and `b`."""
    import inspect  # It takes longer to import than the rest of the package.

    call = inspect.signature(matmul).bind(a, b, *arguments, **keywords)
    call.apply_defaults()
    if call.arguments["epilogue"] is not None:
        call.arguments["epilogue"] = text_of(call.arguments["epilogue"], call.arguments["inputs"])
    return _core.request_of((a is not None or b is not None, *call.arguments.values()))
