"""grouped_matmul, combine and lists of products, against loops in NumPy."""

import numpy as np
import pytest
import stiletto as st
from arrays import GPUS, PLACES, assert_same, in_framework, values, whole

M, N, K = 40, 16, 32
ENDS = np.array([0, 9, 9, 30, 37], np.int32)  # Two groups are empty, and three rows have none.
A, WEIGHTS, BIAS = whole(M, K), whole(len(ENDS), N, K), whole(len(ENDS), 1, N)
B = WEIGHTS.mT
UNTOUCHED = 99


def runs(ends):
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def by_rows(a, ends=ENDS, b=B, bias=0 * BIAS):
    result = np.full((len(a), b.shape[-1]), UNTOUCHED, np.float64)
    for group, rows in enumerate(runs(ends)):
        result[rows] = a[rows] @ b[group] + bias[group]
    return result


class Place:
    def __init__(self, framework):
        self.framework = framework

    def __call__(self, array):
        return in_framework(self.framework, np.asarray(array))

    def bf16(self, array):
        return st.convert(self(array), "bf16")

    def out(self, *shape):
        return self(np.full(shape, UNTOUCHED, np.float32))

    def weights(self):
        return self.bf16(WEIGHTS).swapaxes(1, 2)


@pytest.fixture(params=PLACES)
def on(request):
    return Place(request.param)


@pytest.mark.parametrize("framework", ["numpy", "torch", "jax", *GPUS])
def test_each_group_of_rows_meets_its_own_weights(framework):
    on = Place(framework)
    a = on.bf16(A)
    found = st.grouped_matmul(a, on.weights(), offsets=on(ENDS), out_dtype="f32")
    assert type(found) is type(a)
    assert_same(found[:37], by_rows(A)[:37])


def test_a_warm_call_reads_the_offsets_anew(on):
    a, b = on.bf16(A), on.weights()
    for ends, meant in (([5, 5, 6, 20, 40], None), ([0] * 5, None), ([-3, 20, 7, 900, 2], [0, 20, 20, 40, 40])):
        found = st.grouped_matmul(a, b, on(np.int32(ends)), out=on.out(M, N))
        assert_same(found, by_rows(A, meant or ends), f"offsets {ends}")


def test_inputs_and_reductions_have_an_entry_for_each_group(on):
    text = "h = acc + bias; return h, sum(h, axis=-2), max(h, axis=-1)"
    out = (on.out(M, N), None, on.out(M))
    h, sums, largest = st.grouped_matmul(on.bf16(A), on.weights(), on(ENDS), text, {"bias": on(BIAS)}, out=out)
    expected = by_rows(A, bias=BIAS)
    assert_same(h, expected)
    assert_same(sums, np.array([expected[rows].sum(0) for rows in runs(ENDS)]))
    assert_same(largest, expected.max(1))


def test_labels_name_the_group_of_each_run(on):
    labels = np.repeat(np.int32([3, -1, 0, 3, 7]), 8)
    found = st.grouped_matmul(on.bf16(A), on.weights(), labels=on(labels), group_multiple=8, out=on.out(M, N))
    expected = [A[row] @ B[label] if 0 <= label < 5 else np.full(N, UNTOUCHED) for row, label in enumerate(labels)]
    assert_same(found, np.array(expected))


def test_counts_mask_the_rows_of_each_entry(on):
    a, counts = whole(5, 12, K), np.int32([12, 0, 3, 50, -1])
    found = st.grouped_matmul(on.bf16(a), on.weights(), counts=on(counts), expected_rows=4, out=on.out(5, 12, N))
    assert_same(found, np.where(np.arange(12)[:, None] < counts[:, None, None], a @ B, UNTOUCHED))


def test_offsets_run_along_k_if_b_is_one_matrix(on):
    dy = whole(M, N)
    found = st.grouped_matmul(on.bf16(A).T, on.bf16(dy), on(ENDS), c=on(BIAS), beta=2, out_dtype="f32")
    assert_same(found, np.array([A[rows].T @ dy[rows] for rows in runs(ENDS)]) + 2 * BIAS)


def test_rows_are_gathered_and_scattered(on):
    random = np.random.default_rng(0)
    tokens, gather, scatter = whole(7, K), random.integers(-1, 8, M), random.permutation(50)[:M].astype(np.int32) - 1
    rows = by_rows(np.where(((gather >= 0) & (gather < 7))[:, None], tokens[gather % 7], 0))
    expected = np.full((45, N), UNTOUCHED, np.float64)
    lands = (scatter >= 0) & (scatter < 45)
    expected[scatter[lands]] = rows[lands]
    call = on.bf16(tokens), on.weights(), on(ENDS)
    indices = {"gather": on(gather), "scatter": on(scatter)}
    assert_same(st.grouped_matmul(*call, **indices, out=on.out(45, N)), expected)
    written = expected != UNTOUCHED
    found = st.grouped_matmul(*call, **indices, scatter_rows=45, out_dtype="f32")
    assert_same(values(found)[written], expected[written])


@pytest.mark.parametrize("scheme", [{"scheme": "u4", "block": (1, 32), "scale_type": "f16"}, {"scheme": "mxfp4"}])
def test_narrow_weights_are_grouped_too(on, scheme):
    weights = st.quantize(on(WEIGHTS), **scheme)
    found = st.grouped_matmul(on.bf16(A), weights.T, on(ENDS), out=on.out(M, N))
    np.testing.assert_allclose(values(found), by_rows(A, b=values(weights).mT), atol=1e-4)


@pytest.mark.parametrize("scheme", ["e4m3", "u4"])
@pytest.mark.parametrize("framework", ["numpy", "torch", "jax", *GPUS[:2]])
def test_blocks_start_anew_with_each_group_along_k(framework, scheme):
    on, random = Place(framework), np.random.default_rng(0)
    ends, meant = np.int32([0, 129, 100, 140, 400]), [0, 129, 129, 140, 400]
    size = np.repeat(np.float32([1, 1000, 0.001, 1e6]), [129, 11, 260, 16])  # A shared block would lose the small ones.
    x, y = (random.standard_normal((rows, 416), np.float32) * size for rows in (8, 16))
    a, b = (st.quantize(on(each), scheme, (1, 128), offsets=on(ends)) for each in (x, y))
    assert (a.shape, a.scales.shape) == ((8, 416), (8, (416 + 5 * 127) // 128))
    a = st.Quantized(a.data, a.scales, a.block, zero_points=a.zero_points, groups=5)
    found = values(st.grouped_matmul(a, b.T, on(ends), out_dtype="f32"))
    for group, columns in enumerate(runs(meant)):
        left, right = (values(st.quantize(each[:, columns], scheme, (1, 128))) for each in (x, y))
        assert (abs(found[group] - left @ right.T) <= 1e-3 * abs(left) @ abs(right).T).all(), f"group {group}"


def test_a_batch_without_tokens_has_weight_gradients_of_zero():
    rows = st.quantize(A[:0].T, "e4m3", (1, 128), offsets=0 * ENDS)
    assert_same(st.grouped_matmul(rows, rows.T, 0 * ENDS), np.zeros((5, K, K)))
    assert st.grouped_matmul(A[:0], B, 0 * ENDS).shape == (0, N)


def test_groups_can_be_warmed_up(on):
    a, b, ends = on.bf16(A), on.weights(), on(ENDS)
    assert (st.warm_up(a, b, offsets=ends, out_dtype="f32", max_m=M) > 0) == ("cuda" in on.framework)
    with st.strict():
        assert_same(st.grouped_matmul(a[:21], b, ends, out_dtype="f32"), by_rows(A[:21]))


def test_lists_are_unrelated_products(on):
    sizes = [(8, 16, 32), (0, 8, 8), (3, 24, 0), (130, 8, 64)]
    left, right, biases = zip(*[(whole(m, k), whole(n, k), whole(n)) for m, n, k in sizes], strict=True)
    a, b = [on.bf16(each) for each in left], [on.bf16(each).T for each in right]
    inputs = [{"bias": on(each)} for each in biases]
    for function in (st.matmul, st.grouped_matmul):
        found = function(
            a, b, epilogue=lambda acc, bias: acc + bias, inputs=inputs, alpha=[1, 2, 3, 4], out_dtype="f32"
        )
        for index, each in enumerate(found):
            assert_same(each, (index + 1) * left[index] @ right[index].T + biases[index], f"product {index}")
    out = [on.out(8, 16), None]
    assert st.matmul([a[0], a[0][:2]], b[0], out=out)[0] is out[0]
    assert_same(out[0], left[0] @ right[0].T)
    assert st.matmul([], []) == []


def test_combine_weighs_each_tokens_rows(on):
    results, weights, rows = whole(12, N), whole(4, 3), np.int32([[0, 11, 5], [5, -1, 5], [12, 1, 2], [7, 8, 9]])
    assert_same(st.combine(on.bf16(results), on(weights)), (weights[..., None] * results.reshape(4, 3, N)).sum(1))
    counted = np.where((rows >= 0) & (rows < 12), weights, 0)
    found = st.combine(on.bf16(results), on(weights), on(rows), out=on.out(4, N))
    assert_same(found, (counted[..., None] * results[rows % 12]).sum(1))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"offsets": None}, TypeError, "exactly one of offsets, labels and counts"),
        ({"counts": ENDS}, TypeError, "exactly one"),
        ({"offsets": list(ENDS)}, TypeError, "offsets is of class list"),
        ({"offsets": ENDS.astype(np.float32)}, TypeError, "offsets has type f32; pass int32 or int64"),
        ({"offsets": ENDS[None]}, ValueError, "pass a vector"),
        ({"offsets": ENDS[:4]}, ValueError, r"b has shape \(5, 32, 16\) and offsets has shape \(4,\)"),
        ({"a": whole(5, M, K)}, ValueError, r"pass \(m, k\)"),
        ({"offsets": None, "counts": ENDS}, ValueError, r"pass \(groups, m, k\)"),
        ({"offsets": None, "labels": ENDS}, ValueError, "40"),
        ({"b": WEIGHTS}, ValueError, "as many columns"),
        ({"b": B[0], "gather": ENDS}, ValueError, "gather"),
        ({"scatter": ENDS}, ValueError, "scatter"),
        ({"scatter_rows": 3}, TypeError, "scatter is not"),
        ({"group_multiple": 0}, ValueError, "multiple"),
        ({"epilogue": "acc + bias", "inputs": {"bias": BIAS[:2]}}, ValueError, "broadcast"),
        ({"out": whole(5, M, N)}, ValueError, r"output has shape \(40, 16\)"),
        ({"a": [A]}, TypeError, "each entry of a list is a whole product"),
        ({"offsets": None, "a": [A, A], "b": [B[0]]}, ValueError, "lengths"),
        ({"offsets": None, "a": [A, A], "b": [B[0], A]}, ValueError, "product 1: a has shape"),
        ({"offsets": None, "a": [A, A], "b": B[0], "out": [whole(M, N)] * 2}, ValueError, "overlap"),
    ],
)
def test_an_error_names_its_cause(change, error, message):
    with pytest.raises(error, match=message):
        st.grouped_matmul(**{"a": A, "b": B, "offsets": ENDS} | change)
