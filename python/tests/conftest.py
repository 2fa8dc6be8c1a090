"""Run with PYTHONPATH=build/python, or with the package installed. Tests marked `gpu` are skipped without one."""

import os

import pytest
from stiletto import _core

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or JAX would take most of the GPU's memory.
os.environ["STILETTO_TUNING"] = "off"


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs an NVIDIA GPU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and _core.gpu_count() == 0:
        pytest.skip("there is no GPU")
