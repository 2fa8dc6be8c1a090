"""Runs the manual's examples as they are printed. Each test prepares what its page takes for granted."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import stiletto as st

DOCS = Path(__file__).parents[2] / "docs"
pytestmark = pytest.mark.skipif(not DOCS.exists(), reason="the docs are not beside the tests")


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
    assert found
    return found


def run_python(page, **given):
    exec(compile("\n".join(blocks(page, "python")), page, "exec"), given)
    return given


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs commands in the test's own folder, with the `stiletto` that was built or installed with the package."""
    monkeypatch.chdir(tmp_path)
    folders = [Path(st.__file__).parents[2], Path(sys.executable).parent, os.environ["PATH"]]
    environment = os.environ | {"PATH": os.pathsep.join(map(str, folders))}

    def run(commands):
        done = subprocess.run(["bash", "-ec", commands], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{commands}\n{done.stderr}"
        return done.stdout

    return run


def ones(*shape):
    return np.ones(shape, np.float32)


def test_readme():
    pytest.importorskip("torch")
    assert run_python("../README.md")["h8"].scales.shape == (16, 16)


# The sizes are a GPU's, so these only plan.
@pytest.mark.parametrize("page", ["profiler.md", "from-cutlass.md"])
def test_profiler_commands(shell, page):
    commands = blocks(page, "sh")[0].replace("\\\n", "").splitlines()
    for command in (each.partition("#")[0] for each in commands if "profile" in each):
        assert "not_run" in shell(command + " --mode=dry_run --format=table")


def test_python(capsys):
    run_python("python.md")
    assert "digraph" in capsys.readouterr().out


def test_files(shell):
    save_file = pytest.importorskip("safetensors.numpy").save_file
    page = (DOCS / "files.md").read_text("utf-8")
    command, output = blocks("files.md", "console")[0].removeprefix("$ ").split("\n", 1)
    assert shell(command) == output

    for name in ("model", "in"):
        save_file({"w": 3 * ones(8, 16), "bias": ones(8)}, f"{name}.safetensors")
    np.save("w.npy", ones(8, 16))
    Path("x.csv").write_text("2," * 15 + "2\n")
    in_table = [f"stiletto {each}" for each in re.findall(r"^\| `(convert .*?)` \|", page, re.MULTILINE)]
    quantizing, running = blocks("files.md", "sh")
    shell("\n".join([quantizing, *in_table]))
    for command, expected in zip(running.replace("\\\n", "").splitlines(), (97 / 2, 1), strict=True):
        shell(command + "\nstiletto convert y.npy --to=f32 --output=y.npy")
        assert np.load("y.npy") == pytest.approx(expected, rel=0.01)


def test_convolution(shell):
    for name, shape in {"x": (1, 2, 5, 5), "w": (4, 2, 3, 3), "dy": (1, 4, 3, 3), "bias": (4,)}.items():
        np.save(f"{name}.npy", ones(*shape))
    shell("".join(blocks("convolution.md", "sh")))
    assert np.load("y.npy")[0, 0, 1].tolist() == [13, 19, 13]
    assert np.load("dw.npy")[0, 0, 1].tolist() == [6, 9, 6]


def test_checkpoints(shell):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 384, "num_hidden_layers": 2, "num_attention_heads": 2}
    original = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=32, **sizes))
    original.save_pretrained("SmolLM2")
    shell("hf() { :; }\n" + "".join(blocks("checkpoints.md", "sh")))  # The small model stands in for the download.

    tokens = torch.arange(8)[None]
    found = run_python(
        "checkpoints.md",
        st=st,
        device="cpu",
        tokens=tokens,
        x=torch.ones(3, 384),
        names=[f"model.layers.{layer}.mlp.down_proj.weight" for layer in range(2)],
        rank=1,
        row_ends=torch.tensor([1, 3]),
        updated=st.load_checkpoint("SmolLM2-FP8", framework="torch"),
    )
    expected = original(tokens).logits
    assert (found["logits"] - expected).norm() < 0.1 * expected.norm()
    assert found["experts"].shape == (2, 64, 192)
