"""Small whole numbers, whose products are exact in every type, as arrays of any framework."""

import numpy as np
import pytest
import stiletto as st

GPUS = [pytest.param(name, marks=pytest.mark.gpu) for name in ("torch:cuda", "cupy", "jax:cuda")]
PLACES = ["numpy", "torch", GPUS[0]]


def whole(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def in_framework(framework, array):
    """`framework` is a module's name, with ":cuda" for PyTorch and JAX on a GPU."""
    name, _, device = framework.partition(":")
    module = pytest.importorskip(name)
    if name == "torch":
        return module.from_numpy(array.copy()).to(device or "cpu")
    if name == "jax":
        return module.device_put(array, module.devices(device or "cpu")[0])
    return module.asarray(array)


def values(array):
    """As float64 or complex128 in NumPy."""
    if isinstance(array, st.Quantized):
        array = array.dequantize()
    if isinstance(array, st.Planar):
        return values(array.real) + 1j * values(array.imag)
    if isinstance(array, st.Packed):
        array = st.convert(array, "f32")
    if type(array).__module__.startswith("torch"):
        array = (array if array.is_complex() else array.double()).numpy(force=True)
    array = np.asarray(array.get() if hasattr(array, "get") else array)
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def assert_same(found, expected, message=""):
    np.testing.assert_array_equal(values(found), values(expected), err_msg=message, strict=True)
