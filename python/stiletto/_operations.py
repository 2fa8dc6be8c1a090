"""The calls with an epilogue. bindings/call.cpp reads their arguments in the order of `matmul`'s."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

from . import _core
from ._tracing import text_of
from ._types import Array, DType

Epilogue: TypeAlias = str | Callable[..., Any]
_Extra: TypeAlias = tuple[Any, ...] | None  # What only the bindings read.

_FOR_EACH_PRODUCT = ("a", "b", "inputs", "out", "c", "alpha", "beta")
_NO_BETA = float("0")  # An object of its own, which a caller's 0 is not.


def _warn_of_unread_c(depth: int) -> None:
    import warnings

    warnings.warn("c is not read, because beta is 0 by default; pass beta=1", RuntimeWarning, stacklevel=depth + 2)


def matmul(
    a: Array,
    b: Array,
    epilogue: Epilogue | None = None,
    inputs: Mapping[str, Any] | list[Mapping[str, Any]] | None = None,
    out: Any = None,
    out_dtype: DType | None = None,
    c: Array | None = None,
    alpha: complex = 1,
    beta: complex = _NO_BETA,
    *,
    math: str = "standard",
    conjugate_a: bool = False,
    conjugate_b: bool = False,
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
        a, b: Arrays of one framework, with any strides, or a `Quantized`, `Sparse` or `Planar` of such. Their shapes
            follow `numpy.matmul`. Lists stand for unrelated products, which run in as few launches as their types
            allow and give a list. `inputs`, `out`, `c`, `alpha` and `beta` may then be lists too.
        epilogue: Text such as "gelu(acc + bias)", or a function that `stiletto.epilogue` can trace.
        inputs: The arrays and numbers that the epilogue names. Arrays broadcast against the product. None stands for an
            optional input that is left out.
        out: Where to write: an array or a `Quantized`, or a tuple with one of them, or None, for each output.
        out_dtype: The type of outputs that the epilogue does not cast. By default that of `a`, or of `b` if only that
            is complex or `a` holds plain integers. But narrower floats and quantized integers give BF16, and other
            integers S32.
        c: Broadcasts against the product. It is not read when `beta` is 0, as it is by default. `out` may be `c`.
        math: "standard" sums exact products. For float32, "tf32" rounds the operands and "three_tf32" nearly keeps
            their precision, both on tensor cores. "f16_sums" sums float16 in float16. "three_products" takes three
            real multiplications for a complex one. "xor_count" counts the bits that differ.
        conjugate_a, conjugate_b: Multiply by the conjugate, without a copy.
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
    if c is not None and beta is _NO_BETA:
        _warn_of_unread_c(1)
    if epilogue is not None and type(epilogue) is not str:
        epilogue = text_of(epilogue, inputs[0] if type(inputs) is list and inputs else inputs)
    arguments = (
        True, a, b, epilogue, inputs, out, out_dtype, c, alpha, beta, math, conjugate_a, conjugate_b,
        fast_accumulation, batch_invariant, backend, sm_limit, pdl, constant_weights, split_k, split_k_slices,
        tuned, any_m, None, None, None,
    )  # fmt: skip
    return _run_list(*arguments) if type(a) is list or type(b) is list else _core.run(arguments)


# The arguments of `matmul` after `a` and `b`, in their order. Reading them here saves importing `inspect`.
_POSITIONAL = matmul.__code__.co_varnames[2 : matmul.__code__.co_argcount]
_DEFAULTS = {**dict(zip(_POSITIONAL, matmul.__defaults__ or (), strict=True)), **(matmul.__kwdefaults__ or {})}


def _refuse_keyword(caller: str, options: Mapping[str, Any]) -> NoReturn:
    import difflib

    name = next(name for name in options if name not in _DEFAULTS)
    if near := difflib.get_close_matches(name, _DEFAULTS, n=1, cutoff=0.75):
        advice = f"did you mean {near[0]!r}?"
    elif name == "bias":
        advice = "pass epilogue='acc + bias', inputs={'bias': bias}"
    else:
        advice = f"beside its own it takes {', '.join(_DEFAULTS)}"
    raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}; {advice}")


def _arguments(
    caller: str,
    a: Array,
    b: Array,
    options: Mapping[str, Any],
    groups: _Extra = None,
    forms: _Extra = None,
    convolution: _Extra = None,
) -> tuple[Any, ...]:
    values = {**_DEFAULTS, **options}
    if len(values) != len(_DEFAULTS):
        _refuse_keyword(caller, options)
    if values["c"] is not None and "beta" not in options:
        _warn_of_unread_c(3)
    if (epilogue := values["epilogue"]) is not None and type(epilogue) is not str:
        inputs = values["inputs"]
        values["epilogue"] = text_of(epilogue, inputs[0] if type(inputs) is list and inputs else inputs)
    return (a, b, *values.values(), groups, forms, convolution)


def multiply(caller: str, a: Array, b: Array, options: Mapping[str, Any], **extras: _Extra) -> Any:
    """`matmul(a, b, **options)` for a call that is built on it, and adds `groups`, `forms` or a `convolution`."""
    arguments = (True, *_arguments(caller, a, b, options, **extras))
    return _run_list(*arguments) if type(a) is list or type(b) is list else _core.run(arguments)


def products_of(arguments: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The arguments of each product of a list. All share what is not a list."""
    lists = {name: arguments[name] for name in _FOR_EACH_PRODUCT if type(arguments.get(name)) is list}
    lengths = {name: len(entries) for name, entries in lists.items()}
    if len(set(lengths.values())) != 1:
        raise ValueError(f"the lists have the lengths {lengths}; give each an entry for each product")
    if arguments.get("out") is not None and "out" not in lists:
        raise TypeError(
            f"out is of class {type(arguments['out']).__name__}; pass a list with an entry for each product"
        )
    count = max(lengths.values())
    return [{**arguments, **{name: entries[index] for name, entries in lists.items()}} for index in range(count)]


def _run_list(*arguments: Any) -> list[Any]:
    names = ("has_product", "a", "b", "epilogue", "inputs", "out", "out_dtype", "c", "alpha", "beta")
    products = products_of(dict(zip(names, arguments, strict=False)))
    return _core.run_list([(*product.values(), *arguments[len(names) :]) for product in products])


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
        False, None, None, epilogue, inputs, out, out_dtype, None, 1, 0, "standard", False, False,
        False, False, backend, sm_limit, pdl, False, "auto", 0, True, True, None, None, None,
    ))  # fmt: skip


def request_of(
    caller: str, a: Array, b: Array, positional: Sequence[Any], keywords: Mapping[str, Any], groups: _Extra = None
) -> _core.Request:
    """What `matmul` would plan for these arguments, which may be placeholders; or `apply`, without `a` and `b`."""
    named = dict(zip(_POSITIONAL, positional, strict=False))
    if len(named) < len(positional) or named.keys() & keywords.keys():
        raise TypeError(f"{caller}: after a and b come {', '.join(_POSITIONAL)}; give each once, and others by name")
    return _core.request_of((a is not None or b is not None, *_arguments(caller, a, b, {**named, **keywords}, groups)))
