"""For programs that import `deep_gemm` by name."""

import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from .. import deep_gemm as ours

__all__ = ["install"]


def _is_our_call(function: Callable[..., None]) -> Callable[[tuple[Any, ...], dict[str, Any]], bool]:
    """Tells our calls from those with FP4 codes, packed scales, a quantized result or arguments of a later DeepGEMM."""
    names = list(inspect.signature(function).parameters)
    known, (*operands, result) = set(names), names[:3]

    def is_plain(operand: Any) -> bool:
        if isinstance(operand, torch.Tensor):
            return True
        codes, scales = operand
        return bool(codes.is_floating_point() and scales.dtype == torch.float32)

    def check(positional: tuple[Any, ...], named: dict[str, Any]) -> bool:
        given = dict(zip(names, positional, strict=False)) | named
        if len(positional) > len(names) or not given.keys() <= known or not isinstance(given.get(result), torch.Tensor):
            return False
        return all(name in given and is_plain(given[name]) for name in operands)

    return check


def _ours_or_theirs(own: Callable[..., None], theirs: Callable[..., Any]) -> Callable[..., Any]:
    is_ours = _is_our_call(own)

    @functools.wraps(own)
    def call(*positional: Any, **named: Any) -> Any:
        return (own if is_ours(positional, named) else theirs)(*positional, **named)

    return call


def _both(own: Callable[..., None], theirs: Callable[..., Any]) -> Callable[..., None]:
    @functools.wraps(own)
    def call(*positional: Any, **named: Any) -> None:
        theirs(*positional, **named)
        own(*positional, **named)

    return call


def _take_over(real: ModuleType) -> None:
    # Its helpers stay, since they also prepare the operands of the calls that remain its own.
    if alignment := getattr(real, "get_mk_alignment_for_contiguous_layout", None):
        ours.set_mk_alignment_for_contiguous_layout(alignment())
    for name in ours.__all__:
        own, theirs = getattr(ours, name), getattr(real, name, None)
        if theirs is None:
            setattr(real, name, own)
        elif "gemm_" in name:
            setattr(real, name, _ours_or_theirs(own, theirs))
        elif name.startswith("set_"):
            setattr(real, name, _both(own, theirs))


def _stand_in() -> ModuleType:
    # Servers ask `importlib.util.find_spec` whether the package is there, which needs the specification.
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec("deep_gemm", None, is_package=True))
    vars(module).update({name: getattr(ours, name) for name in ours.__all__})
    sys.modules.update({"deep_gemm": module, "deep_gemm.utils": ours.utils})
    sys.modules.update({"deep_gemm.utils.layout": ours.utils.layout, "deep_gemm.utils.math": ours.utils.math})
    return module


def install() -> None:
    """Makes the products of `deep_gemm` Stiletto's, in this process. Call it before anything imports them.

    If the real package is installed, it keeps all its other calls. If it is not, `import deep_gemm` now works.
    """
    module = importlib.import_module("deep_gemm") if importlib.util.find_spec("deep_gemm") else None
    if module is None:
        module = _stand_in()
    elif not getattr(module, "_uses_stiletto", False):
        _take_over(module)
    vars(module)["_uses_stiletto"] = True
