"""The BLAS 3 routines, for any types, strides and batches. A transposed operand is a transposed view.

Each takes the further arguments of `stiletto.matmul` as keywords, such as `alpha`, `beta`, `c`, `out` and `epilogue`.
`triangle` is "lower" or "upper". Of a structured operand only that triangle is read. A rank update writes only that
triangle, and reads only that of `c`; in a new result the other one is 0.
"""

from __future__ import annotations

import re
from typing import Any

from ._operations import multiply
from ._types import Array, transposed

__all__ = ["hemm", "her2k", "herk", "symm", "syr2k", "syrk", "trmm"]


def _check_is_matrix(name: str, array: Array) -> None:
    if not hasattr(array, "shape"):
        raise TypeError(f"{name} is of class {type(array).__name__}; pass an array")
    if len(array.shape) < 2:
        raise ValueError(f"{name} has shape {tuple(array.shape)}; pass a matrix, or a batch of them")


def _rank_update(
    name: str, a: Array, b: Array, structure: str, triangle: str, is_double: bool, options: dict[str, Any]
) -> Any:
    _check_is_matrix("a", a)
    _check_is_matrix("b", b)
    if a.shape[-2:] != b.shape[-2:]:
        raise ValueError(f"a has shape {tuple(a.shape)} and b has shape {tuple(b.shape)}; pass matrices of one shape")
    conjugate_b = options.get("conjugate_b" if is_double else "conjugate_a", False)
    if not is_double and "conjugate_b" in options:
        raise TypeError(f"{name}: conjugate_b is given, but there is no b; leave it out")
    options["conjugate_b"] = conjugate_b != (structure == "hermitian")
    return multiply(name, a, transposed(b), options, forms=(triangle, "general", "general", structure, is_double))


def _structured_product(
    name: str, a: Array, b: Array, structure: str, side: str, triangle: str, options: dict[str, Any]
) -> Any:
    _check_is_matrix("a", a)
    if a.shape[-1] != a.shape[-2]:
        raise ValueError(f"a has shape {tuple(a.shape)}; pass a square matrix, or a batch of them")
    if side == "left":
        return multiply(name, a, b, options, forms=(triangle, structure, "general", "general", False))
    if side != "right":
        raise ValueError(f"side is {side!r}; give 'left' or 'right'")
    options["conjugate_a"], options["conjugate_b"] = (
        options.get("conjugate_b", False),
        options.get("conjugate_a", False),
    )
    try:
        return multiply(name, b, a, options, forms=(triangle, "general", structure, "general", False))
    except (TypeError, ValueError, RuntimeError) as error:
        if re.search(r"\b[ab](\.\w+)? (has|is|and)\b", str(error)):
            error.args = (f"{error} (with side='right' the product is b @ a, so here a and b have each other's names)",)
        raise


def syrk(a: Array, *, triangle: str = "lower", **options: Any) -> Any:
    """One triangle of `alpha * a @ a.T + beta * c`."""
    return _rank_update("syrk", a, a, "symmetric", triangle, False, options)


def herk(a: Array, *, triangle: str = "lower", **options: Any) -> Any:
    """One triangle of `alpha * a @ a.conj().T + beta * c`, with real `alpha` and `beta`."""
    return _rank_update("herk", a, a, "hermitian", triangle, False, options)


def syr2k(a: Array, b: Array, *, triangle: str = "lower", **options: Any) -> Any:
    """One triangle of `p + p.T + beta * c`, where `p = alpha * a @ b.T`."""
    return _rank_update("syr2k", a, b, "symmetric", triangle, True, options)


def her2k(a: Array, b: Array, *, triangle: str = "lower", **options: Any) -> Any:
    """One triangle of `p + p.conj().T + beta * c`, where `p = alpha * a @ b.conj().T`, with a real `beta`."""
    return _rank_update("her2k", a, b, "hermitian", triangle, True, options)


def symm(a: Array, b: Array, *, side: str = "left", triangle: str = "lower", **options: Any) -> Any:
    """`alpha * a @ b + beta * c` for a symmetric `a`, or with `b @ a` if its side is "right"."""
    return _structured_product("symm", a, b, "symmetric", side, triangle, options)


def hemm(a: Array, b: Array, *, side: str = "left", triangle: str = "lower", **options: Any) -> Any:
    """As `symm`, for a Hermitian `a`. The imaginary parts of its diagonal count as 0."""
    return _structured_product("hemm", a, b, "hermitian", side, triangle, options)


def trmm(
    a: Array, b: Array, *, side: str = "left", triangle: str = "lower", unit_diagonal: bool = False, **options: Any
) -> Any:
    """As `symm`, for a triangular `a`. The result may not overlap `b`."""
    return _structured_product(
        "trmm", a, b, "unit_triangular" if unit_diagonal else "triangular", side, triangle, options
    )
