"""Compiles ahead what a model needs, by watching it run once."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .. import _operations, _serving
from ._forms import Flat
from ._gated import gated_product
from ._operators import arguments_of


class _Watcher(TorchDispatchMode):
    def __init__(self, max_m: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.max_m = max_m
        self.seen: set[tuple[Any, ...]] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # The kernels of the other operators do not depend on the number of rows, so running them is enough.
        name = func.name().removesuffix("_into")
        if name in ("stiletto::matmul", "stiletto::grouped_matmul", "stiletto::apply", "stiletto::gated_matmul"):
            *lists, numbers, form = args
            self._warm(name, [tensor for each in lists for tensor in each], numbers, form)
        return func(*args, **(kwargs or {}))

    def _warm(self, name: str, tensors: list[torch.Tensor], numbers: list[Any], form: str) -> None:
        arguments = arguments_of(tensors, numbers, form)
        if name == "stiletto::gated_matmul":
            gated_product(**arguments, multiply=self._multiply)
        else:
            self._compile(arguments)

    def _multiply(self, a: Any, b: Any, epilogue: Any = None, inputs: Any = None, **options: Any) -> Any:
        self._compile({"a": a, "b": b, "epilogue": epilogue, "inputs": inputs, **options})
        return _operations.matmul(a, b, epilogue, inputs, **options)

    def _compile(self, arguments: dict[str, Any]) -> None:
        """Once for all the layers of a model that are alike."""
        flat = Flat()
        form = flat.take(arguments)
        layouts = [(each.dtype, each.device, each.shape, each.stride(), each.data_ptr() % 16) for each in flat.tensors]
        if (key := (form, *layouts)) not in self.seen:
            self.seen.add(key)
            _serving.warm_up(**arguments, max_m=self.max_m)


def warm_up(run: Callable[[], object], *, max_m: int = 8192) -> None:
    """Calls `run` without gradients, and does `stiletto.warm_up` for each call of `stiletto.torch` that it makes.

    So a model that `run` gives two tokens or more needs no further kernels for any number of tokens up to `max_m`.
    """
    with torch.no_grad(), _Watcher(max_m):
        run()
