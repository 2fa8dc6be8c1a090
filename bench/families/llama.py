"""The forward pass of a Llama-3-8B decoder layer over 4096 tokens, against torch.compile of that layer in BF16."""

import contextlib
import copy
import runpy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import stiletto.torch as stt
import torch

from suite.family import Family, Row, Settings, attempt
from suite.timing import time_contenders

EXAMPLE = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples" / "llama_layer.py"))

PEER = "`torch.compile` in BF16"
CONVERTED, WRITTEN = "`convert`, under `torch.compile`", "Written with Stiletto's calls"

# Of a token's update. Rounding to FP8 costs about 4 % in each product, and attention magnifies that.
TOLERANCES = {False: 0.03, True: 0.2}


def make_case(settings: Settings) -> Any:
    sizes, tokens = (EXAMPLE["LLAMA_3_8B"], 4096) if settings.on_gpu else (EXAMPLE["TINY"], 64)
    return EXAMPLE["random_case"](sizes, tokens, settings.device)


def make_layer(variant: str, plain: torch.nn.Module, fp8: bool, settings: Settings) -> Any:
    if variant == WRITTEN:
        return EXAMPLE["FusedLayer"](plain, fp8)
    layer = plain if variant == PEER else stt.convert(copy.deepcopy(plain), "inference" if fp8 else None)
    return torch.compile(layer, fullgraph=True, dynamic=False, backend="inductor" if settings.on_gpu else "aot_eager")


def warm_up(variant: str, fp8: bool, settings: Settings) -> None:
    plain, arguments = make_case(settings)
    with torch.no_grad():
        make_layer(variant, plain, fp8, settings)(*arguments)


def kernel_times(run: Callable[[], object]) -> str:
    """Where the time of one pass goes, in microseconds and in the order of the launches."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        run()
        torch.cuda.synchronize()
    kernels = [event for event in profile.events() or [] if event.device_type.name == "CUDA"]
    kernels.sort(key=lambda event: event.time_range.start)
    return ", ".join(f"{event.name[:20]} {event.time_range.elapsed_us():.0f}" for event in kernels)


def measure(fp8: bool, settings: Settings) -> list[Row]:
    torch.set_grad_enabled(False)
    plain, arguments = make_case(settings)
    expected = plain(*arguments)
    layers = {PEER: make_layer(PEER, plain, False, settings)}

    def race(variant: str) -> Row:
        layers[variant] = make_layer(variant, plain, fp8, settings)
        error = EXAMPLE["worst_error"](layers[variant](*arguments), expected, arguments[0])
        if not error <= TOLERANCES[fp8]:
            raise ValueError(f"a token differs from PyTorch's by {error:.1%} of its update")
        # The weights are several times the L2 cache, so one copy is enough.
        contenders = {name: partial(lambda layer, _: layer(*arguments), layers[name]) for name in (PEER, variant)}
        times = time_contenders(contenders, 1, settings)
        return Row(variant, times[variant], {PEER: times[PEER]}, note=f"worst error {error:.1%}")

    rows = [attempt(variant, partial(race, variant)) for variant in (CONVERTED, WRITTEN)]
    if settings.on_gpu:  # Last, since the profiler slows the process down for good.
        for name in [PEER, *(row.case for row in rows if row.ours)]:
            with contextlib.suppress(RuntimeError):  # Some machines forbid profiling.
                print(f"{name}: {kernel_times(partial(layers[name], *arguments))}")
    return rows


def families(settings: Settings) -> list[Family]:
    def family(name: str, title: str, fp8: bool) -> Family:
        warm_ups = [partial(warm_up, PEER, False, settings)] if not fp8 else []
        warm_ups += [partial(warm_up, variant, fp8, settings) for variant in (CONVERTED, WRITTEN)]
        work = partial(measure, fp8, settings)
        return Family(name, title, work, warm_ups if settings.on_gpu else [], case_heading="Layer")

    return [
        family("llama-bf16", "Llama-3-8B layer, BF16", False),
        family("llama-fp8", "Llama-3-8B layer, blockwise FP8", True),
    ]
