"""Whole models: convert, checkpoints, the examples, and the code in the manual."""

import copy
import functools
import json
import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
import stiletto as st
import stiletto.torch as stt
import torch
from stiletto import _serving
from stiletto.torch import _gated
from torch import Tensor, nn
from torch.nn import functional
from torch_support import DEVICES, ROOT, assert_near, compiled, example, randn, rounded, seeded  # noqa: F401

Forward = Callable[[Any, Tensor], Any]


def swiglu(self: Any, x: Tensor) -> Any:
    return self.c(functional.silu(self.a(x)) * self.b(x))


def mlp(forward: Forward = swiglu, hidden: int = 256, bias: bool = True) -> Any:
    """Its layers' names say nothing about their roles."""
    module = type("Module", (nn.Module,), {"forward": forward})()
    module.a, module.b, module.c = (
        nn.Linear(128, hidden, bias),
        nn.Linear(128, hidden, bias),
        nn.Linear(hidden, 128, bias),
    )
    module.act, module.dropout = nn.GELU("tanh"), nn.Dropout(0.5)
    return module.eval()


@pytest.fixture
def epilogues(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """Those of the gated products that run."""
    seen = []

    def matmul(a: Any, b: Any, epilogue: str = "", *arguments: Any, **options: Any) -> Any:
        seen.append(epilogue)
        return st.matmul(a, b, epilogue, *arguments, **options)

    monkeypatch.setattr(_gated, "matmul", matmul)
    return seen


def stores_its_input(self: Any, x: Tensor) -> Any:
    self.last = x
    return swiglu(self, x)


def changes_its_input(self: Any, x: Tensor) -> Any:
    gate = self.a(x)
    x.mul_(2)
    return self.c(functional.silu(gate) * self.b(x))


GATED: dict[str, Forward] = {
    "swiglu": swiglu,
    "roles swapped": lambda self, x: self.c(self.a(x) * self.act(self.b(x))),
    "gelu": lambda self, x: self.c(torch.mul(functional.gelu(self.a(x)), self.b(x))),
    "relu": lambda self, x: self.c(torch.relu(self.a(x)).mul(self.b(x))),
}
NOT_GATED: dict[str, Forward] = {
    "a sum": lambda self, x: self.c(functional.silu(self.a(x)) + self.b(x)),
    "a residual": lambda self, x: swiglu(self, x) + x,
    "a clamp": lambda self, x: self.c(functional.silu(self.a(x).clamp(max=1e4)) * self.b(x)),
    "another input": lambda self, x: self.c(functional.silu(self.a(x)) * self.b(-x)),
    "dropout": lambda self, x: self.c(self.dropout(functional.silu(self.a(x)) * self.b(x))),
    "only in training": lambda self, x: 2 * swiglu(self, x) if self.training else swiglu(self, x),
    "a branch": lambda self, x: swiglu(self, x) if x.shape[0] > 1 else x,
    "stores": stores_its_input,
    "changes": changes_its_input,
}


@pytest.mark.parametrize("name", GATED | NOT_GATED)
def test_only_what_computes_a_gate_is_fused(name: str, epilogues: list[str]) -> None:
    original, x = mlp((GATED | NOT_GATED)[name]), torch.randn(2, 5, 128)
    model = stt.convert(copy.deepcopy(original))
    assert isinstance(model, stt.GatedMLP) == (name in GATED)
    assert not model.training
    torch.testing.assert_close(model.state_dict(), original.state_dict(), rtol=0, atol=0)
    with torch.no_grad():
        assert_near(model(x.clone()), original(x.clone()), 1e-5)
    assert ["halves" in each for each in epilogues] == ([True] if name in GATED else [])


def test_one_layer_may_hold_both_halves() -> None:
    def forward(self: Any, x: Tensor) -> Any:
        gate, up = self.a(x).chunk(2, dim=-1)
        return self.c(up * self.act(gate))

    original, x = mlp(forward), torch.randn(5, 128)
    original.a = nn.Linear(128, 512)
    del original.b
    model = stt.convert(copy.deepcopy(original))
    assert isinstance(model, stt.GatedMLP)
    for mode in (torch.no_grad(), torch.enable_grad()):
        with mode:
            assert_near(model(x), original(x), 1e-5)


@pytest.mark.parametrize("hidden", [256, 200])
@torch.no_grad()
def test_fp8_inference_quantizes_the_gates_result_once(hidden: int, epilogues: list[str]) -> None:
    original, x = mlp(hidden=hidden), torch.randn(9, 128)
    model = stt.convert(copy.deepcopy(original), fp8="inference")

    def layer(of: nn.Linear, x: Tensor) -> Tensor:
        return functional.linear(rounded(x, 1, 128), rounded(of.weight, 128, 128), of.bias)

    expected = layer(original.c, functional.silu(layer(original.a, x)) * layer(original.b, x))
    assert_near(model(x), expected, 3e-3)
    # Blocks of scales that end within the gate's rows cannot be joined.
    assert len(epilogues) == (1 if hidden == 256 else 2) and "quantize" in epilogues[-1]
    assert torch.equal(compiled(model, dynamic=True)(x), model(x))


@pytest.mark.parametrize("fp8", [None, "inference"])
def test_weights_stay_joined_and_the_original_keys_load(fp8: Any, epilogues: list[str]) -> None:
    original, x = mlp().bfloat16(), randn(9, 128)
    model = copy.deepcopy(stt.convert(mlp(), fp8).bfloat16())
    for assign in (False, True):
        with torch.no_grad():
            model(x)
            model.load_state_dict(copy.deepcopy(original.state_dict()), assign=assign)
            assert_near(model(x), original(x), 0.1 if fp8 else 0.01)
    assert len(epilogues) == 4 and all("halves" in each for each in epilogues)


def test_a_fused_mlp_trains_and_heeds_later_changes() -> None:
    original, x = mlp(), torch.randn(9, 128)
    model: Any = copy.deepcopy(original)
    with torch.inference_mode():
        model = stt.convert(model)
    for each in (original, model):
        each(x).sum().backward()
    assert_near(model.b.weight.grad, original.b.weight.grad, 1e-5)
    changes: list[Callable[[Any], object]] = [
        lambda each: setattr(each.b, "weight", nn.Parameter(-each.b.weight)),
        lambda each: each.a.register_forward_hook(lambda module, inputs, output: output + 1),
        lambda each: setattr(each, "c", nn.Sequential(each.c, nn.Tanh())),
    ]
    with torch.no_grad():
        for change in changes:
            change(original)
            change(model)
            assert_near(model(x), original(x), 1e-5)


@pytest.mark.parametrize("fp8", [None, "training", "inference"])
def test_what_was_tied_or_shared_stays_so(fp8: Any) -> None:
    shared = nn.Linear(8, 8)
    model: Any = nn.Sequential(nn.Embedding(16, 8), shared, shared, nn.Linear(8, 16))
    model[3].weight = weight = model[0].weight
    assert stt.convert(model, fp8) is model
    assert model[1] is model[2] and type(model[1]) is (stt.QuantizedLinear if fp8 == "inference" else stt.Linear)
    assert type(model[3]) is stt.Linear and model[3].weight is weight


@torch.no_grad()
def test_pytorchs_encoder_calls_its_new_layers() -> None:
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 2, 128, batch_first=True), 1).eval()
    x, padding = torch.randn(2, 3, 64), torch.zeros(2, 3, dtype=torch.bool)
    expected = model(x)
    assert_near(stt.convert(model, fp8="inference")(x, src_key_padding_mask=padding), expected, 0.05)


def test_skipped_and_hooked_layers_are_left_alone() -> None:
    def converted(skip: Any) -> list[str]:
        model = stt.convert(nn.Sequential(mlp(), mlp()), skip=skip)
        return [name for name, each in model.named_modules() if isinstance(each, stt.Linear | stt.GatedMLP)]

    assert converted("0") == ["1", "1.a", "1.b", "1.c"]
    assert converted(["c", "1.*"]) == ["0.a", "0.b"]
    assert converted(lambda name, module: getattr(module, "in_features", 0) == 128) == ["0.c", "1.c"]
    with pytest.raises(ValueError, match="'lm_head', which names no module"):
        converted("lm_head")
    model = mlp()
    model.a.register_forward_hook(lambda *arguments: None)
    with pytest.warns(UserWarning, match=r"hooks.*\['a'\]"):
        assert type(stt.convert(model).a) is nn.Linear
    with pytest.warns(UserWarning, match="subclasses.*Special"):
        stt.convert(type("Special", (nn.Linear,), {})(4, 4))


@pytest.mark.parametrize("fp8", [None, "training", "inference"])
def test_conv1d_keeps_its_orientation(fp8: Any) -> None:
    conv1d = pytest.importorskip("transformers.pytorch_utils").Conv1D
    original, x = conv1d(48, 160), torch.randn(2, 3, 160)
    model = stt.convert(conv1d(48, 160), fp8)
    model.load_state_dict(original.state_dict())
    assert type(model) is not conv1d
    assert_near(model(x), original(x), 0.06 if fp8 else 1e-5)


def test_warming_a_model_up_covers_each_kind_of_call_once(monkeypatch: pytest.MonkeyPatch) -> None:
    calls = []

    def warm_up(**arguments: Any) -> int:
        calls.append((arguments["epilogue"], arguments["max_m"]))
        return st.warm_up(**arguments)

    monkeypatch.setattr(_serving, "warm_up", warm_up)
    model = stt.convert(nn.Sequential(mlp(bias=False), mlp(bias=False)), fp8="inference")
    stt.warm_up(lambda: stt.apply("2 * x", {"x": model(torch.randn(4, 128))}), max_m=300)
    assert "halves" in calls[0][0] and calls[1:] == [(None, 300), ("2 * x", 300)]


@pytest.mark.gpu
def test_a_warm_model_compiles_nothing_more() -> None:
    model = stt.convert(mlp(bias=False).to("cuda", torch.bfloat16), fp8="inference")
    stt.warm_up(lambda: model(randn(4, 128, device="cuda")), max_m=300)
    with torch.no_grad(), st.strict():
        for rows in (1, 7, 64, 129, 300):
            assert model(randn(rows, 128, device="cuda")).isfinite().all()


class Tied(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.mlp, self.head = nn.Embedding(16, 128), mlp(), nn.Linear(128, 16, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, tokens: Tensor) -> Any:
        return self.head(self.mlp(self.embedding(tokens)))


@pytest.mark.parametrize("device", ["cpu", "meta"])
@torch.no_grad()
def test_a_block_fp8_checkpoint_loads_with_its_own_codes(device: str, tmp_path: Path, epilogues: list[str]) -> None:
    saved, tokens = stt.convert(Tied(), fp8="inference"), torch.arange(16)
    state = {name: each for name, each in saved.state_dict().items() if name != "head.weight"}
    pytest.importorskip("safetensors.torch").save_file(state, tmp_path / "model.safetensors")
    config = {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128], "activation_scheme": "dynamic"}
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": config}))

    with torch.device(device):
        model = Tied()
    for _ in range(2):
        stt.load_checkpoint(model, tmp_path)
        assert torch.equal(model(tokens), saved(tokens))
    assert model.head.weight is model.embedding.weight and all("halves" in each for each in epilogues)

    other = Tied()
    before = other.embedding.weight.clone()
    other.mlp.c = nn.Linear(256, 64)
    with pytest.raises(ValueError, match=r"mlp.c.\w+ has shape"):
        stt.load_checkpoint(other, tmp_path)
    other.mlp.d = other.mlp._modules.pop("c")
    with pytest.raises(ValueError, match=r"lacks 2 .*mlp.d.weight"):
        stt.load_checkpoint(other, tmp_path)
    assert torch.equal(other.embedding.weight, before)

    model.register_buffer("frequencies", torch.empty(4, device="meta"), persistent=False)
    with pytest.raises(ValueError, match=r"buffers \['frequencies'\] are on the meta device"):
        stt.load_checkpoint(model, tmp_path)


class PreTrainedModel(Tied):
    """Stands for the class of `transformers`, which takes seconds to import."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = self.embedding.config = config


def test_the_config_of_a_quantized_model_describes_its_weights() -> None:
    shared = SimpleNamespace()
    model = stt.convert(PreTrainedModel(shared), fp8="inference", skip="c")
    recorded = model.config.quantization_config
    assert (recorded["quant_method"], recorded["weight_block_size"]) == ("fp8", [128, 128])
    assert recorded["modules_to_not_convert"] == ["embedding", "mlp.c", "head"]
    assert model.embedding.config is model.config and not vars(shared)
    assert stt.convert(PreTrainedModel(shared), fp8="training").config is shared


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("fp8", [False, True])
@torch.no_grad()
def test_the_llama_layers_agree(fp8: bool, device: str) -> None:
    llama = example("llama_layer")
    plain, arguments = llama["random_case"](llama["TINY"], 72, device)
    expected, fused = plain(*arguments), llama["FusedLayer"](plain, fp8)
    for layer in (fused, stt.convert(plain, "inference" if fp8 else None)):
        assert llama["worst_error"](layer(*arguments), expected, arguments[0]) < (0.2 if fp8 else 0.03)


@pytest.mark.parametrize(("device", "steps"), [("cpu", 60), pytest.param("cuda", 300, marks=pytest.mark.gpu)])
def test_fp8_training_follows_the_bf16_curve(device: str, steps: int) -> None:
    train = example("fp8_training")["train"]
    bf16, fp8 = (train(each, steps, device).view(10, -1).mean(1) for each in (False, True))
    fall = bf16[0] - bf16[-1]
    assert fall > 0.2, bf16
    assert 0 < (fp8 - bf16).abs().max() < 0.05 * fall, (bf16, fp8)


def test_a_pretrained_model_gives_pytorchs_logits() -> None:
    pytest.importorskip("transformers")
    pretrained = example("pretrained_model")
    try:
        model, tokens = pretrained["load"](pretrained["MODEL"], "cpu")
    except OSError as error:
        pytest.skip(f"{pretrained['MODEL']} cannot be had: {error}")
    outcomes = pretrained["compare"](model, tokens[:, :48], with_pytorch_bf16=False)
    assert not any(type(each) is nn.Linear for each in model.modules())
    assert sum(isinstance(each, stt.GatedMLP) for each in model.modules()) == model.config.num_hidden_layers
    assert outcomes["Stiletto, F32"].logit_error < 1e-3
    for name, tolerance in (("Stiletto, BF16", 0.03), ("Stiletto, blockwise FP8", 0.15)):
        assert outcomes[name].perplexity == pytest.approx(outcomes["PyTorch, F32"].perplexity, rel=tolerance)


def test_the_manuals_examples_run(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="aot_eager"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / "pytorch.md").read_text("utf-8"), re.M | re.S)
    assert len(blocks) >= 5
    exec(compile("\n".join(blocks), "docs/pytorch.md", "exec"), {"__name__": "manual"})
