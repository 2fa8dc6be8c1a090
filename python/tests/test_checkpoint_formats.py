"""Checkpoints that the formats' own packages wrote, against the values that those packages read back."""

import json

import numpy as np
import pytest
import stiletto as st

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")

OUTPUTS, INPUTS = 136, 384
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def two_layers(dtype=torch.float32):
    return torch.nn.Sequential(*(torch.nn.Linear(INPUTS, OUTPUTS, bias=False, dtype=dtype) for _ in range(2)))


def compress(folder, *presets):
    """Writes a layer for each preset of compressed-tensors. Returns the weights as that package decompresses them."""
    ct = pytest.importorskip("compressed_tensors")
    from compressed_tensors import quantization
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    torch.manual_seed(0)
    model = two_layers().requires_grad_(False)
    schemes = {
        name: quantization.preset_name_to_scheme(preset, [name]) for name, preset in zip("01", presets, strict=True)
    }
    config = quantization.QuantizationConfig(config_groups=schemes)
    quantization.apply_quantization_config(model, config)
    for layer in model:
        settings, weight = layer.quantization_scheme.weights, layer.weight.mul_(40).add_(0.3)
        rows, columns = settings.block_structure or (1, settings.group_size or INPUTS)
        padded = torch.nn.functional.pad(weight, (0, 0, 0, -OUTPUTS % rows))
        blocks = padded.view(-1, rows, INPUTS // columns, columns)
        low, high = (
            (weight.min(), weight.max())
            if settings.strategy == "tensor"
            else (blocks.amin((1, 3)), blocks.amax((1, 3)))
        )
        if (factor := getattr(layer, "weight_global_scale", None)) is not None:
            factor.copy_(generate_gparam(weight.min(), weight.max()))
        for name, values in zip(("scale", "zero_point"), calculate_qparams(low, high, settings, factor), strict=True):
            if hasattr(layer, f"weight_{name}"):
                getattr(layer, f"weight_{name}").copy_(values)
    compressor = ct.ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    safetensors.save_file(model.state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text("{}")
    compressor.update_config(folder)
    compressor.decompress_model(model)
    return [layer.weight.detach() for layer in model]


def assert_holds(weight, expected):
    """The package decompresses 4-bit floats to BF16, and rounds their scales to it first."""
    tolerance = 2**-7 if expected.dtype == torch.bfloat16 else 0
    torch.testing.assert_close(torch.as_tensor(weight.dequantize()).cpu(), expected.float(), rtol=tolerance, atol=0)


@pytest.mark.parametrize(
    "presets",
    [
        ("FP8", "FP8_DYNAMIC"),
        ("FP8_BLOCK", "W8A8"),
        ("W4A16", "W8A16"),
        ("W4A16_ASYM", "W2A16"),
        ("W4A16", "W4A16_ASYM"),
        ("W4AFP8", "MXFP8"),
        ("MXFP4", "NVFP4"),
        ("NVFP4A16", "FP8_DYNAMIC"),
    ],
    ids="+".join,
)
def test_compressed_tensors_are_read_whole_and_in_shards(tmp_path, presets):
    weights = compress(tmp_path, *presets)
    for framework in ("torch", "numpy"):
        checkpoint = st.load_checkpoint(tmp_path, framework)
        for name, expected in zip(("0.weight", "1.weight"), weights, strict=True):
            assert checkpoint.shape_of(name) == (OUTPUTS, INPUTS)
            assert_holds(checkpoint[name], expected)
            assert_holds(checkpoint.read(name, rows=slice(67, None), columns=slice(89, 300)), expected[67:, 89:300])
            assert checkpoint.read(name, columns=slice(5, 5)).shape == (OUTPUTS, 0)
            assert checkpoint.read(name, rows=slice(5, 5)).shape == (0, INPUTS)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("preset", ["W4A16_ASYM", "NVFP4A16"])
def test_stacked_experts_multiply_and_are_replaced_in_place(tmp_path, preset, device):
    weights = torch.stack(compress(tmp_path, preset, preset))[..., 192:]
    checkpoint, shard = st.load_checkpoint(tmp_path, "torch", device), slice(192, None)
    experts = checkpoint.stack(["0.weight", "1.weight"], columns=shard)
    assert_holds(experts, weights)
    address = experts.data.data.data_ptr()
    assert checkpoint.stack(["1.weight", "0.weight"], columns=shard, out=experts) is experts
    assert experts.data.data.data_ptr() == address
    identity = torch.eye(192, dtype=torch.bfloat16, device=device)
    torch.testing.assert_close(st.matmul(identity, experts.T, out_dtype="f32"), experts.dequantize().mT)
    with pytest.raises(ValueError, match=r"'0.weight' has data \w+\[136, 384\].*out has data \w+\[2, 136, 192\]"):
        checkpoint.read("0.weight", out=experts)
    with pytest.raises(TypeError, match="columns is slice"):
        checkpoint.read("0.weight", columns=slice(0, 8, 2))
    assert_holds(experts, weights.flip(0))


@pytest.mark.gpu
def test_a_captured_graph_sees_weights_that_are_read_in_place(tmp_path):
    _, second = compress(tmp_path, "W4A16", "W4A16")
    checkpoint = st.load_checkpoint(tmp_path, "torch", "cuda")
    weight, identity = checkpoint["0.weight"], torch.eye(INPUTS, dtype=torch.bfloat16, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        product = st.matmul(identity, weight.T, out_dtype="f32")
    checkpoint.read("1.weight", out=weight)
    graph.replay()
    torch.testing.assert_close(product.cpu(), second.T)


def test_narrow_weights_load_into_a_model(tmp_path):
    from stiletto.torch import QuantizedLinear, load_checkpoint

    weights = compress(tmp_path, "W4A16_ASYM", "NVFP4")
    for layer, expected in zip(load_checkpoint(two_layers(), tmp_path), weights, strict=True):
        assert isinstance(layer, QuantizedLinear)
        assert_holds(layer.quantized_weight(), expected)


def test_an_order_comes_with_its_weight(tmp_path):
    codes = np.array([[0x76543210] * 8], np.int32)
    tensors = {
        "up.qweight": torch.from_numpy(codes),
        "up.qzeros": torch.zeros(2, 1, dtype=torch.int32),
        "up.scales": torch.tensor([[1.0] * 8, [10.0] * 8], dtype=torch.float16),
        "up.g_idx": torch.tensor([1, 0, 0, 1, 1, 0, 1, 0], dtype=torch.int32),
    }
    safetensors.save_file(tensors, tmp_path / "model.safetensors")
    (tmp_path / "quantize_config.json").write_text('{"bits": 4, "group_size": 4, "desc_act": true, "sym": false}')
    weight = st.load_checkpoint(tmp_path)["up.weight"]
    assert (weight.block, weight.order.tolist()) == ((1, 4), [[1, 2, 5, 7, 0, 3, 4, 6]])
    values = [[-10, 0, 1, 20, 30, 4, 50, 6]] * 8
    assert weight.dequantize().tolist() == values
    stacked = st.load_checkpoint(tmp_path).stack(["up.weight"] * 2)
    assert st.matmul(np.eye(8, dtype=np.float16), stacked.T).mT.tolist() == [values] * 2


def test_gpt_oss_experts_are_those_that_transformers_reads(tmp_path):
    mxfp4 = pytest.importorskip("transformers.integrations.mxfp4")
    from stiletto.torch import load_checkpoint

    torch.manual_seed(0)
    blocks = torch.randint(256, (3, 96, 3, 16), dtype=torch.uint8)
    scales = torch.randint(120, 130, (3, 96, 3), dtype=torch.uint8)
    safetensors.save_file({"down_proj_blocks": blocks, "down_proj_scales": scales}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": {"quant_method": "mxfp4"}}))
    expected = mxfp4.convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    checkpoint = st.load_checkpoint(tmp_path, "torch")
    assert_holds(checkpoint["down_proj"].T, expected)
    assert_holds(checkpoint.read("down_proj", entries=slice(1, 3), columns=slice(24, 72)).T, expected[1:, 24:72])

    model = torch.nn.ParameterDict({"down_proj": torch.empty_like(expected)})
    assert torch.equal(load_checkpoint(model, tmp_path)["down_proj"], expected)
