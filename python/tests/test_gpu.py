"""Streams, allocation and graph capture in each framework. The tests share their kernels, which take a second each."""

import numpy as np
import pytest
import stiletto as st
from arrays import assert_same, in_framework, values, whole

pytestmark = pytest.mark.gpu

A, WEIGHT, BIAS = whole(16, 128), whole(128, 128), whole(128)
EXPECTED = np.maximum(A @ WEIGHT.T + BIAS, 0)
FRAMEWORKS = ["torch:cuda", "cupy", "jax:cuda"]


def operands(framework):
    return [st.convert(in_framework(framework, each), "bf16") for each in (A, WEIGHT, BIAS)]


def layer(a, weight, bias, **options):
    """JAX's transpose is a copy, and so has a kernel of its own."""
    return st.matmul(a, weight.T, "relu(acc + bias)", {"bias": bias}, out_dtype="f32", **options)


def misaligned(framework, array):
    """In BF16, as a view that the GPU must first copy into the workspace."""
    return st.convert(in_framework(framework, np.pad(array, [(0, 0), (1, 0)])), "bf16")[:, 1:]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_results_are_of_the_callers_kind_and_device(framework):
    a, weight, bias = operands(framework)
    found = layer(a, weight, bias)
    assert (type(found), found.device) == (type(a), a.device)
    assert_same(found, EXPECTED)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_quantize_gives_the_hosts_bits(framework):
    found, expected = (st.quantize(x, "e4m3", block=(1, 128)) for x in (in_framework(framework, WEIGHT), WEIGHT))
    assert isinstance(found.data, st.Packed) == (framework == "cupy"), "only CuPy lacks FP8"
    assert_same(found.scales, expected.scales, "scales")
    assert_same(found, expected, "values")


@pytest.mark.parametrize("framework", FRAMEWORKS[:2])
def test_an_epilogues_codes_feed_the_next_product(framework):
    a, weight, _ = operands(framework)
    codes, total = st.matmul(a, weight.T, "quantize(acc, e4m3, block=(1, 128)), sum(acc, axis=-1)")
    assert_same(total, (A @ WEIGHT.T).sum(-1), "sums")
    assert_same(codes, st.quantize(A @ WEIGHT.T, "e4m3", block=(1, 128)), "codes")
    blocks = st.quantize(in_framework(framework, WEIGHT), "e4m3", block=(1, 128))
    left, right = values(codes), values(blocks).T
    error = abs(values(st.matmul(codes, blocks.T, out_dtype="f32")) - left @ right) / (abs(left) @ abs(right))
    assert error.max() < 1e-3


def test_apply_and_batches(torch):
    x = in_framework("torch:cuda", whole(2, 3, 16, 128))
    assert_same(st.apply("x - max(x, axis=-1)", {"x": x}), x - x.amax(-1, keepdim=True))
    _, weight, bias = operands("torch:cuda")
    for a in (x.bfloat16(), x.bfloat16().transpose(0, 1)):
        assert_same(layer(a, weight, bias), np.maximum(values(a) @ WEIGHT.T + BIAS, 0), f"strides {a.stride()}")


@pytest.mark.parametrize("way", ["exchange API", "adapter"])
def test_work_joins_pytorchs_current_stream(torch, way):
    a, weight, bias = operands("torch:cuda")
    layer(a, weight, bias)
    late = torch.zeros_like(a)
    torch.cuda.synchronize()
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        assert st._frameworks.torch.FRAMEWORK.stream(a.get_device()) == stream.cuda_stream
        if way == "adapter":
            late = late.as_subclass(type("Subclass", (torch.Tensor,), {}))
        torch.cuda._sleep(200_000_000)  # A tenth of a second, in which another stream would read zeros.
        late.copy_(a)
        found = layer(late, weight, bias)
        has_waited = stream.query()
    torch.cuda.synchronize()
    assert_same(found, EXPECTED, "the kernel ran on another stream")
    assert not has_waited


def test_work_joins_cupys_current_stream(cupy):
    a, weight, bias = operands("cupy")
    spin = cupy.RawKernel(
        'extern "C" __global__ void spin() { for (long long start = clock64(); clock64() - start < 200000000;); }',
        "spin",
    )
    layer(a, weight, bias)
    late = st.convert(cupy.asarray(0 * A), "bf16")
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True):
        spin((1,), (1,), ())
        late.data.copy_from_device_async(a.data, a.nbytes, cupy.cuda.get_current_stream())
        found = layer(late, weight, bias)
    cupy.cuda.runtime.deviceSynchronize()
    assert_same(found, EXPECTED, "the kernel ran on another stream")


def test_results_and_workspace_come_from_pytorchs_allocator(torch):
    _, weight, bias = operands("torch:cuda")
    a = misaligned("torch:cuda", A)
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    found = layer(a, weight, bias)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] - before == 2
    assert torch._C._has_Standard_Deleter(found.untyped_storage()._cdata), "record_stream would ignore it"
    assert_same(found, EXPECTED)


def test_a_first_call_can_be_captured_by_pytorch(torch):
    a, weight, bias = operands("torch:cuda")
    source, graph = misaligned("torch:cuda", 0 * A[:15]), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = layer(source, weight, bias)
        codes = st.quantize(found, "e4m3", block=(1, 128))
    source.copy_(a[:15])
    graph.replay()
    assert_same(found, EXPECTED[:15])
    assert_same(codes, st.quantize(EXPECTED[:15], "e4m3", block=(1, 128)))


def test_a_call_can_be_captured_by_cupy(cupy):
    _, weight, bias = operands("cupy")
    source, out = misaligned("cupy", A), cupy.zeros(EXPECTED.shape, "f4")
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        layer(source, weight, bias, out=out)
        graph = stream.end_capture()
        assert not out.get().any(), "the call ran instead of being captured"
        graph.launch(stream)
        stream.synchronize()
    assert_same(out, EXPECTED)


def test_arrays_on_two_devices_are_refused(torch):
    a, weight, bias = operands("torch:cuda")
    with pytest.raises(ValueError, match="the input 'bias' is on host, but a is on cuda:0"):
        layer(a, weight, bias.cpu())
