"""The calls of stiletto.torch as operators: traced, compiled, captured and differentiated."""

from collections.abc import Callable
from typing import Any

import pytest
import stiletto as st
import stiletto.torch as stt
import torch
from stiletto.torch._shared_input import quantize_input
from torch import Tensor
from torch._dynamo.testing import CompileCounterWithBackend
from torch.utils._python_dispatch import TorchDispatchMode
from torch_support import DEVICES, assert_near, compiled, randn, seeded  # noqa: F401

ROTARY = "x, y = halves(acc); return join_halves(x * table[position], y), sum(acc, axis=-2, block=4)"
NORM = "h = x * rsqrt(mean(x * x, axis=-1) + epsilon); return quantize(h, e4m3, block=(1, 128)), amax(h, axis=-1)"


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[tuple[Any, tuple[Any, ...]]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace == "stiletto":
            self.calls.append((func, args))
        return func(*args, **(kwargs or {}))


def tensors_in(result: Any) -> list[Tensor]:
    if isinstance(result, st.Quantized):
        return tensors_in((result.data, result.scales, result.zero_points, result.tensor_scale))
    if isinstance(result, st.Packed):
        return [result.data]
    if isinstance(result, tuple):
        return [tensor for each in result for tensor in tensors_in(each)]
    return [] if result is None else [result]


def assert_same(actual: Any, expected: Any) -> None:
    assert type(actual) is type(expected)
    for ours, theirs in zip(tensors_in(actual), tensors_in(expected), strict=True):
        assert ours.dtype == theirs.dtype
        assert torch.equal(ours.float(), theirs.float())


def accumulated(x: Tensor, w: Tensor) -> Tensor:
    total = x.new_ones((x.shape[0], w.shape[0]), dtype=torch.float32)
    stt.matmul(x, w.T, out=total, c=total, beta=2.0)
    return total


def rotated(x: Tensor, w: Tensor) -> Any:
    position = torch.arange(x.shape[0], dtype=torch.int32)[:, None] % 7
    return stt.matmul(x, w.T, ROTARY, {"table": w[:7, : w.shape[0] // 2], "position": position})


def in_fp8(x: Tensor, w: Tensor) -> Any:
    a, b = stt.quantize(x, "e4m3", (1, 128)), stt.quantize(w, "e4m3", (128, 128))
    return stt.matmul(a, b.T, "g, u = halves(acc); quantize(silu(g) * u, e4m3, block=(1, 128))")


def over_rows(x: Tensor, w: Tensor) -> Any:
    _, columns = stt.quantize(x, "e4m3", (1, 128), with_transpose=True)
    return stt.matmul(columns, columns.T, out_dtype=torch.float32), columns


CALLS: dict[str, Callable[[Tensor, Tensor], Any]] = {
    "plain": lambda x, w: stt.matmul(x, w.T, alpha=0.5),
    "batched": lambda x, w: stt.matmul(x.expand(3, -1, -1), w.T, "return acc, max(acc), mask(acc > 0)"),
    "into": accumulated,
    "table": rotated,
    "fp8": in_fp8,
    "summed over the rows": over_rows,
    "apply": lambda x, w: stt.apply(NORM, {"x": x, "epsilon": 1e-6}),
    "a layer's input": lambda x, w: quantize_input(x),
    "nvfp4": lambda x, w: stt.dequantize(stt.quantize(x, "nvfp4")),
    "narrow weights": lambda x, w: stt.matmul(x, stt.quantize(w, "u4", (1, 32), scale_type="f16").T),
    "grouped": lambda x, w: stt.grouped_matmul(
        x, w.T.expand(2, -1, -1), torch.tensor([5, 999]), "acc, sum(acc, axis=-2)"
    ),
    "combine": lambda x, w: stt.combine(w, x[:, :2], torch.ones_like(x[:, :2], dtype=torch.int32)),
}


@pytest.mark.parametrize("name", CALLS)
def test_operators_pass_opcheck(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    allclose = torch.allclose  # The check that inputs stay unchanged calls it, and it takes no FP8.
    monkeypatch.setattr(torch, "allclose", lambda x, y, **options: allclose(x.double(), y.double(), **options))
    x, w = randn(13, 160).requires_grad_(name == "plain"), randn(24, 160).requires_grad_(name == "plain")
    with Recorder() as recorder:
        CALLS[name](x, w)
    assert recorder.calls
    for operator, arguments in recorder.calls:
        torch.library.opcheck(operator, arguments)


@pytest.mark.parametrize("name", CALLS)
def test_one_graph_serves_every_number_of_rows(name: str) -> None:
    counter = CompileCounterWithBackend("aot_eager")
    function, w = compiled(CALLS[name], counter), randn(160, 160)
    for rows in (160, 257, 130):  # The first equals the other sizes, and must not be taken for them.
        x = randn(rows, 160)
        torch._dynamo.mark_dynamic(x, 0)
        assert_same(function(x, w), CALLS[name](x, w))
    assert counter.frame_count == 1


def test_a_sparse_weight_can_be_traced() -> None:
    x, w = randn(9, 64), st.compress(st.prune(randn(16, 64)))
    assert_same(compiled(lambda x: stt.matmul(x, w.T), dynamic=True)(x), st.matmul(x, w.T))


def test_every_size_may_be_dynamic() -> None:
    def call(a: st.Quantized, b: Tensor, scale: float) -> Any:
        return stt.matmul(a, b, "return acc * scale, acc[:, 3:]", {"scale": scale})

    function = compiled(call, dynamic=True)
    for m, n, k, scale in ((9, 20, 200, 2.0), (12, 12, 300, 3.0)):
        a, b = st.quantize(randn(2, m, k), "e4m3", (1, 128)), randn(k, n)
        assert_same(function(a, b, scale), call(a, b, scale))


@pytest.mark.parametrize("device", DEVICES)
def test_inductor_finds_the_strides_that_it_was_promised(device: str) -> None:
    def call(x: Tensor, w: st.Quantized) -> Any:
        a = stt.quantize(x, "e4m3", (1, 128))
        return stt.matmul(a, w.T), a

    function, w = compiled(call, "inductor"), st.quantize(randn(256, 256, device=device), "e4m3", (128, 128))
    for rows in (5, 14):
        x = randn(rows, 256, device=device)
        torch._dynamo.mark_dynamic(x, 0)
        assert_same(function(x, w), call(x, w))


@pytest.mark.gpu
def test_a_cuda_graph_sees_new_inputs_and_weights() -> None:
    layer, x = stt.Linear(256, 256, False, "cuda", torch.bfloat16, fp8=True), randn(14, 256, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        with torch.cuda.graph(graph):
            y = layer(x)
        x.normal_()
        layer.weight.normal_()
        graph.replay()
        assert torch.equal(y, layer(x))


@pytest.mark.parametrize(
    ("a", "b"), [((5, 7), (7, 3)), ((2, 5, 7), (7, 3)), ((5, 7), (2, 7, 3)), ((7,), (7, 3)), ((5, 7), (7,))]
)
def test_a_plain_product_has_pytorchs_gradients(a: tuple[int, ...], b: tuple[int, ...]) -> None:
    x, y = (randn(*shape, dtype=torch.float32).requires_grad_() for shape in (a, b))
    c = torch.randn((x @ y).shape[-1:], requires_grad=True)
    ours, theirs = stt.matmul(x, y, c=c, alpha=2, beta=3), 2 * x @ y + 3 * c
    dy = torch.randn_like(theirs)
    for actual, expected in zip(*(torch.autograd.grad(each, (x, y, c), dy) for each in (ours, theirs)), strict=True):
        assert_near(actual, expected, 1e-6)


def test_a_tensor_on_both_sides_gets_both_gradients() -> None:
    x = torch.randn(4, 4, requires_grad=True)
    assert_near(torch.autograd.grad(stt.matmul(x, x).sum(), x)[0], torch.autograd.grad((x @ x).sum(), x)[0], 1e-6)


def test_no_gradient_is_lost_in_silence() -> None:
    x = torch.randn(4, 4, requires_grad=True)
    for y in (stt.matmul(x, x, "relu(acc)"), stt.apply("2 * x", {"x": x}), stt.dequantize(stt.quantize(x))):
        with pytest.raises(NotImplementedError, match="no derivative"):
            y.sum().backward()
    with pytest.raises(RuntimeError, match="records no gradient"):
        stt.matmul(x, x, out=torch.empty(4, 4))


def test_a_function_as_the_epilogue_is_traced_at_each_call() -> None:
    x = torch.randn(4, 4)
    function = torch.compile(lambda x: stt.matmul(x, x, lambda acc: acc * factor), backend="eager")
    for factor in (2, 3):
        assert_near(function(x), factor * x @ x, 1e-6)


def test_meta_tensors_give_shapes_and_errors() -> None:
    x = torch.empty(6, 256, device="meta")
    q = stt.apply("quantize(x, e4m3, block=(1, 128))", {"x": x})
    assert (q.data.is_meta, q.block, q.scales.shape) == (True, (1, 128), (6, 2))
    with pytest.raises(ValueError, match="bais"):
        stt.matmul(x, x.T, "acc + bais")


M, N, K = 32, 256, 512
SCALE_SHAPES = {
    "tensor": ((), ()),
    "row": ((M, 1), (1, N)),
    "1x128 by 128x128": ((M, K // 128), (K // 128, N // 128)),
    "1x128 by 128x1": ((M, K // 128), (K // 128, N)),
}


def scaled_operands(scheme: str, device: str) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    a, w = (randn(rows, K, dtype=torch.float8_e4m3fn, device=device) for rows in (M, N))
    scale_a, scale_b = (torch.rand(shape).to(device) + 0.5 for shape in SCALE_SHAPES[scheme])
    return a, w.T, scale_a, scale_b


@pytest.mark.parametrize("scheme", SCALE_SHAPES)
def test_scaled_mm_reads_the_scheme_from_the_shapes(scheme: str) -> None:
    def values(codes: Tensor, scales: Tensor) -> Tensor:
        scales = torch.atleast_2d(scales)  # type: ignore[no-untyped-call]
        return codes.float() * torch.kron(
            scales, torch.ones([x // y for x, y in zip(codes.shape, scales.shape, strict=True)])
        )

    a, b, scale_a, scale_b = scaled_operands(scheme, "cpu")
    bias = randn(N)
    result = compiled(stt.scaled_mm)(a, b, scale_a, scale_b, bias, out_dtype=torch.float32)
    assert_near(result, values(a, scale_a) @ values(b, scale_b) + bias, 1e-6)


@pytest.mark.parametrize("device", DEVICES)
def test_scaled_mm_agrees_with_pytorchs(device: str) -> None:
    arguments = (*scaled_operands("tensor", device), randn(N, device=device), None, torch.bfloat16)
    assert_near(stt.scaled_mm(*arguments), torch._scaled_mm(*arguments), 5e-3)


def test_scale_result_multiplies_only_an_fp8_result() -> None:
    operands, quarter = scaled_operands("tensor", "cpu"), torch.tensor([0.25])
    wide = stt.scaled_mm(*operands, scale_result=quarter, out_dtype=torch.float32)
    assert_same(stt.scaled_mm(*operands, scale_result=quarter), (wide / 4).to(torch.float8_e4m3fn))
    with pytest.raises(ValueError, match=r"scale_a has shape \(32, 3\)"):
        stt.scaled_mm(*operands[:2], torch.ones(M, 3), operands[3])


def test_scaled_mm_writes_to_out_and_refuses_transposed_scales_of_a_square_weight() -> None:
    a, b, scale_a, scale_b = scaled_operands("row", "cpu")
    out = torch.empty(M, N)
    assert stt.scaled_mm(a, b, scale_a, scale_b, out=out) is out
    assert_same(out, stt.scaled_mm(a, b, scale_a, scale_b, out_dtype=torch.float32))
    with pytest.raises(ValueError, match=rf"\(1, {N}\) for its columns"):
        stt.scaled_mm(a[:, :N], b[:N], scale_a, scale_b.T)
