"""Makes the package's calls operators of PyTorch, and goes through them only where something has to see the call.

All have one schema: tensors, numbers, and the text of the form that puts them back into keyword arguments. So an option
that is added to a call needs nothing here.
"""

import ast
import contextlib
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._operations import products_of
from .._tracing import text_of
from ._forms import Flat, Form, restore
from ._shapes import fake_results

library = torch.library.Library("stiletto", "DEF")  # type: ignore[no-untyped-call]
_traced = threading.local()

# Dynamo could not guard on all that a function reads, so it is traced outside the graph, at each call.
_text_of = torch.compiler.disable(text_of, reason="give the epilogue as text")  # type: ignore[no-untyped-call]

NO_DERIVATIVE_REMEDY = "call it under torch.no_grad(), or in a torch.autograd.Function that has the backward pass"

# From a call's arguments, the gradient of its result and the names of the arguments that need one, to theirs.
Derivative = Callable[[dict[str, Any], Tensor, set[str]], dict[str, Tensor]]


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> Form:
    form: Form = ast.literal_eval(text)
    return form


def arguments_of(tensors: Sequence[Tensor], numbers: Sequence[Any], form: str) -> dict[str, Any]:
    arguments: dict[str, Any] = restore(_parse(form), tensors, numbers)
    return arguments


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _form_of_traced_results() -> Form:
    """Dynamo cannot trace `fake_results`, but has just run it to trace the operator."""
    form: Form = _traced.form
    return form


def is_watched() -> bool:
    """Whether anything but the backward pass may have to see a call."""
    return torch.compiler.is_compiling() or bool(
        torch._C._len_torch_dispatch_stack() or torch._C._get_tracing_state() or forward_ad._current_level >= 0
    )


def _needs_dispatcher(tensor: Tensor) -> bool:
    is_subclass = type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__
    return is_subclass or tensor.is_meta or (tensor.requires_grad and torch.is_grad_enabled())


def _has_tangent(tensor: Tensor) -> bool:
    """PyTorch's custom operators would drop it."""
    return forward_ad.unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]


def define(name: str, schema: str, real: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    torch.library.define(f"stiletto::{name}", schema, lib=library, tags=(torch.Tag.pt2_compliant_tag,))
    library.impl(name, real, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
    torch.library.register_fake(f"stiletto::{name}", fake, lib=library)
    return getattr(torch.ops.stiletto, name).default


class Operator:
    """`torch.ops.stiletto.NAME`, and `NAME_into` for a call with `out`."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        derivative: Derivative | None = None,
        describe: Callable[..., Any] = fake_results,
    ) -> None:
        self.name, self.function, self.derivative, self.describe = name, function, derivative, describe
        arguments = "Tensor[] tensors, Scalar[] numbers, str form"
        self.returning = define(name, f"({arguments}) -> Tensor[]", self._run, self._fake)
        self.writing = define(f"{name}_into", f"(Tensor(a!)[] out, {arguments}) -> ()", self._write, _nothing)
        torch.library.register_autograd(self.returning, self._backward, setup_context=_save, lib=library)

    def __call__(self, **arguments: Any) -> Any:
        if is_watched():
            return self.dispatch(arguments)
        # The dispatcher would cost more than the call. The call refuses, before it writes, what it cannot serve alone.
        try:
            return self.function(**arguments)
        except (RuntimeError, TypeError, ValueError):
            flat = Flat()
            with contextlib.suppress(TypeError):
                flat.take({**arguments, "epilogue": None})
            if not any(map(_needs_dispatcher, flat.tensors)):
                raise
        return self.dispatch(arguments)

    def dispatch(self, arguments: dict[str, Any]) -> Any:
        if isinstance(arguments.get("a"), list) or isinstance(arguments.get("b"), list):
            return [self.dispatch(product) for product in products_of(arguments)]
        if callable(epilogue := arguments.get("epilogue")):
            arguments = {**arguments, "epilogue": _text_of(epilogue, arguments["inputs"])}
        flat = Flat()
        out = arguments.get("out")
        flat.take(out)
        written = len(flat.tensors)
        form = repr(flat.take(arguments))
        if forward_ad._current_level >= 0 and any(map(_has_tangent, flat.tensors)):
            raise NotImplementedError(f"{self.name} has no derivative in forward mode; use the backward mode")
        if out is not None:
            if isinstance(out, (tuple, list)) and any(each is None for each in out):
                raise TypeError(f"{self.name}: out leaves an output open, which cannot be traced; give all or none")
            if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in flat.tensors):
                raise RuntimeError(f"{self.name}: a call with out records no gradient; use torch.no_grad()")
            self.writing(flat.tensors[:written], flat.tensors[written:], flat.numbers, form)
            return out
        results = self.returning(flat.tensors, flat.numbers, form)
        if torch.compiler.is_dynamo_compiling():
            return restore(_form_of_traced_results(), results)
        with torch.utils._python_dispatch._disable_current_modes():
            like = torch.empty(0, device="meta")
            return restore(Flat().take(self.describe(self.function, arguments, like)), results)

    def _run(self, tensors: Sequence[Tensor], numbers: Sequence[Any], form: str) -> list[Tensor]:
        results = self._compute(tensors, numbers, form)
        if isinstance(results, Tensor):
            return [results]
        flat = Flat()
        flat.take(results)
        return flat.tensors

    def _write(self, out: Sequence[Tensor], tensors: Sequence[Tensor], numbers: Sequence[Any], form: str) -> None:
        self._compute([*out, *tensors], numbers, form)

    def _compute(self, tensors: Sequence[Tensor], numbers: Sequence[Any], form: str) -> Any:
        with torch.no_grad():
            return self.function(**arguments_of(tensors, numbers, form))

    def _fake(self, tensors: Sequence[Tensor], numbers: Sequence[Any], form: str) -> list[Tensor]:
        flat = Flat()
        _traced.form = flat.take(self.describe(self.function, arguments_of(tensors, numbers, form), tensors[0]))
        return flat.tensors

    def _backward(self, ctx: Any, gradients: list[Tensor]) -> tuple[Any, ...]:
        if self.derivative is None:
            raise NotImplementedError(f"{self.name} has no derivative; {NO_DERIVATIVE_REMEDY}")
        tensors, form = ctx.saved_tensors, _parse(ctx.form)
        places = {name: part[1] for name, part in form[1:] if part[0] == "tensor"}
        wanted = {name for name, index in places.items() if ctx.needs_input_grad[0][index]}
        sums: list[Tensor | None] = [None] * len(tensors)
        for name, gradient in self.derivative(restore(form, tensors, ctx.numbers), gradients[0], wanted).items():
            earlier = sums[places[name]]
            sums[places[name]] = gradient if earlier is None else earlier + gradient
        return sums, None if ctx.numbers else [], None  # PyTorch takes an empty list for one of tensors.


def _nothing(*arguments: Any) -> None:
    return None


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    tensors, ctx.numbers, ctx.form = inputs
    ctx.save_for_backward(*tensors)
