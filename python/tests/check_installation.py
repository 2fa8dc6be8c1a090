"""Run by scripts/check-packaging, with the Python of an environment that holds only the wheel and its extras."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import stiletto as st

environment = Path(sys.prefix).resolve()
package = Path(st.__file__).resolve().parent
assert package.is_relative_to(environment), package
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
for library in ("fmt", "highway", "nanobind", "nlohmann-json", "robin_map", "xxhash"):
    assert any(b"Copyright" in file.read_bytes() for file in (package / "licenses" / library).iterdir()), library

x = np.random.default_rng(0).standard_normal((32, 256), np.float32)
a, b = st.quantize(x, "e4m3", block=(1, 128)), st.quantize(x, "e4m3", block=(128, 128)).T
found = st.matmul(a, b, "relu(acc + bias)", {"bias": x[:, 0]}, out_dtype="f32")
np.testing.assert_allclose(found, np.maximum(a.dequantize() @ b.dequantize() + x[:, 0], 0), atol=1e-3)


def check_libraries(*command):
    """That those which a machine may lack come from the environment. The loader says what it starts."""
    log = subprocess.run(command, env=os.environ | {"LD_DEBUG": "files", "LD_LIBRARY_PATH": ""}, capture_output=True)
    assert log.returncode == 0, log
    paths = re.findall(r"calling init: (\S*/lib(?:fmt|hwy|nvrtc)\S*)", log.stderr.decode())
    assert any("nvrtc" in path for path in paths), paths
    assert all(Path(path).resolve().is_relative_to(environment) for path in paths), paths


check_libraries(environment / "bin" / "stiletto", "info")
check_libraries(sys.executable, "-c", "import stiletto; assert stiletto._core.nvrtc_version()")
