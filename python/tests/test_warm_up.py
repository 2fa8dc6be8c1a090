import numpy as np
import pytest
import stiletto as st
from stiletto import _core

GATED = "gate, up = halves(acc); return quantize(silu(gate) * up, e4m3, block=(1, 128))"


def test_on_the_cpu_warming_up_only_checks_the_example():
    a, b, out = np.ones((2, 4), np.float32), np.ones((4, 3), np.float32), np.zeros((2, 3), np.float32)
    assert st.warm_up(a, b, "acc + bias", {"bias": b[0]}, out=out) == 0
    assert not out.any()
    assert st.warm_up(epilogue=lambda x: 2 * x, inputs={"x": a}) == 0
    with pytest.raises(ValueError, match="2 or more"):
        st.warm_up(a[:1], b)
    with pytest.raises(ValueError, match="max_m is 0"):
        st.warm_up(a, b, max_m=0)


def test_strict_mode_lasts_to_the_end_of_its_statement():
    with st.strict():
        with pytest.raises(KeyError), st.strict(False):
            raise KeyError
        assert _core.set_strict(True)
    assert not _core.set_strict(False)


@pytest.mark.gpu
def test_strict_mode_names_the_kernel_and_the_call_works_afterwards(tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setenv("STILETTO_CACHE", str(tmp_path))
    inputs = {"x": torch.ones(4, 8, device="cuda")}
    with st.strict(), pytest.raises(RuntimeError, match="strict mode forbids compiling stiletto_"):
        st.apply("x + 90210", inputs)
    assert st.apply("x + 90210", inputs)[3, 7].item() == 90211


@pytest.mark.gpu
def test_after_warming_up_a_gated_mlp_compiles_nothing_for_any_m(tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setenv("STILETTO_CACHE", str(tmp_path))
    torch.manual_seed(0)
    up = st.quantize(torch.randn(1024, 512, device="cuda") / 16, block=(128, 128))
    down = st.quantize(torch.randn(512, 512, device="cuda") / 16, block=(128, 128))
    down_values = down.dequantize()
    up_values = up.dequantize()
    rows = torch.randn(2048, 512, device="cuda", dtype=torch.bfloat16)

    def mlp(x):
        codes = st.quantize(x, block=(1, 128))
        hidden = st.matmul(codes, up.T, GATED)
        return codes, hidden, st.matmul(hidden, down.T, "acc + x", {"x": x})

    codes, hidden, _ = mlp(rows[:2])
    assert st.warm_up(codes, up.T, GATED, max_m=len(rows)) > 0
    assert st.warm_up(hidden, down.T, "acc + x", {"x": rows[:2]}, max_m=len(rows)) > 0
    for m in (1, 2, 3, 7, 16, 17, 33, 64, 65, 127, 129, 250, 513, 1001, 2048):
        with st.strict():
            codes, hidden, result = mlp(rows[:m])
        gate, linear = (codes.dequantize() @ up_values.T).chunk(2, dim=-1)
        torch.testing.assert_close(hidden.dequantize(), torch.nn.functional.silu(gate) * linear, rtol=0.07, atol=0.05)
        torch.testing.assert_close(result.float(), hidden.dequantize() @ down_values.T + rows[:m], rtol=0.01, atol=0.05)
