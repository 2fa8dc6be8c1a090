"""What the measurements run on."""

import ctypes
import os
import platform
from pathlib import Path


def card_name() -> str:
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    driver = ctypes.CDLL("libcuda.so.1")
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0) or driver.cuDeviceGetName(name, 256, device):
        raise OSError("the CUDA driver finds no GPU")
    return name.value.decode().removeprefix("NVIDIA ")


def _cpu_fact(name: str) -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return next((value.strip() for key, _, value in lines if key.strip() == name), "")


def cpu_vectors() -> str:
    flags = _cpu_fact("flags").split()
    return "AVX-512" if "avx512vl" in flags else "AVX2" if "avx2" in flags else platform.machine()


def thread_count() -> int:
    """That of the CPU engine."""
    return int(os.environ.get("STILETTO_THREADS") or len(os.sched_getaffinity(0)))


def cpu_name() -> str:
    return f"{_cpu_fact('model name') or 'CPU'} ({cpu_vectors()}, {thread_count()} threads)"


def read_limit_microseconds(byte_count: int) -> float:
    """What a kernel that only reads takes on an H100 SXM."""
    return 1.2 + byte_count / 3.15e6
