"""What a server does: very many calls, of ever new shapes, from many threads."""

import contextlib
import gc
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import stiletto as st
from arrays import assert_same, in_framework, whole
from stiletto import epilogue as ep

torch = pytest.importorskip("torch")

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def memory_in_use(device):
    gc.collect()
    host = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    if device == "cpu":
        return host, 0
    torch.cuda.synchronize()
    return host, torch.cuda.memory_reserved()


def assert_flat(device, call, warm_up, count):
    for index in range(warm_up):
        call(index)
    before = memory_in_use(device)
    for index in range(warm_up, warm_up + count):
        call(index)
    host, gpu = (after - earlier for after, earlier in zip(memory_in_use(device), before, strict=True))
    assert host < 1 << 20 and gpu == 0, f"{count} calls took {host} bytes of the host's memory and {gpu} of the GPU's"


def operands(device, seed=0, size=128):
    a, weight, bias = whole(16, size, seed=seed), whole(size, size, seed=seed), whole(size, seed=seed)
    a, weight, bias = (in_framework(f"torch:{device}", each).bfloat16() for each in (a, weight, bias))
    return a, weight.T, bias


def biased(acc, bias):
    return ep.relu(acc + bias)


@pytest.mark.parametrize("device", DEVICES)
def test_memory_stays_flat_over_100_000_calls(device):
    a, b, bias = operands(device, size=8 if device == "cpu" else 128)
    references = sys.getrefcount(a), sys.getrefcount(bias)
    assert_flat(device, lambda _: st.matmul(a, b, biased, {"bias": bias}, out_dtype="f32"), 5000, 100_000)
    assert (sys.getrefcount(a), sys.getrefcount(bias)) == references


def test_memory_stays_flat_when_no_call_is_like_another():
    a, b = whole(1, 4), whole(4, 2)
    assert_flat("cpu", lambda index: st.matmul(a, b, lambda acc: acc + (10**6 + index)), 4500, 2500)


@pytest.mark.parametrize("device", DEVICES)
def test_eight_threads_on_eight_streams_get_their_own_results(device):
    start = threading.Barrier(8, timeout=60)

    def work(seed):
        with torch.cuda.stream(torch.cuda.Stream()) if device == "cuda" else contextlib.nullcontext():
            a, b, bias = operands(device, seed)
            start.wait()
            # Each call reads what the previous kernel of its stream wrote.
            found = [
                st.matmul(a[: 1 + step % 16] + step % 3, b, biased, {"bias": bias}, out_dtype="f32")
                for step in range(96)
            ]
            a, b, bias = (each.cpu().double() for each in (a, b, bias))
            for step, each in enumerate(found):
                assert_same(each, ((a[: 1 + step % 16] + step % 3) @ b + bias).relu(), f"thread {seed}, call {step}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_other_threads_run_during_a_call():
    a, out = whole(512, 512), whole(512, 512)
    st.matmul(a, a, out=out)
    # Without forced switches, this thread gets its turn before the other ends only if the call lets go of the GIL.
    interval, done = sys.getswitchinterval(), []
    sys.setswitchinterval(100)
    try:
        thread = threading.Thread(target=lambda: done.extend([st.matmul(a, a, out=out) for _ in range(20)]))
        thread.start()
        had_turn = not done
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert had_turn
    assert_same(out, a @ a)
