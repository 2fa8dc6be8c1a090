"""From a Python function to an epilogue's text.

Tracing takes tens of microseconds, so its result is remembered: by the function's code, and by every value that the
code can reach. A function that can reach something mutable, such as `self.limit`, is traced at each call.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

from ._expressions import Function, Value, program, value_of, word

_PURE_BUILTINS = "abs all any bool enumerate float int len list max min range reversed round sum tuple zip".split()
_PURE_MODULES = ("stiletto", "stiletto.epilogue", "math")
_REMEMBERED = 1024

_texts: dict[Hashable, str] = {}


class _Mutable(Exception):
    pass


def trace(function: Callable[..., Any], given: Collection[str]) -> str:
    """A parameter stands for `acc` or an input, unless it has a default and is not among the `given` inputs."""
    import inspect  # It takes longer to import than the rest of the package.

    parameters = inspect.signature(function).parameters
    positional: list[Any] = []
    keywords: dict[str, Any] = {}
    for name, parameter in parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            keywords |= {other: Value(word(other)) for other in given if other not in parameters}
        elif parameter.kind != parameter.VAR_POSITIONAL:
            is_free = name == "acc" or name in given or parameter.default is parameter.empty
            value = Value(word(name)) if is_free else parameter.default
            if parameter.kind == parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                keywords[name] = value

    def flattened(result: Any) -> list[Value]:
        if result is None:
            raise TypeError("the epilogue's function gave None; return its outputs")
        if isinstance(result, tuple | list):
            return [value for part in result for value in flattened(part)]
        return [value_of(result)]

    return program(flattened(function(*positional, **keywords)), [*parameters, *given])


@functools.lru_cache(maxsize=_REMEMBERED)
def _global_names(code: types.CodeType) -> tuple[str, ...] | None:
    """Those that the code reads. None if it imports, or assigns to a name outside itself."""
    import dis

    names: list[str] = []
    for instruction in dis.get_instructions(code):
        kind, argument = instruction.opname, instruction.argval
        if kind in ("IMPORT_NAME", "STORE_GLOBAL") or (kind == "STORE_DEREF" and argument in code.co_freevars):
            return None
        if kind == "LOAD_GLOBAL":
            names.append(argument)
        elif isinstance(argument, types.CodeType):
            if (inner := _global_names(argument)) is None:
                return None
            names += inner
    return tuple(dict.fromkeys(names))


def _fingerprint(value: Any, depth: int = 0) -> Hashable:
    """Equal for values that behave alike. Raises _Mutable if that cannot be known."""
    kind = type(value)
    if kind is Function or value is None or (kind is types.ModuleType and value.__name__ in _PURE_MODULES):
        return value  # type: ignore[no-any-return]
    if kind in (float, int, bool, str):
        return repr(value)  # Tells 1 from 1.0, and 0.0 from -0.0.
    if depth > 8:
        raise _Mutable
    if kind is tuple:
        return tuple([_fingerprint(each, depth + 1) for each in value])
    if kind is not types.FunctionType or value.__dict__ or (names := _global_names(value.__code__)) is None:
        raise _Mutable
    reachable = [cell.cell_contents for cell in value.__closure__ or ()]
    for name in names:
        if name not in value.__globals__ and name not in _PURE_BUILTINS:
            raise _Mutable
        reachable.append(value.__globals__.get(name))
    if value.__defaults__ or value.__kwdefaults__:
        reachable += [value.__defaults__, tuple((value.__kwdefaults__ or {}).items())]
    return (value.__code__, *[_fingerprint(each, depth + 1) for each in reachable])


def text_of(epilogue: str | Callable[..., Any], inputs: Mapping[str, Any] | None) -> str:
    if isinstance(epilogue, str):
        return epilogue
    if not callable(epilogue):
        raise TypeError(f"epilogue is of class {type(epilogue).__name__}; give text such as 'relu(acc)', or a function")
    if isinstance(epilogue, Function):
        return f"{epilogue.__name__}(acc)"
    if inputs is not None and not hasattr(inputs, "items"):
        raise TypeError(f"inputs is of class {type(inputs).__name__}; give a dictionary of arrays and numbers")
    given = tuple([name for name, value in inputs.items() if value is not None]) if inputs else ()
    try:
        key = _fingerprint(epilogue), given
    except (_Mutable, ValueError):  # The latter is for a closure's variable that has no value yet.
        return trace(epilogue, given)
    if (text := _texts.get(key)) is None:
        if len(_texts) >= _REMEMBERED:
            _texts.clear()
        text = _texts[key] = trace(epilogue, given)
    return text
