"""Compiling ahead, for a server that sees a new number of rows with every request."""

from __future__ import annotations

from typing import Any

from . import _core
from ._groups import split_groups
from ._operations import request_of
from ._types import Array


def warm_up(a: Array = None, b: Array = None, *arguments: Any, max_m: int = 8192, **keywords: Any) -> int:
    """Compiles in parallel the kernels that `matmul` needs for these arguments with any number of rows up to `max_m`.

    With the keyword `offsets`, `labels` or `counts` it does so for `grouped_matmul`, and without `a` and `b` for
    `apply(epilogue=..., inputs=...)`. The arrays are examples of two rows or more, which are neither read nor written.
    Later calls must have their types, layouts and alignment, so make them as the server will. That also warms
    `quantize`, whose kernel does not depend on the number of rows.

    Returns:
        The number of kernels, which on the CPU is 0.
    """
    groups = None
    if keywords.keys() & {"offsets", "labels", "counts"}:
        groups, keywords = split_groups(**keywords)
    return _core.warm_up(request_of("warm_up", a, b, arguments, keywords, groups), max_m)


class strict:
    """Turns every later compilation into a RuntimeError, on all threads. Kernels still load from the disk cache.

    `strict()` and `strict(False)` take effect at once. In a `with` statement, the earlier setting returns at its end.
    The environment variable STILETTO_STRICT=1 turns it on from the start.
    """

    def __init__(self, enabled: bool = True) -> None:
        self._before = _core.set_strict(enabled)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _core.set_strict(self._before)
