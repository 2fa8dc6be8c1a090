from __future__ import annotations

from typing import final

from ._types import Array, Shape, transposed, type_name


@final
class Planar:
    """Complex numbers as two real arrays of one type, shape and strides. It serves as `a`, `b`, `c` or `out`.

    A product whose `a` is a Planar gives one.
    """

    __slots__ = ("real", "imag")

    def __init__(self, real: Array, imag: Array) -> None:
        kinds = [(getattr(part, "shape", None), getattr(part, "dtype", None)) for part in (real, imag)]
        if kinds[0] != kinds[1] or kinds[0][1] is None or type_name(real.dtype) not in ("f16", "bf16", "f32", "f64"):
            raise TypeError(
                f"Planar: the parts have the shapes and types {kinds}; pass two arrays of one shape, in float16, "
                "bfloat16, float32 or float64"
            )
        self.real, self.imag = real, imag

    @property
    def shape(self) -> Shape:
        return tuple(self.real.shape)

    @property
    def dtype(self) -> str:
        return f"c{type_name(self.real.dtype)}"

    @property
    def mT(self) -> Planar:
        """The same memory with the last two axes swapped."""
        return Planar(transposed(self.real), transposed(self.imag))

    T = mT

    def __repr__(self) -> str:
        return f"Planar({self.dtype}, shape={self.shape})"
