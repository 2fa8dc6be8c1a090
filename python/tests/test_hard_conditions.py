"""A full disk, a home that cannot be written, no NVRTC, a fork and too little memory: a result or a clear error."""

import os
import subprocess
import sys

import numpy as np
import pytest
import stiletto as st

# Each test has a new process, which has no kernel in memory and no threads of other frameworks.
PRELUDE = """
import os, resource, signal, sys
import numpy, stiletto

signal.alarm(100)
xp = __import__(sys.argv[1])
ones, on_gpu = xp.asarray(numpy.ones((256, 256), "float16")), xp is not numpy

def check(a=ones):
    d = stiletto.matmul(a, a)
    assert ((d if isinstance(d, numpy.ndarray) else d.get()) == 256).all()

def check_error(phrase):
    try:
        check()
    except RuntimeError as error:
        assert phrase in str(error), error
    else:
        raise AssertionError("nothing was raised")
"""
ON_EACH_DEVICE = pytest.mark.parametrize("framework", ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])


def run(framework, script, **variables):
    pytest.importorskip(framework)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("STILETTO_", "XDG_"))}
    command = [sys.executable, "-c", PRELUDE + script, framework]
    result = subprocess.run(command, env=environment | variables, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


@ON_EACH_DEVICE
def test_a_full_disk_and_then_an_unwritable_home_still_give_the_result(framework, tmp_path):
    run(framework, "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); check()", STILETTO_CACHE=str(tmp_path))
    assert not list(tmp_path.iterdir())
    run(framework, "check()", HOME="/dev/null/home", CUPY_CACHE_DIR=str(tmp_path / "cupy"))


def test_the_cpu_needs_no_nvrtc():
    script = """
usual = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (0, usual[1]))  # The one search for NVRTC can open no file.
assert stiletto._core.nvrtc_version() == ""
resource.setrlimit(resource.RLIMIT_NOFILE, usual)
check()
"""
    run("numpy", script)


@ON_EACH_DEVICE
def test_a_forked_child_has_the_cpu_and_the_parent_goes_on(framework, tmp_path):
    script = """
on_host = numpy.ones((256, 256), "float16")
check(on_host), check()
if os.fork() == 0:
    signal.alarm(100)
    check(on_host)
    if on_gpu:
        check_error("nitializ")  # The framework may be the first to notice.
    os._exit(0)
assert os.wait()[1] == 0
check()
"""
    run(framework, script, STILETTO_CACHE=str(tmp_path))


def test_too_little_memory_is_a_memory_error_that_does_no_harm():
    ones = np.broadcast_to(np.float32(1), (2**20, 2**20))
    with pytest.raises(MemoryError):
        st.matmul(ones[:, :1], ones[:1], "sum(acc - mean(acc, axis=-2))")
    assert st.matmul(ones[:1, :3], ones[:3, :1]) == 3
