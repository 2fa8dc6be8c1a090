import inspect
import itertools

import ml_dtypes
import numpy as np
import pytest
import stiletto as st
from arrays import assert_same, whole
from stiletto._frameworks.placeholder import Placeholder

SHAPES = [
    ((5, 7), (7, 3)),
    ((7,), (7, 3)),
    ((5, 7), (7,)),
    ((7,), (7,)),
    ((7,), (2, 4, 7, 3)),
    ((2, 4, 5, 7), (7,)),
    ((2, 4, 5, 7), (7, 3)),
    ((4, 1, 7), (1, 7, 3)),
    ((5, 7), (2, 7, 3)),
    ((2, 1, 5, 7), (4, 7, 3)),
    ((2, 1, 2, 1, 2, 1, 2, 2, 3), (2, 1, 2, 1, 2, 1, 3, 2)),
    ((0, 7), (7, 3)),
    ((5, 0), (0, 3)),
    ((2, 0, 5, 7), (2, 1, 7, 3)),
    ((3, 0, 7), (7, 3)),
    ((1, 1, 1), (1, 1)),
]


def rearrangements(array):
    """The same values under other strides."""
    yield array
    yield np.asfortranarray(array)
    yield np.flip(np.flip(array).copy())
    yield np.stack([array, array + 1], axis=-1)[..., 0]


@pytest.mark.parametrize(("a_shape", "b_shape"), SHAPES)
def test_shapes_and_strides_follow_numpy(a_shape, b_shape):
    a, b = whole(*a_shape), whole(*b_shape, seed=1)
    expected = np.asarray(a @ b)
    for left, right in itertools.product(rearrangements(a), rearrangements(b)):
        assert_same(st.matmul(left, right), expected)
    for out in rearrangements(np.full_like(expected, np.nan)) if expected.ndim else [np.empty((), np.float32)]:
        assert st.matmul(a, b, out=out) is out
        assert_same(out, expected)


@pytest.mark.parametrize(("a_shape", "b_shape"), SHAPES)
def test_inputs_and_c_broadcast_against_the_product(a_shape, b_shape):
    a, b = whole(*a_shape), whole(*b_shape, seed=1)
    product = np.asarray(a @ b)
    shapes = [product.shape[first:] for first in range(product.ndim + 1)]
    shapes += [(*product.shape[:axis], 1, *product.shape[axis + 1 :]) for axis in range(product.ndim)]
    for shape in shapes:
        other = whole(*shape, seed=2)
        assert_same(st.matmul(a, b, "acc + other", {"other": other}), product + other, f"an input of {shape}")
        assert_same(st.matmul(a, b, c=other, alpha=2, beta=-3), 2 * product - 3 * other, f"a c of {shape}")


def test_a_repeated_call_reads_its_own_numbers_and_arrays():
    for seed, alpha, beta, gain in itertools.product(
        range(2), (1, 2), (0, 3), (2, np.float32(-1), ml_dtypes.bfloat16(4))
    ):
        a, b, c = whole(4, 8, seed=seed), whole(8, 4, seed=seed), whole(4, 4, seed=seed)
        found = st.matmul(a, b, "acc * gain", {"gain": gain}, c=c, alpha=alpha, beta=beta)
        assert_same(found, (alpha * a @ b + beta * c) * float(gain))


def test_a_repeated_call_checks_its_own_addresses_and_numbers():
    memory = np.ones((16, 8), np.float32)
    a, b = memory[:4, :4], np.eye(4, dtype=np.float32)
    st.matmul(a, b, out=memory[8:12, :4])
    with pytest.raises(ValueError, match="out overlaps a"):
        st.matmul(a, b, out=memory[3:7, :4])
    with pytest.raises(ValueError, match="^alpha is 1e.300"):
        st.matmul(a, b, out=memory[8:12, :4], alpha=1e300)
    assert (memory == 1).all()
    st.matmul(a, b, out=memory[:4, 4:], alpha=3)  # Between the rows of a.
    assert (memory[:4, 4:] == 3).all() and (a == 1).all()


def test_out_may_be_c_but_may_overlap_nothing_else():
    a, b, c = whole(2, 1, 4, 4), whole(3, 4, 4), whole(2, 3, 4, 4)
    expected = a @ b + c
    assert_same(st.matmul(a, b, c=c, beta=1, out=c), expected)
    for clash in (c, c[::-1]):  # Reversed, no single launch sees the overlap.
        with pytest.raises(ValueError, match="overlaps"):
            st.matmul(clash, b, out=c)
    with pytest.raises(ValueError, match="itself|same"):
        st.matmul(a, b, out=np.lib.stride_tricks.as_strided(c, strides=(0, *c.strides[1:])))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.float32, np.float32),
        (np.float16, np.float16),
        (ml_dtypes.bfloat16, ml_dtypes.bfloat16),
        (ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16),
        (ml_dtypes.float8_e5m2, ml_dtypes.bfloat16),
    ],
)
def test_the_default_type_follows_a(given, expected):
    a, b = whole(5, 7), whole(7, 3)
    found = st.matmul(a.astype(given), b.astype(given))
    assert found.dtype == expected
    assert_same(found, a @ b)


@pytest.mark.parametrize(
    "dtype", ["e4m3", "fe4m3", "float8_e4m3fn", ml_dtypes.float8_e4m3fn, np.dtype("float8_e4m3fn")]
)
def test_a_type_has_many_spellings(dtype):
    assert st.matmul(whole(2, 2), whole(2, 2), out_dtype=dtype).dtype == ml_dtypes.float8_e4m3fn


@pytest.mark.parametrize(
    "option",
    [
        {"fast_accumulation": True},
        {"batch_invariant": True},
        {"backend": "cpu"},
        {"backend": "reference"},
        {"sm_limit": 8, "pdl": False, "constant_weights": True},
        {"split_k": "serial", "split_k_slices": 2},
        {"tuned": False, "any_m": False},
    ],
)
def test_options_leave_exact_results_alone(option):
    a, b = whole(2, 5, 7), whole(7, 3)
    assert_same(st.matmul(a, b, **option), a @ b)


def test_apply_spells_its_options_as_matmul_does():
    matmul = inspect.signature(st.matmul).parameters
    for name, parameter in list(inspect.signature(st.apply).parameters.items())[2:]:
        assert parameter.default == matmul[name].default


A, B = whole(4, 6), whole(6, 2)
READ_ONLY = np.broadcast_to(np.float32(0), (4, 2))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"a": [[1.0]]}, TypeError, "a is of class list"),
        ({"a": None}, TypeError, "a is of class NoneType"),
        ({"a": np.zeros((), np.float32)}, ValueError, "a has no axes"),
        ({"a": np.zeros((4, 6), "U1")}, TypeError, "no type for"),
        ({"a": np.ma.masked_less(A, 0)}, TypeError, "mask"),
        ({"b": B.T}, ValueError, r"a has shape \(4, 6\) and b has shape \(2, 6\)"),
        ({"a": whole(2, 4, 6), "b": whole(3, 6, 2)}, ValueError, "must broadcast"),
        ({"epilogue": "acc +"}, ValueError, r"\^"),
        ({"epilogue": 3}, TypeError, "epilogue is of class int"),
        ({"epilogue": "acc + bias"}, ValueError, "bias"),
        ({"inputs": {"bias": B[0]}}, ValueError, "bias"),
        ({"inputs": [B[0]]}, TypeError, "inputs is of class list"),
        ({"epilogue": "acc + bias", "inputs": {"bias": "1"}}, TypeError, "the input 'bias' is of class str"),
        ({"epilogue": "acc + bias", "inputs": {"bias": A[0]}}, ValueError, "6"),
        ({"epilogue": "acc + x", "inputs": {"x": whole(3, 4, 2)}}, ValueError, "must broadcast"),
        ({"epilogue": "acc + x", "inputs": {"x": 10**400}}, ValueError, "range"),
        ({"out": whole(2, 4)}, ValueError, r"out has shape \(2, 4\)"),
        ({"out": READ_ONLY}, ValueError, "read-only"),
        ({"out": (None, None)}, ValueError, "2 entries"),
        ({"out": ()}, ValueError, "empty"),
        ({"out": whole(4, 2), "out_dtype": "f16"}, TypeError, "has type f32"),
        ({"epilogue": "bf16(acc)", "out_dtype": "f16"}, TypeError, "out_dtype is f16"),
        ({"out_dtype": "f17"}, ValueError, "f17"),
        ({"beta": 1}, ValueError, "c is missing"),
        ({"alpha": np.ones(1)}, TypeError, "alpha is of class numpy.ndarray"),
        ({"backend": "gpu"}, ValueError, "'auto' 'cuda' 'cpu' 'reference'"),
        ({"sm_limit": -1}, ValueError, "sm_limit"),
        ({"sm_limit": 1.5}, TypeError, "sm_limit"),
        ({"pdl": "no"}, TypeError, "pdl"),
        ({"batch_invariant": True, "split_k": "parallel"}, ValueError, "batch_invariant"),
        ({"backend": "cuda"}, (RuntimeError, ValueError), "GPU|CUDA|cuda"),
    ],
)
def test_an_error_names_its_cause(change, error, message):
    with pytest.raises(error, match=message):
        st.matmul(**{"a": A, "b": B} | change)


def test_misaligned_and_byte_swapped_arrays_are_read_rightly():
    records = np.zeros((4, 6), [("flag", "u1"), ("value", "f4")])
    records["value"] = A
    assert_same(st.matmul(records["value"], B.astype(B.dtype.newbyteorder())), A @ B)


def test_a_batch_with_one_b_is_planned_as_one_matrix():
    graph = st.epilogue.graphviz("acc + bias", {"bias": B[0]}, a=whole(7, 11, 1, 6), b=B)
    assert "77" in graph


def test_placeholders_describe_what_arrays_would_give():
    def described(array):
        strides = (
            array.strides if isinstance(array, Placeholder) else [step // array.itemsize for step in array.strides]
        )
        return array.shape, st._types.type_name(array.dtype), tuple(strides)

    def results(make):
        x = make(3, 5, 256)
        codes, total = st.matmul(x, make(256, 256), "quantize(acc, e4m3, block=(1, 128)), sum(acc, axis=-1)")
        alone = st.quantize(x, "e4m3", block=(1, 128))
        return [described(each) for each in (codes.data, codes.scales, total, alone.scales, st.convert(x, "f16"))]

    assert results(lambda *shape: Placeholder(shape, "f32")) == results(whole)
