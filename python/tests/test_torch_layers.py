"""Linear and QuantizedLinear."""

import copy
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
import stiletto as st
import stiletto.torch as stt
import torch
from torch import Tensor, nn
from torch._dynamo.backends.common import aot_autograd
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint
from torch_support import DEVICES, assert_near, compiled, randn, rounded, seeded  # noqa: F401


def passes(layer: Any, x: Tensor, dy: Tensor, run: Any = None) -> list[Any]:
    """The result, and the gradients of the input, the weight and the bias."""
    x = x.clone().requires_grad_()
    layer.zero_grad()
    y = (layer if run is None else run)(x)
    y.backward(dy)
    return [y, x.grad, layer.weight.grad, layer.bias.grad]


@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        ("cpu", torch.bfloat16),
        ("cpu", torch.float16),
        ("cpu", torch.float32),
        pytest.param("cuda", torch.bfloat16, marks=pytest.mark.gpu),
    ],
)
def test_linear_is_pytorchs_in_both_passes(device: str, dtype: torch.dtype) -> None:
    ours, theirs = stt.Linear(72, 40, device=device, dtype=dtype), nn.Linear(72, 40, device=device, dtype=torch.float64)
    theirs.load_state_dict(ours.state_dict())
    x, dy = randn(3, 5, 72, dtype=dtype, device=device), randn(3, 5, 40, dtype=dtype, device=device)
    for actual, expected in zip(passes(ours, x, dy), passes(theirs, x.double(), dy.double()), strict=True):
        assert actual.dtype == dtype
        assert_near(actual, expected, 2 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("device", DEVICES)
def test_each_fp8_product_has_its_blocks_along_its_sum(device: str) -> None:
    layer = stt.Linear(272, 144, device=device, fp8=True)
    x, dy = randn(200, 272, dtype=torch.float32, device=device), randn(200, 144, dtype=torch.float32, device=device)
    w = rounded(layer.weight, 128, 128)
    expected = [
        rounded(x, 1, 128) @ w.T + layer.bias,
        rounded(dy, 1, 128) @ w,
        rounded(dy, 128, 1).T @ rounded(x, 128, 1),
        dy.sum(0),
    ]
    for ours, theirs in zip(passes(layer, x, dy), expected, strict=True):
        assert_near(ours, theirs, 1e-3)  # Other blocks would be off by 3e-2.


@pytest.mark.parametrize("fp8", [False, True])
def test_compiling_and_recomputing_change_no_bit(fp8: bool) -> None:
    layer = stt.Linear(160, 48, dtype=torch.bfloat16, fp8=fp8)
    runs = [compiled(layer, dynamic=True), lambda x: checkpoint(layer, x, use_reentrant=False)]
    for rows in (130, 300):
        x, dy = randn(2, rows, 160), randn(2, rows, 48)
        expected = passes(layer, x, dy)
        for run in runs:
            torch.testing.assert_close(passes(layer, x, dy, run), expected, rtol=0, atol=0)


@pytest.mark.parametrize("fp8", [False, True])
@pytest.mark.parametrize("compile", [False, True])
def test_main_grad_collects_gradients_in_f32(fp8: bool, compile: bool) -> None:
    layer = stt.Linear(64, 32, dtype=torch.bfloat16, fp8=fp8, main_grad=True)
    x, dy = randn(20, 64), randn(20, 32)
    with pytest.raises(RuntimeError, match="set weight.main_grad"):
        layer(x)
    total = layer.weight.main_grad = torch.ones(32, 64)  # type: ignore[attr-defined]
    run = compiled(layer) if compile else layer
    torch.autograd.backward([run(x), run(x)], [dy, dy])
    one = rounded(dy, 128, 1).T @ rounded(x, 128, 1) if fp8 else dy.float().T @ x.float()
    assert_near(total, 1 + 2 * one, 1e-5)
    assert layer.weight.grad is None


@pytest.mark.parametrize("fp8", [False, True])
def test_autocast_sets_the_type_of_the_result_but_not_of_gradients(fp8: bool) -> None:
    layer, x = stt.Linear(64, 32, fp8=fp8), torch.randn(9, 64)
    with torch.autocast("cpu", torch.bfloat16):
        y, dx, dweight, dbias = passes(layer, x, randn(9, 32))
    assert [each.dtype for each in (y, dx, dweight, dbias)] == [torch.bfloat16] + 3 * [torch.float32]
    assert_near(y, nn.functional.linear(x, layer.weight, layer.bias), 0.05 if fp8 else 0.01)


def test_no_change_of_the_weight_is_missed() -> None:
    layer, x = stt.Linear(64, 32, fp8=True), torch.randn(9, 64)
    layer(x).sum().backward()
    for change in (
        torch.optim.AdamW(layer.parameters(), lr=1, fused=True).step,
        lambda: layer.load_state_dict(nn.Linear(64, 32).state_dict()),
        layer.weight.data.normal_,  # This one leaves no trace in the tensor's version.
    ):
        change()
        with torch.no_grad():
            assert_near(layer(x), rounded(x, 1, 128) @ rounded(layer.weight, 128, 128).T + layer.bias, 1e-5)


@pytest.mark.parametrize("fp8", [False, True])
def test_any_leading_axes_will_do(fp8: bool) -> None:
    layer = stt.Linear(8, 4, fp8=fp8)
    for shape in ((), (0,), (2, 0, 3)):
        y, dx, dweight, _ = passes(layer, torch.ones(*shape, 8), torch.ones(*shape, 4))
        assert (y.shape, dx.shape) == ((*shape, 4), (*shape, 8))
        assert_near(dweight + 1, torch.full((4, 8), y.numel() / 4 + 1), 1e-6)
    layer(torch.ones(2, 3, 8)).relu_().sum().backward()


def test_bad_inputs_are_named() -> None:
    layer = stt.Linear(8, 4)
    with pytest.raises(ValueError, match=r"shape \(2, 7\).* 8 inputs"):
        layer(torch.ones(2, 7))
    with pytest.raises(TypeError, match="bfloat16 and the weight torch.float32"):
        layer(randn(2, 8))
    with pytest.raises(TypeError, match="float64"):
        layer(torch.ones(2, 8, dtype=torch.float64))
    with pytest.raises(ValueError, match=r"bias has shape \(2, 4\)"):
        stt.linear(torch.ones(2, 8), layer.weight, torch.ones(2, 4))
    with pytest.raises(ValueError, match="frozen"):
        stt.linear(torch.ones(2, 8), st.quantize(torch.ones(4, 8)), main_grad=torch.zeros(4, 8))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("fp8", [None, "inference"])
def test_inference_gives_the_bits_and_errors_of_training(fp8: Any, device: str) -> None:
    layer = stt.convert(nn.Linear(160, 48, device=device, dtype=torch.bfloat16), fp8)
    infer = torch.no_grad()(layer)
    for x in (randn(160), randn(0, 160), randn(5, 160), randn(2, 3, 160).transpose(0, 1)):
        assert torch.equal(infer(x.to(device)), layer(x.to(device)))
    with pytest.raises(ValueError, match="160 inputs"):
        infer(randn(2, 7, device=device))
    assert torch.no_grad()(layer.to("meta"))(randn(2, 160, device="meta")).shape == (2, 48)


def test_a_tangent_is_not_dropped() -> None:
    layer, x = stt.Linear(8, 4).requires_grad_(False), torch.ones(2, 8)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward mode"):
        layer(forward_ad.make_dual(x, x))


SCHEMES: dict[str, dict[str, Any]] = {
    "blockwise": {"block": (128, 128)},
    "scales in BF16": {"block": (128, 128), "scale_type": "bf16"},
    "per channel": {"block": (1, None)},
    "per tensor": {},
    "nvfp4": {"scheme": "nvfp4"},
    "with zero points": {"scheme": "u4", "block": (1, 32)},
}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_quantized_layer_takes_any_scheme(scheme: str) -> None:
    weight, bias = st.quantize(randn(144, 256), **SCHEMES[scheme]), torch.randn(144)
    layer, x, dy = stt.QuantizedLinear(weight, bias), torch.randn(9, 256), torch.randn(9, 144)
    seen = x if "scheme" in SCHEMES[scheme] else rounded(x, 1, 128)
    y = layer(x.requires_grad_())
    assert_near(y, seen @ weight.dequantize().T + bias, 1e-5)
    assert_near(torch.autograd.grad(y, x, dy)[0], dy @ weight.dequantize(), 1e-5)

    other = stt.QuantizedLinear(st.quantize(randn(144, 256), **SCHEMES[scheme]), torch.zeros(144))
    other.load_state_dict(layer.state_dict())
    assert torch.equal((compiled(other) if scheme in ("blockwise", "nvfp4") else other)(x), y)


@pytest.mark.parametrize("device", DEVICES)
def test_a_four_bit_layer_keeps_its_order_and_its_layout(device: str) -> None:
    stored, order = (
        st.quantize(randn(64, 256), "u4", (1, 128), scale_type="f16"),
        torch.randperm(256, dtype=torch.int32),
    )
    zero_points = st.convert(stored.zero_points, "u4")  # Row-major, like the scales.
    weight = st.Quantized(stored.data, stored.scales.contiguous(), (1, 128), zero_points=zero_points, order=order)
    layer, x = pickle.loads(pickle.dumps(stt.QuantizedLinear(weight))).to(device), randn(9, 256, device=device)
    held = layer.quantized_weight()
    assert (held.scales.dtype, held.scales.stride(), held.zero_points.is_transposed) == (torch.float16, (1, 64), True)
    assert_near(layer(x).cpu(), x.cpu().float()[:, order] @ stored.dequantize().T, 5e-3)
    assert torch.equal(compiled(layer)(x), layer(x))
    plain = randn(64, 256, device=device)
    layer.load_state_dict({"weight": plain})
    assert_near(layer.quantized_weight().dequantize(), plain, 0.15)


def test_a_quantized_layer_has_a_checkpoints_keys_whatever_it_is_cast_to() -> None:
    layer = stt.QuantizedLinear(randn(144, 256))
    state = copy.deepcopy(layer.state_dict())
    assert {name: (each.dtype, each.shape) for name, each in state.items()} == {
        "weight": (torch.float8_e4m3fn, (144, 256)),
        "weight_scale_inv": (torch.float32, (2, 2)),
    }
    for same in (layer.half().to(torch.bfloat16).type(torch.float32), pickle.loads(pickle.dumps(layer))):
        torch.testing.assert_close(same.state_dict(), state, rtol=0, atol=0)
    assert layer.to("meta").weight.dtype == torch.float8_e4m3fn


def test_a_quantized_layer_quantizes_a_plain_weight_that_it_loads() -> None:
    layer, weight = stt.QuantizedLinear(randn(144, 256)), 1000 * randn(144, 256)
    layer.load_state_dict({"weight": weight})
    assert torch.equal(layer.quantized_weight().dequantize(), rounded(weight, 128, 128))
    with pytest.raises(RuntimeError, match="float8_e5m2"):
        layer.load_state_dict({**layer.state_dict(), "weight": weight.to(torch.float8_e5m2)})


@torch.no_grad()
def test_compiled_layers_share_a_quantized_input_until_it_changes() -> None:
    q, k, v = (stt.QuantizedLinear(randn(16, 128)) for _ in range(3))
    calls = []

    def project(x: Tensor) -> Any:
        before = q(x), k(x), v(x)
        x[0].neg_()
        return *before, q(x), k(x)

    def count(graph: Any, inputs: Any) -> Any:
        calls.extend(node for node in graph.graph.nodes if "quantize" in str(node.target))
        return graph

    x = randn(2, 5, 128)
    results = compiled(project, aot_autograd(fw_compiler=count), dynamic=True)(x.clone())
    torch.testing.assert_close(results, project(x), rtol=0, atol=0)
    assert len(calls) == 2


def test_ddp_and_fsdp_average_the_gradients(tmp_path: Path) -> None:
    script = Path(__file__).with_name("torch_ranks.py")
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}

    def run(rank: str) -> None:
        subprocess.run([sys.executable, script, tmp_path / "store", rank], env=environment, check=True, timeout=300)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, "01"))
