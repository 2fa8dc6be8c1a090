import ml_dtypes
import numpy as np
import pytest
import stiletto as st
from arrays import assert_same, in_framework, values, whole

X = np.random.default_rng(0).standard_normal((2, 3, 6, 70), np.float32)

NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn", "int4", "int2"]


@pytest.mark.parametrize("name", NARROW)
def test_convert_agrees_with_ml_dtypes_in_both_directions(name):
    x = (np.rint(X.clip(-2, 1)) if name.startswith("int") else X.clip(-6, 6)).swapaxes(0, -1)
    expected = x.astype(name)
    found = st.convert(x, name)
    assert found.dtype == expected.dtype and found.tobytes() == expected.tobytes()
    assert_same(st.convert(expected[::-1, 1:], "f32"), expected[::-1, 1:])
    out = np.full(x.shape[::-1], 255, f"u{expected.itemsize}").view(name).T
    assert st.convert(x, out=out) is out and out.tobytes() == expected.tobytes()


def test_convert_takes_every_option():
    x = np.array([1 + 2**-9 + 2**-8, -1000, 3], np.float32)
    assert_same(st.convert(x, "bf16", "toward_zero"), np.array([1, -1000, 3]))
    assert_same(st.convert(x, "e4m3"), np.array([1, -448, 3]))
    assert_same(st.convert(x, "e4m3", saturate=False), np.array([1, np.nan, 3]))
    assert_same(st.convert(x, np.int8, min=-5, max=2), np.array([1, -5, 2]))
    assert st.convert(np.array(1 + 2j), "cf32", conjugate=True) == 1 - 2j
    assert st.convert(np.array([1 + 2**-12], np.float32), "tf32").tolist() == [1]
    first, again, other = (st.convert(X, "e4m3", "stochastic", seed=seed).tobytes() for seed in (1, 1, 2**64 - 1))
    assert first == again != other


def test_convert_takes_more_axes_than_a_view_has():
    x = whole(*[2] * 9).swapaxes(0, 1)
    assert_same(st.convert(x, "f16"), x)


@pytest.mark.parametrize("x", [X, X[0, 0], X.swapaxes(0, 1), X[::-1].mT], ids=range(4))
def test_quantize_follows_its_formula(x):
    found = st.quantize(x, "e4m3", block=(1, 4))
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % 4)])
    scales = abs(padded).reshape(*x.shape[:-1], -1, 4).max(-1) / np.float32(448)
    spread = scales.repeat(4, -1)[..., : x.shape[-1]]
    assert (found.block, found.shape, found.zero_points, found.tensor_scale) == ((1, 4), x.shape, None, None)
    assert_same(found.scales, scales)
    assert_same(found.data, (x / spread).astype(ml_dtypes.float8_e4m3fn))
    assert_same(found.dequantize(), found.data.astype(np.float32) * spread)
    assert_same(found.T.dequantize("bf16"), found.dequantize(ml_dtypes.bfloat16).mT)


SCHEMES = [
    {"scheme": "e5m2", "block": (4, 32), "scale_type": "bf16"},
    {"scheme": "e4m3", "block": (None, 1), "power_of_two": True},
    {"scheme": "s8", "block": [1, None]},
    {"scheme": "s4", "block": (1, 16), "zero_points": True},
    {"scheme": "u4", "block": (1, 16)},
    {"scheme": "e4m3", "block": (1, 32), "scale_type": "ue4m3", "tensor_scale": True},
    {"scheme": "mxfp8"},
    {"scheme": "mxfp6"},
    {"scheme": "mxfp4"},
    {"scheme": "nvfp4"},
]


@pytest.mark.parametrize("scheme", SCHEMES, ids=range(len(SCHEMES)))
@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_every_scheme_is_an_operand(scheme, framework):
    a, b = (st.quantize(in_framework(framework, x), **scheme) for x in (X, X[0, 0]))
    assert_same(a, st.quantize(X, **scheme))
    assert np.linalg.norm(values(a) - X) < 0.15 * np.linalg.norm(X)
    np.testing.assert_allclose(values(st.matmul(a, b.T, out_dtype="f32")), values(a) @ values(b).T, atol=1e-4)
    assert str(st.matmul(a, b.T).dtype).endswith("bfloat16")


@pytest.mark.parametrize("block", [(None, None), (None, 32), (1, None), (2, 32)])
@pytest.mark.parametrize("rows", [1, 6])
def test_each_entry_of_a_batch_keeps_its_scales(block, rows):
    a, b = st.quantize(X[:, :, :rows].copy(), "e4m3", block), whole(70, 3)
    np.testing.assert_allclose(st.matmul(a, b, out_dtype="f32"), a.dequantize() @ b, atol=1e-4)


def test_the_transposed_result_has_blocks_of_its_own():
    direct, transposed = st.quantize(X, "e4m3", block=(1, 4), with_transpose=True)
    assert_same(direct, st.quantize(X, "e4m3", block=(1, 4)))
    assert_same(transposed, st.quantize(X.mT, "e4m3", block=(1, 4)))


def test_quantize_writes_into_out_and_reads_what_is_given():
    out = st.quantize(np.zeros_like(X), "nvfp4")
    assert st.quantize(X, "nvfp4", out=out) is out
    assert_same(out, st.quantize(X, "nvfp4"))
    static = st.Quantized(np.empty(X.shape, np.int8), np.broadcast_to(np.float32(0.5), (1, 1)))
    assert_same(
        st.quantize(X.swapaxes(0, 1).copy().swapaxes(0, 1), out=static, given="all_but_codes").data, np.rint(X * 2)
    )


def test_the_shape_of_scales_can_imply_the_block():
    data = whole(4, 6, dtype=ml_dtypes.float8_e4m3fn)
    for shape, block in (((), (None, None)), ((1,), (None, None)), ((4, 1), (1, None)), ((1, 6), (None, 1))):
        scales = whole(*shape) + 4
        assert st.Quantized(data, scales).block == block
        assert_same(st.Quantized(data, scales), values(data) * scales)
    assert_same(st.Quantized(data, whole(4), block=(1, None)), values(data) * whole(4)[:, None])


def test_packed_values_start_at_the_lowest_bits():
    packed = st.Packed(np.array([[0x21, 0x03], [0x54, 0x06]], np.uint8), "u4", length=3)
    assert packed.shape == (2, 3)
    assert_same(packed.T, np.array([[1, 4], [2, 5], [3, 6]]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: st.quantize(X[0, 0, 0]), ValueError, "pass a matrix"),
        (lambda: st.quantize(X, "f32"), ValueError, "not a quantization scheme"),
        (lambda: st.quantize(X, block=128), TypeError, r"\(rows, columns\)"),
        (lambda: st.quantize(X, block=(0, 128)), ValueError, "positive"),
        (lambda: st.quantize(X, zero_points=True), ValueError, "zero_points"),
        (lambda: st.quantize(X, given="all_but_codes"), TypeError, "out is missing"),
        (lambda: st.quantize(X, "e5m2", out=st.quantize(X)), ValueError, "pass out alone"),
        (lambda: st.quantize(X, out=st.quantize(X[0])), ValueError, "shape|batch"),
        (lambda: st.quantize(X, out=X), TypeError, "pass a Quantized"),
        (lambda: st.Quantized(X, X[..., :2], block=(1, 128)), ValueError, "one scale for each block"),
        (lambda: st.Quantized(X, X[..., :2]), ValueError, "imply no block"),
        (lambda: st.Quantized(X, 2.0), TypeError, "scales is of class float"),
        (lambda: st.convert(X), TypeError, "dtype is missing"),
        (lambda: st.convert(X, "f16", out=X), TypeError, "out has type float32"),
        (lambda: st.convert(X, out=X[0]), ValueError, "must be the same"),
        (lambda: st.convert(X, "f16", "up"), ValueError, "up"),
        (lambda: st.convert(X, "f16", seed=-1), ValueError, "seed"),
        (lambda: st.Packed(X, "u4"), TypeError, "uint8"),
        (lambda: st.Packed(np.zeros((2, 2), np.uint8), "u4", length=5), ValueError, "room for 4"),
        (lambda: st.convert(st.Packed(np.zeros((2, 2), np.uint8).T, "u4"), "f32"), ValueError, "contiguous"),
    ],
)
def test_an_error_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
