"""`conv` and its gradients, against PyTorch in float64 and against ONNX's published cases."""

import importlib
import random

import numpy as np
import pytest
import stiletto as st
from arrays import GPUS, PLACES, assert_same, in_framework, values, whole

torch = pytest.importorskip("torch")


def definition(x, w, stride=1, sides=None, dilation=1, groups=1, flip=False):
    """y, and a function from dy to dx and dw. `sides` has (before, after) for each axis."""
    x, w = (torch.from_numpy(values(each)).requires_grad_() for each in (x, w))
    padded = torch.nn.functional.pad(x, [count for pair in reversed(sides or []) for count in pair])
    convolve = getattr(torch.nn.functional, f"conv{x.dim() - 2}d")
    y = convolve(padded, w.flip(list(range(2, w.dim()))) if flip else w, None, stride, 0, dilation, groups)
    return y.detach().numpy(), lambda dy: torch.autograd.grad(y, (x, w), torch.from_numpy(values(dy)))


def channels_last(array):
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


def placed(place, array, layout):
    """As the same values with channels first, last, or every other element of a larger array."""
    if layout == "first":
        return in_framework(place, array)
    if layout == "spaced":
        return in_framework(place, array.repeat(2, -1))[..., ::2]
    moved = in_framework(place, np.moveaxis(array, 1, -1).copy())
    return importlib.import_module(type(moved).__module__.partition(".")[0]).moveaxis(moved, -1, 1)


@pytest.mark.parametrize("place", ["numpy", GPUS[0]])
@pytest.mark.parametrize("seed", range(16))
def test_a_sample_matches_pytorch(place, seed):
    draw = random.Random(seed)
    axes, groups = draw.choice([1, 2, 2, 3]), draw.choice([1, 1, 2, 5])
    stride, dilation, taps = ([draw.randint(1, most) for _ in range(axes)] for most in (3, 2, 3))
    sides = [(draw.randint(0, 2), draw.randint(0, 2)) for _ in range(axes)]
    size = [draw.randint(5, 9) for _ in range(axes)]
    channels, filters = (draw.choice([1, 3, 8, 64]) for _ in range(2))
    dtype, flip = draw.choice([np.float16, np.float32, np.float64]), draw.random() < 0.3
    x = whole(draw.randint(1, 3), channels * groups, *size, dtype=dtype)
    w = whole(filters * groups, channels, *taps, seed=1, dtype=dtype)
    y, gradients = definition(x, w, stride, sides, dilation, groups, flip)
    dy = whole(*y.shape, seed=2, dtype=dtype)
    dx, dw = gradients(dy)

    x, w, dy = (placed(place, each, draw.choice(["first", "last", "last", "spaced"])) for each in (x, w, dy))
    window, options = (
        (stride, sides, dilation, groups),
        {"flips_filter": flip, "out_dtype": np.result_type(dtype, np.float32)},
    )
    for _ in range(2):  # The second call is warm.
        assert_same(st.conv(x, w, *window, **options), y)
        assert_same(st.conv_data_gradient(dy, w, size, *window, **options), dx)
        assert_same(st.conv_weight_gradient(dy, x, taps, *window, **options), dw)


@pytest.mark.parametrize("place", [*PLACES, "jax", *GPUS[1:]])
def test_a_bias_and_a_residual_are_inputs_of_the_epilogue(place):
    x, w, bias, skip = whole(2, 8, 6, 5), whole(8, 8, 3, 3), whole(8), whole(2, 8, 6, 5, seed=1)
    expected = np.maximum(definition(x, w, sides=[(1, 1)] * 2)[0] + bias[:, None, None] + skip, 0)
    inputs = {"bias": in_framework(place, bias), "skip": in_framework(place, skip)}
    text = "y = relu(acc + bias + skip); y, sum(y, axis=-2)"
    y, sums = st.conv(in_framework(place, x), in_framework(place, w), padding=1, epilogue=text, inputs=inputs)
    assert_same(y, expected)
    assert_same(sums, expected.sum((0, 2, 3)))


@pytest.mark.parametrize(
    "shape", [(4,), (), (1, 4), (4, 1, 1), (1, 4, 1, 1), (2, 4, 1, 1), (4, 3, 3), (2, 1, 3, 3), (2, 4, 3, 3)]
)
def test_inputs_and_c_broadcast_against_the_result(shape):
    x, w, addend = whole(2, 3, 5, 5), whole(4, 3, 3, 3), np.asarray(whole(*shape))
    expected = 2 * definition(x, w)[0] + (addend.reshape(-1, 1, 1) if addend.ndim < 3 else addend)
    assert_same(st.conv(x, w, alpha=2, c=addend, beta=1), expected)
    assert_same(st.conv(x, w, epilogue=lambda acc, addend: 2 * acc + addend, inputs={"addend": addend}), expected)


def test_outputs_take_the_shape_of_the_result_where_they_can():
    x, w = whole(2, 3, 5, 5), whole(8, 3, 3, 3)
    y, gradients = definition(x, w)
    assert_same(st.conv(x, w, epilogue="gate, up = halves(acc); gate * up"), y[:, :4] * y[:, 4:])
    codes = st.conv(x, w, epilogue="quantize(acc, e4m3, block=(1, 8))")
    np.testing.assert_allclose(values(codes), np.moveaxis(y, 1, -1).reshape(18, 8), rtol=0.07)

    wider = np.zeros((2, 10, 3, 3), np.float32)
    st.conv(x, w, out=wider[:, 1:9])
    assert_same(wider, np.pad(y, [(0, 0), (1, 1), (0, 0), (0, 0)]))
    total, dy = w.copy(), whole(*y.shape)
    assert st.conv_weight_gradient(dy, x, 3, out=total, c=total, beta=1) is total
    dx, dw = map(values, gradients(dy))
    assert_same(total, w + dw)
    assert_same(st.conv_data_gradient(dy, w, epilogue="sum(acc, axis=-2)"), dx.sum((0, 2, 3)))


def test_a_result_has_its_channels_last_unless_the_image_has_them_first():
    def lies_last(array):
        return np.moveaxis(array, 1, -1).flags.c_contiguous

    x, w, dy = whole(2, 3, 5, 5), whole(4, 3, 3, 3), whole(2, 4, 3, 3)
    assert st.conv(x, channels_last(w)).flags.c_contiguous
    assert st.conv(channels_last(x), w, channels_last=False).flags.c_contiguous
    assert st.conv_data_gradient(dy, w).flags.c_contiguous
    assert lies_last(st.conv(channels_last(x), w)) and lies_last(st.conv(x, w, channels_last=True))
    assert lies_last(st.conv(x[:, :1], w[:, :1]))
    assert lies_last(st.conv_weight_gradient(dy, channels_last(x), 3))


@pytest.mark.parametrize(("stride", "sides"), [(1, [(1, 2), (1, 1)]), (2, [(1, 1), (1, 1)]), (7, [(0, 0), (0, 0)])])
def test_same_padding_divides_the_lengths_by_the_stride(stride, sides):
    x, w = whole(1, 2, 6, 7), whole(3, 2, 4, 3)
    y, gradients = definition(x, w, stride, sides)
    assert_same(st.conv(x, w, stride, "same"), y)
    assert_same(st.conv(x, w, stride, "valid"), definition(x, w, stride)[0])
    dy = whole(*y.shape)
    dx, dw = gradients(dy)
    assert_same(st.conv_data_gradient(dy, w, (6, 7), stride, "same"), dx)
    assert_same(st.conv_weight_gradient(dy, x, (4, 3), stride, "same"), dw)


@pytest.mark.parametrize("path", ["analytic", "optimized", "fixed_channels", "few_channels"])
def test_every_path_gives_the_same(path):
    x, w = channels_last(whole(2, 4, 7, 7)), channels_last(whole(8, 4, 3, 3))
    assert_same(st.conv(x, w, 2, path=path), definition(x, w, 2)[0])


def test_other_types_and_an_empty_batch():
    x, w = whole(2, 3, 9), whole(4, 3, 2)
    y = definition(x, w)[0]
    for name, result in [("s8", "int32"), ("e4m3", "bfloat16"), ("bf16", "bfloat16")]:
        found = st.conv(st.convert(x, name), st.convert(w, name))
        assert found.dtype.name == result
        assert_same(found, y)
    z, v = x + 1j * x[::-1], w + 1j * w[::-1]
    assert_same(st.conv(z, v, conjugate_b=True), definition(z, v.conj())[0])
    assert st.conv(x[:0], w).shape == (0, 4, 8)
    assert_same(st.conv_weight_gradient(y[:0].astype(np.float32), x[:0], 2), 0 * w)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"w": whole(4, 6, 7, 3)}, ValueError, "filter"),
        ({"w": whole(4, 2, 3, 3), "groups": 3}, ValueError, "groups"),
        ({"w": whole(4, 5, 3, 3)}, ValueError, "channels"),
        ({"x": whole(6, 5, 5)}, ValueError, r"x has shape \(6, 5, 5\) and w has"),
        ({"stride": 0}, ValueError, "stride is 0"),
        ({"stride": 1.5}, TypeError, "stride is of class float"),
        ({"stride": np.array([2, 2])}, TypeError, "stride is of class numpy.ndarray"),
        ({"stride": 2**70}, ValueError, "stride does not fit"),
        ({"dilation": (1, 1, 1)}, ValueError, "dilation has 3 entries"),
        ({"padding": -1}, ValueError, "padding is -1"),
        ({"padding": [(1, 1, 1), 1]}, ValueError, "before, after"),
        ({"padding": "full"}, ValueError, "'same' 'valid'"),
        ({"path": "fast"}, ValueError, "few_channels"),
        ({"x": [whole(2, 6, 5, 5)]}, TypeError, "no lists"),
        ({"w": st.quantize(whole(4, 6, 3, 3), "e4m3", (None, None))}, TypeError, "w is not a plain array"),
        ({"out": whole(2, 4, 5, 5)}, ValueError, r"\(2, 4, 3, 3\)"),
        ({"c": whole(2, 4, 3, 2), "beta": 1}, ValueError, "c has shape"),
        ({"c": whole(1, 1, 1, 1, 1, 1, 1), "beta": 1}, ValueError, "c has shape"),
    ],
)
def test_a_call_that_cannot_be_right_says_why(arguments, error, message):
    with pytest.raises(error, match=message):
        st.conv(**{"x": whole(2, 6, 5, 5), "w": whole(4, 6, 3, 3), **arguments})


def test_a_transposed_convolution_blames_padding_that_leaves_less_than_nothing():
    with pytest.raises(ValueError, match=r"padding is \(3, 3\) along spatial axis 1, .* only 5 pixels"):
        st.conv_data_gradient(whole(2, 4, 3, 3), whole(4, 6, 3, 3), padding=(1, 3))


def test_a_gradient_checks_dy_against_the_size():
    with pytest.raises(ValueError, match="shape"):
        st.conv_data_gradient(whole(2, 4, 3, 3), whole(4, 6, 3, 3), 9)
    with pytest.raises(ValueError, match="shape"):
        st.conv_weight_gradient(whole(2, 4, 3, 3), whole(2, 6, 5, 5), 2)


def onnx_window(axes, strides=None, dilations=None, pads=None, group=1, kernel_shape=None):
    pads, ones = pads or [0] * 2 * axes, [1] * axes
    return [strides or ones, list(zip(pads[:axes], pads[axes:], strict=True)), dilations or ones, group]


def onnx_sides(totals, auto_pad):
    """Only SAME_UPPER puts an odd zero at the end."""
    halves = [(total // 2, total - total // 2) for total in totals]
    return halves if auto_pad == b"SAME_UPPER" else [pair[::-1] for pair in halves]


def onnx_conv(x, w, bias=None, auto_pad=b"NOTSET", **attributes):
    window = onnx_window(x.ndim - 2, **attributes)
    if auto_pad.startswith(b"SAME"):
        axes = zip(x.shape[2:], w.shape[2:], window[0], window[2], strict=True)
        window[1] = onnx_sides([max((taps - 1) * gap - (n - 1) % step, 0) for n, taps, step, gap in axes], auto_pad)
    return st.conv(x, w, *window, c=bias, beta=int(bias is not None))


def onnx_convtranspose(x, w, bias=None, auto_pad=b"NOTSET", output_shape=None, output_padding=0, **attributes):
    window = onnx_window(x.ndim - 2, **attributes)
    lengths, taps = np.array(x.shape[2:]), np.array(w.shape[2:])
    full = (lengths - 1) * window[0] + (taps - 1) * window[2] + 1 + np.array(output_padding)
    size = output_shape or (lengths * window[0] if auto_pad.startswith(b"SAME") else full - np.sum(window[1], 1))
    if output_shape or auto_pad.startswith(b"SAME"):
        window[1] = onnx_sides(np.maximum(full - size, 0), auto_pad)
    return st.conv_data_gradient(x, w, list(size), *window, c=bias, beta=int(bias is not None))


def onnx_convinteger(x, w, x_zero=None, w_zero=None, **attributes):
    """(x - x_zero)(w - w_zero) multiplied out, so that the codes themselves are convolved."""
    terms = [[(x, 1)], [(w, 1)]]
    for each, array, zero in zip(terms, (x, w), (x_zero, w_zero), strict=True):
        if zero is not None:
            each.append((0 * array + zero.reshape(-1, *[1] * (x.ndim - 1)), -1))
    return sum(first * second * onnx_conv(a, b, **attributes) for a, first in terms[0] for b, second in terms[1])


def onnx_gemm(a, b, c=None, alpha=1, beta=1, transA=0, transB=0):
    a = a.swapaxes(-1, -2) if transA and a.ndim > 1 else a
    return st.matmul(a, b.T if transB else b, c=c, alpha=alpha, beta=0 if c is None else beta)


ONNX_OPERATORS = {
    "Conv": onnx_conv,
    "ConvTranspose": onnx_convtranspose,
    "ConvInteger": onnx_convinteger,
    "Gemm": onnx_gemm,
    "MatMul": st.matmul,
}


@pytest.mark.parametrize("place", ["numpy", GPUS[0]])
@pytest.mark.parametrize("operator", ONNX_OPERATORS)
def test_onnxs_node_tests_pass(operator, place):
    onnx = pytest.importorskip("onnx")
    # Importing an operator's module makes its cases. `collect_testcases` would make those of every operator.
    importlib.import_module(f"onnx.backend.test.case.node.{operator.lower()}")
    known = importlib.import_module("onnx.backend.test.case.node")._NodeTestCases
    cases = [case for case in known if [node.op_type for node in case.model.graph.node] == [operator]]
    assert len(cases) >= 2
    for case in cases:
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in case.model.graph.node[0].attribute}
        for inputs, (expected,) in case.data_sets:
            found = ONNX_OPERATORS[operator](*(in_framework(place, np.asarray(each)) for each in inputs), **attributes)
            assert str(found.dtype).removeprefix("torch.") == expected.dtype.name, case.name
            np.testing.assert_allclose(
                values(found), values(expected), case.rtol, case.atol, err_msg=case.name, strict=True
            )
