"""All precisions, complex numbers, sparse operands and BLAS 3, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import stiletto as st
from arrays import GPUS, PLACES, assert_same, in_framework, values, whole

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.standard_normal((24, 64)), RANDOM.standard_normal((64, 16))


def gaussian_integers(*shape, seed=0):
    return (whole(*shape, seed=seed) + 1j * whole(*shape, seed=seed + 100)).astype(np.complex64)


A, B, C = gaussian_integers(6, 8), gaussian_integers(8, 4), gaussian_integers(6, 4)


@pytest.fixture(params=PLACES)
def on(request):
    return lambda array: in_framework(request.param, array)


@pytest.mark.parametrize(
    ("dtype", "math", "bound"),
    [
        ("f8", "standard", 1e-15),
        ("f4", "standard", 1e-6),
        ("f4", "three_tf32", 2e-6),
        ("f4", "tf32", 1e-3),
        ("f2", "f16_sums", 1e-2),
    ],
)
def test_each_math_keeps_its_precision(on, dtype, math, bound):
    x, y = X.astype(dtype), Y.astype(dtype)
    a = on(x)
    found = st.matmul(a, on(y), math=math)
    assert found.dtype == a.dtype
    assert (abs(values(found) - values(x) @ values(y)) <= bound * abs(X) @ abs(Y)).all()


@pytest.mark.parametrize(("dtype", "low", "high"), [("s8", -128, 128), ("u8", 200, 256), ("s4", -8, 8), ("u4", 0, 16)])
def test_integers_are_summed_exactly(on, dtype, low, high):
    x, w = (np.random.default_rng(rows).integers(low, high, (rows, 1024)) for rows in (8, 16))
    a, b = st.convert(on(x), dtype), st.convert(on(w), dtype).T
    found = st.matmul(a, b)
    assert str(found.dtype).endswith("int32")
    assert_same(found, x @ w.T)
    assert_same(st.matmul(a, b, out_dtype="s8"), (x @ w.T).clip(-128, 127))


def test_bits_are_counted(on):
    x, w = X > 0, Y.T > 0
    for a, b in ((on(x), on(w)), (st.convert(on(1.0 * x), "b1"), st.convert(on(1.0 * w), "b1"))):
        assert_same(st.matmul(a, b.T), (x[:, None] & w).sum(-1), "and")
        assert_same(st.matmul(a, b.T, math="xor_count"), (x[:, None] ^ w).sum(-1), "xor")


def test_integers_beside_floats_give_floats():
    x, w = whole(4, 32, dtype=np.int8), whole(8, 32) / 4
    assert st.matmul(x, w.T).dtype == np.float32
    assert st.matmul(x, st.quantize(w, "s4").T).dtype == ml_dtypes.bfloat16


@pytest.mark.parametrize("dtype", ["s8", "u4", "u2", "e2m3"])
def test_narrow_weights_meet_wide_activations(on, dtype):
    x, order = whole(8, 256), np.random.default_rng(0).permutation(256).astype(np.int32)
    weight = st.quantize(on(whole(32, 256)), dtype, (1, 128), scale_type="f16")
    expected = np.empty((32, 256))
    expected[:, order] = values(weight)
    reordered = st.Quantized(weight.data, weight.scales, weight.block, zero_points=weight.zero_points, order=on(order))
    assert_same(reordered, expected)
    found = st.matmul(st.convert(on(x), "bf16"), reordered.T, out_dtype="f32")
    np.testing.assert_allclose(values(found), x @ expected.T, atol=1e-3)


def test_scales_of_neighbouring_weight_rows_lie_in_aligned_lines():
    torch = pytest.importorskip("torch")
    weight = st.quantize(torch.randn(20, 256), "u4", (1, 128), scale_type="f16")
    assert weight.scales.stride() == (1, 24)
    assert weight.zero_points.is_transposed and weight.zero_points.data.stride() == (16, 1)
    assert st.quantize(torch.randn(20, 256), "mxfp4").scales.stride() == (1, 32)


@pytest.mark.parametrize("framework", ["numpy", "torch", "jax", *GPUS])
def test_complex_arrays_of_every_framework(framework):
    a, b, c = (in_framework(framework, each) for each in (A, B, C))
    found = st.matmul(a, b, c=c, alpha=2j, beta=1 - 1j, conjugate_b=True)
    assert (type(found), found.dtype) == (type(a), a.dtype)
    assert_same(found, 2j * A @ B.conj() + (1 - 1j) * C)


def test_a_warm_call_follows_the_kind_of_its_numbers():
    for alpha, conjugate_a in itertools.product((1, 2, 1j, np.complex64(2 + 1j)), (False, True)):
        assert_same(st.matmul(A, B, alpha=alpha, conjugate_a=conjugate_a), alpha * (A.conj() if conjugate_a else A) @ B)


@pytest.mark.parametrize(
    ("dtype", "math"), [("cf64", "standard"), ("cf16", "standard"), ("cbf16", "standard"), ("cf32", "three_products")]
)
def test_every_complex_type(on, dtype, math):
    found = st.matmul(st.convert(on(A), dtype), st.convert(on(B), dtype), math=math)
    assert st._types.type_name(found.dtype) == dtype
    assert_same(st.convert(found, "cf64"), A @ B)


@pytest.mark.parametrize("dtype", ["cf16", "cbf16"])
def test_jax_gets_narrow_complex_numbers_packed(dtype):
    z = pytest.importorskip("jax.numpy").asarray(A, "complex64")
    packed = st.convert(z, dtype)
    assert isinstance(packed, st.Packed)
    assert_same(st.convert(packed, "cf32"), A)


def test_a_traced_epilogue_has_complex_constants():
    assert_same(st.matmul(A, B, lambda acc: acc * (1 - 2j) + 3j), A @ B * (1 - 2j) + 3j)


def test_conjugated_views_are_read_in_place(monkeypatch):
    torch = pytest.importorskip("torch")
    a, b, c = (torch.tensor(each) for each in (A, B, C))
    assert_same(st.matmul(a, b, c=c.conj(), beta=1), A @ B + C.conj())
    monkeypatch.setattr(torch.Tensor, "resolve_conj", None)
    assert_same(st.matmul(a.conj(), b), A.conj() @ B)
    assert_same(st.matmul(b.mH, a.mH, conjugate_a=True), B.T @ A.conj().T)


def test_a_real_operand_meets_a_complex_one():
    assert_same(st.matmul(A.real, B), A.real @ B)
    assert_same(st.matmul(A, B.real), A @ B.real)


@pytest.mark.parametrize("left", [A, A.real], ids=["complex", "real"])
def test_a_complex_product_has_pytorchs_gradients(left):
    torch, stt = pytest.importorskip("torch"), pytest.importorskip("stiletto.torch")
    a, b, c = leaves = [torch.tensor(each, requires_grad=True) for each in (left, B, C)]
    results = stt.matmul(a, b, c=c, alpha=1 + 2j, beta=3j, conjugate_b=True), (1 + 2j) * a @ b.conj() + 3j * c
    for ours, theirs in zip(*(torch.autograd.grad(each, leaves, c.detach()) for each in results), strict=True):
        assert_same(ours, theirs)


def test_planar_operands_give_planar_results(on):
    def planar(array):
        return st.Planar(on(array.real.copy()), on(array.imag.copy()))

    found = st.matmul(planar(A), planar(B.T).T)
    assert isinstance(found, st.Planar)
    assert_same(found, A @ B)
    assert st.matmul(on(A), planar(B), c=found, beta=1j, out=found) is found
    assert_same(found, (1 + 1j) * A @ B)


def test_planar_batches_and_lists():
    a = gaussian_integers(2, 3, 6, 8).swapaxes(0, 1)  # No single stride steps through these entries.
    assert_same(st.matmul(st.Planar(a.real, a.imag), B), a @ B)
    for index, found in enumerate(st.matmul([st.Planar(each.real, each.imag) for each in a[0]], B)):
        assert_same(found, a[0, index] @ B)


def pruned(x, run):
    runs = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % run)]).reshape(*x.shape[:-1], -1, run)
    ranks = np.argsort(-abs(runs), kind="stable").argsort()
    return np.where(ranks < run // 2, runs, 0).reshape(*x.shape[:-1], -1)[..., : x.shape[-1]]


@pytest.mark.parametrize("dtype", ["bf16", "e4m3", "s8", "f32", "tf32"])
def test_a_compressed_matrix_stands_on_either_side(on, dtype):
    w, x = whole(16, 70), whole(8, 70)
    expected, dense = pruned(w, 2 if dtype == "tf32" else 4), st.convert(on(x), dtype)
    sparse = st.compress(st.prune(st.convert(on(w), dtype), dtype), dtype)
    assert (sparse.shape, sparse.T.shape) == ((16, 70), (70, 16))
    assert_same(sparse.T.decompress(), expected.T)
    sparse = st.Sparse(sparse.values, sparse.positions, 70, dtype)
    assert_same(
        st.matmul(sparse, dense.T, out_dtype="f32", math="tf32" if dtype == "tf32" else "standard"),
        expected @ x.T,
        "as a",
    )
    assert_same(st.matmul(dense, sparse.T, "relu(acc)", out_dtype="f32"), (x @ expected.T).clip(0), "as b")


@pytest.mark.parametrize("framework", ["numpy", "jax"])
def test_sparse_batches_and_scales(framework):
    w, x = pruned(whole(2, 3, 8, 32), 4), whole(32, 4)
    sparse = st.compress(st.convert(in_framework(framework, w), "e4m3"))
    scaled = st.Quantized(sparse, in_framework(framework, whole(2, 3, 8, 1)))
    assert_same(scaled, w * whole(2, 3, 8, 1))
    assert_same(st.matmul(scaled, st.convert(in_framework(framework, x), "e4m3"), out_dtype="f32"), values(scaled) @ x)


def triangle_of(matrix, triangle, offset=0):
    return np.tril(matrix, -offset) if triangle == "lower" else np.triu(matrix, offset)


@pytest.mark.parametrize("triangle", ["lower", "upper"])
@pytest.mark.parametrize("name", ["syrk", "herk", "syr2k", "her2k"])
def test_a_rank_update_keeps_to_its_triangle(name, triangle):
    a, b, c = gaussian_integers(2, 6, 8), gaussian_integers(2, 6, 8, seed=1), whole(2, 6, 6).astype(np.complex64)
    turned = (lambda x: x.conj().mT) if name.startswith("he") else (lambda x: x.mT)
    operands, alpha = ((a, b), 1 + 2j) if "2" in name else ((a,), 2)
    product = alpha * a @ turned(operands[-1])
    expected = product + turned(product) if "2" in name else product
    routine = getattr(st.blas, name)
    assert_same(routine(*operands, triangle=triangle, alpha=alpha), triangle_of(expected, triangle))
    out = c.copy()
    routine(*operands, triangle=triangle, alpha=alpha, c=out, beta=3, out=out)
    assert_same(out, c + triangle_of(expected + 2 * c, triangle))


@pytest.mark.parametrize("triangle", ["lower", "upper"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_structured_operand_is_read_from_one_triangle(side, triangle):
    a, b = gaussian_integers(6, 6), gaussian_integers(2, 6, 6)
    strict, diagonal = triangle_of(a, triangle, 1), np.diag(a.diagonal())
    stored = np.where(triangle_of(np.ones((6, 6)), triangle), a, np.nan)
    for routine, options, meant in (
        (st.blas.symm, {}, strict + diagonal + strict.T),
        (st.blas.hemm, {}, strict + diagonal.real + strict.conj().T),
        (st.blas.trmm, {"conjugate_a": True}, (strict + diagonal).conj()),
        (st.blas.trmm, {"unit_diagonal": True}, strict + np.eye(6)),
    ):
        found = routine(stored, b, side=side, triangle=triangle, **options)
        assert_same(found, meant @ b if side == "left" else b @ meant, f"{routine.__name__} {options}")


def test_the_routines_take_narrow_types(on):
    x, square = whole(24, 32), whole(24, 24)
    a = st.convert(on(x), "bf16")
    assert_same(st.blas.syrk(a, out_dtype="f32"), np.tril(x @ x.T))
    assert_same(st.blas.trmm(st.convert(on(square), "bf16"), a, out_dtype="f32"), np.tril(square) @ x)


HALF = whole(4, 8, dtype=np.float16)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: st.matmul(X, Y, math="fast"), ValueError, "'standard' 'tf32'"),
        (lambda: st.matmul(X, Y, math="xor_count"), (ValueError, RuntimeError), "b1"),
        (lambda: st.matmul(X, Y, alpha=1j), (ValueError, RuntimeError), "alpha"),
        (lambda: st.Planar(X, Y), TypeError, "one shape"),
        (lambda: st.matmul(st.Planar(A.real, A.imag.copy()), B), ValueError, "strides"),
        (
            lambda: st.compress(np.float16([[0, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1, 0, 1]])),
            ValueError,
            r"1, .*[47]",
        ),
        (lambda: st.compress(HALF[0]), ValueError, "pass a matrix"),
        (lambda: st.matmul(HALF.T, st.compress(st.prune(HALF))), ValueError, "its .T as b"),
        (lambda: st.matmul(st.compress(st.prune(HALF)), HALF.T[:7]), ValueError, r"a has shape \(4, 8\)"),
        (lambda: st.Sparse(HALF, np.zeros((4, 1), np.uint32), 8), ValueError, "8 columns need"),
        (lambda: st.Quantized(HALF, HALF[:, :1], order=np.arange(4)), ValueError, "order has shape"),
        (lambda: st.blas.syrk(X, triangle="left"), ValueError, "'lower' 'upper'"),
        (lambda: st.blas.syr2k(X, Y), ValueError, "one shape"),
        (lambda: st.blas.symm(X, Y), ValueError, "square"),
        (lambda: st.blas.symm(X[:, :24], X, side="upper"), ValueError, "'left' or 'right'"),
        (lambda: st.blas.herk(A, alpha=1j), ValueError, "alpha"),
    ],
)
def test_an_error_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
