import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import stiletto as st
from arrays import assert_same, in_framework, whole

A, B = whole(2, 5, 16), whole(16, 8)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_the_import_loads_no_framework():
    code = "import sys, stiletto; assert not {'numpy', 'ml_dtypes', 'torch', 'cupy', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("framework", ["numpy", "torch", "jax"])
def test_results_are_of_the_callers_kind(framework):
    a, b = in_framework(framework, A), in_framework(framework, B)
    text = "acc, quantize(acc, e4m3, block=(1, 4)), sum(acc), mask(acc > 0)"
    found = st.matmul(st.convert(a, "e4m3"), st.convert(b, "bf16"), text, out_dtype="f32")
    for each, expected in zip(found, st.matmul(A, B, text), strict=True):
        assert_same(each, expected)
    assert {type(each) for each in (found[0], found[1].data, found[1].scales, found[2])} == {type(a)}
    assert isinstance(found[3], np.ndarray if framework == "numpy" else st.Packed)
    assert_same(st.quantize(a, "nvfp4").T, st.quantize(A, "nvfp4").T)


def test_frameworks_are_not_mixed(torch):
    with pytest.raises(TypeError, match="b belongs to PyTorch, but a to NumPy"):
        st.matmul(A, torch.tensor(B))


@pytest.fixture(params=["exchange API", "adapter"])
def tensor(request, torch):
    """Makes tensors that take one of the two ways in. A subclass takes that of an older PyTorch."""

    class Subclass(torch.Tensor):
        pass

    st.convert(torch.zeros(1), "f16")  # Loads the adapter.
    return lambda array: torch.tensor(array).as_subclass(Subclass if request.param == "adapter" else torch.Tensor)


def test_plain_tensors_run_no_adapter(torch, monkeypatch):
    if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        pytest.skip("this PyTorch has no exchange API")
    a, b = torch.tensor(A), torch.nn.Parameter(torch.tensor(B), requires_grad=False)
    st.matmul(a, b)
    monkeypatch.setattr(st._frameworks.torch.PyTorch, "view", None)
    assert_same(st.matmul(a, b), A @ B)


@pytest.mark.parametrize(
    "name",
    "bfloat16 float16 float32 float64 float8_e4m3fn float8_e5m2 float8_e8m0fnu uint8 int8 int16 int32 int64".split(),
)
def test_each_dtype_is_read_and_made(torch, tensor, name):
    x, dtype = np.array([[1, 2, 64], [4, 8, 16]], np.float32), getattr(torch, name)
    assert_same(st.convert(tensor(x).to(dtype)[:, 1:].T, "f32"), x[:, 1:].T)
    assert st.convert(tensor(x), dtype).dtype == dtype


def test_dtypes_with_other_meanings_are_not_misread(torch, tensor):
    with pytest.raises(TypeError, match="no type for torch.float8_e4m3fnuz"):
        st.convert(tensor(A).to(torch.float8_e4m3fnuz), "f32")
    assert_same(st.convert(tensor(A) > 0, "f32"), A > 0)
    pairs = tensor(np.array([[0x21, 0x43], [0x65, 0x97]], np.uint8)).view(torch.float4_e2m1fn_x2)
    with pytest.raises(TypeError, match="stiletto.Packed"):
        st.convert(pairs, "f32")
    assert_same(st.Packed(pairs.view(torch.uint8), pairs.dtype), np.array([[0.5, 1, 1.5, 2], [3, 4, 6, -0.5]]))


def test_a_gradient_is_never_lost_silently(torch, tensor):
    a, b = tensor(A), tensor(B).requires_grad_()
    for _ in range(2):
        with pytest.raises(RuntimeError, match="b requires grad.*stiletto.torch"):
            st.matmul(a, b)
        for mode in (torch.no_grad, torch.inference_mode):
            with mode():
                assert_same(st.matmul(a, b, out=torch.empty(2, 5, 8)), A @ B)


def test_autograd_notices_that_out_has_changed(torch, tensor):
    saved = tensor(A @ B)
    loss = (torch.ones(8, requires_grad=True) * saved).sum()
    st.matmul(tensor(A), tensor(B), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_lazy_signs_are_honoured(torch, tensor):
    conjugated = tensor(1j * A).conj()
    assert conjugated.imag.is_neg()
    assert_same(st.matmul(conjugated.imag, tensor(B)), -A @ B)
    assert st.convert(conjugated, "cf64").tolist() == (-1j * A).tolist()
    with pytest.raises(ValueError, match="negated"):
        st.convert(tensor(A), out=conjugated.imag)


def test_tensors_without_plain_memory_are_refused(torch):
    fake = torch._subclasses.FakeTensorMode().from_tensor(torch.tensor(B))
    for b, message in ((torch.tensor(B).to_sparse(), "sparse"), (torch.tensor(B).to("meta"), "meta"), (fake, "Fake")):
        with pytest.raises((TypeError, ValueError), match=message):
            st.matmul(torch.tensor(A), b)


def test_results_are_ordinary_tensors(torch):
    result = st.matmul(torch.tensor(A), torch.tensor(B))
    assert result.is_contiguous() and result.untyped_storage().resizable() and not result.is_inference()


def test_our_dlpack_declarations_match_the_header(torch):
    ours, theirs = (
        Path(__file__).parents[1] / "bindings/dlpack.h",
        Path(torch.__file__).parent / "include/ATen/dlpack.h",
    )
    if not (ours.exists() and shutil.which("c++") and "DLPackExchangeAPI" in theirs.read_text()):
        pytest.skip("this needs the sources, a compiler and PyTorch 2.10")
    fields = {
        ("Tensor", "DLTensor"): "data:data device_kind:device.device_type device_index:device.device_id rank:ndim "
        "type_code:dtype.code bits:dtype.bits lanes:dtype.lanes shape:shape strides:strides byte_offset:byte_offset",
        ("ExchangeApi", "DLPackExchangeAPI"): "major:header.version.major older:header.prev_api "
        "describe:dltensor_from_py_object_no_sync current_stream:current_work_stream",
    }
    constants = (
        "major_version=DLPACK_MAJOR_VERSION DeviceKind::cpu=kDLCPU DeviceKind::cuda=kDLCUDA TypeCode::bfloat=kDLBfloat "
        "TypeCode::signed_integer=kDLInt TypeCode::unsigned_integer=kDLUInt TypeCode::ieee_float=kDLFloat "
        "TypeCode::e4m3=kDLFloat8_e4m3fn TypeCode::e5m2=kDLFloat8_e5m2 TypeCode::ue8m0=kDLFloat8_e8m0fnu"
    )
    claims = ["int({}) == int({})".format(*pair.split("=")) for pair in constants.split()]
    for (our, their), pairs in fields.items():
        claims.append(f"sizeof({our}) == sizeof({their})")
        claims += [f"offsetof({our}, {pair.replace(':', f') == offsetof({their}, ')})" for pair in pairs.split()]
    source = "using namespace stiletto::python::dlpack;" + "".join(f"static_assert({claim});\n" for claim in claims)
    command = ["c++", "-std=c++20", "-fsyntax-only", "-include", ours, "-include", theirs, "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_jax_arrays_are_never_changed():
    jax = pytest.importorskip("jax")
    a, b = in_framework("jax", A), in_framework("jax", B)
    first, second = st.matmul(a[0, 0], b[:, 0]), st.matmul(a[0, 1], b[:, 0])
    assert (first, second, jax.numpy.zeros(())) == (*(A @ B)[0, :2, 0], 0)
    with pytest.raises(TypeError, match="cannot be changed"):
        st.matmul(a, b, out=a @ b)
    with pytest.raises(TypeError, match="being traced"):
        jax.jit(st.matmul)(a, b)
    with pytest.raises(TypeError, match="jax_enable_x64"):
        st.convert(a, "f64")


def test_a_jax_array_may_have_another_layout():
    jax = pytest.importorskip("jax")
    from jax.experimental.layout import Format, Layout

    a = in_framework("jax", A)
    assert_same(st.convert(jax.device_put(a, Format(Layout(major_to_minor=(2, 0, 1)), a.sharding)), "f32"), A)


def test_a_tensor_that_starts_at_an_odd_byte_is_read_rightly():
    torch = pytest.importorskip("torch")
    a = whole(4, 4)
    odd = torch.frombuffer(bytearray(b"0" + a.tobytes()), dtype=torch.float32, offset=1).view(4, 4)
    assert_same(st.matmul(odd, odd.T), a @ a.T)
    with pytest.raises(ValueError, match="aligned"):
        st.matmul(odd.clone(), odd.clone(), out=odd)
