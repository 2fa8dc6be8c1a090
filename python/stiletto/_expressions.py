"""The values that a traced epilogue computes with, and the text that they become."""

from __future__ import annotations

import collections
import itertools
import math
import numbers
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

from ._types import is_real_number, type_name

# How tightly an expression binds, as in Python.
_COMPARISON, _SUM, _PRODUCT, _SIGNED, _POWER, _ATOM = range(6)

_LONGEST_INLINE = 60  # Characters. It also keeps the nesting within the parser's limit.

_serial_numbers = itertools.count()


def _operator(symbol: str, binding: int, *, is_reflected: bool = False) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        left, right = (value_of(other), self) if is_reflected else (self, value_of(other))
        groups_left = binding in (_SUM, _PRODUCT)
        return Value(f"{{}} {symbol} {{}}", binding, (left, binding + (not groups_left)), (right, binding + 1))

    return method


class Value:
    """An expression: a template, and for each of its gaps an operand and how tightly that must bind."""

    __array_ufunc__ = None  # Makes NumPy's scalars leave their operators to us.

    def __init__(self, template: str, binding: int = _ATOM, *operands: tuple[Value, int], count: int = 1) -> None:
        self.template, self.binding, self.operands = template, binding, operands
        self.serial_number = next(_serial_numbers)  # Greater than its operands'.
        self.parts = [Value("{}", _ATOM, (self, _ATOM)) for _ in range(count)] if count > 1 else []

    __add__, __radd__ = _operator("+", _SUM), _operator("+", _SUM, is_reflected=True)
    __sub__, __rsub__ = _operator("-", _SUM), _operator("-", _SUM, is_reflected=True)
    __mul__, __rmul__ = _operator("*", _PRODUCT), _operator("*", _PRODUCT, is_reflected=True)
    __truediv__, __rtruediv__ = _operator("/", _PRODUCT), _operator("/", _PRODUCT, is_reflected=True)
    __pow__ = _operator("**", _POWER)
    __lt__, __le__ = _operator("<", _COMPARISON), _operator("<=", _COMPARISON)
    __gt__, __ge__ = _operator(">", _COMPARISON), _operator(">=", _COMPARISON)
    __eq__, __ne__ = _operator("==", _COMPARISON), _operator("!=", _COMPARISON)  # type: ignore[assignment]

    @classmethod
    def __torch_function__(cls, function: Any, *arguments: Any) -> NoReturn:
        raise TypeError(
            f"an epilogue cannot use PyTorch's {function.__name__}; call the functions of stiletto.epilogue, and make "
            "each tensor a parameter, which you pass in inputs"
        )

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a value of an epilogue has no {name}; call the functions of stiletto.epilogue on it")

    def __neg__(self) -> Value:
        return Value("-{}", _SIGNED, (self, _POWER))

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return Value("abs({})", _ATOM, (self, _COMPARISON))

    def __getitem__(self, items: Any) -> Value:
        def item_of(item: Any) -> Value:
            if item is ...:
                return Value(":")
            if not isinstance(item, slice):
                return value_of(item)
            if item.step is not None:
                raise ValueError("a slice in an epilogue takes no step; use pairs(x) for every other column")
            return _listed([Value("") if end is None else value_of(end) for end in (item.start, item.stop)], "{}", ":")

        inside = _listed(map(item_of, items if isinstance(items, tuple) else [items]), "{}")
        return Value("{}[{}]", _ATOM, (self, _ATOM), (inside, _ATOM))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a value of an epilogue is neither true nor false while it is traced; use where(condition, a, b), "
            "maximum and minimum, and * in place of `and`"
        )

    def __iter__(self) -> Iterator[NoReturn]:
        raise TypeError("a value of an epilogue cannot be unpacked; use halves, pairs or split, or epilogue.sum")


class _Syntax(Value):
    """A part of an argument list, which cannot be given a name."""


def _listed(values: Iterable[Value], brackets: str, separator: str = ", ") -> Value:
    operands = [(value, _COMPARISON) for value in values]
    return _Syntax(brackets.format(separator.join(["{}"] * len(operands))), _ATOM, *operands)


class Function:
    """One of the epilogue language's functions. A cast also stands for its type, as in `quantize(x, e4m3)`."""

    def __init__(self, name: str, signature: str) -> None:
        self.__name__ = name
        self.__doc__ = signature

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        values = [value_of(argument) for argument in arguments]
        for keyword, argument in keywords.items():
            values.append(_Syntax(f"{word(keyword)}={{}}", _ATOM, (value_of(argument), _COMPARISON)))
        count = {"halves": 2, "pairs": 2, "split": len(arguments) - 1}.get(self.__name__)
        call = Value(f"{self.__name__}({{}})", _ATOM, (_listed(values, "{}"), _ATOM), count=count or 1)
        return call if count is None else tuple(call.parts or [call])

    def __repr__(self) -> str:
        return f"<epilogue function {self.__doc__}>"


def word(text: str) -> str:
    if not (text.isascii() and text.isidentifier()):
        raise ValueError(f"{text!r} cannot stand in an epilogue; use a name of ASCII letters, digits and _")
    return text


def value_of(thing: Any) -> Value:
    if isinstance(thing, Value):
        return thing
    if thing is None or isinstance(thing, bool):
        return Value(str(thing))
    if is_real_number(thing):
        number = int(thing) if isinstance(thing, numbers.Integral) else float(thing)
        text = "(inf - inf)" if isinstance(number, float) and math.isnan(number) else repr(number)
        return Value(text, _SIGNED if text.startswith("-") else _ATOM)
    if isinstance(thing, numbers.Complex):
        return Value("complex({}, {})", _ATOM, *((value_of(part), _COMPARISON) for part in (thing.real, thing.imag)))
    if isinstance(thing, Function):
        return Value(thing.__name__)
    if isinstance(thing, str):
        return Value(f'"{word(thing)}"')
    if isinstance(thing, tuple | list):
        return _listed(map(value_of, thing), "({},)" if len(thing) == 1 else "({})")
    if isinstance(thing, type) or "dtype" in type(thing).__name__.lower():
        return Value(type_name(thing))
    raise TypeError(
        f"an epilogue cannot compute with a {type(thing).__name__}; make it a parameter, and pass it in inputs"
    )


def program(outputs: list[Value], taken: Iterable[str]) -> str:
    """Text that computes each value once. Its own names avoid those that are `taken`."""
    result = _listed(outputs, "{}")
    reached, uses, pending = {result.serial_number: result}, collections.Counter[int](), [result]
    while pending:
        for operand, _ in pending.pop().operands:
            uses[operand.serial_number] += 1
            if operand.serial_number not in reached:
                reached[operand.serial_number] = operand
                pending.append(operand)

    reserved = set(taken)
    names = (name for name in map("v{}".format, itertools.count(1)) if name not in reserved)
    lines: list[str] = []
    texts: dict[int, tuple[str, int]] = {}
    for number, value in sorted(reached.items()):
        if number in texts:
            continue
        gaps = []
        for operand, needed in value.operands:
            text, binding = texts[operand.serial_number]
            gaps.append(text if binding >= needed else f"({text})")
        text = value.template.format(*gaps)
        is_worth_a_name = value.operands and (uses[number] > 1 or len(text) > _LONGEST_INLINE)
        if value.parts or (is_worth_a_name and not isinstance(value, _Syntax) and not text.startswith("quantize(")):
            named = {part.serial_number: (next(names), _ATOM) for part in value.parts or [value]}
            lines.append(f"{', '.join(name for name, _ in named.values())} = {text}")
            texts |= named
        else:
            texts[number] = text, value.binding
    last = texts[result.serial_number][0]
    return "\n".join([*lines, f"return {last}"]) if lines else last
