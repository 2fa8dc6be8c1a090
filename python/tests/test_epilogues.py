import types

import ml_dtypes
import numpy as np
import pytest
import stiletto as st
from arrays import assert_same, values, whole
from stiletto import epilogue as ep

A, B, BIAS = whole(2, 3, 5, 16), whole(16, 8), whole(8)
PRODUCT = A @ B


@pytest.mark.parametrize("a", [A, A[0, 0], A.swapaxes(0, 1), A[:, :, :1].copy()], ids=range(4))
@pytest.mark.parametrize("axis", [-1, -2, None])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reductions_have_numpys_shapes(a, axis, keepdims):
    product, total = st.matmul(a, B, f"acc, sum(acc, axis={axis}, keepdims={keepdims})")
    assert_same(product, a @ B)
    assert_same(total, (a @ B).sum(axis or (-2, -1), keepdims=keepdims))


def test_each_entry_of_a_batch_has_rows_of_its_own():
    assert_same(st.matmul(A, B, "acc + row()"), PRODUCT + np.arange(5)[:, None])
    assert_same(st.matmul(A, B, "acc - max(acc, axis=-2)"), PRODUCT - PRODUCT.max(-2, keepdims=True))
    single, x = A[:, :, :1].copy(), whole(2, 3, 1, 8)
    assert_same(st.matmul(single, B, "acc + row()"), single @ B)
    assert_same(st.matmul(single, B, "acc + mean(x, axis=-2) + row(x)", {"x": x}), single @ B + x)
    assert_same(st.matmul(A, B, "acc + row(5)"), PRODUCT + np.arange(5)[:, None])


@pytest.mark.parametrize("shape", [(5,), (5, 1), (3, 5), (2, 3, 5), (2, 1, 5, 1)])
def test_an_index_has_a_value_for_each_row(shape):
    table, position = whole(7, 8), whole(*shape, dtype=np.int64) + 3
    expected = PRODUCT + table[position[..., 0] if shape[-1] == 1 else position]
    for a in (A, np.asfortranarray(A)):
        assert_same(st.matmul(a, B, "acc + table[position]", {"table": table, "position": position}), expected)


def test_random_numbers_never_repeat_across_a_batch():
    draws = st.matmul(A, B, "uniform(acc, 1)").reshape(6, -1)
    assert len({entry.tobytes() for entry in draws}) == 6
    with pytest.raises(ValueError, match="one batch axis"):
        st.matmul(A.swapaxes(0, 1), B, "uniform(acc, 1)")


def test_an_optional_input_may_be_missing_or_none():
    for inputs, bias in (({}, 2), ({"bias": None}, 2), ({"bias": BIAS}, BIAS)):
        assert_same(st.matmul(A, B, "acc + optional(bias, 2)", inputs), PRODUCT + bias)
        assert_same(st.matmul(A, B, lambda acc, bias: acc + ep.optional(bias, 2), inputs), PRODUCT + bias)
        assert_same(st.matmul(A, B, lambda acc, bias=2: acc + bias, inputs), PRODUCT + bias)


def test_quantize_gives_what_the_call_of_that_name_does():
    codes, total = st.matmul(A, B, "quantize(acc, e4m3, block=(1, 4)), sum(acc, axis=-1)")
    expected = st.quantize(PRODUCT, "e4m3", block=(1, 4))
    assert (codes.block, codes.scales.strides) == (expected.block, expected.scales.strides)
    assert_same(codes.data, expected.data)
    assert_same(codes.scales, expected.scales)
    assert_same(total, PRODUCT.sum(-1))


def test_out_takes_an_array_a_quantized_or_none_for_each_output():
    text = "quantize(acc, e4m3, block=(1, 4)), acc + 1, acc + 2"
    codes, halves = st.quantize(np.zeros_like(PRODUCT), "e4m3", block=(1, 4)), np.empty(PRODUCT.shape, np.float16)
    first, second, third = st.matmul(A, B, text, out=(codes, halves, None))
    assert first is codes and second is halves and third.dtype == np.float32
    assert_same(codes, st.quantize(PRODUCT, "e4m3", block=(1, 4)))
    assert_same(halves, PRODUCT + 1)
    assert_same(third, PRODUCT + 2)
    with pytest.raises(TypeError, match="the epilogue gives a Quantized"):
        st.matmul(A, B, text, out=(halves, None, None))
    with pytest.raises(ValueError, match="block"):
        st.matmul(A, B, text, out=(st.quantize(PRODUCT, "e4m3", block=(1, 8)), None, None))


@pytest.mark.parametrize("shape", [(), (8,), (5, 8), (2, 3, 5, 8)])
def test_apply_broadcasts_its_inputs(shape):
    x, weight = whole(*shape, dtype=ml_dtypes.bfloat16), whole(*shape[-1:], seed=1, dtype=ml_dtypes.bfloat16)
    found = st.apply("x * weight + shift", {"weight": weight, "x": x, "shift": 1})
    assert found.dtype == x.dtype
    assert_same(found, values(x) * values(weight) + 1)


def test_apply_needs_an_array_and_has_no_acc():
    with pytest.raises(TypeError, match="no array"):
        st.apply("x", {"x": 1})
    with pytest.raises(ValueError, match="acc"):
        st.apply("acc + x", {"x": A})


def test_a_mask_can_be_read_back():
    mask = st.matmul(A, B, "mask(acc > 0)")
    assert mask.dtype == bool and mask.tobytes() == (PRODUCT > 0).tobytes()
    assert_same(st.apply("where(mask, x, 0)", {"x": PRODUCT, "mask": mask}), np.maximum(PRODUCT, 0))


def gated(acc, bias):
    gate, up = ep.halves(acc + bias)
    hidden = ep.silu(gate) * up
    return ep.quantize(hidden, ep.e4m3, block=(1, 2)), ep.sum(hidden * hidden, axis=-1)


def chained(acc, bias):
    for _ in range(300):
        acc = -(acc + bias)
    return acc


TRACED = [
    (lambda acc, bias: acc - (bias - 1) / (2 * -acc) ** 2, "acc - (bias - 1) / (2 * -acc) ** 2"),
    (lambda acc, bias: (-2) * -(acc * bias) - -1.5 + acc**-2, "(-2) * -(acc * bias) - -1.5 + acc**-2"),
    (lambda acc, bias: (acc < bias) < (1 >= abs(acc)), "(acc < bias) < (abs(acc) <= 1)"),
    (lambda bias, acc: np.float32(2) * ep.minimum(acc, float("inf")) + bias, "2 * minimum(acc, inf) + bias"),
    (
        lambda acc, bias: ep.concatenate(acc[:, -2:], (acc + bias)[..., :3]),
        "concatenate(acc[:, -2:], (acc + bias)[:, :3])",
    ),
    (lambda acc, bias: ep.split(acc + bias, 2, 2, 4), "split(acc + bias, 2, 2, 4)"),
    (lambda acc, bias: ep.e4m3(acc + bias, rounding="toward_zero"), "e4m3(acc + bias, rounding=toward_zero)"),
    (lambda acc, **rest: ep.quantize(acc + rest["bias"], np.int8, (1, None)), "quantize(acc + bias, s8, (1, None))"),
    (gated, "g, u = halves(acc + bias); h = silu(g) * u; quantize(h, e4m3, block=(1, 2)), sum(h * h, axis=-1)"),
    (chained, "h = acc\n" + "h = -(h + bias)\n" * 300 + "h"),
]


@pytest.mark.parametrize(("function", "text"), TRACED, ids=range(len(TRACED)))
def test_a_function_and_its_text_give_the_same_bits(function, text):
    found, expected = (st.matmul(A, B, epilogue, {"bias": BIAS}) for epilogue in (function, text))
    for pair in zip(*((each if isinstance(each, tuple) else (each,)) for each in (found, expected)), strict=True):
        assert_same(*pair)


def test_a_function_prints_as_text_and_as_graphviz():
    assert ep.text(gated).splitlines() == [
        "v1, v2 = halves(acc + bias)",
        "v3 = silu(v1) * v2",
        "return quantize(v3, e4m3, block=(1, 2)), sum(v3 * v3, axis=-1)",
    ]
    assert ep.text(lambda v1: (lambda h: h * h)(v1 + 1)) == "v2 = v1 + 1\nreturn v2 * v2"
    assert ep.text(ep.relu) == "relu(acc)"
    graph = ep.graphviz(gated, {"bias": BIAS}, a=A, b=B)
    assert graph.startswith("digraph") and "sigmoid" in graph and "bias" in graph
    assert "tanh" in ep.graphviz("tanh(x)", {"x": A})


GAIN = 1


def test_a_trace_never_goes_stale():
    global GAIN
    settings, gains = types.SimpleNamespace(gain=1), [1]

    def scaled(x):
        return x * GAIN

    functions = [
        lambda acc: acc * gain,
        lambda acc: acc * GAIN,
        lambda acc: scaled(acc),
        lambda acc: [acc * GAIN for _ in range(1)],
        lambda acc: acc * settings.gain,
        lambda acc: acc * gains[0],
    ]
    for gain in (2, 3, 0.0, -0.0):
        GAIN = settings.gain = gains[0] = gain
        for function in [*functions, lambda acc, gain=gain: acc * gain]:
            assert ep.text(function) == f"acc * {gain}"


def test_a_trace_is_remembered(monkeypatch):
    first = ep.text(gated)
    monkeypatch.setattr(st._tracing, "trace", None)
    assert ep.text(gated) == first


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda acc: acc if acc > 0 else 0, TypeError, "where"),
        (lambda acc: sum(acc), TypeError, "epilogue.sum"),
        (lambda acc: acc + BIAS, TypeError, "pass it in inputs"),
        (lambda acc: None, TypeError, "return"),
        (lambda acc: acc[:, ::2], ValueError, "pairs"),
        (lambda acc: ep.bf16(acc, rounding='x") + f("'), ValueError, "cannot stand"),
        (lambda acc: ep.relu(acc, 1), ValueError, "too many arguments"),
    ],
)
def test_a_function_that_cannot_be_traced_says_why(function, error, message):
    with pytest.raises(error, match=message):
        st.matmul(A, B, function)
