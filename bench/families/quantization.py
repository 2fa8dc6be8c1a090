"""Conversion and quantization of BF16, which quantization.cpp checks and times, against torch.compile."""

from functools import partial
from pathlib import Path

import torch

from suite.family import Family, Row, Settings, json_lines_of
from suite.machine import read_limit_microseconds
from suite.operations import quantize_blocks
from suite.timing import time_contenders

ROWS, COLUMNS = 16384, 7168  # As in quantization.cpp. That is several times the L2 cache, so one copy is enough.


def convert(x: torch.Tensor) -> torch.Tensor:
    return x.to(torch.float8_e4m3fn)


PEERS = {"E4M3, without scales": convert, "E4M3, 1×128": quantize_blocks}


def time_peer(case: str, settings: Settings) -> dict[str, float]:
    x = torch.randn(ROWS, COLUMNS, dtype=torch.bfloat16, device=settings.device)
    compiled = torch.compile(PEERS[case], dynamic=False)
    return time_contenders({"`torch.compile`": lambda _: compiled(x)}, 1, settings)


def measure(program: Path, settings: Settings) -> list[Row]:
    return [
        Row(
            line["case"],
            line["microseconds"],
            peers=time_peer(line["case"], settings) if line["case"] in PEERS else {},
            of_limit=read_limit_microseconds(line["bytes"]) / line["microseconds"],
        )
        for line in json_lines_of(program)
    ]


def families(settings: Settings) -> list[Family]:
    program = settings.build / "bench" / "quantization_benchmark"
    warm_ups = [partial(time_peer, case, settings) for case in PEERS]
    work = partial(measure, program, settings)
    family = Family("quantization", "Conversion and quantization", work, warm_ups, [program], case_heading="To")
    return [family] if settings.on_gpu else []
