"""From a Python function to an epilogue's text.

Tracing takes tens of microseconds, so its result is remembered: by the function's code, and by every value that the
code can reach. A function that can reach something mutable, such as `self.limit`, is traced at each call.
"""

from __future__ import annotations

import types
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, TypeVar

from ._expressions import Function, Value, program, value_of, word

_PURE_BUILTINS = "abs all any bool enumerate float int len list max min range reversed round sum tuple zip".split()
_PURE_MODULES = ("stiletto", "stiletto.epilogue", "math")
_REMEMBERED = 1024
_DEEPEST = 8  # Of functions that call each other, which may go round in a circle.

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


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


def _global_names(code: types.CodeType) -> list[str] | None:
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
    return list(dict.fromkeys(names))


class _Code:
    """Stands for a code object, whose own hash is slow, and keeps it alive, so that no other can take its `id`."""

    def __init__(self, code: types.CodeType) -> None:
        self.code, self.global_names = code, _global_names(code)


_codes: dict[int, _Code] = {}
_texts: dict[Hashable, str] = {}


def _remember(cache: dict[_Key, _Value], key: _Key, value: _Value) -> _Value:
    if len(cache) >= _REMEMBERED:
        cache.clear()
    cache[key] = value
    return value


def _add_fingerprint(parts: list[Any], value: Any, depth: int = 0) -> None:
    """Adds parts that are equal for values that behave alike. Raises _Mutable if that cannot be known."""
    kind = type(value)
    if kind is types.FunctionType:
        code = _codes.get(id(value.__code__)) or _remember(_codes, id(value.__code__), _Code(value.__code__))
        if code.global_names is None or value.__dict__ or depth > _DEEPEST:
            raise _Mutable
        parts.append(code)
        for name in code.global_names:
            if name in value.__globals__:
                _add_fingerprint(parts, value.__globals__[name], depth + 1)
            elif name in _PURE_BUILTINS:
                parts.append(...)
            else:
                raise _Mutable
        for cell in value.__closure__ or ():
            _add_fingerprint(parts, cell.cell_contents, depth + 1)
        if value.__defaults__ or value.__kwdefaults__:
            _add_fingerprint(parts, (value.__defaults__, tuple((value.__kwdefaults__ or {}).items())), depth + 1)
    elif kind is Function or value is None or (kind is types.ModuleType and value.__name__ in _PURE_MODULES):
        parts.append(value)
    elif kind in (float, int, complex, bool, str):
        parts.append(repr(value))  # Tells 1 from 1.0, and 0.0 from -0.0.
    elif kind is tuple:
        parts.append(len(value))
        for each in value:
            _add_fingerprint(parts, each, depth + 1)
    else:
        raise _Mutable


def text_of(epilogue: Any, inputs: Any) -> str:
    if type(epilogue) is not types.FunctionType:
        if isinstance(epilogue, str):
            return epilogue
        if isinstance(epilogue, Function):
            return f"{epilogue.__name__}(acc)"
        if not callable(epilogue):
            raise TypeError(f"epilogue is of class {type(epilogue).__name__}; give text or a function")
    if inputs is not None and type(inputs) is not dict and not isinstance(inputs, Mapping):
        raise TypeError(f"inputs is of class {type(inputs).__name__}; give a dictionary of arrays and numbers")
    given = [name for name, value in inputs.items() if value is not None] if inputs else []
    parts = given.copy()
    try:
        _add_fingerprint(parts, epilogue)
    except (_Mutable, ValueError):  # The latter is for a closure's variable that has no value yet.
        return trace(epilogue, given)
    key = tuple(parts)
    return _texts.get(key) or _remember(_texts, key, trace(epilogue, given))
