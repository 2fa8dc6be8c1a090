import gc
import json

import numpy as np
import pytest
import stiletto as st

torch = pytest.importorskip("torch")

BLOCK_FP8 = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}
DTYPES = {torch.float8_e4m3fn: "F8_E4M3", torch.bfloat16: "BF16", torch.float32: "F32", torch.bool: "BOOL"}


def write_model(folder, config, tensors, padding=0):
    """With `padding`, the tensors start that many bytes after a multiple of 8."""
    header, data = {}, b""
    for name, tensor in tensors.items():
        start, data = len(data), data + bytes(tensor.reshape(-1).view(torch.uint8).tolist())
        header[name] = {"dtype": DTYPES[tensor.dtype], "shape": tensor.shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8 + padding)
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
    (folder / "config.json").write_text(json.dumps(config))


@pytest.fixture
def model(tmp_path):
    weight = torch.ones(130, 192).to(torch.float8_e4m3fn)
    scales = torch.tensor([[1, 2], [4, 8]], dtype=torch.bfloat16)
    write_model(tmp_path, BLOCK_FP8, {"up.weight": weight, "up.weight_scale_inv": scales, "norm": torch.ones(3)})
    return tmp_path


@pytest.mark.parametrize(
    ("framework", "device"), [("numpy", "cpu"), ("torch", "cpu"), pytest.param("torch", "cuda", marks=pytest.mark.gpu)]
)
def test_a_weight_multiplies_as_stored_and_outlives_its_checkpoint(model, framework, device):
    if framework == "numpy":
        pytest.importorskip("ml_dtypes")
    weight = st.load_checkpoint(model, framework, device)["up.weight"]
    gc.collect()
    x = np.ones((2, 192), np.float32) if framework == "numpy" else torch.ones(2, 192, device=device)
    assert (weight.shape, weight.block) == ((130, 192), (128, 128))
    assert st.matmul(st.quantize(448 * x, block=(1, 128)), weight.T, out_dtype="f32")[1].tolist() == (
        [448 * 256] * 128 + [448 * 1024] * 2
    )


def test_it_is_a_mapping_with_a_config(model):
    checkpoint = st.load_checkpoint(str(model))
    assert list(checkpoint) == ["norm", "up.weight"]
    assert checkpoint.config == BLOCK_FP8
    assert checkpoint.get("up.weight_scale_inv") is None
    with pytest.raises(KeyError, match="down"):
        checkpoint["down"]


def test_writing_to_a_tensor_leaves_the_file_alone(model):
    st.load_checkpoint(model, "torch")["norm"].zero_()
    assert st.load_checkpoint(model, "torch")["norm"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("framework", ["numpy", "torch"])
@pytest.mark.parametrize("padding", [0, 1])
def test_scalars_booleans_and_empty_or_misaligned_tensors_keep_their_values(tmp_path, framework, padding):
    tensors = {"scalar": torch.tensor(2.5), "empty": torch.ones(0, 3), "mask": torch.tensor([[True, False, True]])}
    write_model(tmp_path, {"limit": float("inf")}, tensors, padding)
    checkpoint = st.load_checkpoint(tmp_path, framework)
    assert checkpoint.config == {"limit": float("inf")}
    for name, tensor in tensors.items():
        torch.testing.assert_close(torch.as_tensor(checkpoint[name]), tensor, rtol=0, atol=0)


def test_faults_are_named(model):
    with pytest.raises(ValueError, match="framework is 'jax'"):
        st.load_checkpoint(model, "jax")
    with pytest.raises(ValueError, match="device is 'cuda'"):
        st.load_checkpoint(model, device="cuda")
    with pytest.raises(ValueError, match="elsewhere"):
        st.load_checkpoint(model / "elsewhere")
    (model / "config.json").write_text('{"quantization_config": {"quant_method": "hqq"}}')
    with pytest.raises(RuntimeError, match="'hqq'"):
        st.load_checkpoint(model)
