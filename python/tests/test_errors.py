"""An error names what its caller wrote, whatever the call is built on."""

import numpy as np
import pytest
import stiletto as st

MATRIX, IMAGE, FILTER = (np.ones(shape, np.float32) for shape in [(4, 4), (1, 2, 5, 5), (2, 2, 1, 1)])
ENDS = np.array([4])
CALLS = {
    "conv": lambda **more: st.conv(IMAGE, FILTER, **more),
    "conv_data_gradient": lambda **more: st.conv_data_gradient(IMAGE, FILTER, **more),
    "conv_weight_gradient": lambda **more: st.conv_weight_gradient(IMAGE, IMAGE, 1, **more),
    "grouped_matmul": lambda **more: st.grouped_matmul(MATRIX, MATRIX[None], ENDS, **more),
    "syrk": lambda **more: st.blas.syrk(MATRIX, **more),
    "trmm": lambda **more: st.blas.trmm(MATRIX, MATRIX, side="right", **more),
    "warm_up": lambda **more: st.warm_up(MATRIX, MATRIX, **more),
    "graphviz": lambda **more: st.epilogue.graphviz("acc", a=MATRIX, b=MATRIX, **more),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("keyword", "advice"), [("bias", "epilogue='acc . bias'"), ("out_type", "mean 'out_dtype'"), ("zzz", "sm_limit")]
)
def test_an_unknown_keyword_blames_the_call_that_got_it(name, keyword, advice):
    with pytest.raises(
        TypeError, match=rf"^{name}\(\) got an unexpected keyword argument '{keyword}'; .*{advice}.*[^)]$"
    ):
        CALLS[name](**{keyword: 1})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: st.conv(IMAGE.astype(np.int16), FILTER), "conv: x has type s16"),
        (lambda: st.conv(IMAGE, FILTER.astype(np.complex64)), "x has type f32 and w cf32"),
        (lambda: st.conv_data_gradient(IMAGE.astype(np.int16), FILTER), "conv: dy has type s16"),
        (lambda: st.conv_data_gradient(IMAGE, FILTER, math="f16_sums"), "dy has type f32 and w f32"),
        (lambda: st.conv_data_gradient(IMAGE, FILTER, size=7), "conv: dy has shape"),
        (lambda: st.conv_weight_gradient(IMAGE, IMAGE.astype(np.int16), 1), "conv: x has type s16"),
        (lambda: CALLS["grouped_matmul"](group_multiple=0), "group_multiple is 0; give a number from 1"),
        (lambda: st.grouped_matmul(MATRIX, MATRIX[None], labels=ENDS), r"labels has shape \(1,\), but a has"),
        (lambda: st.grouped_matmul(MATRIX[None], MATRIX[None], counts=ENDS, gather=ENDS), "beside counts"),
        (lambda: CALLS["syrk"](out=MATRIX), "^out overlaps a"),
        (lambda: CALLS["conv"](stride=-1), "stride is -1; give a number from 1"),
        (lambda: CALLS["syrk"](conjugate_b=True), "syrk: conjugate_b is given, but there is no b"),
        (lambda: st.blas.symm(MATRIX, MATRIX.astype(np.int16), side="right"), "a and b have each other's names"),
        (lambda: st.warm_up(MATRIX, MATRIX, "acc", epilogue="acc"), "warm_up: .* give each once"),
    ],
)
def test_an_argument_has_the_callers_name(call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call()


def test_an_epilogue_that_calls_pytorch_is_told_what_to_call():
    torch = pytest.importorskip("torch")
    for epilogue in (lambda acc: torch.tanh(acc), lambda acc: torch.ones(4) * acc):
        with pytest.raises(TypeError, match="stiletto.epilogue|pass it in inputs"):
            st.matmul(MATRIX, MATRIX, epilogue)


@pytest.mark.filterwarnings("error")
def test_what_a_default_would_lose_gets_a_warning():
    whole = MATRIX.astype(np.int8)
    for call, phrase in [
        (lambda **more: st.matmul(whole, whole, alpha=0.01, **more), "out_dtype"),
        (lambda **more: st.matmul(whole, whole, "acc * s", {"s": MATRIX}, **more), "out_dtype"),
        (lambda **more: st.matmul(MATRIX, MATRIX, c=MATRIX, **more), "beta"),
        (lambda **more: CALLS["syrk"](c=MATRIX, **more), "beta"),
    ]:
        with pytest.warns(RuntimeWarning, match=phrase):
            call()
        call(**{phrase: "f32" if phrase == "out_dtype" else 0})
    assert st.matmul(whole, whole, alpha=2)[0, 0] == 8


def test_a_traced_value_says_where_its_functions_are():
    with pytest.raises(AttributeError, match="no max; call the functions of stiletto"):
        st.matmul(MATRIX, MATRIX, lambda acc: acc.max(-1))


def test_a_bias_for_each_group_is_told_its_shape():
    with pytest.raises(ValueError, match=r"make it \[groups, 1, n\]"):
        st.grouped_matmul(MATRIX, np.stack([MATRIX] * 2), np.array([1, 4]), "acc + b", {"b": MATRIX[:2]})
