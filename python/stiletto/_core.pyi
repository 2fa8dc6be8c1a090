from collections.abc import Callable

from ._types import Array, Block, Shape

# bindings/module.cpp
__version__: str

def gpu_count() -> int: ...
def nvrtc_version() -> str: ...  # Empty if there is none.

# bindings/values.cpp
def type_name(name: str, /) -> str: ...
def bits_of(name: str, /) -> int: ...

# bindings/exchange.cpp
def use_exchange_api(
    framework: object,
    classes: tuple[type, ...],
    capsule: object,
    is_grad_enabled: Callable[[], bool],
    increment_version: Callable[[Array], object],
    /,
) -> bool: ...

# bindings/operations.cpp
class Request: ...

def run(*arguments: object) -> Array: ...
def request_of(*arguments: object) -> Request: ...

# bindings/conversion.cpp
def convert(
    x: Array,
    out: Array,
    is_new: bool,
    dtype: str | None,
    rounding: str | None,
    saturate: bool | None,
    seed: int,
    conjugate: bool,
    min: float,
    max: float,
    /,
) -> None: ...
def quantize(x: Array, out: object, transposed: object, is_new: bool, power_of_two: bool, given: str, /) -> None: ...
def dequantize(quantized: object, out: Array, is_new: bool, dtype: str | None, /) -> None: ...
def parse_scheme(name: str, /) -> tuple[str, Block, str, bool, bool]: ...
def scale_strides(shape: Shape, block: Block, /) -> Shape: ...

# bindings/epilogue.cpp
def epilogue_functions() -> dict[str, str]: ...
def epilogue_graphviz(request: Request, /) -> str: ...
