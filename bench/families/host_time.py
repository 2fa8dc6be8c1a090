"""How long Python waits for one warm call. The product is tiny and the bursts are short, so the queue never fills."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial

import stiletto as st
import stiletto.torch as stt
import torch

from suite.checks import check_close
from suite.family import Family, Row, Settings, attempt

M, N, K = 16, 256, 512
BURST, BURSTS_PER_ROUND = 100, 5
PEER = "`torch._scaled_mm`"


def host_microseconds(calls: Mapping[str, Callable[[], object]], settings: Settings) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in calls}
    burst = BURST if settings.on_gpu else 1
    for _ in range(settings.rounds * BURSTS_PER_ROUND):
        for name, call in calls.items():
            call()
            if settings.on_gpu:
                torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(burst):
                call()
            samples[name].append((time.perf_counter() - start) / burst * 1e6)
    return {name: statistics.median(times) for name, times in samples.items()}


def measure(settings: Settings) -> list[Row]:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    with torch.device(settings.device):
        x, w, y = (torch.randn(shape, dtype=torch.bfloat16) for shape in ((M, K), (N, K), (M, N)))
        one = torch.ones(())
    x8, w8 = st.quantize(x, "e4m3", block=(1, 128)), st.quantize(w, "e4m3", block=(128, 128))
    b, b8 = w.T, w8.T

    def peer() -> torch.Tensor:  # With one scale for each tensor, which is its simplest case.
        return torch._scaled_mm(x8.data, b8.data, one, one, out_dtype=torch.bfloat16)

    def race(
        case: str, call: Callable[[], torch.Tensor], expected: torch.Tensor, **others: Callable[[], object]
    ) -> Row:
        check_close(case, call(), expected, 0.01)
        times = host_microseconds({case: call, PEER: peer, **others}, settings)
        return Row(case, times[case], {PEER: times[PEER]}, others={name: times[name] for name in others})

    layer, layer8 = stt.Linear(K, N, bias=False, device=settings.device, dtype=torch.bfloat16), stt.QuantizedLinear(w8)
    plain, scaled = x.float() @ b.float(), x8.dequantize() @ b8.dequantize()
    as_layer = "As a layer of `stiletto.torch`"
    cases = [
        ("BF16", lambda: st.matmul(x, b), plain, {as_layer: lambda: layer(x)}),
        ("BF16, with `out`", lambda: st.matmul(x, b, out=y), plain, {}),
        ("Blockwise FP8", lambda: st.matmul(x8, b8), scaled, {as_layer: lambda: layer8(x)}),
        ("Blockwise FP8, with `out`", lambda: st.matmul(x8, b8, out=y), scaled, {}),
    ]
    return [attempt(case, partial(race, case, call, expected, **others)) for case, call, expected, others in cases]


def families(settings: Settings) -> list[Family]:
    return [
        Family("host-time", "Host time of a warm call from Python", partial(measure, settings), case_heading="`matmul`")
    ]
